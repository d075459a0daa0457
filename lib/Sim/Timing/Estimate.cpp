// Estimates a launch in four steps, each within a fixed budget of work:
//   1. weigh the workgroups by running only their branches;
//   2. deal them to chiplets and compute units, as the dispatcher would;
//   3. replay the addresses of the chiplet that ends last through its caches;
//   4. time the compute unit that ends last, and scale up for the workgroups left out.
// If a workgroup turns out to wait for others, the launch is rehearsed and the steps start again.
// The result is the same on every run and host.

#include "Estimate.h"

#include "Explain.h"
#include "lib/Sim/Run/Rehearsal.h"
#include "lib/Sim/Run/Scheduler.h"

#include <algorithm>
#include <numbers>
#include <numeric>
#include <queue>
#include <set>

namespace rocmlir::sim {
namespace {

/// In instructions visited, cache lines replayed, instructions timed and workgroups dealt.
constexpr uint64_t weighingBudget = 10'000'000, cacheBudget = 1'500'000, timingBudget = 1'200'000;
constexpr uint64_t dealingBudget = 1 << 16;
constexpr uint64_t whole = ~0ull;
constexpr char untimable[] = "a wave trapped or left the code, so the launch cannot be timed";

class Estimator {
public:
  Estimator(const Dispatch &dispatch, const ChipTiming &constants, const Options &options,
            Rehearsal *rehearsal)
      : dispatch(dispatch), program(*dispatch.program), chip(*program.chip), constants(constants),
        options(options), runner(dispatch), total(dispatch.grid.count()),
        waves(dispatch.wavesPerWorkgroup()), computeUnits(dispatch.computeUnits),
        // A partition has fewer chiplets, not smaller ones.
        chiplets(std::clamp<unsigned>(
            std::lround(double(computeUnits) * chip.chiplets / chip.computeUnits), 1,
            chip.chiplets)) {
    runner.rehearsal = rehearsal;
  }

  bool hasMetWait() const { return runner.waits(); }

  Result<Estimate> run() {
    findOccupancy();
    if (weigh()) {
      deal();
      if (replayAddresses() && traceTimed())
        time();
    }
    if (runner.failure)
      return *runner.failure;
    if (!estimate.timing.cycles && runner.findings.empty())
      return fail(untimable);
    estimate.findings = runner.findings;
    return estimate;
  }

private:
  void findOccupancy() {
    auto [count, limit] = dispatch.occupancy();
    Timing &timing = estimate.timing;
    timing.device = chip.device;
    timing.workgroupsPerCu = slots = count;
    timing.occupancyLimit = limit;
    timing.wavesPerSimd = double(slots) * waves / simdsPerCu;
    timing.rounds = double(total) / slots / computeUnits;
  }

  /// A workgroup's weight is the instructions of its waves. If a spread of workgroups weigh the
  /// same, all are taken to; otherwise as many are weighed as the budget allows.
  bool weigh() {
    constexpr uint64_t spread = 24, startingCost = 30;
    Slice slice(program, Slice::Branches);
    // Steps of the golden section stay evenly spread, wherever the budget ends them.
    uint64_t stride = total / std::numbers::phi;
    while (std::gcd(stride, total) != 1)
      ++stride;
    bool equal = true;
    for (uint64_t count = 0, id = total - 1;
         count < (equal ? std::min(spread, total) : total) && runner.visited < weighingBudget;
         ++count, id = (id + stride) % total) {
      std::optional<uint64_t> steps = runner.trace(id, slice, whole, nullptr);
      if (!steps)
        return false;
      runner.visited += startingCost * waves;
      equal &= weights.empty() || weights.begin()->second == *steps;
      weights[byChiplet(id)] = *steps;
    }
    return true;
  }

  /// Orders workgroups by chiplet, and then by number.
  uint64_t byChiplet(uint64_t id) const { return id % chiplets * perChiplet() + id / chiplets; }
  uint64_t perChiplet() const { return total / chiplets + 1; }

  /// The nearest workgroup that has been weighed, and its weight.
  std::pair<uint64_t, uint64_t> standIn(uint64_t id) const {
    uint64_t key = byChiplet(id);
    auto found = weights.lower_bound(key);
    // The end of one chiplet's work says nothing of the start of the next one's.
    auto distance = [&](uint64_t other) {
      return std::pair(other / perChiplet() != key / perChiplet(),
                       std::max(key, other) - std::min(key, other));
    };
    if (found == weights.end() ||
        (found != weights.begin() && distance(std::prev(found)->first) < distance(found->first)))
      --found;
    return {found->first % perChiplet() * chiplets + found->first / perChiplet(), found->second};
  }

