// The perf_configs of attention with in-order matrix instructions.

#include "Space.h"

using namespace rocmlir;

static void forEachLoop(const KernelProblem &problem, const PerfConfig &tile, ConfigVisitor visit) {
  // Large heads leave no registers for an overlapped loop, nor for tiles on their way to LDS.
  constexpr int64_t largeHeads = 512;
  bool addsLeanest = problem.chip->keepsInstructionOrder && problem.allowsDirectCopies &&
                     !problem.forcedSchedule && problem.k + problem.o >= largeHeads;
  forEachPipeline(problem, tile, [&](PerfConfig config) {
    visit(config);
    if (addsLeanest && !config.schedule->overlaps && !config.prefetch) {
      config.schedule = getSchedule(/*isDirect=*/true, /*overlaps=*/false);
      visit(config);
    }
  });
}

void rocmlir::forEachAttentionConfig(const KernelProblem &problem, ConfigVisitor visit) {
  const Chip &chip = *problem.chip;
  // With too few queries to give each SIMD two waves, it may pay to share out the keys as well.
  constexpr int64_t queriesToFillUnit = 256, mostWaves = 8, mostKeysPerWave = 128;
  bool lacksQueries =
      chip.keepsInstructionOrder &&
      double(problem.batch) * problem.splits * problem.m < queriesToFillUnit * problem.computeUnits;
  const int64_t keyCounts[] = {16, 32, 64, 128, 256};
  for (int64_t queriesPerWave : {8, 16, 32, 48, 64}) {
    for (int64_t wavesM : {1, 2, 3, 4, 6, 8}) {
      if ((wavesM - 1) * queriesPerWave >= std::max<int64_t>(problem.m, 64))
        continue;
      for (int64_t wavesN : {1, 2, 4}) {
        if (wavesN > 1 && wavesM > 1 &&
            (wavesM * wavesN > mostWaves || !(problem.valuesStartKeys || lacksQueries)))
          continue;
        for (int64_t keys : upTo(keyCounts, problem.n, 32))
          if (keys <= mostKeysPerWave * (lacksQueries ? wavesN : 1))
            forEachLoop(problem,
                        {.recipe = Recipe::Attention,
                         .m = queriesPerWave * wavesM,
                         .n = keys,
                         .mPerWave = queriesPerWave,
                         .nPerWave = keys / wavesN},
                        visit);
      }
    }
  }
}
