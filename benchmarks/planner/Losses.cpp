#include "Losses.h"

#include "lib/Compiler/Planner/Cost.h"

#include <cmath>

using namespace rocmlir;

static std::vector<double> estimateLogarithms(const SampledProblem &sampled,
                                              const CostWeights &weights) {
  std::vector<double> logarithms;
  for (const Sample &sample : sampled.samples)
    logarithms.push_back(
        std::log(estimateCycles(*sample.problem, sample.plan, weights, sample.estimatedRegisters) +
                 estimateMerge(sampled.problem, sample.parts, weights)));
  return logarithms;
}

double rocmlir::registerLoss(const SampledProblem &sampled, const RegisterWeights &weights) {
  // How far a kernel is past the budget does not matter.
  constexpr double most = 320, unit = 128;
  double sum = 0;
  for (const Sample &sample : sampled.samples)
    if (!sample.plan.hasCopier())
      sum += std::pow((estimateRegisters(*sample.problem, sample.plan, weights) -
                       std::min<double>(sample.registers, most)) /
                          unit,
                      2);
  return sum / double(sampled.samples.size());
}

double rocmlir::costLoss(const SampledProblem &sampled, const CostWeights &weights) {
  // Estimates this close both count as chosen. A choice that spills costs a second compile and a
  // worse plan. The error keeps the estimates right for configs that were not sampled.
  constexpr double closeness = 0.03, spillLoss = 0.25, errorShare = 1;
  // No plan changes this part of a launch, and the estimate leaves it out.
  double launchNanoseconds = sampled.problem.chip->vendor == Vendor::AMD ? 2500 : 1000;
  std::vector<double> estimates = estimateLogarithms(sampled, weights);
  double least = *llvm::min_element(estimates), chances = 0, lost = 0, count = 0, errors = 0,
         squares = 0;
  for (auto [sample, estimate] : llvm::zip_equal(sampled.samples, estimates)) {
    double chance = std::exp((least - estimate) / closeness);
    chances += chance;
    lost += chance * (sample.spills ? spillLoss : std::log(sample.nanoseconds / sampled.best));
    if (sample.spills || sample.nanoseconds <= launchNanoseconds)
      continue;
    double error = estimate - std::log(sample.nanoseconds - launchNanoseconds);
    count += 1;
    errors += error;
    squares += error * error;
  }
  double spread = count ? std::sqrt(squares / count - std::pow(errors / count, 2) + 1e-4) : 0;
  return lost / chances + errorShare * spread * std::pow(1 - launchNanoseconds / sampled.best, 2);
}

double rocmlir::findSlowdown(const SampledProblem &sampled, const CostWeights &weights) {
  std::vector<double> estimates = estimateLogarithms(sampled, weights);
  auto order = llvm::to_vector(llvm::seq(estimates.size()));
  llvm::sort(order, [&](size_t a, size_t b) {
    return std::pair(estimates[a], a) < std::pair(estimates[b], b);
  });
  // As in the compiler, a choice that spills gives way to the best of those that are lighter.
  const Sample *chosen = &sampled.samples[order.front()];
  for (size_t index : order)
    if (chosen->spills &&
        sampled.samples[index].estimatedRegisters <= chosen->estimatedRegisters * lighterShare)
      chosen = &sampled.samples[index];
  return chosen->nanoseconds / sampled.best;
}
