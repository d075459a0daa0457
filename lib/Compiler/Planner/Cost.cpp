// A closed-form estimate of a plan's time, in cycles of the peak clock. It compares the demands
// that the workgroups on one compute unit make on each resource in one iteration. It knows nothing
// of any shape; docs/tuning.md says where its weights come from.

#include "Cost.h"
#include "CostWeights.h"

#include <cmath>

using namespace rocmlir;
using llvm::divideCeil;

namespace {

constexpr double issueCycles = 4, dwordsInAccess = 4;
/// The power of a 32x32 matrix instruction over that of a 16x16 one.
constexpr double wideAtomPower = 1.5;

/// Of a byte that is added atomically over one that is stored.
constexpr double atomicCost = 8;

/// One iteration of one workgroup.
struct Demand {
  /// Cycles of one wave on its SIMD's units, and the other instructions that it issues.
  double matrix = 0, vector = 0, matrixCount = 0, memoryCount = 0;
  double lds = 0, globalBytes = 0;
  double barriers = 0;

  void scale(double factor) {
    for (double *part :
         {&matrix, &vector, &matrixCount, &memoryCount, &lds, &globalBytes, &barriers})
      *part *= factor;
  }
};

double overlapped(std::initializer_list<double> demands, double sharpness) {
  double sum = 0;
  for (double demand : demands)
    sum += std::pow(demand, sharpness);
  return std::pow(sum, 1 / sharpness);
}

const CostWeights &chooseWeights(const KernelProblem &problem) {
  return !problem.chip->costs.areFitted   ? reasonedWeights
         : problem.recipe == Recipe::Gemm ? fittedGemmWeights
                                          : fittedAttentionWeights;
}

class CostModel {
public:
  CostModel(const KernelProblem &problem, const Plan &plan)
      : problem(problem), chip(*problem.chip), costs(chip.costs), weights(chooseWeights(problem)),
        plan(plan), config(plan.config), schedule(*config.schedule), overlaps(plan.overlaps()),
        hasWideAtom(config.atomRows == 32), waves(double(plan.threads) / chip.waveSize),
        share(double(plan.workgroups) / double(problem.computeUnits)),
        cacheRate(weights.cacheScale *
                  std::min(costs.peakBytes, costs.sharedBytes / std::min(share, 1.0))),
        steps(plan.steps), registers(estimateRegisters(problem, plan)) {
    addProduct(plan.products.front(), problem.recipe == Recipe::Gemm || plan.streamsQueries);
    step.barriers = config.countBuffers() > 1 ? 1 : 2;
    outputs = config.m * config.n;
    if (problem.recipe == Recipe::Attention)
      addAttention();
    else if (problem.scaleBlock)
      addScales();
    step.lds *= weights.ldsScale;
  }

  double total() const {
    int64_t resident = std::clamp<int64_t>(
        int64_t(chip.occupancy(std::lround(registers * weights.usualRegisters)) *
                chip.simdsPerUnit / waves),
        1, plan.residentWorkgroups);
    auto rounds = int64_t(std::ceil(share)) / resident;
    auto rest = int64_t(std::ceil(share)) % resident;
    double full = round(resident);
    double cycles = rounds * full + (rest ? round(rest) : 0);
    if (rounds)
      cycles = std::lerp(cycles, std::max(1.0, share / resident) * full, weights.roundOverlap);
    // Unequal workgroups do not run in rounds.
    if (problem.isCausal && rounds)
      cycles = (share / resident + weights.causalTail) * full;
    double matrixPower = costs.matrixPower * (hasWideAtom ? wideAtomPower : 1);
    double power = steps * (matrixPower * step.matrix * waves / chip.simdsPerUnit +
                            costs.trafficPower * step.globalBytes);
    double memory =
        weights.memoryScale * distinctBytes() / problem.computeUnits / costs.memoryBytes;
    return overlapped({cycles + share * power * weights.powerScale, memory}, weights.sharpness) *
           spillFactor();
  }

private:
  /// Of the operands in global memory.
  double distinctBytes() const {
    double bits = double(problem.m) * problem.k * problem.a.storedBits +
                  double(problem.n) * problem.k * problem.b.storedBits;
    if (problem.recipe == Recipe::Attention && !problem.valuesStartKeys)
      bits += double(problem.n) * problem.o * problem.values.storedBits;
    return problem.batch * bits / 8;
  }

