// The perf_configs of a GEMM with in-order matrix instructions.

#include "Cost.h"
#include "Space.h"

using namespace rocmlir;
using llvm::ArrayRef;

void rocmlir::forEachGemmVariant(const KernelProblem &problem, PerfConfig config,
                                 ConfigVisitor visit) {
  const Point waveGrids[] = {{1, 1}, {1, 2}, {2, 1}, {2, 2}, {1, 4}, {4, 1}, {2, 4}, {4, 2}};
  const Chip &chip = *problem.chip;
  int64_t line = 1024 / problem.a.bits, m = config.m, n = config.n;
  const int64_t depths[] = {line / 4, line / 2, line, line * 2, line * 4, line * 8};
  for (Point waves : waveGrids) {
    config.mPerWave = m / waves[0];
    config.nPerWave = n / waves[1];
    int64_t accumulators = config.mPerWave * config.nPerWave / chip.waveSize;
    bool isLopsided = (waves[0] > waves[1] && 2 * config.mPerWave < config.nPerWave) ||
                      (waves[1] > waves[0] && 2 * config.nPerWave < config.mPerWave);
    if (accumulators > chip.registersPerWave * 5 / 8 || isLopsided ||
        (waves[0] * waves[1] < 4 && m * n > 64 * 64))
      continue;
    for (int64_t k : upTo(depths, problem.k, line)) {
      config.k = k * problem.packing;
      if ((mayBypassLds(problem, config) ||
           (k <= line * 4 && (m + n) * k * problem.a.bits / 8 <= chip.ldsBytes)) &&
          (k >= line / 2 || problem.k <= line) &&
          (config.splitK == 1 || k * config.splitK <= problem.k))
        forEachPipeline(problem, config, visit);
    }
  }
}

std::vector<PerfConfig> rocmlir::listGemmTiles(const KernelProblem &problem) {
  const int64_t sides[] = {16, 32, 48, 64, 96, 128, 160, 192, 224, 256};
  ArrayRef<int64_t> heights = upTo(sides, problem.m), widths = upTo(sides, problem.n);
  int64_t largeArea = std::min<int64_t>(128 * 96, heights.back() * widths.back() / 2);
  std::vector<std::pair<double, PerfConfig>> tiles;
  for (int64_t m : heights) {
    for (int64_t n : widths) {
      double count =
          double(problem.batch) * llvm::divideCeil(problem.m, m) * llvm::divideCeil(problem.n, n);
      // Tiles far smaller than it takes to fill the chip only multiply the traffic.
      bool streamsWeights = m >= problem.m && canBypassLds(problem, {.m = m, .n = n}, problem.b);
      if (count > 16 * problem.computeUnits && m * n < largeArea && !streamsWeights)
        continue;
      for (int64_t split = 1; split <= 16; split *= 2) {
        tiles.push_back({estimateTile(problem, m, n, split), {.m = m, .n = n, .splitK = split}});
        if (!problem.maySuggestSplitK || count * split >= problem.computeUnits)
          break;
      }
    }
  }
  llvm::sort(tiles);
  auto configs = llvm::make_second_range(tiles);
  return {configs.begin(), configs.end()};
}
