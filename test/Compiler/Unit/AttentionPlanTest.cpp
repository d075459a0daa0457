// The plans of attention for heads and lengths that no tile fits.

#include "Planning.h"

#include "lib/Compiler/Planner/AttentionPlan.h"

using namespace rocmlir;

namespace {

class AttentionPlanning : public Planning {
protected:
  KernelProblem attention(const std::string &chip, const std::string &sizes) {
    return describe("-operation attention -t f16 -transK -arch " + chip + " " + sizes);
  }
};

TEST_F(AttentionPlanning, AnOddHeadKeepsWideCopiesAndTheDeepestInstruction) {
  for (const char *head : {"40", "72", "80", "112"}) {
    KernelProblem problem = attention("gfx950", std::string("-seq_len 1024 -head_dim ") + head);
    Plan planned = plan(problem, "attn:v4:64,0,128,0,64,32,16,4,0,0");
    EXPECT_EQ(planned.products.front().atom->shape.k(), 32) << head;
    for (const ProductPlan &product : planned.products)
      EXPECT_EQ(product.b.directVector, 8) << head;
  }
}

TEST_F(AttentionPlanning, PaddingGivesWayWhereItWouldNotFit) {
  // Two buffers of 96 keys and values take 60 KiB with rows of 80, and 72 KiB with rows of 96.
  Plan planned =
      plan(attention("gfx942", "-seq_len 1024 -head_dim 80"), "attn:v4:96,0,64,0,96,16,16,2,0,0");
  EXPECT_EQ(planned.ldsBytes, 60 << 10);
}

TEST_F(AttentionPlanning, WavesShareOutKeysIfEachHasRoomForAnOutput) {
  const char *config = "attn:v4:64,0,16,0,16,16,16,1,0,0";
  EXPECT_EQ(countKeyShares(plan(attention("gfx942", "-seq_len 512 -head_dim 128"), config)), 4);
  EXPECT_EQ(countKeyShares(plan(attention("gfx950", "-seq_len 512 -head_dim_qk 64 "
                                                    "-head_dim_v 1024 "),
                                "attn:v4:32,0,16,0,16,16,16,1,0,0")),
            1);
}

TEST_F(AttentionPlanning, RaggedCausalTilesMoveUpByWholeTilesOfKeys) {
  auto saved = [&](const std::string &sizes) {
    KernelProblem problem = attention("gfx942", "-head_dim 64 " + sizes);
    return countKeyTilesSaved(problem, plan(problem, "attn:v4:32,0,128,0,32,32,16,2,0,0"));
  };
  EXPECT_EQ(saved("-causal -seq_len 257"), 3);
  EXPECT_EQ(saved("-causal -seq_len 353"), 0);
  EXPECT_EQ(saved("-seq_len 257"), 0);
}

TEST_F(AttentionPlanning, ALargeHeadComputesItsScoresOnce) {
  for (const char *chip : {"gfx90a", "gfx942", "gfx950"}) {
    KernelProblem problem = attention(chip, "-g 128 -seq_len 2048 -head_dim 512");
    Plan best = require(makePlan(problem, rankConfigs(problem, 1).front()));
    EXPECT_EQ(best.tilesN, 1) << chip;
    EXPECT_FALSE(best.streamsQueries) << chip;
  }
}

} // namespace
