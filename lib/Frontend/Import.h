// The meaning of each migraphx op, as an expression.

#pragma once

#include "Graph.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rocmlir::frontend {

/// One expression per result of a verified function, over the result's logical positions.
mlir::FailureOr<llvm::SmallVector<Expr>> importFunction(Graph &graph, mlir::func::FuncOp function);

/// The meaning of an elementwise op on operands of equal lengths, or null for any other op.
Expr importElementwise(Graph &graph, mlir::Operation *op, llvm::ArrayRef<Expr> operands);

/// The element type of a shaped value, with signless integers read as signed.
mlir::Type getElementType(mlir::Type shaped);

} // namespace rocmlir::frontend
