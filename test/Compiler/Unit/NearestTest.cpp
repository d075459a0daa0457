// What stands in for a perf_config of rocMLIR's that does not apply.

#include "lib/Compiler/Planner/Nearest.h"
#include "Planning.h"
#include "test/Draw.h"

using namespace rocmlir;

namespace {

std::string listChanges(const KernelProblem &problem, const char *text) {
  PerfConfig asked = *parsePerfConfig(text);
  EXPECT_FALSE(makePlan(problem, asked)) << text;
  std::optional<PerfConfig> nearest = findNearest(problem, asked);
  return nearest ? describeChanges(asked, *nearest) : "refused";
}

TEST_F(Planning, TheNearestPlanKeepsTheTileIfItCan) {
  KernelProblem gemm = describeGemm("-m 1024 -n 1024 -k 1024 -out_datatype f32");
  EXPECT_EQ(listChanges(gemm, "v2:128,128,4,64,64,8,2,1,1"), "instruction rows 32 for 64");
  EXPECT_EQ(listChanges(gemm, "v4:64,64,4,32,32,4,8,1,1,2,0,3,1,1"), "instruction rows 16 for 4");
  EXPECT_EQ(listChanges(gemm, "v4:64,64,1,32,32,32,4,1,1,2,0,0,1,1"), "depth 8 for 4");
  EXPECT_EQ(listChanges(gemm, "v4:128,128,4,64,64,32,8,1,1,2,8,0,1,1"), "wavesPerEU 0 for 8");
  EXPECT_EQ(listChanges(gemm, "v1:64,16,16,16,2,2"), "instruction rows 16 for 0");
  KernelProblem chain =
      describe("-operation gemm_gemm -t f16 -arch gfx942 -m 256 -n 256 -k 64 -gemmO 64");
  EXPECT_EQ(listChanges(chain, "attn:v2:32,32,128,8,32,32,8,4,1,2,1"), "splitKFactor 1 for 4");
}

TEST_F(Planning, NonsenseHasNoNearestPlan) {
  KernelProblem gemm = describeGemm("-m 1024 -n 1024 -k 1024 -epilogue relu", "gfx90a");
  for (const char *text :
       {"attn:v1:64,64,128,8,64,64,4,1",           // another kind of kernel
        "v4:128,128,4,48,64,16,8,1,1,2,0,0,1,1",   // waves that do not divide the tile
        "v4:256,256,4,32,32,16,8,1,1,2,0,0,1,1",   // 4096 threads
        "v4:256,256,64,64,64,16,8,1,1,2,0,0,1,1",  // 512 KiB of operands
        "v4:256,256,4,256,256,16,8,1,1,2,0,0,1,1", // 1024 sums a lane
        "v4:96,96,4,48,48,48,8,1,1,2,0,0,1,1",     // no such instruction anywhere
        "v4:32,32,4,16,16,32,8,1,1,2,0,0,1,1",     // an instruction beyond the wave
        "v4:64,64,4,32,32,16,8,1,3,2,0,0,1,1",     // no direct copies on this chip
        "v4:64,64,4,32,32,16,8,1,1,2,9,0,1,1",     // more waves than a SIMD holds
        "v4:64,64,4,32,32,16,8,4,1,2,0,0,1,1"})    // a split of K before a relu
    EXPECT_EQ(listChanges(gemm, text), "refused") << text;
}

TEST_F(Planning, WhatRocmlirTunesOverAlwaysHasAPlan) {
  Draw draw;
  for (std::string chip : {"gfx90a", "gfx942", "gfx950", "sm_90"}) {
    for (const char *flags : {"-operation gemm -t f16 -m 384 -n 768 -k 768",
                              "-operation gemm -t i8 -m 7 -n 3000 -k 100",
                              "-operation gemm_gemm -t f32 -m 256 -n 256 -k 96 -gemmO 320",
                              "-operation attention -t bf16 -seq_len 512 -head_dim 256"}) {
      KernelProblem problem = describe(flags + (" -arch " + chip));
      for (int round = 0; round < 10; ++round) {
        PerfConfig asked{.recipe = problem.recipe,
                         .k = problem.recipe == Recipe::Gemm ? draw.among({2, 4, 8, 32, 64}) : 0,
                         .mPerWave = draw.among({4, 8, 16, 48, 64, 128}),
                         .nPerWave = draw.among({64, 128}),
                         .atomRows = draw.among({4, 16, 32, 64}),
                         .schedule = findSchedule(draw(1, 2)),
                         .wavesPerSimd = draw.among({0, 0, 4, 8})};
        asked.m = asked.mPerWave * draw(1, 2);
        asked.n = asked.nPerWave * draw(1, 2);
        std::optional<PerfConfig> nearest = findNearest(problem, asked);
        ASSERT_TRUE(nearest) << flags << " " << chip << " " << spell(asked);
        EXPECT_TRUE(tryPlan(problem, spell(*nearest))) << spell(*nearest);
      }
    }
  }
}

} // namespace
