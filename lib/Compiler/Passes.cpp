#include "Passes.h"

#include "KernelSize.h"

#include "lib/Compiler/Backend/Backend.h"
#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Paths.h"
#include "lib/Compiler/Common/Steps.h"
#include "lib/Compiler/Loops/Loops.h"
#include "lib/Compiler/Planner/KernelProblem.h"
#include "mlir/Rock/LoopAttrs.h"
#include "rocmlir/Compiler/FirstError.h"
#include "rocmlir/Compiler/Queries.h"
#include "rocmlir/Compiler/TunedWhole.h"

using namespace mlir;
using namespace rocmlir;

namespace {

/// Applies `step` to each op of its argument's type within `root`, until one fails.
template <typename Op>
LogicalResult forEach(Operation *root, function_ref<LogicalResult(Op)> step) {
  SmallVector<Op> found;
  root->walk<WalkOrder::PreOrder>([&](Op op) {
    found.push_back(op);
    return WalkResult::skip();
  });
  return success(llvm::all_of(
      found, [&](Op op) { return succeeded(runWithStackFor(op, [&] { return step(op); })); }));
}

template <LogicalResult (*step)(func::FuncOp)>
LogicalResult onFunctions(Operation *root) {
  return forEach<func::FuncOp>(root, step);
}

template <LogicalResult (*step)(func::FuncOp)>
LogicalResult onKernels(Operation *root) {
  return forEach<func::FuncOp>(root, [](func::FuncOp function) {
    return rock::isKernel(function) ? step(function) : success();
  });
}

LogicalResult onKernelModules(Operation *root, function_ref<LogicalResult(gpu::GPUModuleOp)> step) {
  return forEach<gpu::GPUModuleOp>(root, [&](gpu::GPUModuleOp module) {
    return module != root && isKernelModule(module) ? step(module) : success();
  });
}

LogicalResult lowerBlockwiseGemmToThreadwise(func::FuncOp function) {
  for (auto step : {lowerHandWrittenOps, assignLds, placeSync, lowerBlockwiseToThreadwise})
    if (failed(step(function)))
      return failure();
  return success();
}

/// Asks the planner itself, so that nothing that passes here is refused later.
std::optional<std::string> findRecipeObstacle(func::FuncOp kernel) {
  if (auto reason = kernel->getAttrOfType<StringAttr>(rock::mustLoopAttrName))
    return reason.str();
  // Loops have no schedule, so they cannot follow a kernel that asks for one.
  if (!kernel->hasAttr(rock::mayLoopAttrName) ||
      rock::lookupScheduleVersion(kernel).value_or(1) != 1)
    return std::nullopt;
  FirstError error(kernel.getContext());
  if (succeeded(describeProblem(kernel)))
    return std::nullopt;
  return error.failure().message;
}

struct Step {
  StringRef flag, summary;
  LogicalResult (*run)(Operation *);
};

const Step steps[] = {
    {"rock-normalize", "Turn a kernel's buffers into a graph of values; refuse what cannot fuse",
     onKernels<checkAndNormalize>},
    {"rock-plan", "Choose or check the perf_config, and set the launch", onKernels<planKernel>},
    {"rock-gridwise-to-blockwise", "Write one workgroup's program, with all fusions",
     onKernels<lowerGridwiseToBlockwise>},
    {"rock-lower-hand-written", "Lower blockwise_broadcast_reduce and the threadwise copies",
     onFunctions<lowerHandWrittenOps>},
    {"rock-assign-lds", "Send exchanges between waves through LDS, and solve swizzles",
     onFunctions<assignLds>},
    {"rock-allocate-lds", "Give LDS buffers their offsets", onFunctions<allocateLds>},
    {"rock-place-sync", "Add the barriers and waits that LDS accesses need",
     onFunctions<placeSync>},
    {"rock-check-sync", "Fail if a barrier or a wait is missing", onFunctions<checkSync>},
    {"rock-blockwise-to-threadwise", "Distribute tiles over threads",
     onFunctions<lowerBlockwiseToThreadwise>},
    {"rock-blockwise-gemm-to-threadwise",
     "Take a hand-written block-level function to thread level",
     onFunctions<lowerBlockwiseGemmToThreadwise>},
    {"rock-interleave", "Spread other instructions among the matrix instructions",
     onFunctions<interleave>},
    {"convert-rock-to-gpu", "Move kernels into GPU modules and launch them",
     [](Operation *root) { return forEach<ModuleOp>(root, outlineKernels); }},
    {"rock-to-llvm", "Lower kernel modules to LLVM with ROCDL or NVVM",
     [](Operation *root) { return onKernelModules(root, lowerToLLVM); }},
};

template <typename Derived>
struct RockPass : PassWrapper<Derived, OperationPass<>> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registerCompilerDialects(registry);
  }
  void finish(LogicalResult result) {
    if (failed(result))
      this->signalPassFailure();
  }
};

