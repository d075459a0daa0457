// What the versions of the backend pipeline share.

#pragma once

#include "mlir-c/Dialect/MIGraphX.h"

#include "rocmlir/Compiler/Compiler.h"

namespace rocmlir {

/// mlirMIGraphXAddBackendPipeline, with a guard if `mostLiveValues` is above 0.
bool addOneLaunchPipeline(MlirPassManager pm, const MlirMIGraphXBackendOptions *options,
                          unsigned mostLiveValues);

/// Takes a kernel with a candidate as far as the LLVM dialect, and fails if more values than
/// `limit` are then live at once. It lets the default pass.
std::unique_ptr<mlir::Pass> createLiveValuesGuard(const CompileOptions &options, unsigned limit);

} // namespace rocmlir
