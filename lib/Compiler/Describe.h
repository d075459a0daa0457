// The problem of a module's only kernel, for those who ask about it without compiling it.

#pragma once

#include "Planner/Parts.h"

#include "mlir/IR/BuiltinOps.h"

namespace rocmlir {

struct Description {
  KernelProblem problem;
  std::string arch, spelling;
  PartsPlanner parts;
};

/// Of a kernel with rock.parts, the launch that computes them.
mlir::FailureOr<Description> describe(mlir::ModuleOp module);

} // namespace rocmlir
