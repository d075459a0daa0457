#include "Explain.h"

#include "AttentionPlan.h"
#include "Cost.h"
#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Remarks.h"

using namespace mlir;
using namespace rocmlir;

namespace {

std::string describeLoop(const PerfConfig &config) {
  const LoopSchedule &schedule = *config.schedule;
  return llvm::formatv("schedule {} ({}, {}), prefetch {}", schedule.version,
                       schedule.hasCopier  ? "a copier"
                       : schedule.isDirect ? "direct copies"
                                           : "through registers",
                       schedule.overlaps ? "overlapped" : "serial", config.prefetch);
}

class Explainer {
public:
  Explainer(func::FuncOp kernel, const KernelProblem &problem, const Plan &plan)
      : kernel(kernel), problem(problem), plan(plan), config(plan.config) {}

  void explainChoice(StringRef origin) {
    remarkChoice(kernel, "plan", "{} on {}, {}", spell(config), problem.chip->name, origin);
    remarkChoice(kernel, "plan",
                 "{} workgroups of {} threads, each with a {}x{} tile and {} bytes of LDS; about "
                 "{:F0} registers a lane",
                 countWorkgroups(problem, plan), plan.threads, config.m, config.n, plan.ldsBytes,
                 estimateRegisters(problem, plan));
    if (!plan.products.empty())
      remarkChoice(kernel, "plan", "the instruction {} in a loop of length {}; {}",
                   plan.products.front().atom->name(), plan.steps, describeLoop(config));
    if (plan.persistentWorkgroups)
      remarkChoice(kernel, "plan", "the workgroups take {} tiles in turn", plan.workgroups);
    if (int64_t shares = countKeyShares(plan); shares > 1)
      remarkChoice(kernel, "plan",
                   "the waves split each tile of keys {} ways, and add up their results at the end",
                   shares);
  }

  void explainRunnersUp() {
    constexpr size_t shown = 3;
    std::vector<PerfConfig> others = rankConfigs(problem, shown + 1);
    std::erase(others, config);
    for (const PerfConfig &other : ArrayRef(others).take_front(shown))
      remarkChoice(
          kernel, "next", "{}, which the planner estimates at {:F2} times the cycles", spell(other),
          estimateCycles(problem, *makePlan(problem, other)) / estimateCycles(problem, plan));
  }

  void explainAccesses() {
    if (plan.products.empty())
      return explainWidth("the input", "read", problem.a);
    const ProductPlan &first = plan.products.front();
    bool isGemm = problem.recipe == Recipe::Gemm;
    explainOperand(isGemm ? "A" : "Q", problem.a, plan.isSwapped ? first.b : first.a);
    explainOperand(isGemm ? "B" : "K", problem.b, plan.isSwapped ? first.a : first.b);
    if (!isGemm)
      explainOperand("V", problem.values, plan.products.back().b);
    explainWidth("the result", "written", problem.output);
  }

  void explainFusions() {
    if (!problem.wholeSums.empty())
      remarkFallback(kernel, "fusion",
                     "a sum has a result of 16 bits, so each workgroup walks over up to {:F0} "
                     "tiles to round it once; with an f32 result they would share the work",
                     plan.visits);
    if (plan.streamsQueries)
      remarkFallback(
          kernel, "fusion",
          "a head of {} is not kept in registers whole, so Q is read again for each tile of keys",
          problem.k);
    if (problem.recipe == Recipe::Attention && plan.tilesN > 1)
      remarkFallback(
          kernel, "fusion",
          "a workgroup holds {} of the result's {} columns, so the scores are computed {} times",
          plan.tile()[2], problem.o, plan.tilesN);
    if (problem.reducesRows && plan.tilesN > 1)
      remarkFallback(kernel, "fusion",
                     "a row of {} spans {} tiles, and each of them reduces it again", problem.n,
                     plan.tilesN);
    if (llvm::any_of(plan.products,
                     [](const ProductPlan &product) { return product.guardsA || product.guardsB; }))
      remarkFallback(
          kernel, "fusion",
          "an f16 operand is checked for subnormals, which the matrix unit of {} would read as 0",
          problem.chip->name);
    if (plan.delaysEpilogue)
      remarkFallback(
          kernel, "fusion",
          "the epilogue's loads wait for the last product, since no registers are free for them");
    if (problem.recipe == Recipe::Gemm &&
        problem.batch * plan.tilesM * plan.tilesN * 2 <= problem.computeUnits &&
        config.splitK == 1 && !hasWorkspace())
      remarkFallback(
          kernel, "split-k",
          "most compute units have no tile, and one launch does not split K; --split allows two");
  }

private:
  bool hasWorkspace() {
    return llvm::any_of(kernel.getArguments(), [&](BlockArgument argument) {
      return bool(kernel.getArgAttr(argument.getArgNumber(), workspaceAttrName));
    });
  }

  void explainWidth(StringRef name, StringRef verb, const MatrixTraits &matrix) {
    // In the order of RunLimit.
    const StringRef reasons[] = {
        "", "its neighbouring elements are not neighbours in memory",
        "its length or padding along the contiguous axis is no multiple of a wider access",
        "its runs in memory are that short, or do not start at aligned addresses"};
    if (matrix.runLimit != MatrixTraits::RunLimit::None)
      remarkFallback(kernel, "vector", "{} is {} {} bits at a time, and not 128: {}", name, verb,
                     matrix.vector * matrix.storedBits, reasons[int(matrix.runLimit)]);
  }

  void explainOperand(StringRef name, const MatrixTraits &matrix, const Staging &staging) {
    explainWidth(name, "read", matrix);
    if (config.schedule->isDirect && staging.ldsBytes() && !staging.directVector && !staging.slots)
      remarkFallback(
          kernel, "copy", "{} goes through registers, and not straight into LDS: {}", name,
          !matrix.isPlain           ? "ops are fused into it, or its tiles are not compact"
          : staging.copy.across > 1 ? "it must be transposed on the way"
                                    : "no direct copy divides its runs and its tile evenly");
  }

  func::FuncOp kernel;
  const KernelProblem &problem;
  const Plan &plan;
  const PerfConfig &config;
};

} // namespace

void rocmlir::explainPlan(func::FuncOp kernel, const KernelProblem &problem, const Plan &plan,
                          StringRef origin) {
  if (!kernel.getContext()->getRemarkEngine())
    return;
  Explainer explainer(kernel, problem, plan);
  explainer.explainChoice(origin);
  explainer.explainRunnersUp();
  explainer.explainAccesses();
  explainer.explainFusions();
}
