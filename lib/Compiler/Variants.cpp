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
    return Values{seen.a.vector, seen.b.vector, seen.values.vector, seen.output.vector,
                  seen.scoreVector};
  };
  Values plain = collect(problem.sizes, &rock::Size::multiple), multiples = plain;
  auto isFull = [](const MatrixTraits &matrix) {
    return matrix.runLimit == MatrixTraits::RunLimit::None;
  };
  if (isFull(problem.a) && isFull(problem.b) && isFull(problem.values) && isFull(problem.output) &&
      !problem.scoreVector)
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
    if (configs.empty())
      return {};
    SmallVector<size_t> chosen;
    constexpr double worthwhile = 0.0015;
    while (chosen.size() < std::min(mostPlans, configs.size())) {
      SmallVector<size_t> more = chosen;
      more.push_back(0);
      improve(more);
      if (!chosen.empty() && measureLoss(more) > measureLoss(chosen) - worthwhile)
        break;
      chosen = more;
    }

    std::swap(chosen[0], chosen[findBest(chosen, 0)]);
    Variants result;
    Values multiples = collect(problem.sizes, &rock::Size::multiple);
    for (size_t config : chosen)
      result.variants.push_back({homes[config][homes[config].size() / 2], multiples});
    for (auto [cell, values] : llvm::enumerate(cells)) {
      Variants::Rule rule{{}, findBest(chosen, cell)};
      for (auto [value, all, multiple] : llvm::zip_equal(values, samples, multiples))
        rule.limits.push_back({0, value == all.back() ? INT32_MAX : value, multiple});
      // A GEMM that is sure to have a whole tile of rows needs fewer masks.
      Variants::Variant &variant = result.variants[rule.variant];
      if (problem.recipe == Recipe::Gemm && onlySize && rule.variant > 0) {
        if (variant.least.empty()) {
          variant.least = collect(problem.sizes, &rock::Size::least);
          variant.least[*onlySize] = cells[cell - 1][*onlySize] + 1;
        }
        rule.limits[*onlySize].least = variant.least[*onlySize];
      }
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
    if (count == 1)
      onlySize = llvm::find(matters, true) - matters.begin();
    for (auto [size, counts, tiled] : llvm::zip_equal(sizes.list, matters, isTiled)) {
      Values &own = samples.emplace_back();
      int64_t last = std::min(size.most, count == 1 ? mostRows
                                         : tiled    ? longestOfSeveral
                                                    : mostBatches);
      // A GEMM's time jumps with each round of workgroups, so it gets the finest steps.
      int64_t stepsPerOctave = !tiled || count > 2                            ? 1
                               : count == 1 && problem.recipe == Recipe::Gemm ? 16
                                                                              : 2;
      for (int64_t value = count > 1 && tiled ? fewRows : 1; counts && value < last;) {
        own.push_back(llvm::alignTo(std::max(value, size.least), size.multiple));
        int64_t step = int64_t(llvm::bit_floor(uint64_t(value))) / stepsPerOctave;
        value += count > 2 || (count == 1 && value < fewRows) ? 3 * value
                                                              : std::max(step, tiled ? fewRows : 1);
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
    for (const Values &cell : cells) {
      double &weight = weights.emplace_back(1);
      for (auto [value, own] : llvm::zip_equal(cell, samples))
        if (auto place = llvm::find(own, value); place != own.begin())
          weight *= std::min(1.0, std::log2(double(value) / double(place[-1])));
    }
  }

  void findCosts() {
    // A GEMM's default takes long to find, and its estimates can be compared with each other.
    constexpr size_t mostDefaults = 32;
    size_t stride = problem.recipe == Recipe::Gemm ? cells.size() / mostDefaults + 1 : 1;
    std::vector<std::optional<size_t>> defaults(cells.size());
    for (size_t cell = 0; cell < cells.size(); ++cell) {
      if (cell % stride && !llvm::all_of(cells[cell], llvm::isPowerOf2_64))
        continue;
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
      total += weights[cell] * (lost + 4 * lost * lost);
    }
    return total / llvm::sum_of(weights);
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
  /// Set if the plan depends on one size alone.
  std::optional<size_t> onlySize;
  /// The values of each size, and all their combinations.
  std::vector<Values> samples, cells;
  /// Each octave counts the same, however many samples it has.
  std::vector<double> weights;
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
    for (auto [size, least] : llvm::zip(sizes->list, variant.least)) {
      size.least = least;
      size.likely = std::max<int64_t>(size.likely, llvm::alignTo(least, size.multiple));
    }
    sizes->write(kernel);
  }
  return success();
}
