#include "rocmlir/Compiler/Variants.h"

#include "Describe.h"
#include "Passes.h"
#include "Planner/Cost.h"

#include "mlir/Rock/KernelAttrs.h"

#include "mlir/Pass/PassManager.h"

#include <cmath>

using namespace mlir;
using namespace rocmlir;

namespace {

using Values = std::vector<int64_t>;

Values collect(const rock::Sizes &sizes, int64_t rock::Size::*member) {
  auto values = llvm::map_range(sizes.list, std::mem_fn(member));
  return {values.begin(), values.end()};
}

/// The least multiples that make every access as wide as any would.
FailureOr<Values> findUsefulMultiples(ModuleOp module, const KernelProblem &problem) {
  auto getWidths = [&](const Values &multiples) -> FailureOr<Values> {
    OwningOpRef<ModuleOp> copy = module.clone();
    FailureOr<Description> aligned;
    if (failed(applyVariant(*copy, {collect(problem.sizes, &rock::Size::likely), multiples})) ||
        failed(aligned = describe(*copy)))
      return failure();
    const KernelProblem &seen = aligned->problem;
    return Values{seen.a.vector, seen.b.vector, seen.values.vector, seen.output.vector};
  };
  Values plain = collect(problem.sizes, &rock::Size::multiple), multiples = plain;
  auto isFull = [](const MatrixTraits &matrix) {
    return matrix.runLimit == MatrixTraits::RunLimit::None;
  };
  if (isFull(problem.a) && isFull(problem.b) && isFull(problem.values) && isFull(problem.output))
    return plain;
  constexpr int64_t widestRun = 32;
  const std::optional<rock::Packing> &packing = problem.sizes.packing;
  for (auto [index, size] : llvm::enumerate(problem.sizes.list)) {
    auto number = int(index);
    bool isPacked = packing && (number == packing->sequences || number == packing->tokens ||
                                number == packing->length);
    if (int64_t wide = std::lcm(size.multiple, widestRun * size.unit);
        !isPacked && wide <= size.most)
      multiples[index] = wide;
  }
  FailureOr<Values> widest = getWidths(multiples);
  if (failed(widest))
    return failure();
  auto keepsWidths = [&](Values fewer, size_t index, int64_t multiple) {
    fewer[index] = multiple;
    return getWidths(fewer).value_or(Values()) == *widest;
  };
  for (auto [index, multiple] : llvm::enumerate(multiples)) {
    if (multiple != plain[index] && keepsWidths(multiples, index, plain[index]))
      multiple = plain[index];
    while (multiple % (2 * plain[index]) == 0 && keepsWidths(multiples, index, multiple / 2))
      multiple /= 2;
  }
  return multiples;
}

/// Picks plans that are nearly the best at each of a grid of sample sizes.
class PlanCover {
public:
  explicit PlanCover(KernelProblem given) : problem(std::move(given)) {
    listSamples();
    findCosts();
  }

