#include "Request.h"

#include "mlir-c/Diagnostics.h"
#include "mlir-c/RegisterRocMLIR.h"

#include <gtest/gtest.h>

namespace {

struct Shared {
  Shared() {
    mlirRegisterRocMLIRDialects(registry);
    mlirRegisterRocMLIRPasses();
  }
  ~Shared() {
    mlirLlvmThreadPoolDestroy(pool);
    mlirDialectRegistryDestroy(registry);
  }
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  MlirLlvmThreadPool pool = mlirLlvmThreadPoolCreate();
};

MlirLogicalResult record(MlirDiagnostic diagnostic, void *errors) {
  auto append = [](MlirStringRef piece, void *text) {
    static_cast<std::string *>(text)->append(piece.data, piece.length);
  };
  if (mlirDiagnosticGetSeverity(diagnostic) == MlirDiagnosticError)
    mlirDiagnosticPrint(diagnostic, append, errors);
  return mlirLogicalResultSuccess();
}

} // namespace

Request::Request(const std::string &text) {
  static Shared shared;
  context = mlirContextCreateWithRegistry(shared.registry, false);
  mlirContextAttachDiagnosticHandler(context, record, &errors, nullptr);
  mlirContextSetThreadPool(context, shared.pool);
  mlirContextLoadAllAvailableDialects(context);
  module = mlirModuleCreateParse(context, textRef(text));
  if (mlirModuleIsNull(module))
    throw std::runtime_error(errors);
}

Request::~Request() {
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
}

bool Request::run(MlirPassManager passes) {
  MlirLogicalResult result = mlirPassManagerRunOnOp(passes, mlirModuleGetOperation(module));
  mlirPassManagerDestroy(passes);
  return mlirLogicalResultIsSuccess(result);
}

bool Request::lower() {
  MlirPassManager passes = mlirPassManagerCreate(context);
  mlirMIGraphXAddHighLevelPipeline(passes);
  return run(passes);
}

bool Request::compile(const MlirMIGraphXBackendOptions *options) {
  MlirPassManager passes = mlirPassManagerCreate(context);
  optionsAccepted = mlirMIGraphXAddBackendPipeline(passes, options);
  return run(passes);
}

std::string Request::compile(const char *arch, const char *candidate) {
  MlirMIGraphXBackendOptions options{arch, candidate, 3};
  size_t size = 0;
  if (!compile(&options) || !mlirGetBinary(module, &size, nullptr))
    return "";
  std::string binary(size, '\0');
  EXPECT_TRUE(mlirGetBinary(module, nullptr, binary.data()));
  return binary;
}

std::vector<std::string> Request::list(RocmlirTuningParamSetKind kind) {
  MlirRockTuningSpace space = mlirRockTuningSpaceCreate(module, kind);
  MlirRockTuningParam param = mlirRockTuningParamCreate();
  std::vector<std::string> candidates;
  while (mlirRockTuningParamGet(space, candidates.size(), param)) {
    std::string &text =
        candidates.emplace_back(mlirRockTuningParamToString(param, nullptr, 0), ' ');
    mlirRockTuningParamToString(param, text.data(), text.size());
  }
  EXPECT_EQ(candidates.size(), mlirRockTuningGetNumParams(space));
  mlirRockTuningParamDestroy(param);
  mlirRockTuningSpaceDestroy(space);
  return candidates;
}

std::string Request::key() {
  char text[ROCMLIR_TUNING_KEY_BUFSZ];
  size_t length = mlirRockTuningGetKey(module, text, sizeof text);
  return length < sizeof text ? std::string(text, length) : "";
}

std::string makeKernel(int size, const std::string &body, const std::string &result,
                       const std::string &attributes) {
  std::string n = std::to_string(size);
  return "!m = !migraphx.shaped<" + n + "x" + n + "xf32, " + n + "x1>\n" +
         "!column = !migraphx.shaped<" + n + "x1xf32, 1x1>\n" +
         "func.func @mlir_kernel(%x: !m) -> " + result +
         " attributes {rock.kernel = \"mixr\", rock.arch = \"gfx950\", rock.num_cu = 304 : i64, "
         "rock.num_chiplets = 8 : i64" +
         attributes + "} {\n" + body + "return %r : " + result + "\n}\n";
}
