// mlir-runner for files that still need the runner stage.

#include "rocmlir/Compiler/Compiler.h"
#include "rocmlir/Host/Pipelines.h"
#include "rocmlir/Runtime/Device.h"
#include "rocmlir/Target/Target.h"

#include "mlir/ExecutionEngine/JitRunner.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "llvm/Support/TargetSelect.h"

using namespace mlir;
using namespace rocmlir;
namespace cl = llvm::cl;

static cl::OptionCategory category("xmir-runner options");
static cl::opt<std::string> target("targets", cl::cat(category), cl::value_desc("TARGET"),
                                   cl::desc("Which copy of each kernel to run"));
static cl::extrahelp example(R"(
EXAMPLE:
  rocmlir-driver -kernel-pipeline=full -host-pipeline=mhal harness.mlir \
    | xmir-runner --shared-libs=LIBRARY,... --entry-point-result=void
xmir-run is the same with the libraries filled in.
)");

/// A chip that this machine has a GPU for, or else empty, which stands for the first copy.
static std::string findChipOfGpu(ModuleOp module) {
  for (const Kernel &kernel : collectKernels(module))
    if (Result<std::vector<DeviceProperties>> gpus = listGpus(getDriverFor(kernel.chip)))
      for (const DeviceProperties &gpu : *gpus)
        if (gpu.runs(kernel.chip))
          return kernel.chip;
  return "";
}

static LogicalResult runRunnerStage(Operation *op, JitRunnerOptions &) {
  auto module = cast<ModuleOp>(op);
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

int main(int argc, char **argv) {
  cl::SetVersionPrinter([](raw_ostream &out) {
    out << "rocMLIR " ROCMLIR_VERSION " on LLVM " LLVM_VERSION_STRING "\n";
  });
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
  return JitRunnerMain(argc, argv, registry, {.mlirTransformer = runRunnerStage});
}