  /// Workgroups go to the chiplets in turn, and there to the first free slot.
  void deal() {
    uint64_t perRound = uint64_t(slots) * computeUnits;
    uint64_t skippedRounds =
        total > dealingBudget + perRound ? (total - dealingBudget) / perRound : 0;
    uint64_t first = skippedRounds * perRound;
    double latest = -1;
    for (unsigned chiplet = 0; chiplet < chiplets; ++chiplet) {
      unsigned units = (computeUnits + chiplets - 1 - chiplet) / chiplets;
      std::priority_queue<std::pair<double, unsigned>, std::vector<std::pair<double, unsigned>>,
                          std::greater<>>
          free;
      for (unsigned slot = 0; slot < std::min<uint64_t>(uint64_t(units) * slots, total); ++slot)
        free.emplace(0, slot);
      std::vector<Placement> dealt;
      for (uint64_t id = first + chiplet; id < total; id += chiplets) {
        auto [start, slot] = free.top();
        free.pop();
        uint64_t weight = standIn(id).second;
        totalWeight += weight;
        dealt.push_back({id, slot % units, start, start + double(weight) / waves});
        free.emplace(dealt.back().end, slot);
      }
      auto last = std::ranges::max_element(dealt, {}, &Placement::end);
      if (last != dealt.end() && last->end > latest) {
        latest = last->end;
        lastUnit = last->computeUnit;
        placements = dealt;
      }
    }
    double skippedWeight = 0;
    for (uint64_t i = 0; first && i < dealingBudget; ++i)
      skippedWeight += standIn(std::fmod(i / std::numbers::phi, 1) * first).second * double(first) /
                       dealingBudget;
    totalWeight += skippedWeight;
    untimedWeight = skippedWeight / computeUnits;
  }

  bool replayAddresses() {
    Slice slice(program, Slice::GlobalAddresses);
    size_t together = std::ranges::count(placements, 0.0, &Placement::start);
    // The whole of the first and last workgroups shows how much memory the launch spans. A kernel
    // that keeps neighbouring tiles on one chiplet has its last tile on the last chiplet.
    std::set<uint64_t> ends{0, total - 1};
    if (total >= chiplets)
      ends.insert(total / chiplets * chiplets - 1);
    std::map<uint64_t, std::pair<uint64_t, uint64_t>> spans;
    double costPerInstruction = 0;
    std::vector<std::vector<Trace>> traces(1);
    for (uint64_t id : ends) {
      runner.visited = 0;
      std::optional<uint64_t> steps = runner.trace(id, slice, timingBudget, &traces[0]);
      if (!steps)
        return false;
      double cost = runner.visited / 4.0;
      for (const Trace &trace : traces[0]) {
        cost += trace.lines.size();
        for (uint64_t line : trace.lines) {
          auto &[low, high] = spans.try_emplace(line >> 40, line, line).first->second;
          low = std::min(low, line);
          high = std::max(high, line);
        }
      }
      costPerInstruction = std::max(costPerInstruction, cost / *steps);
    }
    for (auto [region, span] : spans)
      if (!(region >> 22))
        footprint += span.second - span.first + chip.cacheLineBytes;

    // Long workgroups are cut short; of short ones, several rounds fit.
    double affordable = cacheBudget / costPerInstruction;
    uint64_t length = affordable / together / waves + 1;
    traces.clear();
    for (double spent = 0; traces.size() < placements.size();) {
      const Placement &placement = placements[traces.size()];
      bool startsRound = !traces.empty() && traces.size() % together == 0;
      if (startsRound && spent + spent * together / traces.size() > affordable)
        break;
      std::optional<uint64_t> steps =
          runner.trace(placement.workgroup, slice, length, &traces.emplace_back());
      if (!steps)
        return false;
      spent += *steps;
    }
    outcomes = replayCaches(program, constants, placements, traces);
    return true;
  }

  /// The compute units' worth of workgroups that run on the chiplet halfway through `own`.
  double crowdingAt(const Placement &own) const {
    double middle = (own.start + own.end) / 2, all = 0, here = 0;
    for (const Placement &other : placements)
      if (other.start <= middle && middle < other.end) {
        all += 1;
        here += other.computeUnit == lastUnit;
      }
    return all / here;
  }

  /// How many of a compute unit's workgroups come after the rounds in which the chip is surely
  /// full.
  size_t tailOf(size_t count) const { return slots > 1 ? count % slots : 1; }

