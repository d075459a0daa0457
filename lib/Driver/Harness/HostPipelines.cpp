#include "rocmlir/Driver/HostPipelines.h"

#include "Lowering.h"

#include "rocmlir/Compiler/Compiler.h"
#include "rocmlir/Frontend/Bufferize.h"
#include "rocmlir/Frontend/MigraphxToRock.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/GPUCommon/GPUCommonPass.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Rock/RockDialect.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace rocmlir;

namespace {

/// One rewrite of Lowering.h as a pass.
struct HostPass : PassWrapper<HostPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(HostPass)
  using Rewrite = std::function<LogicalResult(ModuleOp)>;

  HostPass(StringRef flag, StringRef description, Rewrite rewrite)
      : flag(flag), description(description), rewrite(std::move(rewrite)) {}
  StringRef getName() const override { return flag; }
  StringRef getArgument() const override { return flag; }
  StringRef getDescription() const override { return description; }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<rock::RockDialect, gpu::GPUDialect, linalg::LinalgDialect, scf::SCFDialect>();
  }
  void runOnOperation() override {
    if (failed(rewrite(getOperation())))
      signalPassFailure();
  }

  StringRef flag, description;
  Rewrite rewrite;
};

std::unique_ptr<Pass> createRockToLoopsPass() {
  return std::make_unique<HostPass>(
      "rock-host-to-loops", "Turn the rock ops of host functions into loops", host::lowerRockOps);
}

std::unique_ptr<Pass> createAttachPass(std::string chip) {
  return std::make_unique<HostPass>(
      "rock-host-attach-binaries",
      "Launch nested binaries from the functions they were cloned from",
      [chip = std::move(chip)](ModuleOp module) { return host::attachBinaries(module, chip); });
}

std::unique_ptr<Pass> createPrepareLaunchesPass() {
  return std::make_unique<HostPass>("rock-host-prepare-launches",
                                    "Add the prefills that kernels ask for", host::prepareLaunches);
}

std::unique_ptr<Pass> createNarrowFloatsPass() {
  return std::make_unique<HostPass>("rock-host-emulate-narrow-floats",
                                    "Compute 8-bit and 4-bit floats in f32",
                                    host::emulateNarrowFloats);
}

} // namespace

void rocmlir::registerInputDialects(DialectRegistry &registry) {
  registerCompilerDialects(registry);
  registerMigraphxDialects(registry);
  registerBufferizeDialects(registry);
  registry
      .insert<cf::ControlFlowDialect, gpu::GPUDialect, LLVM::LLVMDialect, vector::VectorDialect>();
  arith::registerConvertArithToLLVMInterface(registry);
  cf::registerConvertControlFlowToLLVMInterface(registry);
  registerConvertFuncToLLVMInterface(registry);
  registerConvertMathToLLVMInterface(registry);
  registerConvertMemRefToLLVMInterface(registry);
  ub::registerConvertUBToLLVMInterface(registry);
  vector::registerConvertVectorToLLVMInterface(registry);
}

void rocmlir::buildHostHighlevelPipeline(OpPassManager &pm) {
  buildBufferizePipeline(pm);
  pm.addPass(createRockToLoopsPass());
}

void rocmlir::buildAttachPipeline(OpPassManager &pm, StringRef chip) {
  pm.addPass(createAttachPass(chip.str()));
}

void rocmlir::buildRunnerPipeline(OpPassManager &pm, StringRef chip) {
  buildBufferizePipeline(pm);
  buildAttachPipeline(pm, chip);
  pm.addPass(createPrepareLaunchesPass());
  pm.addPass(createRockToLoopsPass());
  pm.addPass(createConvertLinalgToLoopsPass());
  pm.addPass(createNarrowFloatsPass());
  pm.addPass(arith::createArithExpandOpsPass({.includeBf16 = true}));
  pm.addPass(memref::createExpandStridedMetadataPass());
  pm.addPass(createLowerAffinePass());
  pm.addPass(createCSEPass());
  pm.addNestedPass<func::FuncOp>(createGpuAsyncRegionPass());
  pm.addPass(createSCFToControlFlowPass());
  // libm comes second: it would turn rsqrt into a call that glibc does not have.
  pm.addPass(createConvertMathToLLVMPass());
  pm.addPass(createConvertMathToLibmPass());
  pm.addPass(createGpuToLLVMConversionPass({.kernelBarePtrCallConv = true}));
  pm.addPass(createReconcileUnrealizedCastsPass());
}

void rocmlir::registerHostPasses() {
  registerPass(createRockToLoopsPass);
  registerPass([] { return createAttachPass(""); });
  registerPass(createPrepareLaunchesPass);
  registerPass(createNarrowFloatsPass);
  PassPipelineRegistration<>("rock-runner-pipeline", "Lower host code for mlir-runner",
                             [](OpPassManager &pm) { buildRunnerPipeline(pm, ""); });
}
