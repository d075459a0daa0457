// Estimates by which the planner ranks plans. They never decide whether a perf_config applies.

#pragma once

#include "FittedWeights.h"
#include "Plan.h"

namespace rocmlir {

const FittedWeights &getFittedWeights(Vendor vendor, Recipe recipe);

/// The registers that LLVM will use for one lane.
double estimateRegisters(const KernelProblem &problem, const Plan &plan);
/// The same with other weights, as the fit needs it.
double estimateRegisters(const KernelProblem &problem, const Plan &plan,
                         const RegisterWeights &weights);

/// A default that spills is replaced by one with at most this share of its estimate.
constexpr double lighterShare = 15.0 / 16;

/// Cycles by a rough model, good for ranking the plans of one problem.
double estimateCycles(const KernelProblem &problem, const Plan &plan);
/// The same with other weights, as the fit needs it.
double estimateCycles(const KernelProblem &problem, const Plan &plan, const CostWeights &weights,
                      double registers);

/// The cycles that merging so many parts of `problem` adds, with its launch.
double estimateMerge(const KernelProblem &problem, int64_t parts, const CostWeights &weights);
CostWeights getCostWeights(const KernelProblem &problem);

/// The first sieve, which needs no plan: the cycles of a GEMM with this tile if nothing but its
/// arithmetic and its traffic counted.
double estimateTile(const KernelProblem &problem, int64_t m, int64_t n, int64_t splitK);

} // namespace rocmlir
