#include "Cluster.h"
#include "ColumnRuns.h"
#include "Cost.h"
#include "PlanSteps.h"

#include "rocmlir/Support/Try.h"

using namespace rocmlir;
using llvm::divideCeil;

/// Splits an operand's buffers in halves, if both come by direct copies into just two buffers.
static bool tryTwoPhases(Plan &plan) {
  ProductPlan &product = plan.products.front();
  if (!product.a.directVector || !product.b.directVector || plan.config.prefetch ||
      product.slices > 2)
    return false;
  std::array operands{&product.a, &product.b};
  if (!product.isTall())
    std::swap(operands[0], operands[1]);
  for (Staging *operand : operands) {
    if (operand->bytes() / 2 % (operand->directVector * operand->bits / 8 * plan.threads) == 0) {
      operand->parts = 2;
      return product.hasTwoPhases = true;
    }
  }
  return false;
}

/// Quarters need no second set of registers for the operands; see ProductPlan::isQuartered.
static void considerQuarters(const Chip &chip, Plan &plan) {
  ProductPlan &product = plan.products.front();
  auto [stepsM, stepsN, stepsK] = product.steps();
  if (!chip.quartersProducts || !plan.overlaps() || stepsM % 2 || stepsN % 2)
    return;
  // A shorter quarter of a slice would not hide the LDS reads of the next. Two phases gain more
  // than that loses.
  constexpr int64_t shortestCycles = 128;
  int64_t cycles = stepsM * stepsN * stepsK * product.atom->cycles / 4;
  product.isQuartered =
      (cycles >= shortestCycles / 2 && tryTwoPhases(plan)) || cycles >= shortestCycles;
  if (!product.isQuartered || product.hasTwoPhases || !product.a.directVector ||
      plan.config.prefetch)
    return;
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
  const MatrixTraits &a = problem.bulk ? problem.bulk->a : problem.a,
                     &b = problem.bulk ? problem.bulk->b : problem.b;
  Result<ProductPlan> product =
      plan.isSwapped ? planner.planStreamed({config.n, config.m}, {wavesN, wavesM}, depth, b, a)
                     : planner.planStreamed({config.m, config.n}, {wavesM, wavesN}, depth, a, b);
  if (!product)
    return product.failure();
  int64_t places = problem.depth.moves() ? problem.depth.countPlaces() : problem.k;
  plan.steps = divideCeil(divideCeil(places, depth), config.splitK);
  planner.deepenScales(*product);
  plan.products = {*product};
  plan.ldsBytes = planner.countLdsBytes(*product);
  considerQuarters(chip, plan);
  ROCMLIR_TRY(planCluster(problem, plan));
  if (problem.columnRun &&
      (plan.isSwapped || !withRunsAsRows(plan.products.front().sums(), problem.columnRun)))
    return fail("its tiles do not hold whole runs of the ", problem.columnRun, " summed columns");
  planStores(problem, plan);
  plan.registers = countRegisters(problem, plan);
  if (problem.bulk) {
    ProductPlan &tail = plan.tail.emplace(plan.products.front());
    tail.hasTwoPhases = false;
    tail.a = planner.stage(tail, plan.isSwapped ? problem.b : problem.a, tail.a.shape);
    tail.b = planner.stage(tail, plan.isSwapped ? problem.a : problem.b, tail.b.shape);
    tail.a.directVector = tail.b.directVector = 0;
  }

  // The loads of such an epilogue would start during the last products, and spill.
  constexpr int64_t fewRegisters = 32;
  plan.delaysEpilogue = problem.epilogueReadsMatrix && chip.keepsInstructionOrder &&
                        chip.generalRegisters - estimateRegisters(problem, plan) < fewRegisters;
  return ok();
}
