// Turns the IR's ways of writing a view into Views, and index expressions back into IR.

#pragma once

#include "mlir/Rock/Encodings.h"
#include "mlir/Rock/GridwiseOps.h"

#include "mlir/IR/Builders.h"

namespace rocmlir {

inline llvm::ArrayRef<int64_t> shapeOf(mlir::Value value) {
  return mlir::cast<mlir::ShapedType>(value.getType()).getShape();
}

/// `map` at the point `upper`, from its steps.
View applyTransform(mlir::rock::TransformMapAttr map, const View &upper);
/// The same for a list of maps, the leftmost first.
View applyTransforms(mlir::ArrayAttr maps, View upper);

/// Where in its source the op's result reads at `position`.
View sourcePosition(mlir::rock::ReindexOp op, const View &position);

/// Computes `expr` in the integer type `type`. `valueOf` gives each variable as an i32.
mlir::Value emitExpr(mlir::ImplicitLocOpBuilder &builder, const Expr &expr, mlir::Type type,
                     llvm::function_ref<mlir::Value(unsigned variable)> valueOf);
/// Whether all conditions hold, as an i1; null if there are none.
mlir::Value emitConditions(mlir::ImplicitLocOpBuilder &builder, llvm::ArrayRef<Expr> conditions,
                           llvm::function_ref<mlir::Value(unsigned variable)> valueOf);

/// Whether some part of `coord` falls as its variable grows.
bool runsBackwards(const Expr &coord);

/// i32 if every value of `expr` fits it, else i64.
mlir::Type typeFor(mlir::Builder &builder, const Expr &expr);

/// A constant of a scalar, vector or tensor type, with `value` in every element.
mlir::Value makeInteger(mlir::ImplicitLocOpBuilder &builder, mlir::Type type, int64_t value);
mlir::Value makeFloat(mlir::ImplicitLocOpBuilder &builder, mlir::Type type, double value);
/// `type` with another element type; `element` itself if `type` is a scalar.
mlir::Type withElement(mlir::Type type, mlir::Type element);
/// `value` in another float type or another integer type, extended with its sign.
mlir::Value convertElements(mlir::ImplicitLocOpBuilder &builder, mlir::Value value,
                            mlir::Type element);

/// Combines two partial results of a reduction.
mlir::Value combine(mlir::ImplicitLocOpBuilder &builder, mlir::rock::ReduceMethod method,
                    mlir::Value a, mlir::Value b);
/// The value that `combine` ignores.
mlir::Value makeIdentity(mlir::ImplicitLocOpBuilder &builder, mlir::rock::ReduceMethod method,
                         mlir::Type type);

} // namespace rocmlir
