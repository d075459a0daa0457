// The perf_configs of attention with in-order matrix instructions.

#include "Space.h"

using namespace rocmlir;

void rocmlir::forEachAttentionConfig(const KernelProblem &problem, ConfigVisitor visit) {
  const int64_t keyCounts[] = {16, 32, 64, 128};
  for (int64_t queriesPerWave : {8, 16, 32, 48, 64})
    for (int64_t wavesM : {1, 2, 3, 4, 6, 8})
      for (int64_t wavesN : {1, 2, 4})
        for (int64_t keys : upTo(keyCounts, problem.n, 32))
          if ((wavesM - 1) * queriesPerWave < std::max<int64_t>(problem.m, 64) &&
              (wavesN == 1 || wavesM == 1 || (problem.valuesStartKeys && wavesM * wavesN <= 8)))
            forEachPipeline(problem,
                            {.recipe = Recipe::Attention,
                             .m = queriesPerWave * wavesM,
                             .n = keys,
                             .mPerWave = queriesPerWave,
                             .nPerWave = keys / wavesN},
                            visit);
}
