// Arithmetic on the numbers of workgroups, tiles and rows, which are i32 and never negative.

#pragma once

#include "Recipe.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace rocmlir {

class Counts {
public:
  Counts(TileBuilder &builder, const RecipeContext &context)
      : b(builder), problem(context.problem), plan(context.plan), lanes(problem.chip->waveSize) {}

  using Value = mlir::Value;
  template <typename Op>
  Value op(Value x, Value y) {
    return b.createOrFold<Op>(x, y);
  }
  Value number(const Expr &value) { return b.scalar(value); }
  /// What a length of the kernel's types really is.
  Value length(int64_t standIn) { return number(b.lengths().of(standIn)); }
  Value add(Value x, Value y) { return op<mlir::arith::AddIOp>(x, y); }
  Value subtract(Value x, Value y) { return op<mlir::arith::SubIOp>(x, y); }
  Value multiply(Value x, Value y) { return op<mlir::arith::MulIOp>(x, y); }
  Value divide(Value x, Value y) { return op<mlir::arith::DivUIOp>(x, y); }
  Value divideUp(Value x, int64_t y) { return divide(add(x, number(y - 1)), number(y)); }
  Value minimum(Value x, Value y) { return op<mlir::arith::MinUIOp>(x, y); }
  Value isBelow(Value x, Value y);
  Value select(Value condition, Value x, Value y);
  Value uniform(Value value);
  Value acrossLanes(Value value, mlir::rock::ReduceMethod method, int64_t distance);
  Value getWorkgroupId();
  Value getLane();

  /// As getChipletLocalId, among `count` workgroups, so that all chiplets get the same share.
  Value keepToChiplet(Value id, Value count);
  /// The digits of `id`, whose lengths are `shape`. The first digit is not reduced.
  llvm::SmallVector<Value> split(Value id, llvm::ArrayRef<Value> shape);
  /// The row and column of tile number `tile` among `height` by `width`.
  std::pair<Value, Value> walkBands(Value tile, Value height, Value width, int64_t bandHeight);

protected:
  TileBuilder &b;
  const KernelProblem &problem;
  const Plan &plan;
  int64_t lanes;

private:
  /// The quotient and the remainder.
  std::pair<Value, Value> divideUniform(Value x, Value y);
};

} // namespace rocmlir
