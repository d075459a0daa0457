// The calls that a client of version WANTED makes to compile a product and launch it. The test
// replaces that word.

#include <mlir-c/Dialect/MIGraphX.h>
#include <mlir-c/Dialect/Rock.h>
#include <mlir-c/RegisterRocMLIR.h>

#if MLIR_MIGRAPHX_DIALECT_API_VERSION != WANTED
#undef MIGRAPHX_MLIR
#endif

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

struct ihipModuleSymbol_t;
struct ihipStream_t;
struct ihipEvent_t;
int hipExtModuleLaunchKernel(ihipModuleSymbol_t *, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t,
                             uint32_t, size_t, ihipStream_t *, void **, void **,
                             ihipEvent_t * = nullptr, ihipEvent_t * = nullptr, uint32_t = 0);
extern "C" {
int hipModuleLoadData(void **, const void *);
int hipModuleGetFunction(ihipModuleSymbol_t **, void *, const char *);
int hipHostRegister(void *, size_t, unsigned);
int hipHostUnregister(void *);
int hipMemset(void *, int, size_t);
int hipDeviceSynchronize();
}

#define REQUIRE(condition) ((condition) ? void() : (std::puts("failed: " #condition), std::exit(1)))

static const char arch[] = "gfx942:sramecc+:xnack-";
static constexpr int side = 40, depth = 512;

static std::string spellKernel() {
  std::string attributes =
      WANTED == 4 ? "kernel = \"mixr\", enable_splitk_for_tuning, num_cu = 228 : i64, arch"
                  : "rock.kernel = \"mixr\", rock.enable_splitk_for_tuning, rock.num_cu = 228 : "
                    "i64, rock.num_chiplets = 6 : i64, rock.arch";
  return "!a = !migraphx.shaped<40x512xf32, 512x1>\n!b = !migraphx.shaped<512x40xf32, 40x1>\n"
         "!c = !migraphx.shaped<40x40xf32, 40x1>\n"
         "func.func @mlir_dot(%a: !a, %b: !b) -> !c attributes {" +
         attributes + " = \"" + arch +
         "\"} {\n%c = migraphx.dot %a, %b : !a, !b -> !c\nreturn %c : !c\n}";
}

static bool run(MlirPassManager passes, MlirModule module) {
  MlirLogicalResult result = mlirPassManagerRunOnOp(passes, mlirModuleGetOperation(module));
  mlirPassManagerDestroy(passes);
  return mlirLogicalResultIsSuccess(result);
}

static MlirModule lower(MlirContext context) {
  std::string text = spellKernel();
  MlirModule module = mlirModuleCreateParse(context, {text.data(), text.size()});
#if WANTED >= 6
  REQUIRE(mlirMIGraphXLDSUsageFitsArch(0, arch, MlirType{}, module));
#endif
  MlirPassManager passes = mlirPassManagerCreate(context);
  mlirMIGraphXAddHighLevelPipeline(passes);
  REQUIRE(run(passes, module));
  return module;
}

static std::vector<std::string> query(MlirContext context) {
  MlirModule module = lower(context);
  char text[ROCMLIR_TUNING_KEY_BUFSZ];
  REQUIRE(mlirRockTuningGetKey(module, text, sizeof text) < sizeof text);
  std::printf("key %s\n", text);
  MlirRockTuningSpace space = mlirRockTuningSpaceCreate(module, RocmlirTuningParamSetKindQuick);
  MlirRockTuningParam param = mlirRockTuningParamCreate();
  std::vector<std::string> candidates;
  while (mlirRockTuningParamGet(space, candidates.size(), param))
    candidates.emplace_back(text, mlirRockTuningParamToString(param, text, sizeof text));
  mlirRockTuningParamDestroy(param);
  mlirRockTuningSpaceDestroy(space);
  mlirModuleDestroy(module);
  return candidates;
}

