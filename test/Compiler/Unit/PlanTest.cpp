// What a plan counts, against sums that can be done on paper.

#include "Planning.h"
#include "lib/Compiler/Planner/Demand.h"

using namespace rocmlir;

namespace {

TEST_F(Planning, TilesAndStepsAreRoundedUp) {
  Plan planned = plan(describeGemm("-g 3 -m 129 -n 512 -k 200"), plainTile);
  EXPECT_EQ(planned.threads, 4 * 64);
  EXPECT_EQ(planned.workgroups, 3 * 2 * 4);
  EXPECT_EQ(planned.steps, 4);
}

TEST_F(Planning, TheLdsHoldsEachBufferOfBothOperands) {
  KernelProblem problem = describeGemm("-m 1024 -n 1024 -k 1024");
  Plan single = plan(problem, plainTile), twice = plan(problem, "v5:128,128,64,64,64,16,1,2,0,0,0");
  EXPECT_EQ(single.ldsBytes, 2 * 128 * 64 * 2);
  EXPECT_EQ(twice.ldsBytes, 2 * single.ldsBytes);
  EXPECT_EQ(single.residentWorkgroups, 2);
  EXPECT_EQ(twice.residentWorkgroups, 1);
}

TEST_F(Planning, RegistersHoldTheSumsAndTheTilesOnTheirWay) {
  KernelProblem problem = describeGemm("-m 1024 -n 1024 -k 1024");
  RegisterUse use = plan(problem, plainTile).registers;
  EXPECT_EQ(use.sums, 64 * 64 / 64);
  EXPECT_EQ(use.loads, 2 * 128 * 64 * 2 / 4 / 256);
  EXPECT_EQ(plan(problem, "v5:128,128,64,64,64,16,1,1,1,0,0").registers.loads, 2 * use.loads);
}

TEST_F(Planning, DemandCountsOneIteration) {
  KernelProblem problem = describeGemm("-m 1024 -n 1024 -k 1024");
  Demand step = countDemand(problem, plan(problem, plainTile), {});
  // A 16x16x16 instruction takes 16 cycles on gfx942.
  EXPECT_EQ(step.matrixCount, 4 * 4 * 4);
  EXPECT_EQ(step.matrix, 4 * 4 * 4 * 16);
  EXPECT_EQ(step.operandBytes, 2 * 128 * 64 * 2);
  EXPECT_EQ(step.traffic, step.operandBytes);
  EXPECT_EQ(step.barriers, 2);

  // Rows of 64 bytes use half of each cache line.
  Demand shallow = countDemand(problem, plan(problem, "v5:128,128,32,64,64,16,1,2,0,0,0"),
                               {.partialLinePower = 1});
  EXPECT_EQ(shallow.traffic, 2 * shallow.operandBytes);
  EXPECT_EQ(shallow.barriers, 1);
}

TEST_F(Planning, ARefusalNamesTheLimit) {
  KernelProblem problem = describeGemm("-m 1024 -n 1024 -k 1024", "gfx90a");
  for (auto [config, cause] : std::initializer_list<std::pair<const char *, const char *>>{
           {"v5:128,128,64,48,64,16,1,1,0,0,0", "does not divide"},
           {"v5:256,256,32,32,32,16,1,1,0,0,0", "4096 threads"},
           {"v5:256,256,128,128,64,16,1,1,0,0,0", "131072 bytes of LDS"},
           {"v5:256,256,32,256,256,16,1,1,0,0,0", "registers a lane"},
           {"v5:128,128,64,64,64,16,1,3,0,0,0", "scheduleVersion 3"},
           {"rows:v1:4,64,1,64", "this is a GEMM"}}) {
    Result<Plan> refused = tryPlan(problem, config);
    ASSERT_FALSE(refused) << config;
    EXPECT_TRUE(llvm::StringRef(refused.message()).contains(cause)) << refused.message();
  }
}

TEST_F(Planning, WorkgroupsWithACopierFitTheirComputeUnit) {
  int copiers = 0, persistent = 0;
  for (std::string flags : {"gemm -t f16 -m 8192 -n 3000 -k 768 -epilogue bias,residual",
                            "gemm -t fp8 -m 8192 -n 4096 -k 4096 -transB",
                            "attention -t f16 -g 256 -seq_len 1000 -head_dim 64",
                            "attention -t bf16 -g 64 -seq_len 1024 -head_dim 256"}) {
    KernelProblem problem = describe("-arch sm_90 -operation " + flags);
    const Chip &chip = *problem.chip;
    for (const PerfConfig &config : rankConfigs(problem, SIZE_MAX)) {
      Plan planned = require(makePlan(problem, config));
      if (!planned.hasCopier())
        continue;
      ++copiers;
      persistent += planned.persistentWorkgroups > 0;
      SCOPED_TRACE(spell(config));
      int64_t groups = planned.threads / 128, resident = planned.residentWorkgroups;
      EXPECT_LE(resident * (planned.ldsBytes + chip.reservedLdsBytes),
                chip.ldsBytes + chip.reservedLdsBytes);
      EXPECT_LE(resident * (groups + 1) * planned.launchRegisters, chip.registersPerSimd);
      // A wave that asks for more registers than the copier has left would wait for ever.
      EXPECT_LE(groups * planned.registerBudget + chip.boxCopy->copierRegisters,
                (groups + 1) * planned.launchRegisters);
      EXPECT_LT(planned.persistentWorkgroups, planned.workgroups);
    }
  }
  EXPECT_GT(copiers, 100);
  EXPECT_GT(persistent, 50);
}

} // namespace
