// A closed-form estimate of a plan's time, in cycles of the peak clock. It compares the demands
// that the workgroups on one compute unit make on each resource in one iteration, and builds rounds
// of workgroups from that. It knows nothing of any shape; docs/planner.md says where its weights
// come from.

#include "Cost.h"

#include "AttentionPlan.h"
#include "Cluster.h"
#include "Demand.h"

#include <cmath>

using namespace rocmlir;
using llvm::divideCeil;

namespace {

/// A SIMD gets a turn to issue this often.
constexpr double issueCycles = 4;
/// The power of a 32x32 matrix instruction over that of a 16x16 one.
constexpr double wideAtomPower = 1.5;
/// Of a byte that is added atomically over one that is stored.
constexpr double atomicCost = 8;

double overlapped(std::initializer_list<double> demands, double sharpness) {
  double sum = 0;
  for (double demand : demands)
    sum += std::pow(demand, sharpness);
  return std::pow(sum, 1 / sharpness);
}

class CostModel {
public:
  CostModel(const KernelProblem &problem, const Plan &plan, const CostWeights &weights)
      : problem(problem), chip(*problem.chip), costs(chip.costs), weights(weights), plan(plan),
        config(plan.config), schedule(*config.schedule), step(countDemand(problem, plan, weights)),
        isAttention(problem.recipe == Recipe::Attention), hasWideAtom(config.atomRows >= 32),
        waves(double(plan.threads) / chip.waveSize),
        share(double(plan.workgroups) / double(countUsableUnits(problem, config))),
        partners(double(config.clusterSize() - 1)),
        cacheRate(std::min(costs.peakBytes, costs.sharedBytes / std::min(share, 1.0))),
        missRate(countOperandBytes() < costs.lastLevelSize ? costs.lastLevelBytes
                                                           : costs.memoryBytes),
        queryBytes(isAttention ? double(config.m * problem.k * problem.a.bits) / 8 : 0),
        outputBytes(double(config.m * plan.tile()[2] * problem.output.bits) / 8), steps(plan.steps),
        longestSteps(steps) {
    if (problem.isCausal)
      applyCausalMask();
  }

  /// The registers decide how many workgroups share a unit, so their doubt is averaged over.
  double total(double registers) const {
    // The tuning space has only such plans as fit their registers.
    if (plan.hasCopier())
      return launch(plan.residentWorkgroups) * weights.copierScale;
    double doubt = 1 + weights.registerDoubt, cycles = 0, last = 0;
    int64_t lastResident = 0;
    for (double guess : {registers / doubt, registers, registers * doubt}) {
      if (config.wavesPerSimd)
        guess = std::min<double>(guess, countBudget());
      auto resident = std::clamp<int64_t>(
          int64_t(chip.occupancy(std::lround(guess)) * chip.simdsPerUnit / waves), 1,
          plan.residentWorkgroups);
      if (std::exchange(lastResident, resident) != resident)
        last = launch(resident);
      cycles += last / 3;
    }
    return cycles * spillFactor(registers * weights.pressedRegisters);
  }

private:
  double countOperandBytes() const {
    double bits = double(problem.m) * problem.k * problem.a.storedBits +
                  double(problem.n) * problem.k * problem.b.storedBits;
    if (isAttention && !problem.valuesStartKeys)
      bits += double(problem.n) * problem.o * problem.values.storedBits;
    return problem.batch * bits / 8;
  }

  /// The mean workgroup sees half of the keys and a tile's worth of diagonal; the last sees all.
  void applyCausalMask() {
    double span = double(config.m) / (interleavesHeads(problem) ? problem.foldedHeads : 1);
    double queries = double(problem.m) / problem.foldedHeads,
           diagonal = std::max<double>(span, config.n) / config.n;
    double window =
        problem.causalWindow ? (problem.causalWindow + span) / config.n + 0.5 : INFINITY;
    auto limit = [&](double seen) {
      return std::min(std::min<double>(plan.steps, seen) + weights.diagonalCost * diagonal, window);
    };
    // Tile t ends with query (t + 1) span, but for the last.
    double tiles = plan.tilesM, ends = span * tiles * (tiles - 1) / 2 + queries;
    steps = limit(startsLongTilesFirst(problem, plan)
                      ? ends / tiles / config.n -
                            countKeyTilesSaved(problem, plan) * std::max(tiles - 2, 0.0) / tiles +
                            (span < config.n) * 0.5
                      : (queries / config.n + diagonal) / 2);
    longestSteps = limit(std::ceil(queries / config.n));
  }

