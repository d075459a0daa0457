// The registers that a plan needs. Those of its tiles are counted. What LLVM adds to them is
// estimated with factors that benchmarks/planner fits to compiled kernels.

#include "Cost.h"
#include "PlanSteps.h"

#include <cmath>

using namespace rocmlir;

namespace {

/// Of a wave's tile, for one lane.
int64_t perLane(const Chip &chip, int64_t bits) {
  return llvm::divideCeil(bits, 32 * chip.waveSize);
}

int64_t countLoads(const Plan &plan, const Staging &staging) {
  constexpr int64_t forAddress = 2;
  int64_t bits = staging.shape[0] * staging.shape[1] * staging.storedBits;
  return staging.directVector || staging.slots
             ? forAddress
             : llvm::divideCeil(bits, 32 * plan.threads) * (1 + plan.config.prefetch);
}

/// Of one slice of both operands.
int64_t countFragments(const Plan &plan, const ProductPlan &product) {
  if (product.atom->source == MmaAtom::Source::Lds)
    return 0;
  const MmaShape &shape = product.atom->shape;
  auto [stepsM, stepsN, stepsK] = product.steps();
  int64_t fragments = (stepsM * shape.a.registers.count() + stepsN * shape.b.registers.count()) *
                      stepsK * product.a.bits / 32;
  // What bypasses LDS is widened one step at a time.
  if (product.bypassesLds())
    fragments /= stepsK;
  // Half of the next slice has arrived before this one is done, unless quarters take turns.
  return plan.config.schedule->overlaps && !product.isQuartered ? fragments * 3 / 2 : fragments;
}

} // namespace

RegisterUse rocmlir::countRegisters(const KernelProblem &problem, const Plan &plan) {
  const Chip &chip = *problem.chip;
  const PerfConfig &config = plan.config;
  RegisterUse use{.spare = 20};
  if (plan.products.empty()) {
    constexpr int64_t tilesAlive = 4;
    use.operands = tilesAlive * llvm::divideCeil(config.m * config.n, plan.threads);
    return use;
  }
  for (const ProductPlan &product : plan.products)
    use.loads += countLoads(plan, product.a) + countLoads(plan, product.b);
  const ProductPlan &first = plan.products.front(), &last = plan.products.back();
  use.sums = last.tiling.m * last.tiling.n / plan.threads;
  bool keepsQueries = config.recipe == Recipe::Attention && !plan.streamsQueries;
  use.operands = keepsQueries ? first.steps()[0] * first.k() / first.atom->shape.k() *
                                    first.atom->shape.a.registers.count() * problem.a.bits / 32
                              : countFragments(plan, first);
  if (first.atom->longestSum)
    use.operands += ProductPlan::countShortSums(use.sums / first.steps()[0]);
  if (config.recipe == Recipe::Attention) {
    // An overlapped loop holds the next scores too. Weights are used as they are made, and the
    // tiles that fused ops read are mostly narrower than the scores.
    int64_t scores = perLane(chip, config.mPerWave * config.nPerWave * 32);
    int64_t weights = perLane(chip, config.mPerWave * config.n * problem.values.bits);
    use.scores = plan.hasCopier() ? scores + weights : scores * (1 + plan.overlaps()) + weights / 2;
    use.scores += scores * problem.scoreReads * 3 / 4;
    constexpr int64_t fragmentsOfKeysAndValues = 28;
    use.spare += first.isAsync() ? 0 : fragmentsOfKeysAndValues;
  }
  return use;
}

double rocmlir::estimateRegisters(const KernelProblem &problem, const Plan &plan,
                                  const RegisterWeights &weights) {
  const RegisterUse &use = plan.registers;
  if (plan.products.empty())
    return use.least();
  const ProductPlan &first = plan.products.front();
  // ptxas does not tell what such a kernel needs, so this is not fitted.
  constexpr double besideRings = 16;
  if (plan.hasCopier())
    return double(use.least()) + besideRings;
  if (first.isAsync())
    return (weights.perAsyncSum + (first.atom->longestSum ? weights.perShortSum : 0)) * use.sums +
           use.operands + use.spare + weights.asyncSpare + weights.perAsyncScore * use.scores +
           weights.perAsyncLoad * use.loads;
  double registers = weights.spare + weights.perSum * use.sums + use.scores + use.loads;
  // In a serial or quartered loop, LLVM reads each fragment just before its use.
  if (problem.recipe == Recipe::Attention || (plan.overlaps() && !first.isQuartered))
    registers += weights.perOperand * use.operands;
  // On the diagonal of a causal mask, a branch makes a masked copy of the scores.
  if (problem.isCausal)
    registers += weights.perMaskedScore * use.scores;
  // Small instructions need more fragments, and more addresses for them, to fill the same time.
  if (plan.config.atomRows < 32)
    registers += weights.narrowAtom;
  // Addresses that are no sums of bits cannot share a base register.
  if (!llvm::isPowerOf2_64(plan.threads))
    registers += weights.oddThreads;
  for (const ProductPlan &product : plan.products) {
    for (const Staging *staging : {&product.a, &product.b}) {
      double share =
          double(staging->shape[0] * staging->shape[1] * staging->storedBits) / 32 / plan.threads;
      // A thread holds a block in both orders while it transposes it.
      if (staging->copy.across > 1)
        registers += share * (llvm::isPowerOf2_64(staging->shape[0]) ? weights.perTransposed
                                                                     : weights.perOddTransposed);
      // Packed elements are joined by their dequantised form, and by their scales.
      if (staging->storedBits < staging->bits)
        registers += share * weights.perDequantized;
    }
  }
  for (const Staging *scales : {&first.scalesOfA, &first.scalesOfB})
    if (scales->stepsAtOnce > 1)
      registers += scales->bytes() / 4.0 / plan.threads;
  // A lane has a scale for each instruction's rows and columns in each slice, and a block's own
  // sums.
  if (problem.scaleBlock && !first.atom->scaleBlock)
    registers += weights.perScale * first.slices * (first.steps()[0] + first.steps()[1]);
  return registers;
}