static bool compile(MlirContext context, MlirModule module, const std::string &candidate,
                    [[maybe_unused]] unsigned mostLiveValues = 10000) {
  if (!candidate.empty())
    REQUIRE(mlirRockTuningSetFromStr(module, {candidate.data(), candidate.size()}));
  MlirPassManager passes = mlirPassManagerCreate(context);
#if WANTED == 4
  REQUIRE(mlirMIGraphXAddBackendPipeline(passes, arch));
#else
  MlirMIGraphXBackendOptions options{};
  options.arch = arch;
  options.perfConfig = candidate.c_str();
  options.optLevel = 3;
#if WANTED >= 7
  options.maxLiveValuesPerBlock = mostLiveValues;
#endif
  REQUIRE(mlirMIGraphXAddBackendPipeline(passes, &options));
#endif
  return run(passes, module);
}

static void launchAndCheck(MlirModule module) {
  size_t size = 0;
  REQUIRE(mlirGetBinary(module, &size, nullptr));
  std::vector<char> binary(size);
  REQUIRE(mlirGetBinary(module, &size, binary.data()));
  uint32_t attributes[] = {0, 0, 99, 99};
  mlirGetKernelAttrs(module, attributes);
  REQUIRE(attributes[2] == (WANTED == 4 ? 99 : 1) && attributes[3] == 99);

  std::vector<float> a(side * depth), b(depth * side), c(side * side, -1);
  for (size_t i = 0; i < a.size(); ++i) {
    a[i] = i % 7;
    b[i] = i % 11;
  }
  void *pointers[] = {a.data(), b.data(), c.data()};
  for (std::vector<float> *buffer : {&a, &b, &c})
    REQUIRE(!hipHostRegister(buffer->data(), 4 * buffer->size(), 0));
  if (mlirGetNumPrefillArgs(module))
    REQUIRE(!hipMemset(c.data(), 0, 4 * c.size()));
  void *loaded = nullptr;
  ihipModuleSymbol_t *function = nullptr;
  REQUIRE(!hipModuleLoadData(&loaded, binary.data()));
  REQUIRE(!hipModuleGetFunction(&function, loaded, "mlir_dot"));
  size = sizeof pointers;
  void *extra[] = {(void *)1, pointers, (void *)2, &size, (void *)3};
  REQUIRE(!hipExtModuleLaunchKernel(function, attributes[0] * attributes[1], 1, 1, attributes[0], 1,
                                    1, 0, nullptr, nullptr, extra));
  REQUIRE(!hipDeviceSynchronize());
  for (void *pointer : pointers)
    REQUIRE(!hipHostUnregister(pointer));
  for (int i = 0; i < side * side; ++i) {
    float sum = 0;
    for (int k = 0; k < depth; ++k)
      sum += a[i / side * depth + k] * b[k * side + i % side];
    REQUIRE(c[i] == sum);
  }
}

int main() {
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  mlirRegisterRocMLIRDialects(registry);
  mlirRegisterRocMLIRPasses();
  MlirContext context = mlirContextCreateWithRegistry(registry, false);
  mlirContextLoadAllAvailableDialects(context);
  std::vector<std::string> candidates = query(context);
  REQUIRE(candidates.size() > 1);

  // Version 4 may compile with no candidate. The others take the first, and then one that splits K.
  bool hasSplit = false;
  for (size_t index = 0; index < candidates.size() && !hasSplit; ++index) {
    MlirModule module = lower(context);
    REQUIRE(compile(context, module, WANTED == 4 && index == 0 ? "" : candidates[index]));
    hasSplit = mlirGetNumPrefillArgs(module);
    if (index == 0 || hasSplit)
      launchAndCheck(module);
    mlirModuleDestroy(module);
  }
  REQUIRE(hasSplit);
  MlirModule module = lower(context);
  REQUIRE(compile(context, module, candidates[1], 1) == (WANTED < 7));
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
  mlirDialectRegistryDestroy(registry);
  std::printf("version %d is right\n", WANTED);
}
