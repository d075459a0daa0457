// The two pipelines, and what a caller reads from the module after them. The caller checks little,
// so whatever it could not launch correctly makes the backend pipeline fail.

#include "Pipelines.h"

#include "mlir-c/Dialect/MIGraphX.h"
#include "mlir-c/Dialect/Rock.h"
#include "mlir-c/RocmlirLaunches.h"

#include "rocmlir/Compiler/Compiler.h"
#include "rocmlir/Core/Target.h"
#include "rocmlir/Frontend/MigraphxToRock.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Pass.h"
#include "mlir/Pass/Pass.h"

using namespace mlir;
using namespace rocmlir;

namespace {

/// Reports the failure of `check`, which looks at the module and changes nothing.
struct Require : PassWrapper<Require, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Require)

  explicit Require(std::function<Status(ModuleOp)> check) : check(std::move(check)) {}

  void runOnOperation() override {
    markAllAnalysesPreserved();
    if (Status status = check(getOperation()); !status) {
      emitError(getOperation().getLoc(), status.message());
      signalPassFailure();
    }
  }

  std::function<Status(ModuleOp)> check;
};

Status checkOptions(const MlirMIGraphXBackendOptions *options) {
  if (!options || !options->arch)
    return fail("the backend options name no arch");
  if (Result<Target> target = parseTarget(options->arch); !target)
    return target.failure();
  if (options->optLevel < 0 || options->optLevel > 3)
    return fail("optLevel is ", options->optLevel, ", but must be 0 to 3");
  return ok();
}

Status checkLaunch(ModuleOp module) {
  std::vector<Kernel> kernels = collectKernels(module);
  if (llvm::any_of(kernels, std::mem_fn(&Kernel::leavesParts)))
    return fail("a kernel with rock.parts needs rocmlirAddLaunchListPipeline");
  if (kernels.size() != 1)
    return fail("a module must hold one function marked rock.kernel, not ", kernels.size());
  const Kernel &kernel = kernels.front();
  if (kernel.grid || llvm::any_of(kernel.arguments, std::mem_fn(&KernelArgument::isScalar)))
    return fail("a kernel with scalar arguments needs rocmlirAddLaunchListPipeline");
  if (kernel.workgroups * kernel.workgroupSize > UINT32_MAX)
    return fail("the launch has more than 2^32 work-items");
  for (auto [position, argument] : llvm::enumerate(kernel.arguments))
    if (llvm::any_of(argument.prefill, [](uint8_t byte) { return byte != 0; }))
      return fail("buffer ", position, " would have to start from a value other than 0, as for a ",
                  "maximum across workgroups, and this interface can only ask for zeros");
  return ok();
}

std::optional<Kernel> findKernel(MlirModule module) {
  std::vector<Kernel> kernels;
  if (!mlirModuleIsNull(module))
    kernels = collectKernels(unwrap(module));
  return kernels.size() == 1 ? std::optional(std::move(kernels.front())) : std::nullopt;
}

SmallVector<size_t> listPrefilled(MlirModule module) {
  SmallVector<size_t> positions;
  if (std::optional<Kernel> kernel = findKernel(module))
    for (auto [position, argument] : llvm::enumerate(kernel->arguments))
      if (!argument.prefill.empty())
        positions.push_back(position);
  return positions;
}

/// Adding a pass of modules to a manager of other operations would end the process.
OpPassManager &forModules(MlirPassManager handle) {
  PassManager &pm = *unwrap(handle);
  bool fits = pm.getOpName().value_or(ModuleOp::getOperationName()) == ModuleOp::getOperationName();
  return fits ? pm : pm.nest<ModuleOp>();
}

} // namespace

void mlirMIGraphXAddHighLevelPipeline(MlirPassManager pm) {
  buildMigraphxPipeline(forModules(pm), FunctionKind::Kernel, Prefills::OnlyZeros);
}

static bool addBackendPipeline(OpPassManager &pm, const MlirMIGraphXBackendOptions *options,
                               bool maySplit, unsigned mostLiveValues = 0) {
  if (Status status = checkOptions(options); !status) {
    pm.addPass(std::make_unique<Require>([status](ModuleOp) { return status; }));
    return false;
  }
  CompileOptions settings{.arch = options->arch,
                          .overrideArch = true,
                          .perfConfig = options->perfConfig ? options->perfConfig : "",
                          .optLevel = unsigned(options->optLevel),
                          .maySplit = maySplit};
  if (mostLiveValues)
    pm.addPass(createLiveValuesGuard(settings, mostLiveValues));
  buildWholePipeline(pm, settings);
  return true;
}

bool rocmlir::addOneLaunchPipeline(MlirPassManager handle,
                                   const MlirMIGraphXBackendOptions *options,
                                   unsigned mostLiveValues) {
  OpPassManager &pm = forModules(handle);
  bool added = addBackendPipeline(pm, options, /*maySplit=*/false, mostLiveValues);
  pm.addPass(std::make_unique<Require>(checkLaunch));
  return added;
}

bool mlirMIGraphXAddBackendPipeline(MlirPassManager pm, const MlirMIGraphXBackendOptions *options) {
  return addOneLaunchPipeline(pm, options, /*mostLiveValues=*/0);
}

bool rocmlirAddLaunchListPipeline(MlirPassManager pm, const MlirMIGraphXBackendOptions *options) {
  return addBackendPipeline(forModules(pm), options, /*maySplit=*/true);
}

bool mlirGetBinary(MlirModule module, size_t *size, char *bin) {
  std::optional<Kernel> kernel = findKernel(module);
  if (!kernel || (!size && !bin))
    return false;
  if (bin)
    llvm::copy(kernel->binary, bin);
  else
    *size = kernel->binary.size();
  return true;
}

void mlirGetKernelAttrs(MlirModule module, uint32_t *attrs) {
  std::optional<Kernel> kernel = findKernel(module);
  attrs[0] = kernel ? kernel->workgroupSize : 0;
  attrs[1] = kernel ? kernel->workgroups : 0;
  attrs[2] = kernel ? 1 : 0;
}

size_t mlirGetNumPrefillArgs(MlirModule module) { return listPrefilled(module).size(); }

void mlirGetPrefillArgsInfo(MlirModule module, size_t *indices, MlirAttribute *values,
                            size_t length) {
  SmallVector<size_t> positions = listPrefilled(module);
  for (size_t i = 0; i < std::min(length, positions.size()); ++i) {
    indices[i] = positions[i];
    values[i] = wrap(Builder(unwrap(module)).getF32FloatAttr(0));
  }
}
