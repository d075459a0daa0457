// From a perf_config to a plan: the checks and the grid that all recipes share.

#include "AttentionPlan.h"
#include "Copier.h"
#include "PlanSteps.h"
#include "SampledPoints.h"

#include "rocmlir/Support/Try.h"

using namespace rocmlir;
using llvm::divideCeil;

static int64_t countThreads(const Chip &chip, const PerfConfig &config) {
  return config.m / config.mPerWave * (config.n / config.nPerWave) * chip.waveSize;
}

static Status checkConfig(const KernelProblem &problem, const PerfConfig &config) {
  const Chip &chip = *problem.chip;
  const char *kinds[] = {"a GEMM", "attention or GEMM-GEMM", "a kernel without a product"};
  if (config.recipe != problem.recipe)
    return fail("it is for ", kinds[int(config.recipe)], ", and this is ",
                kinds[int(problem.recipe)]);
  if (config.m % config.mPerWave || config.n % config.nPerWave)
    return fail("the waves' tile does not divide the workgroup's");
  constexpr int64_t mostThreads = 1024, deepestPrefetch = 8, largestTile = 1 << 16;
  if (int64_t threads = countThreads(chip, config); threads > mostThreads)
    return fail("it needs ", threads, " threads in a workgroup, and the limit is ", mostThreads);
  if (std::max({config.m, config.n, config.k, config.valueTile}) > largestTile)
    return fail("a tile's extent is at most ", largestTile);
  if (int64_t longest = config.recipe == Recipe::Rows ? mlir::rock::standInSlack : longestSizedTile;
      !problem.sizes.empty() && std::max({config.m, config.n, config.k}) > longest)
    return fail("with run-time sizes a tile's extent is at most ", longest);
  if (config.prefetch > deepestPrefetch)
    return fail("prefetch is at most ", deepestPrefetch);
  if (config.wavesPerSimd > chip.wavesPerSimd)
    return fail("wavesPerEU is at most ", chip.wavesPerSimd);
  if (config.schedule->isDirect && !problem.allowsDirectCopies)
    return fail("scheduleVersion ", config.schedule->version,
                " needs a direct_to_lds feature, which this target lacks");
  if (config.schedule->hasCopier)
    ROCMLIR_TRY(checkCopier(problem, countThreads(chip, config)));
  if (config.splitK > 1 && !problem.splitKObstacle.empty())
    return fail("split-K is not possible: ", problem.splitKObstacle);
  return ok();
}

static Status fitOnChip(const Chip &chip, Plan &plan) {
  if (plan.ldsBytes > chip.ldsBytes)
    return fail("it needs ", plan.ldsBytes, " bytes of LDS, and ", chip.name.str(), " has ",
                chip.ldsBytes);
  int64_t waves = plan.threads / chip.waveSize, ownWaves = divideCeil(waves, chip.simdsPerUnit);
  int64_t needed = std::max(ownWaves, plan.config.wavesPerSimd);
  int64_t budget = std::min<int64_t>(chip.registersPerWave, chip.registersPerSimd / needed);
  // A few spills are merely slow; many take LLVM minutes.
  if (plan.registers.least() > budget + budget / 2)
    return fail("it needs about ", plan.registers.least(), " registers a lane, and has ", budget);
  if (plan.workgroups > int64_t(UINT32_MAX) / plan.threads || plan.workgroups < 1)
    return fail("its grid has more than 2^32 threads");
  int64_t registers =
      std::min(plan.registers.least(), plan.config.wavesPerSimd ? budget : INT64_MAX);
  plan.residentWorkgroups =
      std::max<int64_t>(1, std::min(chip.ldsBytes / std::max<int64_t>(plan.ldsBytes, 1),
                                    chip.occupancy(registers) * chip.simdsPerUnit / waves));
  // Asking LLVM for fewer waves would offer it registers that no instruction of ours can use.
  plan.wavesPerSimd = std::max<int64_t>(needed, chip.registersPerSimd / chip.registersPerWave);
  return ok();
}

static void planGrid(const KernelProblem &problem, Plan &plan) {
  PerAxis tile = plan.tile();
  plan.tilesM = divideCeil(problem.m, tile[1]);
  plan.tilesN = divideCeil(problem.recipe == Recipe::Attention ? problem.o : problem.n, tile[2]);
  // A cluster at an edge has tiles that are empty.
  plan.tilesM = int64_t(llvm::alignTo(plan.tilesM, plan.config.clusterM));
  plan.tilesN = int64_t(llvm::alignTo(plan.tilesN, plan.config.clusterN));
  if (problem.walksRows())
    plan.steps = std::exchange(plan.tilesN, 1);
  if (!problem.wholeSums.empty()) {
    WholeSumsWork work = measureWork(problem.wholeSums, tile);
    plan.workgroups = work.workgroups;
    plan.visits = work.visits;
    return;
  }
  plan.workgroups = 1;
  for (int64_t factor :
       {problem.batch, plan.tilesM, plan.tilesN, plan.config.splitK, problem.splits})
    plan.workgroups = llvm::SaturatingMultiply<uint64_t>(plan.workgroups, factor) & INT64_MAX;
}

static Result<Plan> planBy(Status (*planRecipe)(const KernelProblem &, Plan &),
                           const KernelProblem &problem, const PerfConfig &config,
                           bool sharesKeys) {
  Plan plan{
      .config = config, .threads = countThreads(*problem.chip, config), .sharesKeys = sharesKeys};
  if (problem.ignoresSplitK)
    plan.config.splitK = 1;
  if (config.recipe == Recipe::Rows)
    plan.registers = countRegisters(problem, plan);
  else
    ROCMLIR_TRY(planRecipe(problem, plan));
  planGrid(problem, plan);
  ROCMLIR_TRY(fitOnChip(*problem.chip, plan));
  if (plan.hasCopier())
    ROCMLIR_TRY(planCopier(problem, plan));
  return plan;
}

static Result<Plan> planAs(const KernelProblem &problem, const PerfConfig &config,
                           bool sharesKeys) {
  // Speed must not cost a config its place on the chip.
  if (config.recipe == Recipe::Attention && problem.chip->keepsInstructionOrder)
    if (Result<Plan> roomy = planBy(planRoomyAttention, problem, config, sharesKeys))
      return roomy;
  return planBy(config.recipe == Recipe::Gemm ? planGemm : planAttention, problem, config,
                sharesKeys);
}

Result<Plan> rocmlir::makePlan(const KernelProblem &problem, const PerfConfig &config) {
  ROCMLIR_TRY(checkConfig(problem, config));
  // An overlapped loop reads keys and values in different iterations.
  if (problem.valuesStartKeys && !config.schedule->overlaps)
    if (Result<Plan> sharing = planAs(problem, config, /*sharesKeys=*/true))
      return sharing;
  return planAs(problem, config, /*sharesKeys=*/false);
}

/// The most tiles along m that any sizes can give: each group's first row starts one.
static int64_t countRowTiles(const KernelProblem &problem, const Plan &plan) {
  int64_t started = std::min(problem.groups + 1, problem.groupedRows);
  return started + (problem.groupedRows - started) / plan.config.m;
}

int64_t rocmlir::countWorkgroups(const KernelProblem &problem, const Plan &plan) {
  if (plan.persistentWorkgroups)
    return plan.persistentWorkgroups;
  return problem.groups && problem.wholeSums.empty()
             ? countRowTiles(problem, plan) * plan.tilesN * plan.config.splitK
             : plan.workgroups;
}