  /// The share of the operands' bytes that no other workgroup of the chiplet has brought into L2.
  double missShare(double resident) const {
    double tiles = double(plan.tilesM * plan.tilesN),
           onChiplet = std::max(1.0, double(plan.workgroups) / problem.chiplets);
    double together =
        std::clamp(resident * problem.computeUnits / problem.chiplets, 1.0, onChiplet);
    if (isAttention)
      return 1 / std::min(together, tiles);
    // Tiles that run together lie in a block that is as square in bytes as the grid allows.
    double a = config.m * problem.a.storedBits, b = config.n * problem.b.storedBits;
    auto amongTiles = [&](double count) {
      count = std::min(count, tiles);
      double rows = std::min({std::max({std::sqrt(count * b / a), count / plan.tilesN, 1.0}), count,
                              double(plan.tilesM)});
      return (rows * a + count / rows * b) / (count * (a + b));
    };
    // Later rounds still find as much of the earlier ones' data as half of L2 holds.
    double ofAll = amongTiles(onChiplet),
           kept = costs.l2Size / 2 / (ofAll * onChiplet * steps * step.operandBytes);
    return std::lerp(amongTiles(together), ofAll, std::min(1.0, kept));
  }

  double issueTime() const {
    constexpr double loopInstructions = 10;
    return (step.memoryCount + loopInstructions) * issueCycles;
  }

  /// A workgroup's waves move in step, so this is what an iteration takes with nothing to hide it.
  double iterationAlone() const {
    constexpr double exposedOverlapped = 0.2, ldsExposedSerial = 0.6;
    double onSimd = std::ceil(waves / chip.simdsPerUnit), matrix = onSimd * step.matrix;
    double others = (step.vector + issueTime()) * (1 + weights.siblingShare * (onSimd - 1));
    double barriers = step.barriers * weights.barrierCycles;
    // Streamed queries make a loop of short steps, which starts by waiting for its first tile.
    if (plan.streamsQueries && chip.keepsInstructionOrder)
      barriers += 2 * costs.loadLatency + divideCeil(problem.k, plan.products.front().k()) *
                                              (weights.serialReadCycles / 2 + barriers);
    if (!plan.overlaps())
      return matrix + others + step.lds * ldsExposedSerial + weights.serialReadCycles + barriers;
    bool isQuartered = plan.products.front().isQuartered;
    double ldsExposed = schedule.refillsInPlace() && !isQuartered ? weights.ldsExposedSingleBuffer
                                                                  : weights.ldsExposedOverlapped;
    return std::max(matrix, others + step.matrixCount * issueCycles) +
           others * (isQuartered ? weights.exposedQuartered : exposedOverlapped) +
           step.lds * ldsExposed + barriers;
  }

  /// The shortest iteration in which a load arrives before it is needed.
  double iterationForLoads(double misses, double alone) const {
    // The share of an iteration between a load and its use, and what each prefetch adds to that.
    constexpr double serialWindow = 0.7, prefetchWindow = 0.7;
    double window = !plan.overlaps() ? serialWindow : schedule.isDirect ? weights.directWindow : 1;
    window += plan.products.front().hasTwoPhases ? prefetchWindow : 0;
    double arrival =
        costs.loadLatency * (1 + weights.missLatency * misses) + step.traffic / cacheRate;
    // Such loads have to wait until the iteration is done with their buffer or registers.
    bool startsLate =
        ((schedule.isDirect && !schedule.overlaps) || plan.products.front().bypassesLds()) &&
        !config.prefetch &&
        !(isAttention && takesTurns(config, chip.keepsInstructionOrder, plan.sharesKeys));
    return arrival / (window + prefetchWindow * config.prefetch) + (startsLate ? alone : 0);
  }

