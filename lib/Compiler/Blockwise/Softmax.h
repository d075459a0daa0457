// The online softmax over tiles of scores s, for weights exp(scale * s).
//
// Each row has a reference r, and its weights are a constant times exp2(c s - c r) with c = scale *
// log2(e). Any r near the row's maximum will do, so r moves, and the sums are rescaled, only when a
// score exceeds it by a margin. The common path is then a maximum within each lane, one fused
// multiply-add, one exponential and one add for each score, with no exchange between lanes and no
// mask.

#pragma once

#include "TileBuilder.h"
#include "lib/Compiler/Planner/KernelProblem.h"

namespace rocmlir {

class OnlineSoftmax {
public:
  /// What the loop carries. The sum has a column for each lane that shares a row.
  struct State {
    mlir::Value output, sum, reference;
    /// `lift` - c r, and the largest score that needs no rescaling.
    mlir::Value addend, threshold;

    static State from(mlir::ValueRange values) {
      return {values[0], values[1], values[2], values[3], values[4]};
    }
    llvm::SmallVector<mlir::Value> values() const {
      return {output, sum, reference, addend, threshold};
    }
  };

  OnlineSoftmax(const KernelProblem &problem, const Layout &scores, double scale);

  State start(TileBuilder &builder, mlir::Value output) const;
  mlir::Value laneMaximum(TileBuilder &builder, mlir::Value scores) const;
  /// Moves the reference if need be, and masks. Returns the scores for `weigh`.
  mlir::Value rescale(TileBuilder &builder, State &state, mlir::Value scores, mlir::Value maximum,
                      mlir::Value needsMask, const View &visible) const;
  /// Returns the weights and adds them to the sum.
  mlir::Value weigh(TileBuilder &builder, State &state, mlir::Value scores) const;
  /// The normalised output, and the natural logarithm of the sum of exponentials in one column.
  std::pair<mlir::Value, mlir::Value> finish(TileBuilder &builder, const State &state) const;

private:
  mlir::Value moveReference(TileBuilder &builder, State &state, mlir::Value scores,
                            mlir::Value maximum) const;

  Layout scoreLayout, partialLayout;
  double scale, log2Scale;
  /// As powers of two: the weight of a score that equals r, and how much larger one may be.
  double lift, margin;
  /// If rows span waves, every tile rescales: the waves could not agree to skip their exchange.
  bool rowsStayInWave;
};

} // namespace rocmlir
