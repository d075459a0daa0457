// Flags that name a target are for input that names none. Where it names another, one of the two
// would be passed over, so the tools refuse.

#pragma once

#include "rocmlir/Support/Result.h"

#include "mlir/IR/BuiltinOps.h"

namespace rocmlir {

/// Empty and 0 mean not given.
struct TargetFlags {
  std::string arch;
  int64_t computeUnits = 0, chiplets = 0;
};

/// Fails if `module`, at any stage, names targets and none of them is among `targets`.
Status checkTargets(mlir::ModuleOp module, llvm::ArrayRef<std::string> targets);

/// The same, and each target of `module` gains the features of the first that it agrees with.
Status refineTargets(mlir::ModuleOp module, llvm::ArrayRef<std::string> targets);

/// Gives each kernel what it does not say itself, and fails if it says something else.
Status supplyTarget(mlir::ModuleOp module, const TargetFlags &flags);

} // namespace rocmlir