  double iteration(double resident) const {
    double onSimd = std::ceil(resident * waves / chip.simdsPerUnit), alone = iterationAlone(),
           misses = missShare(resident);
    double blocked = costs.f32BlocksVector && problem.a.bits == 32
                         ? step.matrix
                         : step.matrixCount * costs.matrixBlocksVector;
    double cycles = overlapped(
        {onSimd * step.matrix, onSimd * (step.vector + blocked + weights.issueShare * issueTime()),
         resident * step.lds * weights.ldsScale,
         resident * step.traffic / cacheRate * (1 + weights.missSlowdown * misses), alone,
         iterationForLoads(misses, alone)},
        weights.sharpness);
    // Where power limits the clock, a stall comes back as a faster one.
    double stallShare = std::max(0.0, 1 - 2 * costs.matrixPower);
    return cycles * (1 + weights.loneWaveLoss * stallShare / onSimd) *
           (!schedule.isDirect       ? 1
            : step.stagesInRegisters ? weights.partlyDirectScale
                                     : weights.directScale) *
           (plan.overlaps() ? 1 : weights.serialScale) * (hasWideAtom ? weights.wideAtomScale : 1) *
           (1 + (problem.isCausal ? weights.causalPrefetchCost * config.prefetch : 0));
  }

  /// With a copier, each group of waves goes at its own pace.
  double iterationWithCopier(double resident) const {
    double onSimd = resident * waves / chip.simdsPerUnit,
           vector = step.vector * weights.copierVectorScale;
    double transfer = step.traffic / cacheRate * weights.copierTrafficScale *
                      (partners ? weights.clusterTrafficScale : 1);
    double refill = costs.loadLatency * weights.refillScale + transfer;
    auto slots = double(plan.products.back().b.slots ? plan.products.back().b.slots
                                                     : plan.products.front().a.slots);
    return overlapped({onSimd * step.matrix, onSimd * vector,
                       resident * step.lds * weights.copierLdsScale, resident * transfer,
                       resident * (step.operandBytes * weights.byteCycles +
                                   step.sharedBytes * weights.sharedByteCycles),
                       resident * step.boxLines * weights.boxLineCycles,
                       step.matrix + vector + weights.copierStepCycles,
                       refill / std::max(slots - 1, 1.0)},
                      weights.copierSharpness) *
           (1 + weights.clusterStepCost * partners);
  }

  /// For each sum of a lane.
  double countLoadedInputs() const {
    double cycles = 0;
    for (auto [bits, isMatrix] : problem.fusedInputs)
      if (!isAttention && !plan.holdsInputs && (isMatrix ? !plan.copiesMatrices : !plan.inputBytes))
        cycles += isMatrix ? weights.loadedMatrixCycles : weights.loadedLineCycles;
    return cycles;
  }

  double roundWithCopier(double resident, double count) const {
    double rounds = plan.persistentWorkgroups ? share / double(plan.residentWorkgroups) : 1;
    double start = weights.copierStartCycles + (partners ? weights.clusterStartCycles : 0) +
                   resident * (step.traffic + queryBytes) / cacheRate;
    // Weights are then in LDS before the kernel may start. Samples are timed alone, and miss this.
    constexpr double hiddenByWeights = 500;
    if (!isAttention && problem.b.isConstant)
      start = std::max(start - hiddenByWeights, 0.0);
    double perSum = weights.sentSumCycles + weights.epilogueOpCycles * double(problem.epilogueOps) +
                    countLoadedInputs();
    double nextTile =
        weights.nextTileCycles +
        (plan.queriesInLds && plan.queriesInLds->slots == 1 ? weights.lateQueriesCycles : 0);
    double stored = outputBytes * (config.splitK > 1 ? atomicCost : 1) / cacheRate;
    // What has room in LDS leaves during the next tile.
    double hidden = plan.persistentWorkgroups ? double(plan.sendBytes) / outputBytes / 2 : 0;
    double end = waves / chip.simdsPerUnit * double(plan.registers.sums) * perSum +
                 stored * (plan.sendBytes ? weights.sendCost * (1 - hidden) : weights.storeCost);
    double shown =
        share > resident ? 1 + std::max(1 - weights.endsHidden, 0.0) * (resident - 1) : resident;
    return count * iterationWithCopier(resident) + std::lerp(nextTile, start, 1 / rounds) +
           end * shown;
  }

