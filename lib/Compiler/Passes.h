// The compiler's steps as passes.

#pragma once

#include "rocmlir/Compiler/Compiler.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rocmlir {

/// The pass with this flag, with its default options.
std::unique_ptr<mlir::Pass> createPass(llvm::StringRef flag);
std::unique_ptr<mlir::Pass> createAttachOptionsPass(const CompileOptions &options);
std::unique_ptr<mlir::Pass> createSplitPass(const CompileOptions &options);
std::unique_ptr<mlir::Pass> createBinaryPass(const CompileOptions &options);
void registerPasses();

/// The first step of every compile and every query.
mlir::LogicalResult checkAndNormalize(mlir::func::FuncOp kernel);

/// Replaces any earlier perf_config of the kernel.
void attachPerfConfig(mlir::Operation *kernel, llvm::StringRef perfConfig);

} // namespace rocmlir
