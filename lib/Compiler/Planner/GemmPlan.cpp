#include "Cost.h"
#include "PlanSteps.h"

using namespace rocmlir;
using llvm::divideCeil;

/// Quarters need no second set of registers for the operands; see ProductPlan::isQuartered.
static void considerQuarters(const Chip &chip, Plan &plan) {
  // A shorter quarter of a slice would not hide the LDS reads of the next.
  constexpr int64_t shortestQuarterCycles = 128;
  ProductPlan &product = plan.products.front();
  auto [stepsM, stepsN, stepsK] = product.steps();
  product.isQuartered =
      chip.quartersProducts && plan.overlaps() && stepsM % 2 == 0 && stepsN % 2 == 0 &&
      stepsM * stepsN * stepsK * product.atom->cycles >= 4 * shortestQuarterCycles;
  if (!product.isQuartered || !product.a.directVector || plan.config.prefetch)
    return;
  Staging &larger = product.isTall() ? product.a : product.b;
  int64_t copyBytes = larger.directVector * larger.bits / 8 * plan.threads;
  if (product.b.directVector && product.slices <= 2 && larger.bytes() / 2 % copyBytes == 0) {
    product.hasTwoPhases = true;
    larger.parts = 2;
    return;
  }
  // One more buffer is free as long as no fewer workgroups fit on a compute unit.
  int64_t more = plan.ldsBytes + product.a.bytes();
  product.hasSpareBuffer = chip.ldsBytes / more == chip.ldsBytes / plan.ldsBytes;
  if (product.hasSpareBuffer)
    plan.ldsBytes = more;
}

Status rocmlir::planGemm(const KernelProblem &problem, Plan &plan) {
  const Chip &chip = *problem.chip;
  const PerfConfig &config = plan.config;
  plan.isSwapped = problem.output.contiguousAxis == 0;
  int64_t depth = divideCeil(config.k, problem.packing);
  int64_t wavesM = config.m / config.mPerWave, wavesN = config.n / config.nPerWave;
  ProductPlanner planner(problem, plan);
  Result<ProductPlan> product = plan.isSwapped
                                    ? planner.planStreamed({config.n, config.m}, {wavesN, wavesM},
                                                           depth, problem.b, problem.a)
                                    : planner.planStreamed({config.m, config.n}, {wavesM, wavesN},
                                                           depth, problem.a, problem.b);
  if (!product)
    return product.failure();
  int64_t places = problem.depth.moves() ? problem.depth.countPlaces() : problem.k;
  plan.steps = divideCeil(divideCeil(places, depth), config.splitK);
  planner.deepenScales(*product);
  plan.products = {*product};
  plan.ldsBytes = planner.countLdsBytes(*product);
  considerQuarters(chip, plan);
  planStores(problem, plan);
  plan.registers = countRegisters(problem, plan);

  // The loads of such an epilogue would start during the last products, and spill.
  constexpr int64_t fewRegisters = 32;
  plan.delaysEpilogue = problem.epilogueReadsMatrix && chip.keepsInstructionOrder &&
                        chip.generalRegisters - estimateRegisters(problem, plan) < fewRegisters;
  return ok();
}