  /// Of `resident` workgroups that each take `count` iterations.
  double round(double resident, double count) const {
    if (plan.hasCopier())
      return roundWithCopier(resident, count);
    // The first tiles overlap by half.
    double tilesAhead = 1 + 0.5 * (plan.overlaps() + config.prefetch);
    double start = weights.startCycles + weights.startLatencies * costs.loadLatency +
                   resident * (tilesAhead * step.traffic + queryBytes) / cacheRate;
    // Stored rows this short get half of the bandwidth.
    constexpr double shortRowBytes = 32;
    double rowBytes = outputBytes / config.m * config.nPerWave / config.n;
    double stored =
        outputBytes * (config.splitK > 1 ? atomicCost : 1) * (1 + shortRowBytes / rowBytes);
    double perSum = weights.sumCycles + weights.fusedOpCycles * double(problem.epilogueOps) +
                    countLoadedInputs();
    double end = resident * stored * weights.storeCost / cacheRate + plan.registers.sums * perSum;
    // Shares of the keys meet three times, and their sums pass through LDS.
    constexpr double meetingCycles = 200;
    if (countKeyShares(plan) > 1)
      end += 3 * meetingCycles +
             plan.registers.sums * 4.0 * plan.threads * (costs.ldsRead + costs.ldsWrite);
    // Over several rounds, workgroups that share a unit drift apart and hide each other's start and
    // end.
    double hiding = share > resident ? 1 + 0.8 * (1 - 1 / resident) : 1;
    return count * iteration(resident) +
           (start + end) * (isAttention ? weights.attentionEndsScale : 1) / hiding;
  }

  /// Unequal workgroups do not run in rounds. The launch ends with the longest of the last head,
  /// unless all long ones start early.
  double causalRounds(double resident) const {
    double sharing = std::min(resident, std::ceil(share)), mean = round(sharing, steps);
    double lastHead = double(plan.tilesM * problem.chiplets) / problem.computeUnits;
    double lastStart =
        startsLongTilesFirst(problem, plan)
            ? 0
            : std::max(0.0, (share - lastHead) / sharing - weights.causalHeadStart) * mean;
    return overlapped({lastStart + round((1 + sharing) / 2, longestSteps), share / sharing * mean},
                      2 * weights.sharpness);
  }

  double launch(int64_t resident) const {
    auto [full, rest] = std::div(int64_t(std::ceil(share)), resident);
    double cycles = problem.isCausal ? causalRounds(resident)
                                     : (full ? full * round(resident, steps) : 0) +
                                           (rest ? round(rest, steps) : 0);
    // Power lowers the clock, as if each use of the matrix units and of L2 took cycles of its own.
    double matrixPower = costs.matrixPower * (hasWideAtom ? wideAtomPower : 1);
    double power = steps * (matrixPower * step.matrix * waves / chip.simdsPerUnit +
                            costs.trafficPower * step.traffic);
    double missed = steps * (step.operandBytes * missShare(resident) + step.biasBytes) +
                    queryBytes + outputBytes;
    return overlapped({cycles + share * power * weights.powerScale,
                       weights.memoryScale * share * missed / missRate},
                      weights.sharpness);
  }

  double countBudget() const { return double(plan.countBudget(chip)); }

  /// The count is only an estimate, so the cost sets in softly around the budget.
  double spillFactor(double registers) const {
    double excess = registers - countBudget();
    // Where the LDS leaves a wave its SIMD, LLVM parks queries in the other half of the registers.
    // Sums that went there too would be copied in every iteration.
    constexpr int64_t mostSums = 64;
    if (plan.sharesKeys && plan.registers.sums <= mostSums && hasSimdToItself(chip, plan))
      excess -= (chip.registersPerSimd - chip.generalRegisters) / 2.0;
    double past = excess / weights.spillMargin;
    return 1 + weights.spillCost * (std::max(past, 0.0) + std::log1p(std::exp(-std::abs(past))));
  }

  const KernelProblem &problem;
  const Chip &chip;
  const ChipCosts &costs;
  const CostWeights &weights;
  const Plan &plan;
  const PerfConfig &config;
  const LoopSchedule &schedule;
  Demand step;
  bool isAttention, hasWideAtom;
  /// Of a workgroup; and workgroups for each compute unit.
  double waves, share;
  /// The other workgroups of its cluster.
  double partners;
  /// Bytes a cycle for a compute unit that has work, from L2 and from beyond it.
  double cacheRate, missRate;
  double queryBytes, outputBytes;
  /// The iterations of the mean workgroup, and of the longest.
  double steps, longestSteps;
};

double estimateRows(const KernelProblem &problem, const Plan &plan) {
  constexpr double latency = 700, exchangeCycles = 520;
  const PerfConfig &config = plan.config;
  double perThread = double(config.m * config.n) / plan.threads;
  double line = problem.a.contiguousAxis ? config.n : config.m;
  double bytes = config.m * config.n * 4.0 * std::max({1.0, 32 / line, 4 / perThread});
  // A thread reads its part of the table once, and a cache line for each lane.
  if (problem.sharesTable)
    bytes *= std::max(1.0, 64 / line) * (1 + 4 / std::ceil(perThread / double(problem.a.vector)));
  // Each wave loads a norm's vectors for itself. On AMD's chips the tiles that avoid this lose
  // more.
  if (problem.reducesRows && problem.chip->vendor == Vendor::NVIDIA)
    bytes += double(config.m / config.mPerWave * config.n * problem.columnBits) / 8;
  // A row that spans several tiles is reduced again by each of them.
  double passes = problem.reducesRows && plan.tilesN > 1 ? 1 + plan.tilesN : 1;
  if (problem.walksRows() && plan.steps > 1)
    passes = 3 * double(plan.steps);
  double exchange = problem.reducesRows && config.nPerWave < config.n ? exchangeCycles : 0;
  double share = divideCeil(plan.workgroups, problem.computeUnits);
  double cycles =
      passes * (share * bytes / problem.chip->cacheBytesPerCycle +
                std::ceil(share / plan.residentWorkgroups) * (latency + exchange + perThread * 40));
  return std::max(cycles, double(plan.workgroups) * problem.chip->costs.workgroupCycles);
}

} // namespace

