// The online softmax over tiles of scores s, for weights exp(scale * s).
//
// Each row has a reference r, and its weights are a constant times exp2(c s - c r) with c = scale *
// log2(e). Any r near the row's maximum will do, so r moves, and the sums are rescaled, only when a
// score exceeds it by a margin. The common path is then a maximum within each lane, one fused
// multiply-add, one exponential and one add for each score, with no exchange between lanes and no
// mask.

#pragma once

#include "KeyShares.h"

namespace rocmlir {

class OnlineSoftmax {
public:
  /// What the loop carries. The sum has a column for each lane that shares a row, unless a product
  /// makes it: then each column is the whole sum.
  struct State {
    mlir::Value output, sum, reference;
    /// Any positive `lift`, less c r, and the largest score that needs no rescaling.
    mlir::Value addend, threshold;

    static State from(mlir::ValueRange values) {
      return {values[0], values[1], values[2], values[3], values[4]};
    }
    llvm::SmallVector<mlir::Value> values() const {
      return {output, sum, reference, addend, threshold};
    }
  };

  /// Sets the scores that do not count to minus infinity.
  using Mask = llvm::function_ref<mlir::Value(TileBuilder &, mlir::Value scores)>;

  /// `summing` is the product that sums the weights, if the vector unit does not.
  OnlineSoftmax(const KernelProblem &problem, const Layout &scores, double scale,
                std::optional<ProductPlan> summing);

  State start(TileBuilder &builder, mlir::Value output) const;
  mlir::Value laneMaximum(TileBuilder &builder, mlir::Value scores) const;
  /// Moves the reference if need be, and masks. Returns the scores for `weigh`.
  mlir::Value rescale(TileBuilder &builder, State &state, mlir::Value scores, mlir::Value maximum,
                      mlir::Value needsMask, Mask hide) const;
  /// Returns the weights, and adds them to the sum unless a product does that.
  mlir::Value weigh(TileBuilder &builder, State &state, mlir::Value scores) const;
  /// That product, of the slices of the rounded weights.
  void addRounded(TileBuilder &builder, State &state, mlir::ValueRange slices) const;
  struct Results {
    mlir::Value output;
    /// One column each. The sum of the exponentials is `sum` times exp(`peak`).
    mlir::Value peak, sum;
  };
  /// They count the keys of all `shares`, whose normalised outputs are still to be added up.
  Results finish(TileBuilder &builder, const State &state, const KeyShares &shares) const;

private:
  mlir::Value findDecay(TileBuilder &builder, mlir::Value from, mlir::Value to) const;
  mlir::Value moveReference(TileBuilder &builder, State &state, mlir::Value scores,
                            mlir::Value maximum) const;

  std::optional<ProductPlan> summing;
  Layout scoreLayout, sumLayout;
  double scale, log2Scale;
  /// As powers of two: the weight of a score that equals r, and how much larger one may be.
  double lift, margin;
  /// If rows span waves, every tile rescales: the waves could not agree to skip their exchange.
  bool rowsStayInWave;
};

} // namespace rocmlir
