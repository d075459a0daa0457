// Plans a normalised kernel, and replaces its graph by the program of one workgroup.

#include "mlir/Rock/TileOps.h"
#include "rocmlir/Analysis/Graph.h"
#include "rocmlir/Analysis/KernelInfo.h"
#include "rocmlir/Recipes/Recipes.h"
#include "rocmlir/Transforms/Passes.h"

using namespace mlir;
using namespace rocmlir;

static bool isGraph(func::FuncOp kernel) {
  return !kernel.isDeclaration() && !kernel.getOps<rock::OutputOp>().empty();
}

static FailureOr<Plan> planFor(func::FuncOp kernel, const KernelProblem &problem, StringRef text) {
  Operation *product = findProduct(kernel);
  Location loc = product ? product->getLoc() : kernel.getLoc();
  Result<PerfConfig> config = parsePerfConfig(text, problem.chip->waveSize);
  if (!config)
    return emitError(loc, config.message());
  Result<Plan> plan = makePlan(problem, *config);
  if (!plan)
    return emitError(loc) << "perf_config '" << text << "' is not applicable: " << plan.message();
  return std::move(*plan);
}

/// Empty if `spilled` was the plan of another kernel with the same name.
static std::string replaceSpilled(const KernelProblem &problem, StringRef spilled) {
  Result<PerfConfig> config = parsePerfConfig(spilled, problem.chip->waveSize);
  Result<Plan> plan = config ? makePlan(problem, *config) : config.failure();
  return plan ? spell(chooseLighterThan(problem, *plan).value_or(*config)) : "";
}

LogicalResult rocmlir::planKernel(func::FuncOp kernel) {
  if (!isGraph(kernel))
    return success();
  FailureOr<KernelProblem> problem = describeProblem(kernel);
  if (failed(problem))
    return failure();
  std::string text = rock::lookupPerfConfig(kernel).value_or("").str();
  if (!text.empty() && problem->forcedSchedule)
    return emitError(kernel.getLoc(),
                     "a kernel can have a schedule_version or a perf_config, but not both");
  if (auto spilled = kernel->getAttrOfType<StringAttr>(spilledPlanAttrName);
      spilled && text.empty())
    text = replaceSpilled(*problem, spilled);
  if (text.empty()) {
    std::vector<PerfConfig> best = rankConfigs(*problem, 1);
    if (best.empty() && problem->forcedSchedule)
      return emitError(kernel.getLoc())
             << "schedule_version " << *problem->forcedSchedule
             << " is not applicable: 3 and 4 need a direct_to_lds feature";
    if (best.empty())
      return emitError(kernel.getLoc(),
                       "the problem is too large: no grid of at most 2^32 threads covers it");
    text = spell(best.front());
  }
  FailureOr<Plan> plan = planFor(kernel, *problem, text);
  if (failed(plan))
    return failure();
  int64_t workgroups = countWorkgroups(*problem, *plan);
  if (workgroups > int64_t(UINT32_MAX) / plan->threads)
    return emitError(kernel.getLoc())
           << "perf_config '" << text << "' is not applicable: its grid has more than 2^32 threads";
  Builder builder(kernel);
  kernel->setAttr(planAttrName, builder.getStringAttr(text));
  kernel->setAttr(blockSizeAttrName, builder.getI32IntegerAttr(plan->threads));
  kernel->setAttr(gridSizeAttrName, builder.getI32IntegerAttr(workgroups));
  kernel->setAttr(wavesPerSimdAttrName, builder.getI32IntegerAttr(plan->wavesPerSimd));
  return success();
}

/// Tells the launcher what a buffer must hold before the kernel accumulates into it. A user's own
/// atomic_add accumulates into what is there.
static void requestPrefill(func::FuncOp kernel, const Paths &paths, const Plan &plan) {
  for (auto output : kernel.getOps<rock::OutputOp>()) {
    std::optional<rock::ReduceMethod> share = paths.lookup(output.getValue()).share;
    if (output.getMethod() != rock::StoreMethod::Set || (!share && plan.config.splitK == 1))
      continue;
    Type type = getElementTypeOrSelf(output.getBuffer());
    Attribute start = share == rock::ReduceMethod::Max ? FloatAttr::get(type, -INFINITY)
                                                       : Builder(kernel).getZeroAttr(type);
    kernel.setArgAttr(cast<BlockArgument>(output.getBuffer()).getArgNumber(), rock::prefillAttrName,
                      start);
  }
}

/// A buffer may be read and written only if each element is read by the thread that writes it. Its
/// stores then go last, since other outputs may need what it held.
static LogicalResult orderInPlaceUpdates(func::FuncOp kernel) {
  for (BlockArgument buffer : kernel.getArguments()) {
    for (Operation *writer : buffer.getUsers()) {
      auto store = dyn_cast<rock::TileStoreOp>(writer);
      auto isOwnElement = [&](Operation *reader) {
        auto load = dyn_cast<rock::TileLoadOp>(reader);
        return isa<rock::TileStoreOp>(reader) ||
               (load && store.getMethod() == rock::StoreMethod::Set &&
                load->getBlock() == store->getBlock() &&
                load.getView().getResult(0) == store.getView().getResult(0) &&
                llvm::equal(load.getSymbols(), store.getSymbols()) &&
                rock::getLayout(load) == rock::getLayout(store.getTile()));
      };
      if (store && !llvm::all_of(buffer.getUsers(), isOwnElement))
        return emitError(kernel.getLoc()) << "argument " << buffer.getArgNumber()
                                          << " is written while other workgroups may still read it";
      if (store && llvm::any_of(buffer.getUsers(), llvm::IsaPred<rock::TileLoadOp>))
        store->moveBefore(store->getBlock()->getTerminator());
    }
  }
  return success();
}

LogicalResult rocmlir::lowerGridwiseToBlockwise(func::FuncOp kernel) {
  if (!isGraph(kernel))
    return success();
  auto text = kernel->getAttrOfType<StringAttr>(planAttrName);
  if (!text)
    return emitError(kernel.getLoc(), "the kernel has no plan: run rock-plan first");
  FailureOr<KernelProblem> problem = describeProblem(kernel);
  FailureOr<Plan> plan = failed(problem) ? FailureOr<Plan>() : planFor(kernel, *problem, text);
  if (failed(plan))
    return failure();
  Paths paths = *tracePaths(kernel);
  if (problem->wholeSums.empty())
    requestPrefill(kernel, paths, *plan);
  buildWorkgroupProgram(kernel, paths, *problem, *plan);
  for (auto output : llvm::make_early_inc_range(kernel.getOps<rock::OutputOp>()))
    output.erase();
  cleanUp(kernel);
  return orderInPlaceUpdates(kernel);
}
