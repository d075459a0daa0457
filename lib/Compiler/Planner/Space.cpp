// The perf_configs among which defaults are chosen and tuners search.

#include "Space.h"
#include "Copier.h"
#include "Cost.h"

#include <cmath>
#include <map>
#include <set>

using namespace rocmlir;
using llvm::ArrayRef;

ArrayRef<int64_t> rocmlir::upTo(ArrayRef<int64_t> sizes, int64_t extent, int64_t least) {
  size_t smaller = llvm::lower_bound(sizes, std::max(extent, least)) - sizes.begin();
  return sizes.take_front(smaller + 1);
}

bool rocmlir::isAsync(const KernelProblem::AtomChoice &choice) {
  return choice.atom->completion == MmaAtom::Completion::Asynchronous;
}

bool rocmlir::mayBypassLds(const KernelProblem &problem, const PerfConfig &config) {
  return (config.mPerWave == config.m && canBypassLds(problem, config, problem.b)) ||
         (config.nPerWave == config.n && canBypassLds(problem, config, problem.a));
}

void rocmlir::forEachPipeline(const KernelProblem &problem, PerfConfig config,
                              ConfigVisitor visit) {
  std::set<int64_t> sizes;
  for (const KernelProblem::AtomChoice &choice : problem.firstAtoms)
    if (choice.atom->unit == MmaAtom::Unit::Matrix && !isAsync(choice) &&
        config.mPerWave % choice.m == 0 && config.nPerWave % choice.n == 0)
      sizes.insert(choice.m);
  if (llvm::all_of(problem.firstAtoms,
                   [](auto choice) { return choice.atom->unit == MmaAtom::Unit::Vector; }))
    sizes.insert(0);
  for (int64_t size : sizes) {
    config.atomRows = size;
    for (const LoopSchedule &schedule : allSchedules()) {
      bool isPossible = !schedule.isDirect || problem.allowsDirectCopies;
      if (problem.forcedSchedule ? problem.forcedSchedule != &schedule
                                 : !schedule.isOffered || !isPossible)
        continue;
      config.schedule = &schedule;
      // A serial loop gains from prefetch only where it does what no overlapped loop can.
      bool mayPrefetch =
          schedule.overlaps || problem.valuesStartKeys || mayBypassLds(problem, config);
      for (config.prefetch = 0; config.prefetch <= (mayPrefetch ? schedule.mostPrefetch : 0);
           ++config.prefetch)
        visit(config);
    }
  }
}

namespace {

void forEachRowsConfig(const KernelProblem &problem, ConfigVisitor visit) {
  const int64_t rows[] = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024};
  const int64_t columns[] = {1,   4,   16,   32,   64,   128,  256,  384,
                             512, 768, 1024, 1536, 2048, 3072, 4096, 8192};
  for (int64_t m : upTo(rows, problem.m))
    for (int64_t n : upTo(columns, problem.n))
      for (Point waves : {Point{1, 1}, Point{4, 1}, Point{1, 4}})
        if (m % waves[0] == 0 && n % waves[1] == 0 &&
            m * n <= 32 * waves[0] * waves[1] * problem.chip->waveSize)
          visit({.recipe = Recipe::Rows,
                 .m = m,
                 .n = n,
                 .mPerWave = m / waves[0],
                 .nPerWave = n / waves[1],
                 .atomRows = 0});
}

void forEachCluster(const KernelProblem &problem, PerfConfig config, ConfigVisitor visit) {
  const Point shapes[] = {{2, 1}, {1, 2}, {4, 1}, {1, 4}, {2, 2}};
  for (Point shape : shapes) {
    std::tie(config.clusterM, config.clusterN) = std::pair(shape[0], shape[1]);
    if (problem.sizes.empty() && (shape[0] - 1) * config.m < problem.m &&
        (shape[1] - 1) * config.n < problem.n)
      visit(config);
  }
}

