#include "rocmlir/Compiler/GemmCosts.h"

#include "Describe.h"

#include "lib/Compiler/Planner/Cost.h"

using namespace mlir;
using namespace rocmlir;

FailureOr<GemmCosts> rocmlir::estimateGemm(ModuleOp module) {
  FailureOr<Description> description = describe(module);
  if (failed(description))
    return failure();
  const KernelProblem &problem = description->problem;
  const PartsPlanner &parts = description->parts;
  // A merge of two parts is a launch that moves 10 bytes for each element.
  CostWeights weights = getCostWeights(problem);
  GemmCosts costs{0, weights.mergeCycles,
                  (estimateMerge(problem, 2, weights) - weights.mergeCycles) * 4 / 10};
  if (std::optional<Split> split = parts.choose(problem))
    for (const PerfConfig &whole : rankConfigs(problem, 1))
      costs.ofStayingWhole = parts.estimate(problem, {1, whole}) - parts.estimate(problem, *split);
  return costs;
}