template <size_t index>
struct StepPass : RockPass<StepPass<index>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(StepPass)
  StringRef getArgument() const override { return steps[index].flag; }
  StringRef getName() const override { return steps[index].flag; }
  StringRef getDescription() const override { return steps[index].summary; }
  void runOnOperation() override { this->finish(steps[index].run(this->getOperation())); }
};

struct PipelinePass : RockPass<PipelinePass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PipelinePass)
  PipelinePass() = default;
  PipelinePass(const PipelinePass &other) : RockPass(other) {}
  StringRef getArgument() const override { return "rock-pipeline"; }
  StringRef getName() const override { return getArgument(); }
  StringRef getDescription() const override {
    return "Overlap the iterations of marked loops, and place their barriers";
  }
  void runOnOperation() override {
    finish(forEach<func::FuncOp>(getOperation(), [&](func::FuncOp function) {
      return pipelineLoops(function, !removeStages);
    }));
  }
  Option<bool> removeStages{*this, "rock-pipeline-remove-stages",
                            llvm::cl::desc("Inline the stages"), llvm::cl::init(true)};
};

struct SplitPass : RockPass<SplitPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SplitPass)
  SplitPass() = default;
  SplitPass(const SplitPass &other) : RockPass(other) {}
  StringRef getArgument() const override { return "rock-split"; }
  StringRef getName() const override { return getArgument(); }
  StringRef getDescription() const override {
    return "Cut a kernel into one that computes parts of its sum, and their merge";
  }
  void runOnOperation() override {
    finish(forEach<func::FuncOp>(getOperation(), [&](func::FuncOp function) {
      return rock::isKernel(function) ? splitKernel(function, chooses) : success();
    }));
  }
  Option<bool> chooses{*this, "choose", llvm::cl::desc("Also without rock.parts, where that pays")};
};

struct AttachOptionsPass : RockPass<AttachOptionsPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(AttachOptionsPass)
  AttachOptionsPass() = default;
  AttachOptionsPass(const AttachOptionsPass &other) : RockPass(other) {}
  StringRef getArgument() const override { return "rock-attach-options"; }
  StringRef getName() const override { return getArgument(); }
  StringRef getDescription() const override {
    return "Record a target and a perf_config on each kernel";
  }
  void runOnOperation() override {
    finish(forEach<func::FuncOp>(getOperation(), [&](func::FuncOp kernel) {
      return rock::isKernel(kernel) ? attach(kernel) : success();
    }));
  }

  LogicalResult attach(func::FuncOp kernel) {
    Operation *product = rock::findRootOp(kernel);
    std::string named = rock::lookupArch(product ? product : kernel).value_or("").str();
    bool replaces = !arch.empty() && (overrideArch || named.empty());
    if (replaces || !named.empty())
      kernel->setAttr(rock::archAttrName, StringAttr::get(&getContext(), replaces ? arch : named));
    FailureOr<Target> target = getTarget(kernel);
    if (failed(target))
      return failure();
    // What the file says about its own chip does not hold for another.
    if (Result<Target> earlier = parseTarget(named);
        replaces && earlier && earlier->chip != target->chip) {
      Builder builder(kernel);
      kernel->setAttr(rock::numCUAttrName, builder.getI32IntegerAttr(target->chip->computeUnits));
      kernel->setAttr(rock::numChipletsAttrName, builder.getI32IntegerAttr(target->chip->chiplets));
      kernel.walk([](Operation *op) { op->removeAttr("features"); });
    }
    if (!perfConfig.empty())
      attachPerfConfig(kernel, perfConfig);
    return success();
  }

  Option<std::string> arch{*this, "arch", llvm::cl::desc("The target of kernels that name none")};
  Option<bool> overrideArch{*this, "override-arch", llvm::cl::desc("Also of those that name one")};
  Option<std::string> perfConfig{*this, "perf-config",
                                 llvm::cl::desc("Replaces each kernel's own")};
};

