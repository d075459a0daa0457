// Every spelling of a perf_config that rocMLIR has used, and our own.

#include "rocmlir/Core/PerfConfig.h"
#include "test/Draw.h"

#include <gtest/gtest.h>

using namespace rocmlir;

namespace {

void expectMeans(const char *text, const PerfConfig &expected) {
  Result<PerfConfig> config = parsePerfConfig(text);
  ASSERT_TRUE(config) << config.message();
  EXPECT_TRUE(*config == expected) << text << " is read as " << spell(*config);
}

TEST(PerfConfig, MatrixSpellings) {
  PerfConfig config{.m = 64, .n = 128, .k = 32, .mPerWave = 32, .nPerWave = 64};
  expectMeans("64,128,4,32,16,8,1,1", config);
  expectMeans("v1:64,128,4,32,16,8,1,1", config);
  config.splitK = 3;
  expectMeans("v2:64,128,4,32,16,8,3,1,1", config);
  config.schedule = findSchedule(2);
  expectMeans("v3:64,128,4,32,16,8,3,2,2,1,1", config);
  expectMeans("v4:64,128,4,32,64,16,8,3,2,2,1,1", config);
  config.wavesPerSimd = 4;
  config.gridGroup = 5;
  expectMeans("v4:64,128,4,32,64,16,8,3,2,0,4,5,0,1", config);
  // Without nPerWave there are at most four waves.
  expectMeans("v3:256,64,2,32,32,8,1,1,2,1,1",
              {.m = 256, .n = 64, .k = 16, .mPerWave = 64, .nPerWave = 64, .atomRows = 32});
}

TEST(PerfConfig, OnlyClustersNeedV6) {
  PerfConfig config{.m = 128,
                    .n = 192,
                    .k = 64,
                    .mPerWave = 16,
                    .nPerWave = 192,
                    .atomRows = 64,
                    .schedule = findSchedule(6),
                    .prefetch = 1};
  expectMeans("v6:128,192,64,16,192,64,1,6,1,0,0,1,1", config);
  EXPECT_EQ(spell(config), "v5:128,192,64,16,192,64,1,6,1,0,0");
  config.clusterM = 4;
  config.clusterN = 2;
  EXPECT_EQ(spell(config), "v6:128,192,64,16,192,64,1,6,1,0,0,4,2");
  EXPECT_FALSE(parsePerfConfig("v6:128,192,64,16,192,64,1,6,1,0,0,0,1"));
}

TEST(PerfConfig, VectorSpellings) {
  PerfConfig config{.m = 64, .n = 128, .k = 16, .mPerWave = 32, .nPerWave = 64, .atomRows = 0};
  expectMeans("v1:256,64,128,16,2,4", config);
  config.splitK = 3;
  expectMeans("v2:256,64,128,16,2,4,3", config);
  config.schedule = findSchedule(2);
  expectMeans("v3:256,64,128,16,2,4,3,2,2", config);
}

TEST(PerfConfig, AttentionSpellingsCountKeysFirst) {
  PerfConfig config{.recipe = Recipe::Attention, .m = 128, .n = 64, .mPerWave = 32, .nPerWave = 64};
  expectMeans("attn:v1:64,128,128,4,64,16,8,1", config);
  config.schedule = findSchedule(2);
  expectMeans("attn:v2:64,128,128,4,64,16,8,1,2,2,1", config);
  expectMeans("attn:v3:64,128,128,4,64,32,16,8,1,2,2,1", config);
  config.wavesPerSimd = 3;
  expectMeans("attn:v3:64,128,128,4,64,32,16,8,1,2,2,3,1", config);
}

TEST(PerfConfig, TritonSpellingsCountWavesAndQueriesFirst) {
  PerfConfig gemm{.m = 128,
                  .n = 256,
                  .k = 32,
                  .mPerWave = 64,
                  .nPerWave = 64,
                  .atomRows = 32,
                  .splitK = 2,
                  .schedule = findSchedule(2),
                  .wavesPerSimd = 1,
                  .gridGroup = 4};
  expectMeans("gemm:v1:128,256,32,1,1,8,32,2,3,1,4", gemm);
  expectMeans("gemm:nPerBlock=256,mPerBlock=128,kPerBlock=32,numWaves=8,matrixInstrNonkdim=32,"
              "splitKFactor=2,wavesPerEU=1,gridGroupSize=4,useAnything=-1",
              gemm);
  // A wave has at least one instruction's tile.
  expectMeans("gemm:mPerBlock=16,nPerBlock=32,numStages=1",
              {.m = 16, .n = 32, .k = 64, .mPerWave = 16, .nPerWave = 16});
  PerfConfig attention{
      .recipe = Recipe::Attention, .m = 128, .n = 64, .mPerWave = 32, .nPerWave = 64};
  expectMeans("attn:v1:128,64,32,1,1,4,16,1,1,0,0", attention);
  expectMeans("attn:mPerBlockG0=128,nPerBlockG0=64,nPerBlockG1=0,numStages=1", attention);
}

TEST(PerfConfig, AFaultIsNamed) {
  const std::pair<const char *, const char *> cases[] = {
      {"v4:64,0,4,32,64,16,8,1,1,2,0,0,1,1", "nPerBlock is '0'"},
      {"v4:64,x,4,32,64,16,8,1,1,2,0,0,1,1", "nPerBlock is 'x'"},
      {"v4:64,99999999999999999999,4,32,64,16,8,1,1,2,0,0,1,1", "nPerBlock"},
      {"v4:64,128,4,32,64,16,8,1,1,2,0,0,1", "it has 13 fields"},
      {"v4:64,128,4,32,64,16,8,1,5,2,0,0,1,1", "scheduleVersion is 5"},
      {"v4:64,128,2048,32,64,16,1024,1,1,2,0,0,1,1", "kpackPerBlock times kpack is 2097152"},
      {"v99:1", "unknown version 'v99'"},
      {"attn:v3:64,96,128,4,64,32,16,8,1,1,2,0,1", "a multiple of mPerBlockG0"},
      {"gemm:v1:64,64,64", "gemm:v1 needs 11"},
      {"gemm:mPerBlock=64,nPerBlockG0=64", "'nPerBlockG0' is not a field of gemm"},
      {"gemm:mPerBlock=64,mPerBlock=32", "mPerBlock is given twice"},
      {"attn:numWaves", "numWaves is ''"},
      {"attn:mPerBlockG0=-1", "mPerBlockG0 is '-1'"}};
  for (auto [text, cause] : cases) {
    Result<PerfConfig> config = parsePerfConfig(text);
    ASSERT_FALSE(config) << text;
    EXPECT_NE(config.message().find(cause), std::string::npos) << config.message();
  }
}

TEST(PerfConfig, KpackDividesTheKeysThatAreSpelled) {
  EXPECT_EQ(spell(*parsePerfConfig("attn:v3:6,6,128,4,32,32,16,2,1,1,2,0,1")),
            "attn:v3:6,6,128,4,32,32,16,1,1,1,2,0,1");
}

TEST(PerfConfig, WhatIsSpelledReadsBack) {
  Draw draw;
  for (int round = 0; round < 1000; ++round) {
    PerfConfig config{.recipe = draw(0, 1) ? Recipe::Gemm : Recipe::Attention,
                      .m = 16 * draw(1, 16),
                      .n = 16 * draw(1, 16),
                      .mPerWave = 16 * draw(1, 4),
                      .nPerWave = 16 * draw(1, 4),
                      .atomRows = draw.among({0, 16, 32}),
                      .schedule = findSchedule(draw(1, 6)),
                      .prefetch = draw.among({0, 0, 1}),
                      .wavesPerSimd = draw(0, 2)};
    if (config.recipe == Recipe::Gemm) {
      config.k = 4 * draw(1, 32);
      config.splitK = draw(1, 4);
      config.gridGroup = draw(0, 8);
      config.clusterM = draw.among({1, 1, 2});
      config.clusterN = draw.among({1, 1, 4});
    } else {
      config.k = draw.among({0, 0, 64});
      config.valueTile = draw.among({0, 0, 128});
    }
    expectMeans(spell(config).c_str(), config);
  }
}

} // namespace
