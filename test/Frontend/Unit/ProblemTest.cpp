// The builders of views against plain index arithmetic, and the reading of attributes and keys.

#include "rocmlir/Frontend/Problem.h"
#include "mlir/Rock/GraphOps.h"
#include "mlir/Rock/KernelAttrs.h"
#include "mlir/Rock/TransformBuilder.h"
#include "rocmlir/Frontend/BufferBuilder.h"
#include "test/Draw.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace rocmlir;

namespace {

using Index = SmallVector<int64_t>;

class Views : public testing::Test {
protected:
  Views() {
    context.loadDialect<rock::RockDialect, memref::MemRefDialect>();
    b.setInsertionPointToEnd(module->getBody());
  }

  Value buffer(ArrayRef<int64_t> shape) { return b.alloc(shape, b.getF32Type()); }

  /// Checks that each element of `view` is the one of the buffer beneath that `expected` names.
  void check(Value view, function_ref<Index(Index)> expected) {
    Index strides = computeSuffixProduct(getShape(view));
    for (int64_t flat = 0; flat < llvm::product_of(getShape(view)); ++flat) {
      Index index = delinearize(flat, strides), lower = index;
      for (Value value = view; auto op = value.getDefiningOp<rock::TransformOp>();
           value = op.getInput()) {
        rock::TransformMapAttr map = op.getTransform();
        ASSERT_TRUE(flat > 0 || succeeded(rock::TransformMapAttr::verify(
                                    [&] { return op.emitError(); }, map.getMap(), map.getSteps(),
                                    map.getUpperBounds(), map.getLowerBounds())));
        lower = map.getMap().getValue().compose(lower);
      }
      ASSERT_EQ(lower, expected(index));
    }
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  BufferBuilder b{UnknownLoc::get(&context), &context};
  OwningOpRef<ModuleOp> module = ModuleOp::create(b.getLoc());
  Draw draw;
};

TEST_F(Views, ReshapeKeepsRowMajorOrder) {
  for (int round = 0; round < 200; ++round) {
    Index from(draw(1, 4), 1), to(draw(1, 4), 1);
    for (int64_t factor : draw.list<Index>(draw(0, 4), 2, 3)) {
      from[draw(0, from.size() - 1)] *= factor;
      to[draw(0, to.size() - 1)] *= factor;
    }
    check(b.reshape(buffer(from), to), [&](Index i) {
      return delinearize(linearize(i, computeSuffixProduct(to)), computeSuffixProduct(from));
    });
  }
}

TEST_F(Views, OthersFollowTheirFormulas) {
  for (int round = 0; round < 100; ++round) {
    Index shape = draw.list<Index>(2, 1, 4), offsets = draw.list<Index>(2, 0, 2),
          steps = draw.list<Index>(2, 1, 3);
    Index strides = draw.list<Index>(2, 0, 4);
    Location loc = b.getLoc();
    check(rock::sliceView(b, loc, buffer({12, 12}), offsets, shape, steps), [&](Index i) {
      return Index{offsets[0] + i[0] * steps[0], offsets[1] + i[1] * steps[1]};
    });
    check(rock::padView(b, loc, buffer(shape), offsets, strides),
          [&](Index i) { return Index{i[0] - offsets[0], i[1] - offsets[1]}; });
    int64_t length = 1 + (shape[0] - 1) * strides[0] + (shape[1] - 1) * strides[1];
    check(rock::stridedView(b, loc, buffer(length), shape, strides),
          [&](Index i) { return Index{linearize(i, strides)}; });
    check(b.repeat(buffer(shape), 1, steps[0]),
          [&](Index i) { return Index{i[0], i[1] / steps[0]}; });
    check(b.broadcast(buffer({1, shape[1]}), {2, shape[0], shape[1]}),
          [](Index i) { return Index{0, i[2]}; });
    check(rock::transposeView(b, loc, buffer({shape[0], shape[1], 2}), {2, 0, 1}),
          [](Index i) { return Index{i[1], i[2], i[0]}; });
  }
}

TEST(KernelAttrs, LookupsGoOutwardsAndSkipPlaceholders) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<rock::RockDialect, func::FuncDialect>();
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(R"(
    module attributes {xmodel.arch = "gfx90a"} {
      func.func private @late() attributes {rock.kernel = 1, arch = "gfx950", numCU = 64 : i32,
          enable_splitk_for_tuning = true, schedule_version = #rock.schedule_version<2>}
      func.func private @early() attributes {kernel = "mixr", rock.arch = "##TOKEN_ARCH##",
          rock.num_cu = 0, enable_splitk_for_tuning = false}
      func.func private @host()
    })",
                                                             &context);
  SmallVector<func::FuncOp> kernels = rock::findKernels(*module);
  ASSERT_EQ(kernels.size(), 2u);
  func::FuncOp early = kernels[0], late = kernels[1];
  EXPECT_EQ(rock::lookupArch(early), "gfx90a");
  EXPECT_EQ(rock::lookupNumCU(early), std::nullopt);
  EXPECT_FALSE(rock::lookupEnableSplitK(early));
  EXPECT_EQ(rock::lookupArch(late), "gfx950");
  EXPECT_EQ(rock::lookupNumCU(late), 64);
  EXPECT_EQ(rock::lookupScheduleVersion(late), 2);
  EXPECT_TRUE(rock::lookupEnableSplitK(late));
}

TEST(Problem, ATuningKeyIsAProblem) {
  Result<Problem> problem = parseProblem(
      "-t f16 -transQ false -transK true -transV false -transO false -causal true -return_lse "
      "false "
      "-split_kv 1 -num_heads_q 4 -num_heads_kv 2 -g 3 -seq_len_q 5 -seq_len_k 6 -head_dim_qk 7 "
      "-head_dim_v 8\r\n",
      {.arch = "gfx942"});
  ASSERT_TRUE(problem) << problem.message();
  MLIRContext context(MLIRContext::Threading::DISABLED);
  Result<OwningOpRef<ModuleOp>> module = generateProblem(context, *problem);
  ASSERT_TRUE(module) << module.message();
  auto attention = cast<rock::AttentionOp>(rock::findRootOp(**module));
  rock::TwoGemmSizes sizes = attention.getSizes();
  EXPECT_EQ((Index{sizes.g, sizes.m, sizes.n, sizes.k, sizes.o}), (Index{12, 5, 6, 7, 8}));
  EXPECT_TRUE(attention.getKTransposed() && attention.getCausal() && !attention.getQTransposed());
}

} // namespace
