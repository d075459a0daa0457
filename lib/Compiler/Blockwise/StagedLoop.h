// A loop whose body is written as stages, and the parts that products build from it.

#pragma once

#include "Materializer.h"
#include "lib/Compiler/Planner/Plan.h"
#include "lib/Compiler/Planner/StageTimes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

#include <deque>

namespace rocmlir {

class StagedLoop {
public:
  /// Runs from 0 up to `steps`, which is at least 1 if `pipelined`. If not, stages are plain code.
  StagedLoop(TileBuilder &builder, mlir::Value steps, mlir::ValueRange initial,
             bool pipelined = true);

  mlir::Value step() { return loop.getInductionVar(); }
  mlir::ValueRange carried() { return loop.getRegionIterArgs(); }
  /// For scalar arithmetic, which each stage that uses it repeats for its own iteration.
  TileBuilder &header() { return top; }
  /// Appends a stage. Stages may use each other's values freely.
  TileBuilder &stage(const llvm::Twine &name, StageTime time);
  /// Keeps the last `steps` iterations out of the steady loop, which is then free of their masks.
  void peel(int64_t steps);
  mlir::ValueRange finish(mlir::ValueRange next);

  /// Appends the stages that bring a tile of `value` into a new LDS buffer, and returns that.
  mlir::Value stageOperand(llvm::StringRef name, mlir::Value value, const View &position,
                           const Staging &staging, const StagingTimes &times, int64_t threads);

  /// A tile whose staging has `stepsAtOnce`.
  struct DeepTile {
    mlir::Value value;
    const Staging *staging;
    /// Of the tile that starts with a step.
    std::function<View(const Expr &step)> positionFrom;
  };
  /// As stageOperand, for tiles of equally many steps. Each has one buffer, which is refilled at
  /// `times.write` of the first of those steps. The next load follows at `times.load`.
  llvm::SmallVector<mlir::Value> stageAtOnce(llvm::ArrayRef<DeepTile> tiles,
                                             const StagingTimes &times, int64_t threads);

private:
  TileBuilder beforeLoop() const;
  /// A further value for the loop to carry, whose next value must be appended to `held`.
  mlir::Value carry(mlir::Value initial);

  mlir::scf::ForOp loop;
  TileBuilder top;
  std::deque<TileBuilder> stages;
  llvm::SmallVector<mlir::Operation *> indexStages;
  /// What the stages of stageAtOnce leave to the next iteration.
  llvm::SmallVector<mlir::Value> held;
  bool pipelined;
};

/// Reads slice number `slice` along k of a staged operand, and of that `part` along the rows. A
/// staging with `stepsAtOnce` needs the loop's `step`.
mlir::Value readSlice(TileBuilder &builder, mlir::Value buffer, const Staging &staging,
                      const Layout &layout, mlir::Type element, int64_t slice, int64_t part = 0,
                      mlir::Value step = {});

/// `sum` plus the product of `a` and `b`. `scales` is empty, or those of both.
mlir::Value multiply(TileBuilder &builder, const ProductPlan &product, mlir::Value a, mlir::Value b,
                     mlir::Value sum, mlir::ValueRange scales = {});

/// Starts an asynchronous product; `a` is a tile or a buffer.
mlir::rock::TileMmaAsyncOp startProduct(TileBuilder &builder, const ProductPlan &product,
                                        mlir::Value a, mlir::Value b, mlir::Value sum);
/// Waits for `started`, or for all products if that is null, and returns `tile` if there is one.
mlir::Value awaitProduct(TileBuilder &builder, mlir::rock::TileMmaAsyncOp started,
                         mlir::Value tile);

/// An operand of a product, and where its tile lies when the summed coordinate is `k`.
struct ProductOperand {
  mlir::Value value;
  std::function<View(const Expr &k)> at;
  /// Negative where that gives an element again, which must count as zero.
  std::function<Expr(const Expr &k)> isOwn = [](const Expr &) { return Expr(); };
};

/// The sum over `steps` tiles along k, from tile `first` on. All but the last `raggedSteps` need no
/// mask along k.
mlir::Value buildProductLoop(TileBuilder &builder, const Plan &plan, const ProductOperand &a,
                             const ProductOperand &b, const Expr &first, const Expr &steps,
                             mlir::Type sumElement, int64_t raggedSteps = 0);

/// Adds to the `sums` of such a loop `steps` more tiles, or none, by the plan's `tail`.
mlir::Value buildTailLoop(TileBuilder &builder, const Plan &plan, const ProductOperand &a,
                          const ProductOperand &b, const Expr &first, const Expr &steps,
                          mlir::Value sums);

} // namespace rocmlir