  /// The vector instructions that widen one element.
  double wideningInstructions(const MatrixTraits &matrix) const {
    constexpr double inHardware = 1, inSoftware = 4;
    return matrix.storedBits >= matrix.bits                           ? 0
           : llvm::is_contained(chip.widenedTypes, matrix.storedType) ? inHardware
                                                                      : inSoftware;
  }

  void addLdsReads(double bytes, int ldsAxis) {
    step.lds += bytes * costs.ldsRead;
    step.memoryCount += bytes / plan.threads / (ldsAxis ? 16 : 8);
  }

  void addStaging(const Staging &staging, const MatrixTraits &matrix, double readers,
                  bool isReadByMma) {
    double bytes = staging.bytes(), elements = bytes * 8 / staging.bits / plan.threads;
    if (!bytes)
      return;
    double vector = staging.directVector
                        ? staging.directVector
                        : std::min<double>(staging.copy.vector, std::max(elements, 1.0));
    stagesInRegisters |= !staging.directVector;
    // A thread's run is a power of two that divides its share.
    int64_t run = std::max<int64_t>(1, powerOfTwoPart(staging.shape[0] * staging.shape[1]) /
                                           powerOfTwoPart(plan.threads));
    if (chip.keepsInstructionOrder && run < vector * staging.copy.across && run < elements) {
      copiesUnevenly = true;
      vector = std::min<double>(vector, run);
    }
    double rowBytes = staging.shape[staging.copy.axis] * staging.storedBits / 8.0;
    // Attention's keys and values are whole rows, which follow each other.
    double unused = problem.recipe == Recipe::Gemm
                        ? std::ceil(rowBytes / costs.lineBytes) * costs.lineBytes / rowBytes
                        : 1;
    step.globalBytes +=
        bytes * staging.storedBits / staging.bits *
        std::max(std::pow(unused, weights.partialLinePower), 32 / (vector * staging.storedBits));
    // The lines of a packed operand's scales have left L1 by the next iteration.
    if (matrix.storedBits < matrix.bits && chip.keepsInstructionOrder)
      step.globalBytes += matrix.sideLines * staging.shape[0] * costs.lineBytes;
    if (staging.directVector * staging.bits == 32)
      step.globalBytes += bytes * weights.narrowCopyCost;
    step.vector += elements * wideningInstructions(matrix) * chip.aluCycles;
    if (staging.bypassesLds) {
      double stored = bytes * staging.storedBits / staging.bits;
      step.lds += stored * (costs.ldsRead + costs.ldsWrite);
      step.memoryCount += (weights.directInstructions + dwordsInAccess) * elements / vector;
      return;
    }
    step.lds += bytes * (staging.directVector ? costs.ldsRead : costs.ldsWrite);
    step.memoryCount +=
        (staging.directVector ? weights.directInstructions : weights.stagedInstructions) *
        elements / vector;
    if (isReadByMma)
      step.lds += bytes * readers * costs.ldsRead;
    else
      addLdsReads(bytes * readers, staging.ldsAxis);
    if (staging.copy.across > 1 && staging.bits < 32)
      step.vector += elements / 2 * chip.aluCycles;
  }

  void addProduct(const ProductPlan &product, bool stagesA) {
    const MmaTiling &tiling = product.tiling;
    const MmaShape &shape = product.atom->shape;
    double count = double(tiling.m * tiling.n * product.k()) /
                   double(tiling.issuersM * tiling.issuersN * shape.c.registers.count() *
                          shape.threads() * shape.k());
    step.matrix += count * product.atom->cycles;
    // An instruction that reads LDS itself takes a wave's whole width, and keeps nothing of B.
    bool readsLds = product.atom->source == MmaAtom::Source::Lds;
    step.matrixCount += readsLds ? count * shape.n() * tiling.issuersN / tiling.n : count;
    const MatrixTraits &a = plan.isSwapped ? problem.b : problem.a;
    const MatrixTraits &b = &product != plan.products.begin() ? problem.values
                            : plan.isSwapped                  ? problem.a
                                                              : problem.b;
    if (stagesA)
      addStaging(product.a, a, tiling.issuersN, readsLds);
    addStaging(product.b, b, readsLds ? tiling.m / shape.m() : tiling.issuersM, readsLds);
  }