struct BinaryPass : RockPass<BinaryPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(BinaryPass)
  BinaryPass() = default;
  BinaryPass(const BinaryPass &other) : RockPass(other) {}
  StringRef getArgument() const override { return "rock-emit-binary"; }
  StringRef getName() const override { return getArgument(); }
  StringRef getDescription() const override { return "Compile and link each kernel module"; }
  void runOnOperation() override {
    finish(onKernelModules(getOperation(), [&](gpu::GPUModuleOp module) {
      return emitBinary(module, optLevel, format);
    }));
  }
  Option<unsigned> optLevel{*this, "opt-level", llvm::cl::desc("0 to 3"), llvm::cl::init(3)};
  Option<BinaryFormat> format{
      *this, "format", llvm::cl::desc("What the object holds"),
      llvm::cl::init(BinaryFormat::Binary),
      llvm::cl::values(clEnumValN(BinaryFormat::Binary, "binary", "what the driver loads"),
                       clEnumValN(BinaryFormat::Assembly, "asm", "assembly text"),
                       clEnumValN(BinaryFormat::LLVMIR, "llvm", "LLVM IR text"))};
};

using Factory = std::unique_ptr<Pass> (*)();
template <typename P>
std::unique_ptr<Pass> make() {
  return std::make_unique<P>();
}

template <size_t... indices>
SmallVector<Factory> listFactories(std::index_sequence<indices...>) {
  return {make<StepPass<indices>>..., make<PipelinePass>, make<SplitPass>, make<AttachOptionsPass>,
          make<BinaryPass>};
}
SmallVector<Factory> allFactories() {
  return listFactories(std::make_index_sequence<std::size(steps)>());
}

} // namespace

LogicalResult rocmlir::checkAndNormalize(func::FuncOp kernel) {
  if (failed(checkKernelSize(kernel)) || failed(normalize(kernel)))
    return failure();
  std::optional<std::string> obstacle = isGraph(kernel) ? findRecipeObstacle(kernel) : std::nullopt;
  kernel->removeAttr(rock::mayLoopAttrName);
  kernel->removeAttr(rock::mustLoopAttrName);
  return obstacle ? lowerToLoops(kernel, *obstacle) : success();
}

void rocmlir::attachPerfConfig(Operation *kernel, StringRef perfConfig) {
  kernel->removeAttr(tunedWholeAttrName);
  Operation *product = rock::findRootOp(kernel);
  (product ? product : kernel)
      ->setAttr(rock::perfConfigAttrName, StringAttr::get(kernel->getContext(), perfConfig));
}

std::unique_ptr<Pass> rocmlir::createPass(StringRef flag) {
  for (Factory factory : allFactories())
    if (std::unique_ptr<Pass> pass = factory(); pass->getArgument() == flag)
      return pass;
  llvm_unreachable("a pipeline names a pass that does not exist");
}

std::unique_ptr<Pass> rocmlir::createAttachOptionsPass(const CompileOptions &options) {
  auto pass = std::make_unique<AttachOptionsPass>();
  pass->arch = options.arch;
  pass->overrideArch = options.overrideArch;
  pass->perfConfig = options.perfConfig;
  return pass;
}

std::unique_ptr<Pass> rocmlir::createSplitPass(const CompileOptions &options) {
  auto pass = std::make_unique<SplitPass>();
  pass->chooses = options.maySplit;
  return pass;
}

std::unique_ptr<Pass> rocmlir::createBinaryPass(const CompileOptions &options) {
  auto pass = std::make_unique<BinaryPass>();
  pass->optLevel = options.optLevel;
  pass->format = options.format;
  return pass;
}

void rocmlir::registerPasses() {
  for (Factory factory : allFactories())
    registerPass(factory);
}