  /// The workgroups of the last compute unit. If they are too many, evenly spaced rounds and the
  /// tail.
  std::vector<Placement> chooseTimed() {
    std::vector<Placement> own, chosen;
    double weight = 0;
    for (const Placement &placement : placements)
      if (placement.computeUnit == lastUnit) {
        own.push_back(placement);
        weight += standIn(placement.workgroup).second;
      }
    size_t rounds = (own.size() - tailOf(own.size())) / slots;
    size_t kept = std::min<size_t>(rounds, std::max(2.0, rounds * timingBudget / weight));
    for (size_t i = 0; i < kept; ++i)
      std::copy_n(own.begin() + (2 * i + 1) * rounds / (2 * kept) * slots, slots,
                  std::back_inserter(chosen));
    chosen.insert(chosen.end(), own.begin() + rounds * slots, own.end());
    untimedWeight += weight;
    return chosen;
  }

  /// Workgroups of one weight share a trace.
  bool traceTimed() {
    std::vector<Placement> chosen = chooseTimed();
    Slice slice(program, Slice::Everything);
    uint64_t length = 8 * timingBudget / chosen.size() / waves + 1;
    for (const Placement &placement : chosen) {
      auto [id, steps] = standIn(placement.workgroup);
      Traced &entry = traced[steps];
      if (entry.waves.empty()) {
        runner.counts = {};
        std::optional<uint64_t> kept = runner.trace(id, slice, length, &entry.waves);
        if (!kept)
          return false;
        bool cut = std::ranges::any_of(
            entry.waves, [&](const Trace &trace) { return trace.steps.size() >= length; });
        entry.steps = cut ? *kept : steps;
        entry.counts = runner.counts;
      }
      timed.push_back({placement.workgroup, &entry.waves, crowdingAt(placement)});
      timedWeights.push_back(entry.steps);
      untimedWeight -= entry.steps;
    }
    return true;
  }

  struct Demand {
    /// For the mean SIMD. Load is in cycles, as if each ran at a load of 1.
    double matrixCycles, load;
    /// For the launch.
    double missedBytes;
  };

  /// Scales the timed workgroups' counts up to the launch.
  Demand scaleCounts() {
    double scale = totalWeight / std::reduce(timedWeights.begin(), timedWeights.end());
    double matrixCycles = 0, matrixLoad = 0, missedLines = 0, loadLines = 0, missedLoads = 0;
    Counts &counts = estimate.counts;
    for (const auto &[weight, entry] : traced) {
      double times = scale * std::ranges::count(timed, &entry.waves, &TimedWorkgroup::traces);
      auto add = [&](uint64_t &sum, uint64_t part) { sum += std::llround(times * part); };
      for (unsigned unit = 0; unit < unitCount; ++unit)
        add(counts.instructions[unit], entry.counts.instructions[unit]);
      for (auto field : {&Counts::ldsConflictCycles, &Counts::bytesRead, &Counts::bytesWritten,
                         &Counts::matrixFlops})
        add(counts.*field, entry.counts.*field);
      for (const Trace &trace : entry.waves)
        for (const Trace::Step &step : trace.steps) {
          const Instruction &instruction = program.code[step.index];
          const CacheOutcome &outcome = outcomes[step.index];
          if (instruction.unit == Unit::Mfma) {
            matrixCycles += times * instruction.cycles;
            matrixLoad +=
                times * instruction.cycles * (instruction.dst.count >= 16 ? wideMfmaLoad : 1);
          }
          if (instruction.unit == Unit::Lds || !step.cost)
            continue;
          missedLines += times * step.cost * outcome.l2MissShare();
          if (!instruction.has(Stores)) {
            loadLines += times * step.cost * outcome.l1MissShare();
            missedLoads += times * step.cost * outcome.l2MissShare();
          }
        }
    }
    estimate.timing.l2HitRate = loadLines ? 1 - missedLoads / loadLines : 0;
    double load = constants.matrixLoad * matrixLoad / simdsPerCu +
                  constants.trafficLoad * loadLines * chip.cacheLineBytes;
    return {matrixCycles / simdsPerCu / computeUnits, load / computeUnits,
            missedLines * chip.cacheLineBytes};
  }

  double scaledCycles(const CuResult &result) const {
    // What was left out ran as the full rounds did.
    size_t tail = tailOf(timed.size()), full = tail == timed.size() ? tail : timed.size() - tail;
    double weight = std::reduce(timedWeights.begin(), timedWeights.begin() + full);
    return result.endings.back() + untimedWeight * result.endings[full - 1] / weight;
  }