  void addScales() {
    const ProductPlan &product = plan.products.front();
    addStaging(product.scalesOfA, problem.scalesOfA, product.tiling.issuersN, false);
    addStaging(product.scalesOfB, problem.scalesOfB, product.tiling.issuersM, false);
    if (product.atom->scaleBlock)
      return;
    // The two scales are multiplied for each sum, unless a whole block of columns has the same.
    bool columnsShareScale = !product.scalesOfB.bytes() && llvm::isPowerOf2_64(product.tiling.n);
    step.vector +=
        outputs / plan.threads * product.slices * (columnsShareScale ? 1.125 : 2) * chip.aluCycles;
  }

  void addAttention() {
    if (plan.streamsQueries)
      step.scale(divideCeil(problem.k, plan.products.front().k()));
    addProduct(plan.products.back(), false);
    outputs = config.m * plan.products.back().tiling.n;
    if (plan.sharesKeys)
      addLdsReads(double(config.n * plan.products.back().tiling.n *
                         plan.products.back().tiling.issuersM * problem.values.bits) /
                      8,
                  0);
    queryBytes = double(config.m * problem.k * problem.a.bits) / 8;
    if (problem.isCausal)
      steps =
          std::min(steps, (double(problem.m) / problem.foldedHeads + std::max(config.m, config.n)) /
                              2 / config.n);
    if (problem.isCausal)
      steps += weights.diagonalCost * std::max(config.m, config.n) / config.n;
    if (problem.causalWindow)
      steps = std::min(steps, double(problem.causalWindow + config.m) / config.n + 0.5);

    double scores = double(config.m * config.n) / plan.threads;
    bool splitsKeys = config.nPerWave < config.n;
    double instructions =
        scores * (1 + std::max<int64_t>(problem.scoreOps - 1, 0) + problem.scoreReads);
    if (problem.hasSoftmax) {
      const MmaTiling &tiling = plan.products.front().tiling;
      double rows = double(tiling.m * tiling.instruction->c.registers.countAlong(0)) /
                    double(tiling.issuersM * tiling.instruction->m());
      instructions +=
          scores * (weights.scoreInstructions - 1) + rows * weights.rowInstructions +
          outputs / plan.threads *
              (splitsKeys && chip.keepsInstructionOrder ? 1 : weights.rescaleInstructions);
      step.vector += scores * chip.transcendentalCycles;
    }
    step.vector += instructions * chip.aluCycles;
    if (splitsKeys)
      step.barriers += 6;
  }

  double issueTime() const { return (step.memoryCount + weights.loopInstructions) * issueCycles; }

  /// A workgroup's waves move in step, so this is what an iteration takes with nothing to hide it.
  double iterationAlone() const {
    double own = std::ceil(waves / chip.simdsPerUnit);
    double others = step.vector + issueTime();
    double barriers = step.barriers * weights.barrierCycles;
    if (!overlaps)
      return own * step.matrix + others * weights.exposedSerial +
             step.lds * weights.ldsExposedSerial + weights.serialReadCycles + barriers;
    bool isQuartered = plan.products.front().isQuartered;
    double ldsExposed = isQuartered                 ? weights.ldsExposedQuartered
                        : config.countBuffers() > 1 ? weights.ldsExposedOverlapped
                                                    : weights.ldsExposedSingleBuffer;
    return std::max(own * step.matrix, others + step.matrixCount * issueCycles) +
           others * (isQuartered ? weights.exposedQuartered : weights.exposedOverlapped) +
           step.lds * ldsExposed + barriers;
  }

  double iteration(double resident) const {
    double sharing = std::ceil(resident * waves / chip.simdsPerUnit), alone = iterationAlone();
    double window = !overlaps                   ? weights.serialLoadWindow
                    : schedule.isDirect         ? weights.directLoadWindow
                    : config.countBuffers() > 1 ? weights.stagedLoadWindow
                                                : weights.singleBufferLoadWindow;
    double missShare =
        std::min(1.0, distinctBytes() / (plan.workgroups * steps * step.globalBytes));
    double load =
        (costs.loadLatency * (1 + weights.missLatency * missShare) + step.globalBytes / cacheRate) /
        (window + weights.prefetchWindow * config.prefetch);
    double vector = step.vector + step.matrixCount * costs.matrixBlocksVector +
                    weights.issueShare * issueTime();
    // Such loads have to wait until the iteration is done with their buffer or registers.
    bool loadsLate =
        ((schedule.isDirect && !schedule.overlaps) || plan.products.front().bypassesLds()) &&
        !config.prefetch;
    double cycles =
        overlapped({sharing * step.matrix, sharing * vector, resident * step.lds,
                    resident * step.globalBytes / cacheRate, alone, load + (loadsLate ? alone : 0)},
                   weights.sharpness);
    return cycles *
               (!schedule.isDirect  ? 1
                : stagesInRegisters ? weights.partlyDirectScale
                                    : weights.directScale) *
               (hasWideAtom ? weights.wideAtomScale : 1) *
               (copiesUnevenly ? weights.unevenCopyScale : 1) +
           step.barriers * resident * weights.sharedBarrierCycles;
  }

