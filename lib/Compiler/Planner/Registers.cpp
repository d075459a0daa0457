// The registers that LLVM will use for a plan. The factors are a regression on compiled kernels,
// which errs on the high side; docs/tuning.md says how far it can be trusted.

#include "Cost.h"
#include "PlanSteps.h"

#include <cmath>

using namespace rocmlir;

namespace {

class RegisterModel {
public:
  RegisterModel(const KernelProblem &problem, const Plan &plan)
      : problem(problem), plan(plan), config(plan.config), overlaps(plan.overlaps()) {}

  double gemm() const {
    const ProductPlan &product = plan.products.front();
    if (product.bypassesLds())
      return bypassingGemm();
    double fragments =
        perLane((config.mPerWave + config.nPerWave) * product.tiling.k, problem.a.bits);
    bool isRagged = problem.m % config.m || problem.n % config.n || problem.groups;
    double registers = 14 + 1.18 * perLane(config.mPerWave * config.nPerWave, 32) +
                       fragments * (product.isQuartered  ? 0.9
                                    : !overlaps          ? 0.45
                                    : product.slices > 1 ? 1.66
                                                         : 2.1) +
                       (config.nPerWave > config.mPerWave ? 4 : 0) +
                       (config.countBuffers() > 1 ? 12 : 0);
    for (const Staging *staging : {&product.a, &product.b}) {
      registers += 1.1 * inFlight(*staging) + 1.2 * directCopies(*staging);
      // Each access gets a condition of its own.
      if (isRagged)
        registers += 0.7 * (directCopies(*staging) + inFlight(*staging) / 4);
      if (staging->copy.across > 1)
        registers += share(*staging) * (llvm::isPowerOf2_64(staging->shape[0]) ? 0.36 : 7);
      if (staging->storedBits < staging->bits)
        registers += 4.5 * share(*staging);
    }
    return registers + (problem.scaleBlock ? scales() : 0);
  }

  double attention() const {
    const MmaTiling &output = plan.products.back().tiling;
    double queries = plan.streamsQueries
                         ? 0
                         : perLane(config.mPerWave * plan.products.front().k(), problem.a.bits);
    double scores = perLane(config.mPerWave * config.nPerWave, 32);
    double sums = perLane(config.mPerWave * output.n / output.issuersN, 32);
    double registers =
        30 + (plan.sharesKeys ? 1.5 * queries + 1.1 * sums : 1.7 * queries + 0.87 * sums) +
        scores * (1.22 + 0.67 * overlaps + 0.06 * problem.isCausal + 0.75 * problem.scoreReads) +
        22 * overlaps - (config.atomRows == 32 ? 20 : 0) +
        (llvm::isPowerOf2_64(plan.threads) ? 0 : 30);
    for (const Staging *staging :
         {&plan.products.front().a, &plan.products.front().b, &plan.products.back().b})
      registers += (plan.sharesKeys && config.prefetch ? 1.8 : 1.15) * inFlight(*staging) +
                   (staging->copy.across == 1                ? 0
                    : llvm::isPowerOf2_64(staging->shape[0]) ? 1.4 * share(*staging)
                                                             : 9 * share(*staging));
    return registers;
  }

private:
  double perLane(int64_t elementsOfWave, int bits) const {
    return double(elementsOfWave * bits) / 32 / problem.chip->waveSize;
  }
  /// The registers that hold a thread's part of a tile as it lies in global memory.
  double share(const Staging &staging) const {
    return double(staging.shape[0] * staging.shape[1] * staging.storedBits) / 32 / plan.threads;
  }
  double inFlight(const Staging &staging) const {
    return staging.directVector ? 0 : share(staging) * (1 + config.prefetch);
  }
  double directCopies(const Staging &staging) const {
    return staging.directVector ? share(staging) * 32 / (staging.directVector * staging.bits) : 0;
  }

  /// Fragments live only briefly, but each packed run brings its scale along.
  double bypassingGemm() const {
    double loaded = 0, rows = 0;
    for (const Staging *staging : {&plan.products.front().a, &plan.products.front().b}) {
      loaded += share(*staging) * (staging->bypassesLds ? 1.5 : 1);
      rows += staging->bypassesLds ? 0 : staging->shape[0];
    }
    return 24 + rows + 1.18 * perLane(config.mPerWave * config.nPerWave, 32) +
           (2 + 1.5 * config.prefetch) * loaded;
  }

  double scales() const {
    const ProductPlan &product = plan.products.front();
    double rows = double(product.slices * (config.mPerWave + config.nPerWave)) / 16;
    if (product.atom->scaleBlock)
      return rows * (config.schedule->isDirect ? 0.4 : 2);
    return rows * (product.isQuartered ? 2.4 : 3) +
           (product.isQuartered ? 0 : 36 + 14 * product.slices) +
           (llvm::isPowerOf2_64(product.tiling.n) ? 0 : 40);
  }

  const KernelProblem &problem;
  const Plan &plan;
  const PerfConfig &config;
  bool overlaps;
};

} // namespace

int64_t rocmlir::estimateRegisters(const KernelProblem &problem, const Plan &plan) {
  if (problem.recipe == Recipe::Rows || plan.products.front().isAsync())
    return plan.registers.least();
  RegisterModel model(problem, plan);
  return std::lround(problem.recipe == Recipe::Gemm ? model.gemm() : model.attention());
}

namespace {

/// Of a wave's tile, for one lane.
int64_t perLane(const Chip &chip, int64_t bits) {
  return llvm::divideCeil(bits, 32 * chip.waveSize);
}

int64_t countLoads(const Plan &plan, const Staging &staging) {
  constexpr int64_t forAddress = 2;
  int64_t bits = staging.shape[0] * staging.shape[1] * staging.storedBits;
  return staging.directVector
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
  if (config.recipe == Recipe::Attention) {
    // An overlapped loop holds the next scores too. Weights are used as they are made, and the
    // tiles that fused ops read are mostly narrower than the scores.
    int64_t scores = perLane(chip, config.mPerWave * config.nPerWave * 32);
    int64_t weights = perLane(chip, config.mPerWave * config.n * problem.values.bits);
    use.scores = scores * (1 + plan.overlaps()) + weights / 2 + scores * problem.scoreReads * 3 / 4;
    constexpr int64_t fragmentsOfKeysAndValues = 28;
    use.spare += fragmentsOfKeysAndValues;
  }
  return use;
}
