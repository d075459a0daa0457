#include "Parts.h"

#include "Cost.h"
#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Paths.h"
#include "rocmlir/Compiler/TunedWhole.h"

#include <cmath>
#include <map>
#include <numeric>

using namespace mlir;
using namespace rocmlir;

int64_t rocmlir::getPartDepth(const KernelProblem &problem, int64_t parts) {
  // Parts best start on a cache line, and must at a block of scales or of packed weights.
  constexpr int64_t coarsestBits = 2048, accessBits = 128;
  int64_t coarsest = coarsestBits / problem.a.bits,
          share = llvm::divideCeilSigned(problem.k, parts);
  if (problem.scaleBlock || !problem.a.isPlain || !problem.b.isPlain ||
      !problem.sizes.isFixed(problem.axes.depth.inner))
    return llvm::alignTo(share, std::lcm(coarsest, std::max<int64_t>(problem.scaleBlock, 1)));
  // If the last part is only a little short, just the loop's last steps need masks.
  int64_t grain = coarsest;
  while (grain > accessBits / problem.a.bits &&
         int64_t(llvm::alignTo(share, grain)) * parts - problem.k > coarsest)
    grain /= 2;
  return llvm::alignTo(share, grain);
}

static std::string findObstacle(func::FuncOp kernel, const KernelProblem &problem) {
  auto attention = dyn_cast_or_null<rock::GridwiseAttentionOp>(findProduct(kernel));
  if (problem.recipe == Recipe::Rows || (attention && !attention.getSoftmax()))
    return "only a GEMM and attention can be split";
  for (unsigned argument = 0; argument < kernel.getNumArguments(); ++argument)
    if (kernel.getArgAttr(argument, workspaceAttrName))
      return "it is split already";
  if (problem.splits > 1)
    return "its keys are split already";
  if (problem.groups)
    return "a grouped GEMM cannot be split";
  if (problem.sizes.packing && problem.sizes.packing->length)
    return "packed sequences cannot be split";
  if (!SymbolTable::symbolKnownUseEmpty(kernel, kernel->getParentOp()))
    return "its own module calls it; run it with rocmlir-run";
  if (SymbolTable::lookupSymbolIn(kernel->getParentOp(), (kernel.getName() + mergeSuffix).str()))
    return "the name of its merge is taken";
  return {};
}

PartsPlanner::PartsPlanner(func::FuncOp kernel, const KernelProblem &problem)
    : obstacle(findObstacle(kernel, problem)), isTunedWhole(kernel->hasAttr(tunedWholeAttrName)),
      isTunedByHand(problem.forcedSchedule || (rock::lookupPerfConfig(kernel) && !isTunedWhole) ||
                    kernel->hasAttr(rock::partsAttrName) || kernel->hasAttr(rock::planAttrName)) {
  if (auto attention = dyn_cast_or_null<rock::GridwiseAttentionOp>(findProduct(kernel))) {
    followsCache = bool(attention.getPrefixOffset());
    window = int64_t(std::min<uint64_t>(attention.getWindow().value_or(0), INT32_MAX));
  }
}

KernelProblem PartsPlanner::cut(KernelProblem problem, int64_t parts) const {
  if (followsCache && problem.m / problem.foldedHeads < problem.n / 2) {
    problem.isCausal = false;
    if (problem.causalWindow)
      problem.n = std::min(problem.n, problem.causalWindow + problem.m / problem.foldedHeads);
  }
  if (window)
    problem.n = std::min(problem.n, window + 1);
  if (parts == 1)
    return problem;
  if (problem.recipe == Recipe::Gemm) {
    problem.k = getPartDepth(problem, parts);
    problem.batch *= parts;
    problem.fusedInputs.clear();
    problem.depth = {.extent = problem.k};
    for (MatrixTraits *operand : {&problem.a, &problem.b})
      if (operand->contiguousAxis == 1)
        operand->lineAlignment =
            std::gcd(operand->lineAlignment, problem.k * operand->storedBits / 8);
  } else {
    problem.splits = parts;
  }
  problem.output = {.type = "f32", .vector = 4};
  problem.wholeSums.clear();
  problem.epilogueReadsMatrix = problem.maySuggestSplitK = problem.reducesResult = false;
  problem.epilogueOps = problem.rowReductions = 0;
  return problem;
}

double PartsPlanner::estimate(const KernelProblem &problem, const Split &split) const {
  KernelProblem first = cut(problem, split.parts);
  Result<Plan> plan = makePlan(first, split.config);
  if (!plan || split.parts == 1)
    return plan ? estimateCycles(first, *plan) : INFINITY;
  // A split also costs memory, so it has to win by more than the estimate's error, and than what
  // tuning may have gained.
  double doubt = isTunedWhole ? 1.25 : 1.03;
  return (estimateCycles(first, *plan) +
          estimateMerge(problem, split.parts, getCostWeights(problem))) *
         doubt;
}

std::optional<Split> PartsPlanner::choose(const KernelProblem &problem) const {
  bool isGemm = problem.recipe == Recipe::Gemm;
  // With this many of the largest tiles, an uneven last round loses less than the parts would cost.
  constexpr double fullRounds = 3, largestSide = 256;
  double tiles = double(problem.batch) * std::ceil(double(problem.m) / largestSide) *
                 (isGemm ? std::ceil(double(problem.n) / largestSide) : 1);
  if (!mayChoose() || tiles >= fullRounds * double(problem.computeUnits))
    return std::nullopt;

  std::map<int64_t, std::pair<double, Split>> tried;
  auto weigh = [&](int64_t parts) {
    auto [entry, isNew] = tried.try_emplace(parts, INFINITY, Split{parts});
    auto &[cycles, split] = entry->second;
    constexpr int64_t fewestKeys = 64;
    bool hasEmptyPart = isGemm ? (parts - 1) * getPartDepth(problem, parts) >= problem.k
                               : parts > 1 && parts * fewestKeys > cut(problem, 1).n;
    if (isNew && !hasEmptyPart)
      for (const PerfConfig &config : rankConfigs(cut(problem, parts), 1))
        cycles = estimate(problem, split = {parts, config});
    return cycles;
  };
  if (weigh(1) < 1.2 * estimateMerge(problem, 2, getCostWeights(problem)))
    return std::nullopt;
  // The fewest parts that leave none empty.
  auto settle = [&](int64_t parts) {
    return isGemm ? llvm::divideCeilSigned(problem.k, getPartDepth(problem, parts)) : parts;
  };
  int64_t best = 2;
  for (int64_t parts = 4; parts <= mostParts && parts <= 4 * best; parts *= 2)
    if (weigh(settle(parts)) < weigh(settle(best)))
      best = parts;
  for (int64_t parts : {best * 3 / 4, best * 5 / 4, best * 3 / 2})
    weigh(settle(std::min(parts, mostParts)));
  Split winner = llvm::min_element(tried, [](const auto &a, const auto &b) {
                   return a.second.first < b.second.first;
                 })->second.second;
  return winner.parts > 1 ? std::optional(winner) : std::nullopt;
}
