// The reference alone, against values worked out by hand.

#include "rocmlir/Reference/Reference.h"

#include "mlir/MIGraphX/MIGraphX.h"
#include "mlir/Rock/RockDialect.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace rocmlir;

namespace {

using Values = std::vector<double>;

struct Evaluated {
  Values values;
  Values bounds;
};

/// The last buffer after `source` has run. Inputs that are not given are random.
Evaluated evaluate(const std::string &source, const std::vector<Values> &inputs = {}) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<rock::RockDialect, migraphx::MIGraphXDialect, func::FuncDialect,
                      arith::ArithDialect, math::MathDialect, memref::MemRefDialect,
                      linalg::LinalgDialect>();
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(source, &context);
  if (!module) {
    ADD_FAILURE() << source;
    return {};
  }
  func::FuncOp function = *module->getOps<func::FuncOp>().begin();
  Package package{.kernels = {{.chip = "gfx942"}}, .buffers = *describeBuffers(function)};
  package.kernels[0].arguments.resize(package.buffers.size());
  for (auto [buffer, values] : llvm::zip(package.buffers, inputs))
    buffer.data = buffer.type().encodeAll(values);
  if (Status status = addExpectations(function, package); !status) {
    ADD_FAILURE() << status.message();
    return {};
  }
  const PackageBuffer &last = package.buffers.back();
  Evaluated result{last.type().decodeAll(last.expected->data, countElements(last.shape))};
  result.bounds.assign(last.expected->bounds.begin(), last.expected->bounds.end());
  return result;
}

/// The elements of a view of 1, 2, ..., 6. The affine map is wrong on purpose.
Values view(const std::string &lower, const std::string &steps, const std::string &upper) {
  auto type = [](std::string bounds) {
    std::ranges::replace(bounds, ',', 'x');
    return "memref<" + bounds + "xi32>";
  };
  return evaluate(llvm::formatv(R"(func.func @f(%in: {0}, %out: {1}) {{
    %v = rock.transform %in by <affine_map<({2}) -> ({3})> by [{4}] bounds = [{5}] -> [{6}]> : {0} to {1}
    memref.copy %v, %out : {1} to {1}
    return })",
                                type(lower), type(upper), upper.size() > 1 ? "a, b" : "a",
                                lower.size() > 1 ? "0, 0" : "0", steps, upper, lower),
                  {{1, 2, 3, 4, 5, 6}})
      .values;
}

