// mlir-runner, which first does the runner stage if a file still needs it.

#include "rocmlir/Compiler/Compiler.h"
#include "rocmlir/Core/Target.h"
#include "rocmlir/Driver/HostPipelines.h"
#include "rocmlir/Driver/TargetFlags.h"
#include "rocmlir/Driver/Tool.h"
#include "rocmlir/Runtime/Device.h"
#include "rocmlir/Support/Command.h"

#include "mlir/ExecutionEngine/JitRunner.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "llvm/Support/TargetSelect.h"

using namespace mlir;
using namespace rocmlir;
namespace cl = llvm::cl;

static const char example[] = R"(
EXAMPLE:
  rocmlir-driver -kernel-pipeline=full -host-pipeline=mhal harness.mlir \
    | xmir-runner --shared-libs=LIBRARY,... --entry-point-result=void
xmir-run is the same with the libraries filled in.
)";

/// A chip that this machine has a GPU for, or else empty, which stands for the first copy.
static std::string findChipOfGpu(ModuleOp module) {
  for (const Kernel &kernel : collectKernels(module))
    if (Result<std::vector<DeviceProperties>> gpus = listGpus(getDriverFor(kernel.chip)))
      for (const DeviceProperties &gpu : *gpus)
        if (gpu.runs(kernel.chip))
          return kernel.chip;
  return "";
}

// MLIR's runner takes a callback that can capture nothing.
static std::string inputPath = "-", target;

/// MLIR's runner would read its input unchecked and as UTF-8 only. So it is given an empty file,
/// and the real one is read when it asks us to transform that.
static std::vector<char *> takeInputPath(ArrayRef<char *> words) {
  static char emptyFile[] = "/dev/null";
  std::vector<char *> others = words.vec();
  auto takesValue = [](StringRef word) {
    StringRef name = word.ltrim('-');
    cl::Option *known = cl::getRegisteredOptions().lookup(name);
    return word.starts_with("-") &&
           (known ? known->getValueExpectedFlag() == cl::ValueRequired
                  : llvm::is_contained<StringRef>(
                        {"e", "entry-point-result", "shared-libs", "object-filename"}, name));
  };
  for (size_t i = 1; i < words.size(); i += 1 + takesValue(words[i]))
    if (StringRef word = words[i];
        word == "-" || !(word.starts_with("-") || word.starts_with("@"))) {
      inputPath = std::exchange(others[i], emptyFile);
      return others;
    }
  others.push_back(emptyFile);
  return others;
}

static LogicalResult readAndLower(Operation *op, JitRunnerOptions &) {
  auto module = cast<ModuleOp>(op);
  ModuleReader reader(*module.getContext());
  OwningOpRef<ModuleOp> input = reader.read(inputPath);
  if (!input)
    return failure();
  module.getBodyRegion().takeBody(input->getBodyRegion());
  module->setAttrs(input->getOperation()->getAttrDictionary());
  module->setLoc(input->getLoc());

  if (!target.empty())
    if (Status agreement = checkTargets(module, target); !agreement)
      return emitError(module.getLoc(), agreement.message());
  if (module.getOps<func::FuncOp>().empty() && !module.getOps<LLVM::LLVMFuncOp>().empty())
    return success();

  std::string chip;
  if (target.empty())
    chip = findChipOfGpu(module);
  else if (Result<Target> parsed = parseTarget(target))
    chip = parsed->chip->name;
  else
    return module.emitError(parsed.message());
  PassManager pm(module.getContext());
  buildRunnerPipeline(pm, chip);
  return pm.run(module);
}

ROCMLIR_COMMAND rocmlirRunnerMain(int argc, char **argv) {
  prepareTool();
  cl::OptionCategory category("xmir-runner options");
  cl::opt<std::string, true> targetFlag("targets", cl::location(target), cl::cat(category),
                                        cl::value_desc("TARGET"),
                                        cl::desc("Which copy of each kernel to run"));
  cl::extrahelp help(example);
  cl::HideUnrelatedOptions(category);
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  llvm::InitializeNativeTargetAsmParser();

  DialectRegistry registry;
  registerInputDialects(registry);
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  gpu::registerOffloadingLLVMTranslationInterfaceExternalModels(registry);
  std::vector<char *> words = takeInputPath({argv, argv + argc});
  return JitRunnerMain(int(words.size()), words.data(), registry,
                       {.mlirTransformer = readAndLower});
}
