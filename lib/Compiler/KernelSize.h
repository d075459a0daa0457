// The compiler, and LLVM after it, recurse along chains of ops. So a kernel's ops are limited, and
// a long kernel gets a stack of its own, whatever thread the caller is on.

#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rocmlir {

/// For a kernel as it was written.
mlir::LogicalResult checkKernelSize(mlir::func::FuncOp kernel);

/// Runs `step` with stack enough to recurse through every op in `root`.
mlir::LogicalResult runWithStackFor(mlir::Operation *root,
                                    llvm::function_ref<mlir::LogicalResult()> step);

} // namespace rocmlir
