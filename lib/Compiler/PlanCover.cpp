#include "PlanCover.h"

#include "Planner/Cost.h"

#include <cmath>

using namespace mlir;
using namespace rocmlir;

namespace {

using Values = std::vector<int64_t>;

class PlanCover {
public:
  PlanCover(const Description &description, size_t mostPlans, bool maySplit)
      : problem(description.problem), planner(description.parts), mostPlans(mostPlans),
        staysNearLikely(mostPlans == 1), maySplit(maySplit && planner.mayChoose()) {
    listSamples();
    findCandidates();
    findRegrets();
  }

  Variants choose() {
    if (candidates.empty() || isSplit(0))
      return {};
    SmallVector<size_t> chosen;
    double worthwhile = staysNearLikely ? 0.01 : 0.0015;
    while (chosen.size() < std::min(mostPlans + mostSplits, candidates.size())) {
      SmallVector<size_t> more = chosen;
      more.push_back(0);
      if (!isAllowed(more))
        more.back() = candidates.size() - 1;
      if (!isAllowed(more))
        break;
      improve(more);
      if (!chosen.empty() && measureLoss(more) > measureLoss(chosen) - worthwhile)
        break;
      chosen = more;
    }

    // The first takes any size, so it is the whole plan for the smallest.
    auto whole = llvm::partition(chosen, [&](size_t each) { return !isSplit(each); });
    std::swap(chosen[0], chosen[findBest({chosen.begin(), whole}, 0)]);
    Variants result;
    Values multiples = listOfSizes(problem.sizes, &rock::Size::multiple);
    for (size_t each : chosen)
      result.variants.push_back({.likely = homes[each][homes[each].size() / 2],
                                 .multiples = multiples,
                                 .parts = candidates[each].parts});
    for (auto [cell, values] : llvm::enumerate(cells)) {
      Variants::Rule rule{{}, findBest(chosen, cell)};
      for (auto [value, all, multiple] : llvm::zip_equal(values, samples, multiples))
        rule.limits.push_back({0, value == all.back() ? INT32_MAX : value, multiple});
      // A GEMM that is sure to have a whole tile of rows needs fewer masks.
      Variants::Variant &variant = result.variants[rule.variant];
      if (problem.recipe == Recipe::Gemm && onlySize && rule.variant > 0 && !staysNearLikely) {
        if (variant.least.empty()) {
          variant.least = listOfSizes(problem.sizes, &rock::Size::least);
          if (cell)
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
  static constexpr size_t mostSplits = 3;

  bool isSplit(size_t candidate) const { return candidates[candidate].parts > 1; }

  bool isAllowed(ArrayRef<size_t> chosen) const {
    size_t splits = llvm::count_if(chosen, [&](size_t each) { return isSplit(each); });
    return splits < chosen.size() && splits <= mostSplits && chosen.size() - splits <= mostPlans;
  }

  /// A workspace grows with the result, so no rule for a split may leave that without a limit.
  bool limitsResult(const Values &cell) const {
    for (auto [value, own, size, counts] :
         llvm::zip_equal(cell, samples, problem.sizes.list, shapesResult))
      if (counts && value == own.back() && value < size.most)
        return false;
    return true;
  }

  /// Whether the rows and the columns are at their first samples.
  bool isLikely(const Values &cell) const {
    for (auto [value, own, tiled, counts] : llvm::zip_equal(cell, samples, isTiled, shapesResult))
      if (tiled && counts && value != own.front())
        return false;
    return true;
  }

  /// The samples of a kernel that has only one whole plan.
  Values listNearLikely(const rock::Size &size, bool tiled, bool isSummed) const {
    constexpr int64_t shortestSum = 256, longestSum = 1 << 16, mostBatches = 256;
    Values values;
    int64_t termsEach =
        problem.sizes
            .factor((problem.recipe == Recipe::Gemm ? problem.axes.depth : problem.axes.keys).inner)
            .coefficient;
    if (isSummed)
      for (int64_t terms = shortestSum; terms <= longestSum; terms *= 4)
        values.push_back(llvm::divideCeilSigned(terms, termsEach) * size.unit);
    else if (tiled)
      for (int64_t factor = 1; factor <= 32; factor *= 2)
        values.push_back(size.likely * factor);
    else
      for (int64_t batch = 1; batch <= mostBatches; batch *= 2)
        values.push_back(batch);
    for (int64_t &value : values)
      value = std::min<int64_t>(llvm::alignTo(std::max(value, size.least), size.multiple),
                                size.most / size.multiple * size.multiple);
    values.erase(llvm::unique(values), values.end());
    return values;
  }

  void listSamples() {
    const rock::Sizes &sizes = problem.sizes;
    const SizedAxes &axes = problem.axes;
    SmallVector<bool> matters(sizes.list.size());
    shapesResult = isTiled = matters;
    for (const SizedAxis *axis :
         {&axes.batch, &axes.rows, &axes.columns, &axes.depth, &axes.keys}) {
      for (int64_t length : llvm::concat<const int64_t>(axis->outer, ArrayRef(axis->inner)))
        for (int size : sizes.factor(length).sizes) {
          matters[size] = true;
          shapesResult[size] |= axis != &axes.keys && axis != &axes.depth;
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
      bool isOnlySummed = !shapesResult[samples.size()];
      Values &own = samples.emplace_back();
      if (staysNearLikely && counts) {
        own = listNearLikely(size, tiled, isOnlySummed);
        continue;
      }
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
      if (staysNearLikely && !isLikely(cell))
        weight /= 16;
    }
  }

  size_t addCandidate(const Split &split, const Values &home) {
    size_t index = llvm::find(candidates, split) - candidates.begin();
    if (index == candidates.size()) {
      candidates.push_back(split);
      homes.emplace_back();
    }
    homes[index].push_back(home);
    return index;
  }

  void findCandidates() {
    defaults.resize(cells.size());
    if (staysNearLikely)
      for (const PerfConfig &config : rankConfigs(problem, 1))
        addCandidate({1, config}, listOfSizes(problem.sizes, &rock::Size::likely));
    // A GEMM's default takes long to find, and its estimates can be compared with each other.
    constexpr size_t mostDefaults = 32;
    size_t stride = problem.recipe == Recipe::Gemm ? cells.size() / mostDefaults + 1 : 1;
    for (size_t cell = 0; cell < cells.size() && !staysNearLikely; ++cell) {
      if (cell % stride && !llvm::all_of(cells[cell], llvm::isPowerOf2_64))
        continue;
      problem.expect(cells[cell]);
      for (const PerfConfig &config : rankConfigs(problem, 1))
        defaults[cell] = addCandidate({1, config}, cells[cell]);
    }
    if (maySplit)
      findSplits();
  }

  /// The best split takes long to find, and serves its neighbours nearly as well.
  void findSplits() {
    auto isTried = [&](const Values &cell) {
      for (auto [value, own, counts] : llvm::zip_equal(cell, samples, shapesResult))
        if (staysNearLikely
                ? counts && (llvm::find(own, value) - own.begin()) % 2
                : own.size() > 1 && (!llvm::isPowerOf2_64(value) || llvm::Log2_64(value) % 2))
          return false;
      return limitsResult(cell) && (!staysNearLikely || isLikely(cell));
    };
    // A larger result or a shorter sum gains no more from a split.
    std::vector<Values> whole;
    auto isWholeToo = [&](const Values &cell, const Values &known) {
      for (auto [value, other, counts] : llvm::zip_equal(cell, known, shapesResult))
        if (counts ? value < other : value > other)
          return false;
      return true;
    };
    for (const Values &cell : cells) {
      if (!isTried(cell) ||
          llvm::any_of(whole, [&](const Values &known) { return isWholeToo(cell, known); }))
        continue;
      problem.expect(cell);
      if (std::optional<Split> split = planner.choose(problem))
        addCandidate(*split, cell);
      else
        whole.push_back(cell);
    }
  }

  void findRegrets() {
    for (auto [values, own] : llvm::zip_equal(cells, defaults)) {
      problem.expect(values);
      std::vector<double> &row = regrets.emplace_back();
      constexpr double impossible = 1e30, launchCycles = 2000, doubt = 1.03;
      double bestWhole = impossible;
      for (const Split &each : candidates) {
        bool isOffered = each.parts == 1 || limitsResult(values);
        row.push_back(isOffered
                          ? std::min(planner.estimate(problem, each) + launchCycles, impossible)
                          : 2 * impossible);
        bestWhole = each.parts == 1 ? std::min(bestWhole, row.back()) : bestWhole;
      }
      if (row.empty())
        continue;
      // Where a rule and not the estimate chose the default, the rule knows better.
      if (own && row[*own] > bestWhole)
        row[*own] = bestWhole / doubt;
      for (double best = *llvm::min_element(row); double &cycles : row)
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
        for (size_t config = 0; config < candidates.size(); ++config) {
          size_t earlier = std::exchange(slot, config);
          if (double now = isAllowed(chosen) ? measureLoss(chosen) : loss; now < loss)
            std::tie(loss, hasImproved) = std::pair(now, true);
          else
            slot = earlier;
        }
  }

  KernelProblem problem;
  const PartsPlanner &planner;
  size_t mostPlans;
  bool staysNearLikely, maySplit;
  /// For each size.
  SmallVector<bool> isTiled, shapesResult;
  /// Set if the plan depends on one size alone.
  std::optional<size_t> onlySize;
  /// The values of each size, and all their combinations.
  std::vector<Values> samples, cells;
  /// Each octave counts the same, however many samples it has.
  std::vector<double> weights;
  /// Those that are split come last.
  std::vector<Split> candidates;
  /// For each cell, the whole candidate that is its default, if that was looked for.
  std::vector<std::optional<size_t>> defaults;
  /// For each candidate, the cells where it is the default.
  std::vector<std::vector<Values>> homes;
  /// For each cell and candidate, its time over the best.
  std::vector<std::vector<double>> regrets;
};

} // namespace

Values rocmlir::listOfSizes(const rock::Sizes &sizes, int64_t rock::Size::*member) {
  auto values = llvm::map_range(sizes.list, std::mem_fn(member));
  return {values.begin(), values.end()};
}

Variants rocmlir::coverSizes(const Description &description, size_t mostPlans, bool maySplit) {
  return PlanCover(description, mostPlans, maySplit).choose();
}
