// Spares a tuner the candidates that would keep LLVM's scheduler and register allocator busy, whose
// time grows with the values that are live at once.

#include "Pipelines.h"

#include "mlir/Rock/KernelAttrs.h"
#include "rocmlir/Compiler/FirstError.h"
#include "rocmlir/Compiler/Queries.h"

#include "mlir/Analysis/Liveness.h"

using namespace mlir;
using namespace rocmlir;

namespace {

/// Constants do not count, since they become operands of instructions.
size_t countMostLive(Block &block, const Liveness &liveness) {
  DenseSet<Value> live;
  auto add = [&](auto &&values) {
    for (Value value : values)
      if (!matchPattern(value, m_Constant()))
        live.insert(value);
  };
  add(liveness.getLiveOut(&block));
  size_t most = live.size();
  for (Operation &op : llvm::reverse(block)) {
    for (Value result : op.getResults())
      live.erase(result);
    add(op.getOperands());
    most = std::max<size_t>(most, live.size());
  }
  return most;
}

size_t countMostLive(ModuleOp module) {
  size_t most = 0;
  module.walk([&](LLVM::LLVMFuncOp function) {
    Liveness liveness(function);
    for (Block &block : function.getBody())
      most = std::max(most, countMostLive(block, liveness));
  });
  return most;
}

bool isDefault(ModuleOp module, StringRef candidate) {
  FirstError silence(module.getContext());
  FailureOr<std::vector<std::string>> space = listTuningSpace(module, TuningSpace::Quick);
  return succeeded(space) && space->front() == candidate;
}

struct Guard : PassWrapper<Guard, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Guard)

  Guard(CompileOptions options, unsigned limit) : options(std::move(options)), limit(limit) {}

  void getDependentDialects(DialectRegistry &registry) const override {
    registerCompilerDialects(registry);
  }

  std::string findCandidate() {
    SmallVector<func::FuncOp> kernels = rock::findKernels(getOperation());
    if (!options.perfConfig.empty() || kernels.empty())
      return options.perfConfig;
    Operation *product = rock::findRootOp(kernels.front());
    return rock::lookupPerfConfig(product ? product : kernels.front()).value_or("").str();
  }

  void runOnOperation() override {
    std::string candidate = findCandidate();
    if (candidate.empty())
      return;
    OwningOpRef<ModuleOp> source = getOperation().clone();
    OpPassManager passes(ModuleOp::getOperationName());
    buildGpuPipeline(passes, options);
    buildLowLevelPipeline(passes);
    if (failed(runPipeline(passes, getOperation())))
      return signalPassFailure();
    size_t most = countMostLive(getOperation());
    if (most <= limit || isDefault(*source, candidate))
      return;
    emitError(getOperation().getLoc())
        << "perf_config '" << candidate << "' keeps " << most
        << " values live in one block, and maxLiveValuesPerBlock is " << limit;
    signalPassFailure();
  }

  CompileOptions options;
  unsigned limit;
};

} // namespace

std::unique_ptr<Pass> rocmlir::createLiveValuesGuard(const CompileOptions &options,
                                                     unsigned limit) {
  return std::make_unique<Guard>(options, limit);
}