TEST(Reference, FollowsEachKindOfStep) {
  EXPECT_EQ(view("2,3", "<PassThrough [a, b] at [0, 1] -> [a, b] at [1, 0]>", "3,2"),
            (Values{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(view("6", "<Pad{2, 1} [a] at [0] -> [a] at [0]>", "9"),
            (Values{0, 0, 1, 2, 3, 4, 5, 6, 0}));
  EXPECT_EQ(view("2,3", "<Slice{1, 2, 1, 3} [a, b] at [0, 1] -> [a, b] at [0, 1]>", "1,2"),
            (Values{5, 6}));
  EXPECT_EQ(view("6", "<Embed{4, -1} [a, b] at [0, 1] -> [a] at [0]>", "3,2"),
            (Values{1, 0, 5, 4, 0, 0}));
  EXPECT_EQ(view("6", "<Unmerge{3, 2} [a, b] at [1, 0] -> [a] at [0]>", "2,3"),
            (Values{1, 3, 5, 2, 4, 6}));
  EXPECT_EQ(view("2,3", "<Merge{3, 2} [a] at [0] -> [a, b] at [1, 0]>", "6"),
            (Values{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(view("6", "<Broadcast{6} [a] at [0] -> [a] at [0]>", "8"),
            (Values{1, 2, 3, 4, 5, 6, 1, 2}));
  EXPECT_EQ(view("2,3",
                 "<ConstDim{2, 3} [] at [] -> [b] at [1]>, <AddDim{2} [b] at [1] -> [] at []>, "
                 "<PassThrough [a] at [0] -> [a] at [0]>",
                 "2,2"),
            (Values{3, 3, 6, 6}));
}

/// `body` makes %y from %x.
Evaluated map(const std::string &in, const std::string &out, const std::string &body,
              const Values &values) {
  return evaluate(llvm::formatv(R"(#id = affine_map<(i) -> (i)>
    func.func @f(%in: memref<{3}x{0}>, %out: memref<{3}x{1}>) {{
      linalg.generic {{indexing_maps = [#id, #id], iterator_types = ["parallel"]}
          ins(%in : memref<{3}x{0}>) outs(%out : memref<{3}x{1}>) {{
      ^bb0(%x: {0}, %unused: {1}):
        {2}
        linalg.yield %y : {1}
      }
      return })",
                                in, out, body, values.size()),
                  {values});
}

TEST(Reference, IntegersWrapAndKeepTheirSign) {
  EXPECT_EQ(map("i8", "i8", "%y = arith.muli %x, %x : i8", {12, -3}).values, (Values{-112, 9}));
  EXPECT_EQ(map("i8", "f32", "%y = arith.uitofp %x : i8 to f32", {-1, 5}).values, (Values{255, 5}));
  EXPECT_EQ(map("i8", "i8", R"(%c = arith.constant 4 : i8
        %below = arith.cmpi ult, %x, %c : i8
        %high = arith.shrui %x, %c : i8
        %y = arith.select %below, %c, %high : i8)",
                {-16, 3, 4})
                .values,
            (Values{15, 4, 0}));
}

TEST(Reference, OnlyAValueNextToATieMayRoundEitherWay) {
  Evaluated result = map("f32", "i8", R"(%c = arith.constant 3.0 : f32
        %q = arith.divf %x, %c : f32
        %r = math.roundeven %q : f32
        %y = arith.fptosi %r : f32 to i8)",
                         {7.5, 7.6});
  EXPECT_EQ(result.values, (Values{2, 3}));
  EXPECT_NEAR(result.bounds.at(0), 1, 1e-6);
  EXPECT_EQ(result.bounds.at(1), 0);
}

TEST(Reference, MigraphxStridesMatterOnlyAtTheEdges) {
  Values out = evaluate(R"(
    func.func @f(%x: !migraphx.shaped<2x1xsi8, 2x1>) -> !migraphx.shaped<2x2xsi8, 1x3> {
      %y = migraphx.unpack %x {axis = 1 : i64} : <2x1xsi8, 2x1> -> <2x2xsi8, 1x3>
      return %y : !migraphx.shaped<2x2xsi8, 1x3> })",
                        {{0x21, 0, -2}, {9, 9, 9, 9, 9}})
                   .values;
  EXPECT_EQ(out, (Values{1, -2, 9, 2, -1}));
}

/// The mean bound over the mean magnitude.
double getLooseness(const Evaluated &result) {
  double magnitudes = 0;
  for (double value : result.values)
    magnitudes += std::fabs(value);
  return llvm::sum_of(result.bounds) / magnitudes;
}

TEST(Reference, BoundsAreAFewRoundingsWide) {
  const char gemm[] = R"(func.func @f(%a: memref<16x768x{0}>, %b: memref<768x16x{0}>,
                                      %c: memref<16x16x{0}>) {{
    rock.gemm %c = %a * %b storeMethod = set
      : memref<16x16x{0}> = memref<16x768x{0}> * memref<768x16x{0}>
    return })";
  const char attention[] = R"(func.func @f(%q: memref<16x64x{0}>, %k: memref<64x384x{0}>,
                                           %v: memref<384x64x{0}>, %o: memref<16x64x{0}>) {{
    rock.attention {{
      qk = %q * %k : memref<16x64x{0}>, memref<64x384x{0}>
      %o = softmax(qk) * %v : memref<384x64x{0}> -> memref<16x64x{0}>
    }
    return })";
  struct {
    const char *source, *type;
    double limit;
  } const cases[] = {{gemm, "f32", 5e-5},      {gemm, "f16", 1e-3},      {gemm, "bf16", 7e-3},
                     {attention, "f32", 5e-4}, {attention, "f16", 8e-3}, {attention, "bf16", 5e-2}};
  for (auto [source, type, limit] : cases) {
    double looseness = getLooseness(evaluate(llvm::formatv(source, type)));
    EXPECT_LT(looseness, limit) << type;
    EXPECT_GT(looseness, limit / 4) << type;
  }
}

} // namespace