/// An asynchronous instruction is issued by a group of waves, each of which takes whole rows.
void forEachAsyncConfig(const KernelProblem &problem, ConfigVisitor visit) {
  const auto *atom = llvm::find_if(problem.firstAtoms, isAsync);
  if (atom == problem.firstAtoms.end())
    return;
  bool isGemm = problem.recipe == Recipe::Gemm;
  bool isSwapped = isGemm && problem.output.contiguousAxis == 0;
  const int64_t gemmWidths[] = {16, 32, 48, 64, 80, 96, 112, 128, 160, 192, 224, 256};
  const int64_t keyCounts[] = {32, 64, 96, 128};
  const int64_t gemmPrefetches[] = {0, 1, 2, 3, 5}, keyPrefetches[] = {0, 1};
  bool isDirect =
      problem.allowsDirectCopies && (!isGemm || (problem.a.isPlain && problem.b.isPlain));
  auto visitPipelines = [&](PerfConfig config) {
    config.schedule =
        problem.forcedSchedule ? problem.forcedSchedule : getSchedule(isDirect, /*overlaps=*/true);
    // With no prefetch a GEMM's copy has less than one iteration to arrive.
    bool needsPrefetch = isGemm && config.schedule->isDirect && config.schedule->overlaps &&
                         problem.k > 2 * config.k;
    for (config.prefetch = needsPrefetch; config.prefetch <= (isGemm ? 3 : 1); ++config.prefetch)
      visit(config);
    if (isDirect && suitsCopier(problem)) {
      PerfConfig copied = config;
      copied.schedule = llvm::find_if(allSchedules(), std::mem_fn(&LoopSchedule::hasCopier));
      for (int64_t prefetch : isGemm ? ArrayRef(gemmPrefetches) : ArrayRef(keyPrefetches)) {
        copied.prefetch = prefetch;
        visit(copied);
        // Sharers wait for each other's slots, so they need some to spare.
        if (isGemm && prefetch)
          forEachCluster(problem, copied, visit);
      }
    }
    if (!isGemm && isDirect && !problem.forcedSchedule) {
      config.schedule = getSchedule(/*isDirect=*/true, /*overlaps=*/false);
      config.prefetch = 1;
      for (int64_t waves : {0, 3, 4}) {
        config.wavesPerSimd = waves;
        visit(config);
      }
    }
  };
  for (int64_t width : upTo(isGemm ? ArrayRef(gemmWidths) : ArrayRef(keyCounts),
                            isSwapped ? problem.m : problem.n)) {
    // Part of a 128-byte panel is slow to copy, so it must at least cover the whole problem.
    if (isGemm && width % 64 && (isSwapped ? problem.a : problem.b).contiguousAxis == 0 &&
        width < (isSwapped ? problem.m : problem.n))
      continue;
    for (int64_t groups = 1; groups <= 3; ++groups) {
      for (int64_t stacked = 1; stacked <= (isGemm ? 2 : 1); ++stacked) {
        constexpr int64_t mostAccumulators = 192 * 192;
        if (groups * stacked * atom->m * width > mostAccumulators)
          continue;
        PerfConfig config{.recipe = problem.recipe,
                          .m = groups * stacked * atom->m,
                          .n = width,
                          .mPerWave = stacked * atom->m / atom->issuerWaves,
                          .nPerWave = width,
                          .atomRows = atom->m};
        if (isSwapped) {
          std::swap(config.m, config.n);
          std::swap(config.mPerWave, config.nPerWave);
        }
        for (int64_t lines = 1; lines <= (isGemm ? 2 : 1); ++lines) {
          config.k = isGemm ? lines * 1024 / problem.a.bits : 0;
          visitPipelines(config);
        }
      }
    }
  }
}

void forEachInOrderConfig(const KernelProblem &problem, ConfigVisitor visit) {
  if (problem.recipe == Recipe::Attention)
    forEachAttentionConfig(problem, visit);
  else if (problem.recipe == Recipe::Rows)
    forEachRowsConfig(problem, visit);
  else
    for (const PerfConfig &tile : listGemmTiles(problem))
      forEachGemmVariant(problem, tile, visit);
}

