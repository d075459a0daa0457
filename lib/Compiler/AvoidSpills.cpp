// Only LLVM knows whether a kernel spills, so a default that does is replaced afterwards.

#include "Passes.h"

#include "lib/Compiler/Common/KernelInfo.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace rocmlir;

namespace {

/// Tells each kernel of `source` whose default spills in `compiled` so. False if there is none.
bool markSpilledDefaults(ModuleOp source, ModuleOp compiled) {
  DenseMap<StringAttr, Attribute> spilledPlans;
  compiled.walk([&](gpu::BinaryOp binary) {
    if (gpu::KernelTableAttr table = cast<gpu::ObjectAttr>(binary.getObjects()[0]).getKernels())
      for (gpu::KernelMetadataAttr entry : table)
        if (entry.getAttr(spillsAttrName))
          spilledPlans[entry.getName()] = entry.getAttr(rock::planAttrName);
  });
  bool isMarked = false;
  for (func::FuncOp kernel : rock::findKernels(source)) {
    Attribute plan = spilledPlans.lookup(kernel.getSymNameAttr());
    if (plan && plan != kernel->getAttr(spilledPlanAttrName) &&
        !kernel->hasAttr(rock::planAttrName) &&
        rock::lookupPerfConfig(kernel).value_or("").empty()) {
      kernel->setAttr(spilledPlanAttrName, plan);
      isMarked = true;
    }
  }
  return isMarked;
}

struct CompilePass : PassWrapper<CompilePass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CompilePass)

  explicit CompilePass(CompileOptions options) : options(std::move(options)) {}
  StringRef getArgument() const override { return "rock-compile"; }
  StringRef getName() const override { return getArgument(); }
  void getDependentDialects(DialectRegistry &registry) const override {
    registerCompilerDialects(registry);
  }

  void runOnOperation() override {
    // Without optimisation everything spills.
    bool mayRetry = options.perfConfig.empty() && options.optLevel > 0;
    if (failed(mayRetry ? compileDefaults() : compileAs(options.format)))
      signalPassFailure();
  }

  LogicalResult compileDefaults() {
    constexpr int mostAttempts = 5;
    OwningOpRef<ModuleOp> source = getOperation().clone();
    auto recompileAs = [&](BinaryFormat format) {
      getOperation().getBodyRegion().takeBody(
          OwningOpRef<ModuleOp>(source->clone())->getBodyRegion());
      return compileAs(format);
    };
    if (failed(compileAs(BinaryFormat::Binary)))
      return failure();
    for (int done = 1; done < mostAttempts && markSpilledDefaults(*source, getOperation()); ++done)
      if (failed(recompileAs(BinaryFormat::Binary)))
        return failure();
    // Text shows the kernel that the binary would hold.
    return options.format == BinaryFormat::Binary ? success() : recompileAs(options.format);
  }

  LogicalResult compileAs(BinaryFormat format) {
    CompileOptions settings = options;
    settings.format = format;
    OpPassManager passes(ModuleOp::getOperationName());
    buildGpuPipeline(passes, settings);
    buildLowLevelPipeline(passes);
    buildBinaryPipeline(passes, settings);
    return runPipeline(passes, getOperation());
  }

  CompileOptions options;
};

} // namespace

void rocmlir::buildWholePipeline(OpPassManager &pm, const CompileOptions &options) {
  pm.addPass(std::make_unique<CompilePass>(options));
}
