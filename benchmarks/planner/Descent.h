// Finds the weights that minimise a loss, the same for a given seed.

#pragma once

#include "Samples.h"

#include "llvm/Support/Parallel.h"

#include <cmath>
#include <random>

namespace rocmlir {

template <typename Weights>
struct Field {
  const char *name;
  double Weights::*member;
  /// Where the descent starts and is pulled to, if not from the reasoned value.
  double guess = 0;

  double reasoned() const { return Weights().*member; }
  double centre() const { return guess ? guess : reasoned(); }
};

template <typename Weights>
using Loss = double (*)(const SampledProblem &, const Weights &);

/// Adam on the logarithms of the weights, which keeps them positive. Each step takes its gradient
/// from a few problems, by differences, so the loss can call the planner as it is.
template <typename Weights>
Weights descend(Weights weights, llvm::ArrayRef<Field<Weights>> fields, Loss<Weights> loss,
                llvm::ArrayRef<SampledProblem> problems, uint32_t seed) {
  constexpr int steps = 500;
  constexpr size_t problemsPerStep = 24;
  constexpr double firstRate = 0.08, nudge = 0.01, pull = 1e-4, meanMemory = 0.9,
                   squareMemory = 0.99;
  std::mt19937 random(seed);
  std::vector<double> means(fields.size()), squares(fields.size()), slopes(fields.size());
  for (int step = 1; step <= steps; ++step) {
    std::vector<const SampledProblem *> batch;
    while (batch.size() < problemsPerStep)
      batch.push_back(&problems[random() % problems.size()]);
    auto evaluate = [&](const Weights &trial) {
      double sum = 0;
      for (const SampledProblem *problem : batch)
        sum += loss(*problem, trial);
      return sum / problemsPerStep;
    };
    double here = evaluate(weights), change = step % 2 ? nudge : -nudge;
    llvm::parallelFor(0, fields.size(), [&](size_t i) {
      Weights nudged = weights;
      nudged.*fields[i].member *= std::exp(change);
      slopes[i] = (evaluate(nudged) - here) / change +
                  2 * pull * std::log(weights.*fields[i].member / fields[i].centre());
    });
    double rate = firstRate * (1 - double(step - 1) / steps);
    for (size_t i = 0; i < fields.size(); ++i) {
      means[i] = std::lerp(slopes[i], means[i], meanMemory);
      squares[i] = std::lerp(slopes[i] * slopes[i], squares[i], squareMemory);
      double spread = std::sqrt(squares[i] / (1 - std::pow(squareMemory, step))) + 1e-9;
      weights.*fields[i].member *=
          std::exp(-rate * means[i] / (1 - std::pow(meanMemory, step)) / spread);
    }
  }
  return weights;
}

} // namespace rocmlir