/// Asynchronous products that lack registers run one at a time.
bool isSerialised(const KernelProblem &problem, const Plan &plan) {
  if (plan.products.empty() || !plan.products.front().isAsync())
    return false;
  constexpr int64_t forRings = 8;
  int64_t uncounted = plan.hasCopier() ? forRings : 0;
  // Overlapped attention makes the next weights while a product still reads the last ones, and only
  // half of one set is counted.
  if (problem.recipe == Recipe::Attention && plan.overlaps() && !plan.hasCopier())
    uncounted = plan.config.m * plan.config.n * problem.values.bits / 32 / plan.threads * 3 / 2;
  // Sums of runs keep the whole result alive, beside its inputs and its rounded form.
  if (problem.columnRun)
    uncounted += plan.registers.sums * 5 / 8;
  return plan.registers.least() + uncounted > plan.countBudget(*problem.chip);
}

/// Keeps the configs that apply, with their estimates.
struct Ranking {
  const KernelProblem &problem;
  /// Of any config but `always`.
  int64_t mostRegisters = INT64_MAX;
  std::optional<PerfConfig> always;
  /// As `mostRegisters`, but of the closer estimate.
  std::optional<double> mostEstimated;
  std::vector<std::pair<double, PerfConfig>> entries;

  void operator()(const PerfConfig &config) {
    if (Result<Plan> plan = makePlan(problem, config);
        plan && (plan->registers.least() <= mostRegisters || config == always) &&
        !isSerialised(problem, *plan) &&
        (!mostEstimated || estimateRegisters(problem, *plan) <= *mostEstimated))
      entries.emplace_back(estimateCycles(problem, *plan), config);
  }
};

/// Every compile pays for this, so it plans only the part of the space where the best will be.
std::optional<PerfConfig> chooseDefault(const KernelProblem &problem,
                                        std::optional<double> mostRegisters = std::nullopt) {
  Ranking ranking{.problem = problem, .mostEstimated = mostRegisters};
  forEachAsyncConfig(problem, ranking);
  if (problem.recipe != Recipe::Gemm) {
    forEachInOrderConfig(problem, ranking);
  } else {
    int tilesLeft = 20;
    for (const PerfConfig &tile : listGemmTiles(problem)) {
      size_t before = ranking.entries.size();
      if (tilesLeft && tile.splitK == 1)
        forEachGemmVariant(problem, tile, ranking);
      tilesLeft -= ranking.entries.size() > before;
    }
  }
  if (ranking.entries.empty())
    return std::nullopt;
  return llvm::min_element(ranking.entries)->second;
}

} // namespace

std::optional<PerfConfig> rocmlir::chooseLighterThan(const KernelProblem &problem,
                                                     const Plan &spilled) {
  return chooseDefault(problem, estimateRegisters(problem, spilled) * lighterShare);
}

std::vector<PerfConfig> rocmlir::rankConfigs(const KernelProblem &problem, size_t limit) {
  std::optional<PerfConfig> first = chooseDefault(problem);
  if (!first || !limit)
    return {};
  if (limit == 1)
    return {*first};

  // What is sure to spill never wins, and a kernel with the same key may refuse it.
  Ranking ranking{problem, problem.chip->registersPerWave * 9 / 8, first};
  forEachAsyncConfig(problem, ranking);
  forEachInOrderConfig(problem, ranking);
  auto &ranked = ranking.entries;
  llvm::sort(ranked);
  // The model is rough, so variants of a tile that is already listed give way to other tiles.
  constexpr double repeatPenalty = 1.02;
  std::map<std::array<int64_t, 3>, int> seen;
  for (auto &[cycles, config] : ranked) {
    int earlier = seen[{config.m, config.n, config.splitK}]++;
    cycles = config == *first ? 0 : cycles * std::pow(repeatPenalty, earlier);
  }
  llvm::sort(ranked);
  ranked.resize(std::min(ranked.size(), limit));
  auto configs = llvm::make_second_range(ranked);
  return {configs.begin(), configs.end()};
}
