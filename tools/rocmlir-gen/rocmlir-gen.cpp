// Builds or reads a kernel, then adds a harness to it or answers a question about it.

#include "IndexRanges.h"
#include "Request.h"

#include "mlir/Rock/KernelAttrs.h"
#include "rocmlir/Core/Target.h"
#include "rocmlir/Driver/HostPipelines.h"
#include "rocmlir/Driver/TargetFlags.h"
#include "rocmlir/Driver/Tool.h"
#include "rocmlir/Frontend/Bufferize.h"
#include "rocmlir/Frontend/MigraphxToRock.h"
#include "rocmlir/Support/Command.h"
#include "rocmlir/Support/Files.h"

#include "mlir/IR/AsmState.h"

using namespace mlir;
using namespace rocmlir;

/// For -pv_with_gpu: adds the same problem as an untuned kernel that uses no matrix instruction, or
/// settles for the CPU where that kernel would be no different or cannot be written.
static Status addReferenceKernel(ModuleOp module, Request &request) {
  Problem plain = *resolveProblem(request.problem);
  if (plain.operation != "gemm")
    return fail("-pv_with_gpu is only for gemm; use -pv");
  bool isPlain = plain.aType == "f32" && plain.features["mfma"] == "off" &&
                 (plain.perfConfig.empty() || request.verifierKeepsPerfConfig);
  if (isPlain || plain.scaledGemm || plain.scales == "block") {
    request.harness.reference = HarnessOptions::Reference::Cpu;
    return ok();
  }

  if (plain.aType != "i8")
    plain.aType = plain.bType = plain.outType = "f32";
  plain.features["mfma"] = "off";
  plain.perfConfig.clear();
  plain.scheduleVersion = Problem().scheduleVersion;
  request.harness.referenceKernel = plain.kernelName += "_ver";
  Result<OwningOpRef<ModuleOp>> generated = generateProblem(*module.getContext(), plain);
  if (!generated)
    return generated.failure();
  module.push_back((*generated)->getBody()->front().clone());
  return ok();
}

/// Leaves `name` as the module's only kernel.
static LogicalResult keepOnlyKernel(ModuleOp module, StringRef name) {
  SmallVector<func::FuncOp> kernels = rock::findKernels(module);
  if (llvm::none_of(kernels, [&](func::FuncOp kernel) { return kernel.getName() == name; }))
    return module.emitError("the input has no kernel @") << name;
  for (func::FuncOp kernel : kernels)
    if (kernel.getName() != name)
      rock::unmarkKernel(kernel);
  return success();
}

static FailureOr<std::string> answerQuery(ModuleOp module, const Request &request) {
  if (const std::string &name = request.harness.function;
      !name.empty() && failed(keepOnlyKernel(module, name)))
    return failure();
  if (request.indexRanges)
    return listIndexRanges(module);
  PassManager frontEnd(module.getContext());
  buildMigraphxPipeline(frontEnd, FunctionKind::Kernel);
  buildBufferizePipeline(frontEnd);
  if (failed(frontEnd.run(module)))
    return failure();

  if (request.tuningSpace) {
    FailureOr<std::vector<std::string>> configs = listTuningSpace(module, *request.tuningSpace);
    if (failed(configs))
      return failure();
    return llvm::join(*configs, "\n");
  }
  if (request.tuningKey)
    return getTuningKey(module);
  if (request.fusibilityFor)
    return "fusible:" + std::to_string(isFusible(module, *request.fusibilityFor));
  return std::string("never");
}

static FailureOr<std::string> buildOutput(ModuleOp module, const Request &request) {
  const Problem &problem = request.problem;
  if (request.countQueries())
    return answerQuery(module, request);

  HarnessOptions harness = request.harness;
  if (request.cloneHarness) {
    if (failed(addCloneHarness(
            module, {harness.function, problem.arch, problem.numCU, problem.numChiplets})))
      return failure();
    harness.function += "_wrapper";
  }
  if ((request.addHarness && failed(addHarness(module, harness))) || failed(verify(module)))
    return failure();
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, OpPrintingFlags().assumeVerified());
  return StringRef(text).rtrim('\n').str();
}

/// Hands --version and MLIR's printing flags to LLVM's parser, and returns the others.
static std::vector<std::string> takeLlvmFlags(int argc, char **argv) {
  std::vector<char *> forLlvm{argv[0]};
  std::vector<std::string> others;
  for (char *word : ArrayRef(argv + 1, argc - 1)) {
    StringRef name = StringRef(word).ltrim('-');
    if (word[0] == '-' && (name == "version" || name.starts_with("mlir-")))
      forLlvm.push_back(word);
    else
      others.emplace_back(word);
  }
  registerAsmPrinterCLOptions();
  parseCommandLine(forLlvm.size(), forLlvm.data(), "");
  return others;
}

ROCMLIR_COMMAND rocmlirGenMain(int argc, char **argv) {
  Result<Request> request = parseRequest(takeLlvmFlags(argc, argv));
  if (!request)
    return reportError(request.message());
  if (request->help) {
    llvm::outs() << *request->help;
    return 0;
  }
  if (const std::string &arch = request->problem.arch; !arch.empty())
    if (Result<Target> target = parseTarget(arch); !target)
      return reportError(target.message());

  DialectRegistry registry;
  registerInputDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  ModuleReader reader(context);
  OwningOpRef<ModuleOp> module;
  if (request->input.empty()) {
    Result<OwningOpRef<ModuleOp>> generated = generateProblem(context, request->problem);
    if (!generated)
      return reportError(generated.message());
    module = std::move(*generated);
  } else if (!(module = reader.read(request->input))) {
    return 1;
  }
  // --clone-harness gives its target to the copy, and the original becomes host code.
  if (const Problem &p = request->problem; !request->cloneHarness)
    if (Status supplied = supplyTarget(*module, {p.arch, p.numCU, p.numChiplets}); !supplied)
      return reportError(supplied.message());
  const std::string &perfConfig = request->problem.perfConfig;
  if (!perfConfig.empty() && failed(setPerfConfig(*module, perfConfig)))
    return 1;
  if (request->harness.reference == HarnessOptions::Reference::Kernel)
    if (Status added = addReferenceKernel(*module, *request); !added)
      return reportError(added.message());

  FailureOr<std::string> text = buildOutput(*module, *request);
  if (failed(text))
    return 1;
  Status written = writeFile(request->output, *text + "\n");
  return written ? 0 : reportError(written.message());
}
