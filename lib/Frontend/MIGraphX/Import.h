// The meaning of each migraphx op, as an expression.

#pragma once

#include "ScalarGraph.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rocmlir::frontend {

/// One expression per result of a verified function, over the result's logical positions.
mlir::FailureOr<llvm::SmallVector<Scalar>> importFunction(ScalarGraph &graph,
                                                          mlir::func::FuncOp function);

/// The meaning of an elementwise op on operands of equal lengths, or null for any other op.
Scalar importElementwise(ScalarGraph &graph, mlir::Operation *op, llvm::ArrayRef<Scalar> operands);

/// The meaning of concat, pad, reverse or step. Null after an error.
Scalar importMovement(ScalarGraph &graph, mlir::Operation *op, llvm::ArrayRef<Scalar> operands);

/// The product of `value` along `axis` of `shape`.
Scalar multiplyAlong(ScalarGraph &graph, mlir::Location loc, Scalar value, Shape shape,
                     int64_t axis);

/// The element type of a shaped value, with signless integers read as signed.
mlir::Type getElementType(mlir::Type shaped);

} // namespace rocmlir::frontend
