#include "rocmlir/Runtime/Bundle.h"
#include "rocmlir/Runtime/Npy.h"
#include "rocmlir/Runtime/Package.h"
#include "rocmlir/Support/Json.h"

#include <gtest/gtest.h>

using namespace rocmlir;
using llvm::APFloat;
using namespace std::string_literals;

namespace {

const ElementType &typeNamed(std::string_view name) { return **ElementType::get(name); }

template <typename T>
bool failsWith(const Result<T> &result, llvm::StringRef words) {
  return !result && llvm::StringRef(result.message()).contains(words);
}

const std::pair<const char *, const llvm::fltSemantics *> narrowFloats[] = {
    {"f16", &APFloat::IEEEhalf()},          {"bf16", &APFloat::BFloat()},
    {"f8E4M3FN", &APFloat::Float8E4M3FN()}, {"f8E4M3FNUZ", &APFloat::Float8E4M3FNUZ()},
    {"f8E5M2", &APFloat::Float8E5M2()},     {"f8E5M2FNUZ", &APFloat::Float8E5M2FNUZ()},
    {"f4E2M1FN", &APFloat::Float4E2M1FN()}, {"f8E8M0FNU", &APFloat::Float8E8M0FNU()}};

double widen(APFloat value) {
  bool inexact;
  value.convert(APFloat::IEEEdouble(), APFloat::rmNearestTiesToEven, &inexact);
  return value.convertToDouble();
}

TEST(ElementTypes, EveryCodeMeansWhatLlvmSays) {
  for (auto [name, semantics] : narrowFloats) {
    const ElementType &type = typeNamed(name);
    EXPECT_EQ(type.largest(), widen(APFloat::getLargest(*semantics))) << name;
    for (uint64_t code = 0; code < uint64_t(1) << type.bits; ++code) {
      APFloat wanted(*semantics, llvm::APInt(type.bits, code));
      ASSERT_EQ(std::isnan(type.decode(code)), wanted.isNaN()) << name << " " << code;
      if (wanted.isNaN())
        continue;
      ASSERT_EQ(type.decode(code), widen(wanted)) << name << " " << code;
      ASSERT_EQ(type.encode(widen(wanted)), code) << name;
    }
  }
}

TEST(ElementTypes, RoundsAtAndAroundEveryTieAsLlvmDoes) {
  for (auto [name, semantics] : llvm::ArrayRef(narrowFloats).drop_back()) {
    const ElementType &type = typeNamed(name);
    for (uint64_t code = 0; type.decode(code) < type.largest(); ++code)
      for (double share : {0.4999, 0.5, 0.5001}) {
        double value = -std::lerp(type.decode(code), type.decode(code + 1), share);
        APFloat wanted(value);
        bool inexact;
        wanted.convert(*semantics, APFloat::rmNearestTiesToEven, &inexact);
        ASSERT_EQ(type.encode(value), wanted.bitcastToAPInt().getZExtValue()) << name << value;
      }
  }
}

TEST(ElementTypes, OverflowAndIntegers) {
  EXPECT_EQ(typeNamed("f16").round(65519), 65504);
  EXPECT_EQ(typeNamed("f16").round(65520), INFINITY);
  EXPECT_EQ(typeNamed("f32").round(1e300), INFINITY);
  EXPECT_EQ(typeNamed("f32").round(0.1), 0.1F);
  EXPECT_EQ(typeNamed("f8E4M3FN").round(-INFINITY), -448);
  EXPECT_EQ(typeNamed("si8").round(-300), -128);
  EXPECT_EQ(typeNamed("ui8").round(2.5), 2);
  EXPECT_EQ(typeNamed("i64").encode(1e30), uint64_t(INT64_MAX));
  EXPECT_EQ(typeNamed("i4").encodeAll(std::vector<double>{1, -2, 7}), "\xE1\x07");
  EXPECT_TRUE(failsWith(ElementType::get("f80"), "'f80'"));
}

TEST(ElementTypes, RandomAndPoisonBuffers) {
  const ElementType &i32 = typeNamed("i32");
  NumberRange range{-2, 2};
  std::vector<double> drawn = i32.decodeAll(makeRandomBuffer(i32, 200, 5, &range), 200);
  EXPECT_EQ(std::set(drawn.begin(), drawn.end()), (std::set<double>{-2, -1, 0, 1, 2}));
  EXPECT_NE(makeRandomBuffer(i32, 8, 1), makeRandomBuffer(i32, 8, 2));
  for (const ElementType &type : ElementType::all())
    EXPECT_EQ(std::isnan(type.load(makePoisonBuffer(type, 1), 0)), type.isFloat() && type.bits > 4)
        << type.name;
}

std::string makeNpy(const std::string &header, const std::string &data) {
  return "\x93NUMPY\x01\0"s + char(header.size()) + '\0' + header + data;
}

TEST(Npy, RefusesDamageByName) {
  std::string whole = formatNpy(typeNamed("i16"), std::vector<int64_t>{2, 3}, "aabbccddeeff");
  EXPECT_EQ(parseNpy(whole)->data, "aabbccddeeff");
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_FALSE(parseNpy(whole.substr(0, size))) << size;
  auto parse = [](const std::string &type, const std::string &shape) {
    return parseNpy(
        makeNpy("{'descr': " + type + ", 'fortran_order': False, 'shape': " + shape + "}", "ab"));
  };
  EXPECT_TRUE(parse("'<f2'", "()"));
  EXPECT_TRUE(failsWith(parse("'<c8'", "(1,)"), "'<c8' is not supported"));
  EXPECT_TRUE(failsWith(parse("[('a', '<f2')]", "(1,)"), "structured"));
  EXPECT_TRUE(failsWith(parse("'<f2'", "(-1,)"), "malformed"));
  EXPECT_TRUE(failsWith(parse("'<f2'", "(4294967296, 4294967296)"), "malformed"));
  EXPECT_TRUE(failsWith(parseNpy(whole.replace(6, 1, "\x04")), "version 4"));
}

TEST(Bundle, ChoosesByChipAndFeatures) {
  const BundleEntry entries[] = {{"gfx90a:xnack+", "a"}, {"gfx90a:xnack-", "b"}, {"gfx942", "c"}};
  std::string bundle = writeBundle(entries);
  EXPECT_EQ(*chooseBundleEntry(bundle, "gfx90a:sramecc+:xnack-"), "b");
  EXPECT_EQ(*chooseBundleEntry(bundle, "gfx942:xnack+"), "c");
  EXPECT_TRUE(failsWith(chooseBundleEntry(bundle, "gfx950"),
                        "no code for gfx950; it holds gfx90a:xnack+, gfx90a:xnack-, gfx942"));
  EXPECT_TRUE(failsWith(readBundle("CCOB...."), "compressed"));
  for (size_t size : {size_t(24), size_t(40), size_t(200), bundle.size() - 1})
    EXPECT_TRUE(failsWith(readBundle(bundle.substr(0, size)), "cut")) << size;
}

TEST(Bundle, RefusesEntriesThatShareTheirBytes) {
  const BundleEntry entries[] = {{"gfx90a", "a"}, {"gfx942", "b"}};
  std::string bundle = writeBundle(entries);
  const uint64_t wholeFile[] = {0, bundle.size()};
  // An entry is its offset, its size, the length of its name and the name.
  for (size_t name = 0; (name = bundle.find("hipv4", name + 1)) != bundle.npos;)
    std::memcpy(&bundle[name - 3 * sizeof(uint64_t)], wholeFile, sizeof wholeFile);
  EXPECT_TRUE(failsWith(readBundle(bundle), "its entries overlap"));
}

Package makePackage() {
  using enum PackageBuffer::Role;
  Kernel kernel{"k", "gfx942", "code", "v4:1", 3, 64, 0, {{"f16", {2}, 4, true, {0, 0xFC}}}};
  return {.description = "a test",
          .kernels = {kernel},
          .buffers =
              {{.name = "ids",
                .elementType = "i64",
                .shape = {4},
                .seed = 9,
                .range = NumberRange{0, 7},
                .enforceRange = true},
               {.name = "w", .role = Constant, .elementType = "i8", .shape = {2}, .data = "xy"},
               {.name = "t", .role = Scratch, .elementType = "f16", .shape = {2}, .arenaOffset = 4},
               {.name = "y",
                .role = Output,
                .elementType = "f16",
                .shape = {2},
                .expected = Expectation{"abcd", 0.5, 0.25, {0.1F, INFINITY}}}},
          .arenaBytes = 8,
          .launches = {{0, {2}, "first"}, {0, {3}}}};
}

TEST(Package, RoundTrips) {
  std::string bytes = serializePackage(makePackage());
  Result<Package> read = parsePackage(bytes);
  ASSERT_TRUE(read) << read.message();
  EXPECT_EQ(serializePackage(*read), bytes);
  EXPECT_EQ(read->buffers[0].makeContents(0), makePackage().buffers[0].makeContents(0));
  EXPECT_EQ(read->kernels[0].arguments[0].prefill, (std::vector<uint8_t>{0, 0xFC}));
  EXPECT_EQ(read->launches[0].label, "first");
  EXPECT_EQ(read->buffers[3].expected->bounds, (std::vector<float>{0.10009765625F, INFINITY}));
  EXPECT_TRUE(failsWith(read->findBuffer("w"), "there are 'ids', 'y'"));
}

TEST(Package, RefusesEveryCutAndEveryChangedByte) {
  std::string bytes = serializePackage(makePackage());
  for (size_t at = 0; at < bytes.size(); ++at) {
    EXPECT_TRUE(failsWith(parsePackage(bytes.substr(0, at)), at == 0 ? "is empty" : "cut short"));
    std::string changed = bytes;
    changed[at] ^= 1;
    EXPECT_FALSE(parsePackage(changed)) << at;
  }
  EXPECT_TRUE(failsWith(parsePackage("ROCK"), "not a rocMLIR package"));
  EXPECT_FALSE(parsePackage(bytes + '\0'));
  EXPECT_TRUE(failsWith(parsePackage(bytes.replace(16, 1, "\x7F")), "format version 127"));
}

TEST(Package, RefusesWhatPointsOutside) {
  const std::pair<void (*)(Package &), const char *> faults[] = {
      {[](Package &p) { p.launches[0].kernel = 1; }, "no kernel 1"},
      {[](Package &p) { p.launches[0].buffers = {4}; }, "no buffer 4"},
      {[](Package &p) { p.launches[0].buffers = {1}; }, "needs 4 bytes, but 'w' has 2"},
      {[](Package &p) { p.arenaBytes = 7; }, "does not fit the arena"},
      {[](Package &p) { p.buffers[1].data = ""; }, "needs 2 bytes of data"},
      {[](Package &p) { p.buffers[3].expected->bounds = {1}; }, "wrong size"},
      {[](Package &p) { p.splitKv = SplitKv{3, 3, 1, {2}, {0}}; }, "split-KV"}};
  for (auto [spoil, words] : faults) {
    Package package = makePackage();
    spoil(package);
    EXPECT_TRUE(failsWith(parsePackage(serializePackage(package)), words)) << words;
  }
}

TEST(Comparison, JudgesEachElement) {
  const ElementType &f32 = typeNamed("f32");
  const std::vector<double> right = {100, 0, -INFINITY, NAN};
  Expectation expected{f32.encodeAll(right), 0.5, 0.01};
  auto countWrong = [&](size_t index, double value) {
    std::vector<double> got = right;
    got[index] = value;
    return compare(f32, got, expected).wrong;
  };
  EXPECT_EQ(countWrong(0, 101.5), 0);
  EXPECT_EQ(countWrong(0, 101.6), 1);
  EXPECT_EQ(countWrong(1, 0.6), 1);
  EXPECT_EQ(countWrong(1, NAN), 1);
  EXPECT_EQ(countWrong(2, -1e38), 1);
  EXPECT_EQ(countWrong(2, INFINITY), 1);
  EXPECT_EQ(countWrong(3, 0), 1);
}

TEST(Comparison, MergesSplitsByTheirWeights) {
  auto merge = [](std::vector<double> outputs, std::vector<double> sums) {
    MergedResult output{&typeNamed("f32"), outputs}, lse{&typeNamed("f32"), sums};
    mergeSplits({0, 1, 3, {0, 1, 2}, {0, 1, 2}}, output, lse);
    return std::pair(output.values[0], lse.values[0]);
  };
  auto [output, lse] = merge({8, 4, 0}, {0, std::log(3), -INFINITY});
  EXPECT_NEAR(output, 5, 1e-12);
  EXPECT_NEAR(lse, std::log(4), 1e-12);
  EXPECT_EQ(merge({0, 0, 0}, {-INFINITY, -INFINITY, -INFINITY}), std::pair(0.0, -HUGE_VAL));
  EXPECT_TRUE(std::isnan(merge({8, 4, NAN}, {0, 0, -INFINITY}).first));
  EXPECT_TRUE(std::isnan(merge({8, 4, 0}, {0, 0, NAN}).second));
}

TEST(Formula, RoundsAsAffineMapsDoAndRefusesWhatIsNoNumber) {
  using enum Formula::Op;
  auto evaluate = [](int32_t argument, Formula::Op op, int64_t number) {
    uint64_t value = uint32_t(argument);
    return Formula{{{Argument, 0}, {Number, number}, {op}}}.evaluate({&value, 1});
  };
  EXPECT_EQ(*evaluate(-7, FloorDivide, 2), -4);
  EXPECT_EQ(*evaluate(-7, CeilDivide, 2), -3);
  EXPECT_EQ(*evaluate(7, CeilDivide, 2), 4);
  EXPECT_EQ(*evaluate(-7, Modulo, 4), 1);
  EXPECT_EQ(evaluate(7, Modulo, 0).message(), "the formula divides by 0");
  EXPECT_EQ(evaluate(4, Multiply, INT64_MAX / 2).message(), "the formula overflows 64 bits");
  EXPECT_FALSE((Formula{{{Number, 1}, {Add}}}.evaluate({})));
  EXPECT_FALSE((Formula{{{Argument, 0}}}.evaluate({})));
}

TEST(Json, AnyBytesStayText) {
  EXPECT_EQ(formatJson("a\"\\\n\xC3\xA9\xFF"), R"("a\"\\\n)"
                                               "\xC3\xA9\xEF\xBF\xBD\"\n");
}

} // namespace
