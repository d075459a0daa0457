// Writes its databases in the current folder.

#include "rocmlir/Driver/Tuner.h"
#include "rocmlir/Packaging/Packaging.h"
#include "rocmlir/Support/Files.h"

#include "mlir/Parser/Parser.h"

#include <gtest/gtest.h>
#include <thread>

using namespace rocmlir;

static std::vector<std::string> lookUp(const std::string &text, const TuningKey &key) {
  EXPECT_TRUE(writeFile("lookup.tsv", text));
  Result<TuningDatabase> database = TuningDatabase::read("lookup.tsv");
  std::vector<std::string> configs;
  for (const TuningRecord *record : database->find(key))
    configs.push_back(record->perfConfig + "/" + record->space);
  return configs;
}

TEST(Measurements, AreTrimmedAtBothEnds) {
  std::vector<double> times{1000, 2, 4, 9, 0};
  EXPECT_EQ(summarizeMeasurements(times, {.trimPercent = 0}).nanoseconds, 203);
  EXPECT_EQ(summarizeMeasurements(times, {.trimPercent = 20}).nanoseconds, 5);
  EXPECT_EQ(summarizeMeasurements(times, {.useMedian = true}).nanoseconds, 4);
  EXPECT_EQ(summarizeMeasurements({1, 3}, {.trimPercent = 49}).statistics,
            "min=1 median=2 max=3 stddev=1");
}

TEST(Database, TrustsMeasuredThenExactThenLaterRows) {
  std::string text = "# arch\tnumCUs\ttestVector\tperfConfig (quick)\n"
                     "gfx942\t304\t8\t-m 8\tearlier\n"
                     "gfx942\t304\t8\t-m 8\tlater\n"
                     "gfx942\t304\tconvfp16 -F 1 -m 8\tconvolution\n"
                     "# arch\ttestVector\tperfConfig\n"
                     "gfx942\t-m 8\tanySize\n"
                     "gfx942\t-m 8\tNone\n"
                     "gfx942\t304\t8\t-m 8\tmodel\t1\tfull\t1.0\tnow\t1\testimated\n";
  EXPECT_EQ(lookUp(text, {"gfx942", 304, 8, "-m 8"}),
            (std::vector<std::string>{"later/quick", "earlier/quick", "anySize/", "model/full"}));
}

TEST(Database, MatchesKeysThatLeaveDefaultsOut) {
  auto matches = [](const std::string &stored, const std::string &wanted) {
    return lookUp("gfx942\t" + stored + "\tx\n", {"gfx942", 304, 8, wanted}).size() == 1;
  };
  EXPECT_TRUE(matches("-t f16 -with-attn-bias true -g 2",
                      "-t f16 -causal false -split_kv 1 -num_heads_q 1 -g 2"));
  EXPECT_FALSE(matches("-t f16 -g 2", "-t f16 -causal true -g 2"));
  EXPECT_FALSE(matches("-t f16 -out_datatype f32", "-t f16 -out_datatype f16"));
  EXPECT_FALSE(matches("-t f16 -m 8", "-t f16 -m 8 -fusible_split_k false"));
}

TEST(Database, CountsTheFlopsOfEachKind) {
  auto flops = [](const char *problem) { return TuningKey{.problem = problem}.flops(); };
  EXPECT_EQ(flops("-g 2 -m 3 -n 5 -k 7"), 420);
  EXPECT_EQ(flops("-g 1 -m 3 -n 5 -k 7 -gemmO 1"), 240);
  EXPECT_EQ(flops("-causal true -num_heads_q 3 -g 2 -seq_len_q 4 -seq_len_k 4 -head_dim_qk 2 "
                  "-head_dim_v 3"),
            480);
}

TEST(Database, LosesNoRowToOtherWriters) {
  constexpr int writers = 4, rowsEach = 40;
  // The first row has no line end.
  ASSERT_TRUE(writeFile("shared.tsv", "gfx942\t-m 8\tv5:64,64,32,32,32,16,1,2,0,0,0"));
  TuningKey key{"gfx942", 304, 8, "-m 8"};
  std::vector<std::jthread> threads;
  for (int writer = 0; writer < writers; ++writer)
    threads.emplace_back([&] {
      for (int row = 0; row < rowsEach; ++row)
        EXPECT_TRUE(TuningDatabase::append("shared.tsv", {{key, "config"}}));
    });
  threads.clear();
  EXPECT_EQ(TuningDatabase::read("shared.tsv")->find(key).size(), 1u + writers * rowsEach);
}

TEST(Tuner, StoresItsBestAtTheDeadlineAndGoesOnLater) {
  mlir::DialectRegistry registry;
  registerPackagingDialects(registry);
  mlir::MLIRContext context(registry);
  auto module = mlir::parseSourceString<mlir::ModuleOp>(R"(
    !m = memref<64x64xf16>
    func.func @f(%a: !m, %b: !m, %c: !m) attributes {rock.kernel, rock.arch = "gfx942"} {
      rock.gemm %c = %a * %b storeMethod = set : !m = !m * !m
      return
    })",
                                                        &context);
  ASSERT_TRUE(module);
  ASSERT_TRUE(writeFile("late.tsv", ""));
  std::string told;
  Tuner tuner({.width = SearchWidth::Quick,
               .configs = {"v5:64,64,32,32,32,16,1,2,0,0,0", "v5:32,32,32,16,16,16,1,2,0,0,0"},
               .database = "late.tsv",
               .timer = {.device = DeviceKind::Simulator},
               .search = {.journalPrefix = "late.tsv"},
               .tell = [&](const std::string &line) { told += line + "\n"; }});
  EXPECT_EQ(tuner.tune(*module, std::chrono::steady_clock::now()).value_or(""),
            "v5:64,64,32,32,32,16,1,2,0,0,0");
  EXPECT_NE(told.find("no time was left for 1 more"), told.npos);
  EXPECT_NE(readFile("late.tsv")->find("\tpartial\t"), told.npos);

  EXPECT_TRUE(succeeded(tuner.tune(*module)));
  EXPECT_NE(told.find("took 1 times from an earlier run"), told.npos);
  EXPECT_NE(readFile("late.tsv")->find("\tquick\t"), told.npos);
}