  void time() {
    auto [matrixCycles, load, missedBytes] = scaleCounts();
    // Launches are taken to repeat, so the last-level cache holds all the data if it can.
    double coldBytes = options.coldBytes;
    footprint = std::max(footprint, coldBytes);
    double uncachedBytes =
        std::min(footprint > constants.lastLevelBytes ? footprint : coldBytes, missedBytes);
    double uncachedShare = missedBytes ? uncachedBytes / missedBytes : 0;
    double bytesPerMicrosecond =
        1e6 / (uncachedShare / constants.memoryTerabytesPerSecond +
               (1 - uncachedShare) / constants.lastLevelTerabytesPerSecond);
    Profile profile(program, timed);
    // A line comes from memory once, but chiplets run in step, so all that want it wait.
    CuSetup setup{.program = &program,
                  .timing = &constants,
                  .outcomes = outcomes,
                  .workgroups = timed,
                  .slots = slots,
                  .loopFirst = profile.loopFirst,
                  .loopLast = profile.loopLast,
                  .recordSpans = options.timeline,
                  .coldShare = std::min(1.0, uncachedShare * chiplets)};

    // Memory keeps its speed when power lowers the clock, so the two are found together.
    Timing &timing = estimate.timing;
    CuResult result;
    timing.megahertz = chip.peakMegahertz / (1 + (matrixCycles ? constants.matrixLoad : 0));
    for (unsigned pass = 0; pass < 2; ++pass) {
      setup.megahertz = timing.megahertz;
      setup.missBytesPerCycle = bytesPerMicrosecond / timing.megahertz / chiplets;
      result = timeComputeUnit(setup);
      timing.cycles = scaledCycles(result);
      timing.mfmaBusy = std::min(1.0, matrixCycles / timing.cycles);
      timing.megahertz = chip.peakMegahertz / (1 + load / timing.cycles);
    }
    // The last pass assumed a lower clock than it found, which must not make memory faster.
    if (missedBytes)
      timing.megahertz =
          std::min(timing.megahertz, timing.cycles * bytesPerMicrosecond / missedBytes);
    timing.microseconds = timing.cycles / timing.megahertz + constants.launchMicroseconds;
    timing.teraflops = estimate.counts.matrixFlops / timing.microseconds / 1e6;
    double memoryCycles = std::min(footprint, missedBytes) / bytesPerMicrosecond * timing.megahertz;
    timing.rooflineCycles = std::max(matrixCycles, memoryCycles);
    timing.rooflineBound = matrixCycles >= memoryCycles ? "matrix" : "memory";
    timing.stalls = sharesOf(result.cycles);
    timing.hotLoop = profile.describeLoop(result);
    if (options.timeline)
      timing.timeline = formatTimeline(result, timing.megahertz);
  }

  struct Traced {
    std::vector<Trace> waves;
    uint64_t steps = 0;
    Counts counts;
  };

  const Dispatch &dispatch;
  const Program &program;
  const Chip &chip;
  const ChipTiming &constants;
  const Options &options;
  Runner runner;
  uint64_t total;
  unsigned waves, computeUnits, chiplets, slots = 1;
  Estimate estimate;

  /// Keyed by byChiplet().
  std::map<uint64_t, uint64_t> weights;
  /// Of the launch, and of what the last compute unit runs beyond `timed`.
  double totalWeight = 0, untimedWeight = 0;
  /// On the chiplet that ends last.
  std::vector<Placement> placements;
  unsigned lastUnit = 0;
  std::vector<CacheOutcome> outcomes;
  double footprint = 0;
  /// By weight.
  std::map<uint64_t, Traced> traced;
  std::vector<TimedWorkgroup> timed;
  std::vector<double> timedWeights;
};

} // namespace

Result<Estimate> estimateLaunch(const Dispatch &dispatch, const Options &options) {
  Result<ChipTiming> constants = timingOf(*dispatch.program->chip, options.constants);
  if (!constants)
    return constants.failure();
  Estimator alone(dispatch, *constants, options, nullptr);
  if (Result<Estimate> estimate = alone.run(); !alone.hasMetWait())
    return estimate;

  Rehearsal rehearsal;
  Slice slice(*dispatch.program, Slice::Signalling);
  auto start = [&](Runner &runner, uint64_t id) { return runner.rehearse(id, slice, rehearsal); };
  Result<LaunchResult> rehearsed = runWorkgroups(dispatch, {.threads = 1, .start = start});
  if (!rehearsed)
    return rehearsed.failure();
  if (!rehearsed->findings.empty())
    return Estimate{.findings = rehearsed->findings};
  if (!rehearsed->isComplete)
    return fail(untimable);
  rehearsal.isOver = true;
  return Estimator(dispatch, *constants, options, &rehearsal).run();
}

} // namespace rocmlir::sim