  Variants choose(size_t mostPlans) {
    SmallVector<size_t> chosen;
    constexpr double worthwhile = 0.002;
    while (chosen.size() < std::min(mostPlans, configs.size())) {
      SmallVector<size_t> more = chosen;
      more.push_back(0);
      improve(more);
      if (!chosen.empty() && measureLoss(more) > measureLoss(chosen) - worthwhile)
        break;
      chosen = more;
    }

    Variants result;
    Values multiples = collect(problem.sizes, &rock::Size::multiple);
    for (size_t config : chosen)
      result.variants.push_back({homes[config][homes[config].size() / 2], multiples});
    for (auto [cell, values] : llvm::enumerate(cells)) {
      Variants::Rule rule{{}, findBest(chosen, cell)};
      for (auto [value, all, multiple] : llvm::zip_equal(values, samples, multiples))
        rule.limits.push_back({0, value == all.back() ? INT32_MAX : value, multiple});
      // A rule also covers smaller sizes, so it replaces the one before if that picks the same.
      auto isCovered = [&](const Variants::Rule &earlier) {
        return earlier.variant == rule.variant &&
               llvm::all_of(llvm::zip(earlier.limits, rule.limits), [](auto pair) {
                 return std::get<0>(pair).most <= std::get<1>(pair).most;
               });
      };
      while (!result.rules.empty() && isCovered(result.rules.back()))
        result.rules.pop_back();
      result.rules.push_back(rule);
    }
    return result;
  }

private:
  void listSamples() {
    const rock::Sizes &sizes = problem.sizes;
    const SizedAxes &axes = problem.axes;
    SmallVector<bool> isTiled(sizes.list.size()), matters = isTiled;
    for (const SizedAxis *axis :
         {&axes.batch, &axes.rows, &axes.columns, &axes.depth, &axes.keys}) {
      for (int64_t length : llvm::concat<const int64_t>(axis->outer, ArrayRef(axis->inner)))
        for (int size : sizes.factor(length).sizes) {
          matters[size] = true;
          isTiled[size] |= axis != &axes.batch && length == axis->inner;
        }
    }
    for (int size : sizes.factor(problem.longestReduction).sizes)
      matters[size] = isTiled[size] = true;

    // Beyond these every chip is full, and the best plan stays the same.
    constexpr int64_t mostRows = 1 << 16, mostBatches = 256, longestOfSeveral = 4096, fewRows = 16;
    int64_t count = llvm::count(matters, true);
    for (auto [size, counts, tiled] : llvm::zip_equal(sizes.list, matters, isTiled)) {
      Values &own = samples.emplace_back();
      int64_t last = std::min(size.most, count == 1 ? mostRows
                                         : tiled    ? longestOfSeveral
                                                    : mostBatches);
      for (int64_t value = count > 1 && tiled ? fewRows : 1; counts && value < last;) {
        own.push_back(llvm::alignTo(std::max(value, size.least), size.multiple));
        int64_t stepsPerOctave = value < fewRows * 2 || !tiled ? 1
                                 : count == 1                  ? 4
                                 : count == 2                  ? 2
                                                               : 1;
        value += count > 2 || (count == 1 && value < fewRows)
                     ? 3 * value
                     : int64_t(llvm::bit_floor(uint64_t(value))) / stepsPerOctave;
      }
      own.push_back(counts ? last / size.multiple * size.multiple : size.likely);
      llvm::erase_if(own, [last = own.back()](int64_t value) { return value > last; });
      own.erase(llvm::unique(own), own.end());
    }
    cells = {{}};
    for (const Values &own : samples)
      for (const Values &start : std::exchange(cells, {}))
        for (int64_t value : own)
          cells.emplace_back(start).push_back(value);
  }

  void findCosts() {
    // A GEMM's default takes long to find, and its estimates can be compared with each other.
    size_t stride = problem.recipe == Recipe::Gemm && cells.size() > 16 ? 2 : 1;
    std::vector<std::optional<size_t>> defaults(cells.size());
    for (size_t cell = (cells.size() - 1) % stride; cell < cells.size(); cell += stride) {
      problem.expect(cells[cell]);
      for (const PerfConfig &config : rankConfigs(problem, 1)) {
        defaults[cell] = llvm::find(configs, config) - configs.begin();
        if (*defaults[cell] == configs.size()) {
          configs.push_back(config);
          homes.emplace_back();
        }
        homes[*defaults[cell]].push_back(cells[cell]);
      }
    }
    for (auto [values, own] : llvm::zip_equal(cells, defaults)) {
      problem.expect(values);
      std::vector<double> &row = regrets.emplace_back();
      constexpr double impossible = 1e30, launchCycles = 2000, doubt = 1.03;
      for (const PerfConfig &config : configs) {
        Result<Plan> plan = makePlan(problem, config);
        row.push_back(plan ? estimateCycles(problem, *plan) + launchCycles : impossible);
      }
      if (row.empty())
        continue;
      // Where a rule and not the estimate chose the default, the rule knows better.
      double best = *llvm::min_element(row);
      if (own && row[*own] > best)
        best = row[*own] = best / doubt;
      for (double &cycles : row)
        cycles /= best;
    }
  }

