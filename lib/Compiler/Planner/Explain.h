// Tells the user of a plan, of its runners-up, and of each slower way that it takes.

#pragma once

#include "Plan.h"

namespace rocmlir {

/// `origin` says where the config is from, such as "the default".
void explainPlan(mlir::func::FuncOp kernel, const KernelProblem &problem, const Plan &plan,
                 llvm::StringRef origin);

} // namespace rocmlir
