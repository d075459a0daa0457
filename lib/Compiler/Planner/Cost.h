// The parts of the search for a default that only this folder uses.

#pragma once

#include "Plan.h"

namespace rocmlir {

double estimateCycles(const KernelProblem &problem, const Plan &plan);

/// For one lane. A plan's own count is lower, since it decides which perf_configs are refused.
int64_t estimateRegisters(const KernelProblem &problem, const Plan &plan);

/// The first sieve, which needs no plan: the cycles of a GEMM with this tile if nothing but its
/// arithmetic and its traffic counted.
double estimateTile(const KernelProblem &problem, int64_t m, int64_t n, int64_t splitK);

} // namespace rocmlir
