// The pass that settles the perf_config and the launch of a kernel.

#include "Explain.h"
#include "Nearest.h"
#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Paths.h"
#include "lib/Compiler/Common/Steps.h"

using namespace mlir;
using namespace rocmlir;

FailureOr<Plan> rocmlir::planFor(func::FuncOp kernel, const KernelProblem &problem,
                                 StringRef text) {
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

/// Leaves alone a config that applies, and one that planFor should refuse.
static void replaceByNearest(const KernelProblem &problem, std::string &text, std::string &origin) {
  Result<PerfConfig> asked = parsePerfConfig(text, problem.chip->waveSize);
  if (!asked || isOwnSpelling(text))
    return;
  Result<Plan> exact = makePlan(problem, *asked);
  if (std::optional<PerfConfig> nearest = exact ? std::nullopt : findNearest(problem, *asked)) {
    origin = llvm::formatv("the nearest to {} ({}), which does not apply: {}", text,
                           describeChanges(*asked, *nearest), exact.message());
    text = spell(*nearest);
  }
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
  std::string origin = "as given";
  if (!text.empty())
    replaceByNearest(*problem, text, origin);
  if (auto spilled = kernel->getAttrOfType<StringAttr>(spilledPlanAttrName);
      spilled && text.empty()) {
    text = replaceSpilled(*problem, spilled);
    origin = "chosen again because " + spilled.str() + " spilled registers";
  }
  if (text.empty()) {
    origin = "the default";
    std::vector<PerfConfig> best = rankConfigs(*problem, 1);
    if (best.empty() && problem->forcedSchedule)
      return emitError(kernel.getLoc())
             << "schedule_version " << problem->forcedSchedule->version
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
  explainPlan(kernel, *problem, *plan, origin);
  Builder builder(kernel);
  kernel->setAttr(rock::planAttrName, builder.getStringAttr(text));
  kernel->setAttr(blockSizeAttrName, builder.getI32IntegerAttr(plan->threads));
  kernel->setAttr(gridSizeAttrName,
                  problem->sizes.empty()
                      ? Attribute(builder.getI32IntegerAttr(workgroups))
                      : AffineMapAttr::get(spellGrid(*problem, *plan, kernel.getContext())));
  kernel->setAttr(wavesPerSimdAttrName, builder.getI32IntegerAttr(plan->wavesPerSimd));
  return success();
}
