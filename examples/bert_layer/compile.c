// Every request starts from a new context, so requests could run on as many threads as there are.

#include "bert_layer.h"

#include "mlir-c/BuiltinAttributes.h"
#include "mlir-c/Diagnostics.h"
#include "mlir-c/RegisterRocMLIR.h"

#include <stdio.h>
#include <stdlib.h>

#if MLIR_MIGRAPHX_DIALECT_API_VERSION != 5
#error "This example is written for version 5 of the interface"
#endif

static MlirDialectRegistry registry;
static MlirLlvmThreadPool pool;
static MlirRockTuningTable table;

void startCompiler(void) {
  registry = mlirDialectRegistryCreate();
  mlirRegisterRocMLIRDialects(registry);
  mlirRegisterRocMLIRPasses();
  pool = mlirLlvmThreadPoolCreate();
  table = mlirRockTuningTableCreate();
}

void stopCompiler(void) {
  mlirRockTuningTableDestroy(table);
  mlirLlvmThreadPoolDestroy(pool);
  mlirDialectRegistryDestroy(registry);
}

static void printPiece(MlirStringRef piece, void *file) {
  fwrite(piece.data, 1, piece.length, file);
}

static MlirLogicalResult printDiagnostic(MlirDiagnostic diagnostic, void *file) {
  if (mlirDiagnosticGetSeverity(diagnostic) == MlirDiagnosticError) {
    mlirDiagnosticPrint(diagnostic, printPiece, file);
    fputc('\n', file);
  }
  return mlirLogicalResultSuccess();
}

static bool runOnce(MlirPassManager passes, MlirModule module) {
  MlirLogicalResult result = mlirPassManagerRunOnOp(passes, mlirModuleGetOperation(module));
  mlirPassManagerDestroy(passes);
  return mlirLogicalResultIsSuccess(result);
}

/// Builds the subgraph and takes it through the high-level pipeline.
static MlirModule startRequest(const Subgraph *subgraph, const Problem *problem, Graph *g) {
  MlirContext context = mlirContextCreateWithRegistry(registry, /*threadingEnabled=*/false);
  MlirModule module = mlirModuleCreateEmpty(mlirLocationUnknownGet(context));
  mlirContextAttachDiagnosticHandler(context, printDiagnostic, stderr, NULL);
  mlirContextSetThreadPool(context, pool);
  mlirContextLoadAllAvailableDialects(context);

  *g = (Graph){.context = context, .body = mlirBlockCreate(0, NULL, NULL)};
  subgraph->build(g, problem);
  finishFunction(g, module, subgraph->name, problem);

  MlirPassManager passes = mlirPassManagerCreate(context);
  mlirMIGraphXAddHighLevelPipeline(passes);
  require(runOnce(passes, module), "the subgraph was refused");
  return module;
}

static void endRequest(MlirModule module) {
  MlirContext context = mlirModuleGetContext(module);
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
}

Query query(const Subgraph *subgraph, const Problem *problem) {
  Graph graph;
  MlirModule module = startRequest(subgraph, problem, &graph);
  MlirRockTuningSpace space = mlirRockTuningSpaceCreate(module, RocmlirTuningParamSetKindQuick);
  Query result = {.count = mlirRockTuningGetNumParams(space)};
  require(result.count > 0, "the subgraph has no candidate");

  result.candidates = calloc(result.count, sizeof(Candidate));
  MlirRockTuningParam param = mlirRockTuningParamCreate();
  for (unsigned i = 0; mlirRockTuningParamGet(space, i, param); ++i)
    require(mlirRockTuningParamToString(param, result.candidates[i].text, sizeof(Candidate)) <
                sizeof(Candidate),
            "a candidate is too long");
  mlirRockTuningParamDestroy(param);
  mlirRockTuningSpaceDestroy(space);

  require(mlirRockTuningGetKey(module, result.key, sizeof result.key) < sizeof result.key,
          "the subgraph has no key");
  endRequest(module);
  return result;
}

static void readKernel(MlirModule module, const Graph *graph, Kernel *kernel) {
  require(mlirGetBinary(module, &kernel->codeSize, NULL), "the module has no code object");
  kernel->code = malloc(kernel->codeSize);
  mlirGetBinary(module, NULL, kernel->code);

  uint32_t attributes[3];
  mlirGetKernelAttrs(module, attributes);
  kernel->workgroupSize = attributes[0];
  kernel->workgroups = attributes[1];

  kernel->bufferCount = graph->arguments + graph->results;
  for (int i = 0; i < kernel->bufferCount; ++i)
    kernel->buffers[i] = (Buffer){.element = graph->buffers[i].element,
                                  .count = countElements(graph->buffers[i].lengths),
                                  .isResult = i >= graph->arguments};
  size_t count = mlirGetNumPrefillArgs(module), positions[MaxBuffers];
  MlirAttribute values[MaxBuffers];
  mlirGetPrefillArgsInfo(module, positions, values, count);
  for (size_t i = 0; i < count; ++i) {
    require(mlirFloatAttrGetValueDouble(values[i]) == 0, "a prefill is not zero");
    kernel->buffers[positions[i]].needsZeros = true;
  }
}

bool compile(const Subgraph *subgraph, const Problem *problem, const char *candidate,
             Kernel *kernel) {
  Graph graph;
  MlirModule module = startRequest(subgraph, problem, &graph);
  bool applies;
  if (candidate) {
    MlirStringRef text = mlirStringRefCreateFromCString(candidate);
    applies = mlirIsModuleFusible(module, text) && mlirRockTuningSetFromStr(module, text);
  } else {
    applies = mlirRockTuningSetFromTable(table, module);
  }
  if (applies) {
    MlirMIGraphXBackendOptions options = {
        .arch = problem->arch, .perfConfig = candidate, .optLevel = 3};
    MlirPassManager passes = mlirPassManagerCreate(graph.context);
    mlirMIGraphXAddBackendPipeline(passes, &options);
    applies = runOnce(passes, module);
  }
  *kernel = (Kernel){.name = subgraph->name};
  if (applies)
    readKernel(module, &graph, kernel);
  endRequest(module);
  return applies;
}

void recordTime(const char *key, const char *candidate, float time) {
  mlirRockTuningUpdateTable(table, mlirStringRefCreateFromCString(key),
                            mlirStringRefCreateFromCString(candidate), time);
}
