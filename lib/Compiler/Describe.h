// The problem of a module's only kernel, for those who ask about it without compiling it.

#pragma once

#include "Planner/KernelProblem.h"

#include "mlir/IR/BuiltinOps.h"

namespace rocmlir {

struct Description {
  KernelProblem problem;
  std::string arch, spelling;
};

mlir::FailureOr<Description> describe(mlir::ModuleOp module);

} // namespace rocmlir
