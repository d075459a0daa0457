// Workgroups that start together, to share the copies of a GEMM's operands.

#pragma once

#include "Plan.h"

namespace rocmlir {

/// Checks the config's cluster against a plan that has its product, and marks what is shared.
Status planCluster(const KernelProblem &problem, Plan &plan);

/// The compute units that whole clusters are sure to fill.
int64_t countUsableUnits(const KernelProblem &problem, const PerfConfig &config);

} // namespace rocmlir