  /// An index into `chosen`.
  size_t findBest(ArrayRef<size_t> chosen, size_t cell) const {
    return llvm::min_element(
               chosen, [&](size_t a, size_t b) { return regrets[cell][a] < regrets[cell][b]; }) -
           chosen.begin();
  }

  /// The mean time that is lost, with large losses counted more.
  double measureLoss(ArrayRef<size_t> chosen) const {
    double total = 0;
    for (auto [cell, row] : llvm::enumerate(regrets)) {
      double lost = std::log(row[chosen[findBest(chosen, cell)]]);
      total += lost + 4 * lost * lost;
    }
    return total / double(regrets.size());
  }

  /// Exchanges single plans for as long as that helps.
  void improve(MutableArrayRef<size_t> chosen) const {
    double loss = measureLoss(chosen);
    for (bool hasImproved = true; std::exchange(hasImproved, false);)
      for (size_t &slot : llvm::reverse(chosen))
        for (size_t config = 0; config < configs.size(); ++config) {
          size_t earlier = std::exchange(slot, config);
          if (double now = measureLoss(chosen); now < loss)
            std::tie(loss, hasImproved) = std::pair(now, true);
          else
            slot = earlier;
        }
  }

  KernelProblem problem;
  /// The values of each size, and all their combinations.
  std::vector<Values> samples, cells;
  std::vector<PerfConfig> configs;
  /// For each config, the cells where it is the default.
  std::vector<std::vector<Values>> homes;
  /// For each cell and config, its time over the best.
  std::vector<std::vector<double>> regrets;
};

} // namespace

FailureOr<Variants> rocmlir::chooseVariants(ModuleOp source, size_t mostPlans,
                                            const CompileOptions &options) {
  OwningOpRef<ModuleOp> targeted = source.clone();
  ModuleOp module = *targeted;
  PassManager attach(module.getContext());
  attach.addPass(createAttachOptionsPass(options));
  if (failed(attach.run(module)))
    return failure();
  FailureOr<Description> description = describe(module);
  FailureOr<Values> multiples =
      failed(description) ? FailureOr<Values>() : findUsefulMultiples(module, description->problem);
  if (failed(multiples))
    return failure();
  const rock::Sizes &sizes = description->problem.sizes;
  Variants::Variant plain{collect(sizes, &rock::Size::likely),
                          collect(sizes, &rock::Size::multiple)};
  Variants::Variant aligned{plain.likely, *multiples};
  Variants result;
  if (mostPlans > 1) {
    OwningOpRef<ModuleOp> copy = module.clone();
    FailureOr<Description> best;
    if (failed(applyVariant(*copy, aligned)) || failed(best = describe(*copy)))
      return failure();
    result = PlanCover(best->problem).choose(mostPlans);
  }
  if (result.variants.empty()) {
    result = {{aligned}, {{{}, 0}}};
    for (int64_t multiple : aligned.multiples)
      result.rules[0].limits.push_back({.multiple = multiple});
  }
  if (aligned.multiples != plain.multiples) {
    result.variants.insert(result.variants.begin(), plain);
    for (Variants::Rule &rule : result.rules)
      ++rule.variant;
  }
  while (!result.rules.empty() && result.rules.back().variant == 0)
    result.rules.pop_back();
  return result;
}

LogicalResult rocmlir::applyVariant(ModuleOp module, const Variants::Variant &variant) {
  for (func::FuncOp kernel : rock::findKernels(module)) {
    FailureOr<rock::Sizes> sizes = rock::Sizes::read(kernel);
    if (failed(sizes))
      return failure();
    for (auto [size, likely, multiple] :
         llvm::zip_equal(sizes->list, variant.likely, variant.multiples)) {
      size.multiple = multiple;
      size.likely =
          std::min<int64_t>(llvm::alignTo(likely, multiple), size.most / multiple * multiple);
      size.least = std::min(size.least, size.likely);
    }
    sizes->write(kernel);
  }
  return success();
}