  double round(double resident) const {
    double tilesAhead = 1 + weights.fillShare * (overlaps + config.prefetch);
    double access = hasWideAtom ? weights.wideAtomAccess : 1;
    double start = weights.startCycles + weights.startLatencies * costs.loadLatency +
                   resident * (tilesAhead * step.globalBytes + queryBytes * access) / cacheRate;
    double storedRow = outputs / config.m * config.nPerWave / config.n * problem.output.bits / 8;
    double endBytes = outputs * problem.output.bits / 8 * (config.splitK > 1 ? atomicCost : 1) *
                      (1 + weights.narrowStoreBytes / storedRow) * access;
    double end = resident * endBytes * weights.storeCost / cacheRate +
                 outputs / plan.threads * weights.outputCycles;
    double drain = overlaps && problem.recipe == Recipe::Attention ? weights.drainSteps : 0;
    double hidden = share > resident ? weights.driftHiding * (1 - 1 / resident) : 0;
    return (steps + drain) * iteration(resident) + (start + end) / (1 + 2 * hidden);
  }

  /// The count is only an estimate, so coming close to the budget costs a little too.
  double spillFactor() const {
    constexpr double margin = 6, riskAtBudget = 0.015, slowdown = 2;
    double excess = registers - std::min<int64_t>(chip.generalRegisters,
                                                  chip.registersPerSimd / plan.wavesPerSimd);
    // Where the LDS leaves a wave its SIMD, LLVM parks queries in the other half of the registers.
    // Sums that went there too would be copied in every iteration.
    constexpr double mostSums = 64;
    if (plan.sharesKeys && outputs / plan.threads <= mostSums &&
        chip.ldsBytes / plan.ldsBytes * waves <= chip.simdsPerUnit)
      excess -= (chip.registersPerSimd - chip.generalRegisters) / 2.0;
    return excess > 0 ? slowdown + excess / margin
                      : 1 + riskAtBudget * std::max(0.0, 1 + excess / margin);
  }

  const KernelProblem &problem;
  const Chip &chip;
  const ChipCosts &costs;
  const CostWeights &weights;
  const Plan &plan;
  const PerfConfig &config;
  const LoopSchedule &schedule;
  bool overlaps, hasWideAtom, copiesUnevenly = false, stagesInRegisters = false;
  /// Of a workgroup; workgroups for each compute unit; bytes a cycle for each that has work.
  double waves, share, cacheRate;
  double steps, outputs = 0, queryBytes = 0;
  int64_t registers;
  Demand step;
};

double estimateRows(const KernelProblem &problem, const Plan &plan) {
  constexpr double latency = 700, exchangeCycles = 520;
  const PerfConfig &config = plan.config;
  double perThread = double(config.m * config.n) / plan.threads;
  double line = problem.a.contiguousAxis ? config.n : config.m;
  double bytes = config.m * config.n * 4.0 * std::max({1.0, 32 / line, 4 / perThread});
  // A row that spans several tiles is reduced again by each of them.
  double passes = problem.reducesRows && plan.tilesN > 1 ? 1 + plan.tilesN : 1;
  double exchange = problem.reducesRows && config.nPerWave < config.n ? exchangeCycles : 0;
  double share = divideCeil(plan.workgroups, problem.computeUnits);
  return passes *
         (share * bytes / problem.chip->cacheBytesPerCycle +
          std::ceil(share / plan.residentWorkgroups) * (latency + exchange + perThread * 40));
}

} // namespace

double rocmlir::estimateCycles(const KernelProblem &problem, const Plan &plan) {
  return problem.recipe == Recipe::Rows ? estimateRows(problem, plan)
                                        : CostModel(problem, plan).total() * plan.visits;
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
             overlapped({matrix, bytes / costs.sharedBytes}, reasonedWeights.sharpness) +
         share * (matrix * costs.matrixPower + bytes * costs.trafficPower);
}
