// What each function of the C API promises, also when it is misused.

#include "Request.h"

#include "mlir-c/BuiltinAttributes.h"
#include "mlir-c/BuiltinTypes.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <set>

namespace {

static_assert(MLIR_MIGRAPHX_DIALECT_API_VERSION == 5);
static_assert(sizeof(MlirRockTuningSpace) == sizeof(void *));

const std::string relu = productAnd + "%r = migraphx.relu %p : !m -> !m\n";
const std::string splitK = ", rock.enable_splitk_for_tuning";
const char *const splitInFour = "v4:64,64,4,32,32,16,4,4,1,2,0,0,1,1";

#define EXPECT_CONTAINS(text, part) EXPECT_NE((text).find(part), std::string::npos) << (text)

struct Lowered : Request {
  explicit Lowered(const std::string &text) : Request(text) { EXPECT_TRUE(lower()) << errors; }
};

TEST(Parsing, DecodesAndLimitsTheText) {
  Lowered marked("\xEF\xBB\xBF" + makeKernel(32, product));
  Request request("");
  std::string nested;
  for (int depth = 0; depth < 200'000; ++depth)
    nested += "module {\n";
  EXPECT_TRUE(mlirModuleIsNull(mlirModuleCreateParse(request.context, textRef(nested))));
  EXPECT_CONTAINS(request.errors, ":257: brackets nest more than 256 deep");
  request.errors.clear();
  EXPECT_TRUE(mlirOperationIsNull(
      mlirOperationCreateParse(request.context, textRef(nested), textRef("deep.mlir"))));
  EXPECT_CONTAINS(request.errors, "deep.mlir:257: brackets nest more than 256 deep");
}

TEST(Types, KeepLengthsAndSignedness) {
  Request request("");
  int64_t shape[] = {2, 3}, strides[] = {0, 1};
  MlirType element = mlirIntegerTypeUnsignedGet(request.context, 8);
  MlirType type = rocmlirMIXRShapedTypeGet(2, shape, strides, element);
  auto parse = [&](const char *text) { return mlirTypeParseGet(request.context, textRef(text)); };
  EXPECT_TRUE(mlirTypeEqual(type, parse("!migraphx.shaped<2x3xui8, 0x1>")));
  EXPECT_TRUE(mlirTypeEqual(rocmlirMIXRShapedTypeAsTensor(type), parse("tensor<2x3xui8>")));
  EXPECT_TRUE(rocmlirIsAMIXRShapedType(type));
  EXPECT_TRUE(mlirTypeIDEqual(mlirTypeGetTypeID(type), rocmlirMIXRShapedTypeGetTypeId()));
  EXPECT_TRUE(mlirTypeIsNull(rocmlirMIXRShapedTypeAsTensor(element)));
}

TEST(HighLevel, RefusesOpsThatWereNeverVerified) {
  for (auto [name, message] :
       {std::pair("migraphx.lstm", "migraphx.lstm"), std::pair("tosa.abs", "tosa.abs"),
        std::pair("migraphx.dot", "expected 2 operands"),
        std::pair("migraphx.quant_dot", "migraphx.quant_dot"),
        std::pair("migraphx.reshape", "requires attribute 'dims'")}) {
    Request request(makeKernel(8, product));
    MlirOperation function = mlirBlockGetFirstOperation(mlirModuleGetBody(request.module));
    MlirBlock body = mlirRegionGetFirstBlock(mlirOperationGetRegion(function, 0));
    MlirValue x = mlirBlockGetArgument(body, 0);
    MlirType type = mlirValueGetType(x);
    MlirOperationState state =
        mlirOperationStateGet(textRef(name), mlirLocationUnknownGet(request.context));
    mlirOperationStateAddOperands(&state, 1, &x);
    mlirOperationStateAddResults(&state, 1, &type);
    mlirBlockInsertOwnedOperation(body, 0, mlirOperationCreate(&state));
    EXPECT_FALSE(request.lower());
    EXPECT_CONTAINS(request.errors, message);
  }
}

TEST(HighLevel, QuantDotNeedsNoSegmentSizes) {
  for (std::string sizes : {"", "<{operandSegmentSizes = array<i32: 1, 1, 0, 0>}>"}) {
    Request request("!b = !migraphx.shaped<8x8xsi8, 8x1>\n!w = !migraphx.shaped<8x8xsi32, 8x1>\n"
                    "func.func @f(%x: !b) -> !w attributes {kernel, arch = \"gfx950\"} {\n"
                    "%r = \"migraphx.quant_dot\"(%x, %x) " +
                    sizes +
                    " : (!b, !b) -> !w\n"
                    "return %r : !w\n}");
    std::string printed;
    mlirOperationPrint(
        mlirModuleGetOperation(request.module),
        [](MlirStringRef piece, void *text) {
          static_cast<std::string *>(text)->append(piece.data, piece.length);
        },
        &printed);
    EXPECT_CONTAINS(printed, "= migraphx.quant_dot %arg0, %arg0 : <8x8xsi8");
    ASSERT_TRUE(request.lower()) << request.errors;
    EXPECT_NE(request.compile(), "") << request.errors;
  }
}

TEST(Tuning, WiderSpacesHoldTheNarrowerOnes) {
  for (const std::string &body : {product, attention}) {
    Lowered request(makeKernel(128, body));
    std::vector<std::string> narrower = request.list();
    ASSERT_FALSE(narrower.empty());
    for (auto kind : {RocmlirTuningParamSetKindFull, RocmlirTuningParamSetKindExhaustive}) {
      std::vector<std::string> wider = request.list(kind);
      std::set<std::string> distinct(wider.begin(), wider.end());
      EXPECT_EQ(distinct.size(), wider.size());
      EXPECT_EQ(wider.front(), narrower.front());
      for (const std::string &candidate : narrower)
        EXPECT_TRUE(distinct.contains(candidate)) << candidate;
      for (const std::string &candidate : wider)
        ASSERT_LT(candidate.size(), size_t(ROCMLIR_TUNING_PARAM_STRING_BUFSZ));
      narrower = wider;
    }
  }
}

TEST(Tuning, KeysHaveThreeFieldsAndRespectTheBuffer) {
  Lowered request(makeKernel(64, product));
  std::string key = request.key();
  EXPECT_TRUE(key.starts_with("gfx950\t304\t-t f32 ")) << key;
  EXPECT_EQ(std::ranges::count(key, '\t'), 2);
  EXPECT_EQ(key, Lowered(makeKernel(64, product)).key());
  EXPECT_NE(key, Lowered(makeKernel(65, product)).key());

  char buffer[] = "........";
  EXPECT_EQ(mlirRockTuningGetKey(request.module, buffer, 3), key.size());
  EXPECT_STREQ(buffer, "gfx.....");
}

/// Only the first subgraph with a key is tuned. The others must compile with its winner.
void expectEqualKeysShareCandidates(const std::vector<std::string> &texts) {
  std::map<std::string, std::set<std::string>> offered;
  for (const std::string &text : texts) {
    Lowered request(text);
    std::vector<std::string> list = request.list(RocmlirTuningParamSetKindFull);
    offered[request.key()].insert(list.begin(), list.end());
  }
  for (const std::string &text : texts) {
    Lowered request(text);
    std::set<std::string> foreign = offered[request.key()];
    for (const std::string &own : request.list(RocmlirTuningParamSetKindExhaustive))
      foreign.erase(own);
    for (const std::string &candidate : foreign) {
      Lowered other(text);
      ASSERT_NE(other.compile("gfx950", candidate.c_str()), "") << text << other.errors;
    }
  }
}

TEST(Tuning, EqualKeysShareCandidatesOfAProduct) {
  std::string gaps = "!migraphx.shaped<512x512xf32, 601x1>";
  std::string fusedInput = "%y = migraphx.exp %x : !m -> !m\n"
                           "%r = migraphx.dot %y, %y : !m, !m -> !m\n";
  std::string sum = productAnd + "%r = migraphx.reduce_sum %p {axes = [1]} : !m -> !column\n";
  expectEqualKeysShareCandidates(
      {makeKernel(512, product, "!m", splitK), makeKernel(512, relu, "!m", splitK),
       makeKernel(512, fusedInput, "!m", splitK), makeKernel(512, sum, "!column", splitK),
       makeKernel(512, "%r = migraphx.dot %x, %x : !m, !m -> " + gaps + "\n", gaps, splitK)});
}

TEST(Tuning, EqualKeysShareCandidatesOfAttention) {
  std::string fused = "%y = migraphx.exp %x : !m -> !m\n"
                      "%p = migraphx.dot %y, %y : !m, !m -> !m\n"
                      "%q = migraphx.add %p, %x : !m, !m -> !m\n"
                      "%s = migraphx.softmax %q {axis = 1} : !m -> !m\n"
                      "%r = migraphx.dot %s, %y : !m, !m -> !m\n";
  expectEqualKeysShareCandidates({makeKernel(128, attention), makeKernel(128, fused)});
}

TEST(Tuning, AResultWithGapsIsNeverPrefilled) {
  std::string gaps = "!migraphx.shaped<64x64xf32, 80x1>";
  Lowered request(makeKernel(64, "%r = migraphx.dot %x, %x : !m, !m -> " + gaps + "\n", gaps));
  EXPECT_EQ(request.compile("gfx950", splitInFour), "");
  EXPECT_NE(request.errors, "");
}

TEST(Tuning, SplitKIsNotFusibleWithRelu) {
  EXPECT_TRUE(mlirIsModuleFusible(Lowered(makeKernel(256, product)).module, textRef(splitInFour)));
  Lowered request(makeKernel(256, relu));
  EXPECT_FALSE(mlirIsModuleFusible(request.module, textRef(splitInFour)));
  EXPECT_TRUE(mlirIsModuleFusible(request.module, textRef(request.list().front())));
  EXPECT_EQ(request.errors, "");
  EXPECT_EQ(request.compile("gfx950", splitInFour), "");
  EXPECT_NE(request.errors, "");
}

TEST(Tuning, TableKeepsTheFastest) {
  Lowered request(makeKernel(64, product));
  std::vector<std::string> list = request.list();
  std::string key = request.key();
  ASSERT_GE(list.size(), 2u);
  MlirRockTuningTable table = mlirRockTuningTableCreate();
  EXPECT_FALSE(mlirRockTuningSetFromTable(table, request.module));
  EXPECT_FALSE(mlirRockTuningUpdateTable(table, textRef(""), textRef(list[0]), 1));
  EXPECT_TRUE(mlirRockTuningUpdateTable(table, textRef(key), textRef(list[0]), 2));
  EXPECT_TRUE(mlirRockTuningUpdateTable(table, textRef(key), textRef(list[1]), 1));
  EXPECT_FALSE(mlirRockTuningUpdateTable(table, textRef(key), textRef(list[0]), 1));
  EXPECT_TRUE(mlirRockTuningSetFromTable(table, request.module));
  mlirRockTuningTableDestroy(table);

  // The text of a candidate needs no terminator, and a later one replaces an earlier one.
  Lowered direct(makeKernel(64, product));
  EXPECT_TRUE(mlirRockTuningSetFromStr(direct.module, textRef(list[0])));
  std::string unterminated = list[1] + "99";
  EXPECT_TRUE(mlirRockTuningSetFromStr(direct.module, {unterminated.data(), list[1].size()}));
  std::string winner = request.compile();
  EXPECT_TRUE(winner.starts_with("\177ELF")) << request.errors;
  EXPECT_TRUE(winner == direct.compile());
  EXPECT_TRUE(winner != Lowered(makeKernel(64, product)).compile());
}

TEST(Tuning, ForeignCandidatesAreRefused) {
  for (const char *candidate : {"v9:1,2,3", "v4:64,64", "gemm:v1:64,64,64", "\t\xff"}) {
    Lowered request(makeKernel(64, product));
    EXPECT_FALSE(mlirRockTuningSetFromStr(request.module, textRef(candidate))) << candidate;
    EXPECT_EQ(request.compile("gfx950", candidate), "") << candidate;
    EXPECT_NE(request.errors, "");
  }
}

TEST(Misuse, ModulesThatAreNotReadyGiveNothing) {
  for (const std::string &text : {std::string(), makeKernel(8, product)}) {
    Request request(text);
    EXPECT_TRUE(request.list().empty());
    EXPECT_EQ(mlirRockTuningGetKey(request.module, nullptr, 0), size_t(-1));
    EXPECT_EQ(request.compile(), "");
    EXPECT_NE(request.errors, "");
    size_t size = 0;
    EXPECT_FALSE(mlirGetBinary(request.module, &size, nullptr));
    uint32_t attributes[] = {1, 1, 1};
    mlirGetKernelAttrs(request.module, attributes);
    EXPECT_EQ(attributes[1], 0u);
    EXPECT_EQ(mlirGetNumPrefillArgs(request.module), 0u);
  }
  EXPECT_FALSE(mlirRockTuningParamGet({}, 0, {}));
  mlirRockTuningSpaceDestroy({});
  mlirRockTuningTableDestroy({});
}

TEST(Backend, BadOptionsAlsoFailTheRun) {
  MlirMIGraphXBackendOptions noArch{}, badArch{"gfx1", nullptr, 3}, badLevel{"gfx942", nullptr, 4};
  for (auto [options, message] : {std::pair(&noArch, "no arch"), std::pair(&badArch, "gfx1"),
                                  std::pair(&badLevel, "optLevel"),
                                  std::pair<decltype(&noArch), const char *>(nullptr, "no arch")}) {
    Lowered request(makeKernel(8, product));
    EXPECT_FALSE(request.compile(options));
    EXPECT_FALSE(request.optionsAccepted);
    EXPECT_CONTAINS(request.errors, message);
  }
}

TEST(Backend, TheLimitOnLiveValuesSparesOnlyTheDefault) {
  auto compile = [](const std::string &candidate, unsigned limit) {
    Lowered request(makeKernel(256, product));
    if (!candidate.empty())
      EXPECT_TRUE(mlirRockTuningSetFromStr(request.module, textRef(candidate)));
    RocmlirBackendOptionsV7 options{"gfx950", nullptr, 3, limit};
    MlirPassManager passes = mlirPassManagerCreate(request.context);
    EXPECT_TRUE(rocmlirAddBackendPipelineV7(passes, &options));
    size_t size = 0;
    bool isCompiled = request.run(passes);
    EXPECT_EQ(isCompiled, mlirGetBinary(request.module, &size, nullptr));
    return request.errors;
  };
  auto countLive = [&](const std::string &candidate) {
    std::string error = compile(candidate, 1);
    return std::stoul(error.substr(error.find("keeps ") + 6));
  };
  const std::string small = "v5:16,16,16,16,16,16,1,1,0,0,0",
                    large = "v5:128,128,16,64,64,16,1,1,0,0,0";
  unsigned few = countLive(small);
  EXPECT_GT(countLive(large), few);
  EXPECT_EQ(compile(small, few), "");
  EXPECT_CONTAINS(compile(small, few - 1), "maxLiveValuesPerBlock");
  EXPECT_EQ(compile(large, 0), "");
  EXPECT_EQ(compile("", 1), "");
  EXPECT_EQ(compile(Lowered(makeKernel(256, product)).list().front(), 1), "");
}

TEST(Lds, TypesAndWidthsAreJudgedWithoutAModule) {
  Request request("");
  MlirType half = mlirF16TypeGet(request.context);
  for (const char *arch : {"gfx90a", "gfx942:sramecc+:xnack-", "gfx950"})
    for (int64_t columns : {1, 128, 4096})
      EXPECT_TRUE(mlirMIGraphXLDSUsageFitsArch(columns, arch, half, {})) << arch << columns;
  EXPECT_TRUE(
      mlirMIGraphXLDSUsageFitsArch(64, "gfx942", mlirIntegerTypeSignedGet(request.context, 8), {}));
  EXPECT_FALSE(mlirMIGraphXLDSUsageFitsArch(64, "gfx942", mlirF64TypeGet(request.context), {}));
  EXPECT_FALSE(mlirMIGraphXLDSUsageFitsArch(64, "gfx942", {}, {}));
  for (int64_t columns : {int64_t(0), int64_t(-1), INT64_MAX})
    EXPECT_FALSE(mlirMIGraphXLDSUsageFitsArch(columns, "gfx942", half, {}));
  for (const char *arch : {"gfx1", "", static_cast<const char *>(nullptr)})
    EXPECT_FALSE(mlirMIGraphXLDSUsageFitsArch(64, arch, half, {}));
  EXPECT_EQ(request.errors, "");
}

TEST(Lds, AModuleDecidesAndIsLeftAsItWas) {
  // A tile of keys and one of values, 64 KiB each.
  Request request(makeKernel(128, attention, "!m",
                             ", perf_config = \"attn:v4:128,128,64,128,128,16,16,1,0,0\""));
  EXPECT_TRUE(mlirMIGraphXLDSUsageFitsArch(0, "gfx950", {}, request.module));
  EXPECT_FALSE(mlirMIGraphXLDSUsageFitsArch(0, "gfx942", {}, request.module));
  EXPECT_EQ(request.errors, "");
  ASSERT_TRUE(request.lower());
  EXPECT_TRUE(request.key().starts_with("gfx950"));
  for (const std::string &body :
       {attention, product, std::string("%r = migraphx.relu %x : !m -> !m\n")})
    EXPECT_TRUE(
        mlirMIGraphXLDSUsageFitsArch(0, "gfx90a", {}, Request(makeKernel(512, body)).module));
}

TEST(Backend, OnlyZeroIsEverAskedForAsPrefill) {
  auto reducing = [](const std::string &op) {
    return makeKernel(48, productAnd + "%r = " + op + " %p {axes = [1]} : !m -> !column\n",
                      "!column");
  };
  Lowered sum(reducing("migraphx.reduce_sum"));
  ASSERT_NE(sum.compile(), "") << sum.errors;
  ASSERT_EQ(mlirGetNumPrefillArgs(sum.module), 1u);
  size_t position = 0;
  MlirAttribute value{};
  mlirGetPrefillArgsInfo(sum.module, &position, &value, 1);
  EXPECT_EQ(position, 1u);
  EXPECT_EQ(mlirFloatAttrGetValueDouble(value), 0);

  Request maximum(reducing("migraphx.reduce_max"));
  EXPECT_TRUE(mlirMIGraphXLDSUsageFitsArch(0, "gfx950", {}, maximum.module));
  ASSERT_TRUE(maximum.lower()) << maximum.errors;
  ASSERT_NE(maximum.compile("gfx950", maximum.list().at(0).c_str()), "") << maximum.errors;
  EXPECT_EQ(mlirGetNumPrefillArgs(maximum.module), 0u);
}

} // namespace
