// The estimates and the choice among plans. They must hold whatever the fit makes of the weights.

#include "Planning.h"
#include "test/Draw.h"

#include <set>

using namespace rocmlir;
using llvm::formatv;

namespace {

TEST_F(Planning, MoreWorkTakesLonger) {
  auto cycles = [&](const char *sizes) {
    KernelProblem problem = describeGemm(sizes);
    return estimateCycles(problem, plan(problem, plainTile));
  };
  double base = cycles("-m 8192 -n 8192 -k 4096");
  EXPECT_NEAR(cycles("-m 8192 -n 8192 -k 8192") / base, 2, 0.3);
  EXPECT_NEAR(cycles("-m 16384 -n 8192 -k 4096") / base, 2, 0.3);
  EXPECT_GT(cycles("-m 8192 -n 8192 -k 4096 -num_cu 38 -num_chiplets 1") / base, 4);
}

TEST_F(Planning, OneTileTooManyCostsARound) {
  auto cycles = [&](int64_t tiles) {
    KernelProblem problem = describeGemm(formatv("-g {} -m 128 -n 128 -k 4096", tiles));
    return estimateCycles(problem, plan(problem, "v5:128,128,64,64,64,16,1,2,0,0,0"));
  };
  EXPECT_GT(cycles(305), 1.2 * cycles(304));
}

TEST_F(Planning, ACausalMaskSavesAboutHalf) {
  auto cycles = [&](const std::string &mask) {
    KernelProblem problem =
        describe("-operation attention -arch gfx942 -t f16 -g 64 -seq_len_q 8192 "
                 "-seq_len_k 8192 -head_dim_qk 64 -head_dim_v 64 " +
                 mask);
    return estimateCycles(problem, plan(problem, "attn:v4:64,0,128,0,64,32,32,1,0,0"));
  };
  EXPECT_NEAR(cycles("-causal") / cycles(""), 0.55, 0.1);
}

TEST_F(Planning, SpillingCostsMoreThanAnyLossOfOccupancy) {
  KernelProblem problem = describeGemm("-m 4096 -n 4096 -k 4096");
  Plan planned = plan(problem, plainTile);
  EXPECT_GT(estimateCycles(problem, planned, getCostWeights(problem), 700),
            2 * estimateCycles(problem, planned, getCostWeights(problem), 200));
}

TEST_F(Planning, WhatReplacesASpilledPlanIsLighter) {
  KernelProblem problem = describeGemm("-m 4096 -n 4096 -k 4096");
  Plan current = require(makePlan(problem, rankConfigs(problem, 1).front()));
  for (int attempt = 0; attempt < 4; ++attempt) {
    std::optional<PerfConfig> next = chooseLighterThan(problem, current);
    ASSERT_TRUE(next);
    Plan lighter = require(makePlan(problem, next.value_or(current.config)));
    EXPECT_LE(estimateRegisters(problem, lighter),
              lighterShare * estimateRegisters(problem, current));
    current = lighter;
  }
}

TEST_F(Planning, AWiderSpaceOnlyAdds) {
  KernelProblem problem = describe("-operation gemm -t f32 -arch gfx950 -m 64 -n 64 -k 16384");
  std::vector<PerfConfig> full = rankConfigs(problem, 200);
  ASSERT_EQ(std::set(full.begin(), full.end()).size(), 200U);
  for (size_t limit : {1, 2, 24})
    EXPECT_EQ(rankConfigs(problem, limit), llvm::ArrayRef(full).take_front(limit).vec());
  EXPECT_EQ(full.front().splitK, 1);
  EXPECT_TRUE(llvm::any_of(full, [](const PerfConfig &config) { return config.splitK > 1; }));
}

TEST_F(Planning, ANarrowProblemOfManyTilesGetsALargeOne) {
  std::vector<PerfConfig> best = rankConfigs(describeGemm("-m 4000000 -n 19 -k 64"), 1);
  ASSERT_EQ(best.size(), 1U);
  EXPECT_GE(best.front().m * best.front().n, 256 * 32 / 2);
}

TEST_F(Planning, EveryProblemHasADefault) {
  const char *types[] = {"f16", "bf16", "f32", "i8"};
  Draw draw;
  auto size = [&] { return draw.among({1, 3, 19, 64, 100, 1000, 70000}); };
  for (int round = 0; round < 400;) {
    int64_t g = size(), m = size(), n = size(), k = size(), o = draw.among({1, 19, 64, 256});
    if (g * std::max({m * n, m * k, n * k, m * o, n * o}) > 1 << 28)
      continue;
    std::string flags = formatv("-arch {} -num_cu {} -num_chiplets 1 -g {} ",
                                allChips()[round % 4]->name, draw.among({1, 4, 38, 304}), g);
    if (++round % 3 || k > 256)
      flags += formatv("-operation gemm -t {} -m {} -n {} -k {}", types[draw(0, 3)], m, n, k);
    else
      flags += formatv("-operation attention -t {} -seq_len_q {} -seq_len_k {} -head_dim_qk {} "
                       "-head_dim_v {}",
                       types[draw(0, 2)], m, n, k, o);
    EXPECT_EQ(rankConfigs(describe(flags), 1).size(), 1U) << flags;
  }
}

} // namespace
