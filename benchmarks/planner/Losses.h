// How well weights serve one problem's samples.

#pragma once

#include "Samples.h"
#include "lib/Compiler/Planner/Weights.h"

namespace rocmlir {

double registerLoss(const SampledProblem &problem, const RegisterWeights &weights);
/// The logarithm of the time that is lost by choosing the estimated best, made smooth, plus a share
/// of the estimates' own error. It takes each sample's `estimatedRegisters`.
double costLoss(const SampledProblem &problem, const CostWeights &weights);
/// The time of the sample that would be the default over that of the fastest.
double findSlowdown(const SampledProblem &problem, const CostWeights &weights);

} // namespace rocmlir