const FittedWeights &rocmlir::getFittedWeights(Vendor vendor, Recipe recipe) {
  if (recipe == Recipe::Attention)
    return vendor == Vendor::AMD ? amdAttentionWeights : nvidiaAttentionWeights;
  return vendor == Vendor::AMD ? amdGemmWeights : nvidiaGemmWeights;
}

double rocmlir::estimateRegisters(const KernelProblem &problem, const Plan &plan) {
  return estimateRegisters(problem, plan,
                           getFittedWeights(problem.chip->vendor, problem.recipe).registers);
}

CostWeights rocmlir::getCostWeights(const KernelProblem &problem) {
  return getFittedWeights(problem.chip->vendor, problem.recipe).costs;
}

double rocmlir::estimateCycles(const KernelProblem &problem, const Plan &plan) {
  return estimateCycles(problem, plan, getCostWeights(problem), estimateRegisters(problem, plan));
}

double rocmlir::estimateMerge(const KernelProblem &problem, int64_t parts,
                              const CostWeights &weights) {
  double columns = double(problem.recipe == Recipe::Gemm ? problem.n : problem.o);
  double bytes = double(problem.batch * problem.m) * columns * (4 * double(parts) + 2);
  const ChipCosts &costs = problem.chip->costs;
  double rate = costs.lastLevelSize > 0 ? costs.lastLevelBytes : costs.memoryBytes;
  return parts == 1 ? 0
                    : weights.mergeCycles +
                          weights.mergeBytesScale * bytes / double(problem.computeUnits) / rate;
}

double rocmlir::estimateCycles(const KernelProblem &problem, const Plan &plan,
                               const CostWeights &weights, double registers) {
  return problem.recipe == Recipe::Rows
             ? estimateRows(problem, plan)
             : CostModel(problem, plan, weights).total(registers) * plan.visits;
}

double rocmlir::estimateTile(const KernelProblem &problem, int64_t m, int64_t n, int64_t splitK) {
  const Chip &chip = *problem.chip;
  const ChipCosts &costs = chip.costs;
  double cyclesPerProduct = INFINITY;
  for (const KernelProblem::AtomChoice &choice : problem.firstAtoms)
    cyclesPerProduct = std::min(cyclesPerProduct, double(choice.atom->cycles * choice.issuerWaves) /
                                                      double(choice.m * choice.n * choice.k));
  double k = divideCeil(problem.k, splitK);
  double matrix = m * n * k * cyclesPerProduct / chip.simdsPerUnit;
  double bytes = (m * problem.a.storedBits + n * problem.b.storedBits) * k / 8 +
                 m * n * (splitK > 1 ? atomicCost : 1) * problem.output.bits / 8;
  double share = double(problem.batch) * divideCeil(problem.m, m) * divideCeil(problem.n, n) *
                 splitK / problem.computeUnits;
  if (!problem.wholeSums.empty()) {
    WholeSumsWork work = measureWork(problem.wholeSums, {1, m, n});
    share = double(work.workgroups) / double(problem.computeUnits);
    matrix *= work.visits;
    bytes *= work.visits;
  }
  return std::ceil(share) *
             overlapped({matrix, bytes / costs.sharedBytes}, CostWeights().sharpness) +
         share * (matrix * costs.matrixPower + bytes * costs.trafficPower);
}
