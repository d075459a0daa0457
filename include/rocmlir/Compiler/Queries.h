// Questions about a module with one kernel, in the form that the highlevel stage leaves. They
// change nothing and do no LLVM work. Failures are MLIR diagnostics.

#pragma once

#include "mlir/IR/BuiltinOps.h"

#include <string>
#include <vector>

namespace rocmlir {

enum class TuningSpace { Quick, Full, Exhaustive };

/// The perf_configs worth trying, the default first. Never empty; every one compiles; a wider
/// space holds the narrower ones.
mlir::FailureOr<std::vector<std::string>> listTuningSpace(mlir::ModuleOp module, TuningSpace space);

/// ARCH, compute units, chiplets and the problem, separated by tabs. Kernels with equal keys can
/// use each other's perf_configs.
mlir::FailureOr<std::string> getTuningKey(mlir::ModuleOp module);

/// Whether the kernel's fused ops keep their meaning under `perfConfig`. Emits no diagnostic.
bool isFusible(mlir::ModuleOp module, llvm::StringRef perfConfig);

/// Records `perfConfig` on the kernel, replacing any earlier one. Fails if it does not parse.
mlir::LogicalResult setPerfConfig(mlir::ModuleOp module, llvm::StringRef perfConfig);

} // namespace rocmlir
