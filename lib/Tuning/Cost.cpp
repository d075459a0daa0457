// A closed-form estimate of a plan's time, in cycles of the peak clock. It compares the demands
// that the workgroups on one compute unit make on each resource in one iteration. It knows nothing
// of any shape; docs/tuning.md says where its weights come from.

#include "Cost.h"

#include "rocmlir/Tuning/Schedules.h"

#include <cmath>

using namespace rocmlir;
using llvm::divideCeil;

namespace {

struct ChipCosts {
  llvm::StringRef name;
  /// Of a global load, in the usual mix of hits and misses.
  double loadLatency;
  /// Power lowers the clock. Cycles lost for each of a matrix unit's, and for each byte from L2.
  double matrixPower, trafficPower;
  /// Cycles for which a matrix instruction keeps the vector unit from other work.
  double matrixBlocksVector;
  /// What one compute unit takes from L2 in a cycle: alone, and when all do.
  double peakBytes, sharedBytes;
  /// Cycles of the LDS for a byte that is read, and for one that is written from registers.
  double ldsRead, ldsWrite;
  double lineBytes = 128;
};

/// The last row also stands for chips that have none.
constexpr ChipCosts chipCosts[] = {
    {"gfx90a", 500, 0.15, 0.003, 4, 30, 22, 0.0078, 0.012, 64},
    {"gfx942", 450, 0.556, 0.024, 4, 55, 40, 0.0078, 0.012},
    {"gfx950", 500, 0.39, 0.007, 8, 55, 45, 0.0039, 0.008},
    {"sm_90", 550, 0, 0, 1, 64, 52, 0.0078, 0.016},
};

const ChipCosts &costsOf(const Chip &chip) {
  return *std::find_if(std::begin(chipCosts), std::end(chipCosts) - 1,
                       [&](const ChipCosts &row) { return row.name == chip.name; });
}

constexpr double issueCycles = 4;
/// The power of a 32x32 matrix instruction over that of a 16x16 one.
constexpr double wideAtomPower = 1.5;

// Weights.
/// The norm in which demands combine: the busiest resource rules, but others get in its way.
constexpr double sharpness = 4;
/// Traffic grows by this power of the share of a cache line that a tile's row leaves unused.
constexpr double partialLinePower = 0.9;
/// Instructions for each global access of a thread, and for the loop itself.
constexpr double stagedInstructions = 2;
constexpr double directInstructions = 2;
constexpr double loopInstructions = 10;
/// Vector instructions for each score, and for each row of scores and each output of a thread.
constexpr double scoreInstructions = 3;
constexpr double rowInstructions = 12;
constexpr double rescaleInstructions = 0.1;
/// The share of all else that a wave cannot hide behind its own matrix instructions.
constexpr double exposedOverlapped = 0.2;
constexpr double exposedSerial = 1;
/// The share of LDS time for which a workgroup's waves all wait.
constexpr double ldsExposedOverlapped = 0.2;
constexpr double ldsExposedSerial = 0.6;
constexpr double ldsExposedSingleBuffer = 0.2;
/// Cycles that a workgroup loses at a barrier, that a compute unit loses, and a slice's LDS reads.
constexpr double barrierCycles = 50;
constexpr double sharedBarrierCycles = 10;
constexpr double serialReadCycles = 150;
/// How much of an iteration a load has to arrive in, by schedule.
constexpr double serialLoadWindow = 0.7;
constexpr double directLoadWindow = 0.8;
/// How much one more iteration of prefetch widens that.
constexpr double prefetchWindow = 0.7;
/// Before the loop: fixed cycles, latencies, and the share of each further tile's transfer.
constexpr double startCycles = 500;
constexpr double startLatencies = 1.5;
constexpr double fillShare = 0.5;
/// Iterations that filling and draining an overlapped attention loop add.
constexpr double drainSteps = 0.3;
/// After it: the cost of a stored byte over a loaded one, and cycles for each output of a thread.
constexpr double storeCost = 1.5;
constexpr double outputCycles = 8;
constexpr double atomicCost = 8;
/// Workgroups that share a unit drift apart, and then hide this much of each other's start and end.
constexpr double driftHiding = 0.4;
/// Under a causal mask, the share of the longest workgroup that the last round leaves idle.
constexpr double causalTail = 0.3;
/// The bytes of a stored row at which half of the store bandwidth is lost.
constexpr double narrowStoreBytes = 32;

// Registers that LLVM is seen to need beyond a plan's count of its tiles.
constexpr int64_t directCopyRegisters = 26, stagedPrefetchRegisters = 38;
constexpr int64_t doubleBufferRegisters = 46, transposeRegisters = 10, oddTransposeRegisters = 180;
constexpr int64_t overlappedSoftmaxRegisters = 28, maskRegisters = 34;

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

double combine(std::initializer_list<double> demands) {
  double sum = 0;
  for (double demand : demands)
    sum += std::pow(demand, sharpness);
  return std::pow(sum, 1 / sharpness);
}

class CostModel {
public:
  CostModel(const KernelProblem &problem, const Plan &plan)
      : problem(problem), chip(*problem.chip), costs(costsOf(chip)), plan(plan),
        config(plan.config), schedule(getScheduleTraits(config)),
        overlaps(schedule.overlaps && !plan.streamsQueries),
        waves(double(plan.threads) / chip.waveSize),
        share(double(plan.workgroups) / double(problem.computeUnits)),
        cacheRate(std::min(costs.peakBytes, costs.sharedBytes / std::min(share, 1.0))),
        steps(plan.steps) {
    addProduct(plan.first, problem.recipe == Recipe::Gemm || plan.streamsQueries);
    step.barriers = schedule.buffers > 1 ? 1 : 2;
    outputs = config.m * config.n;
    if (problem.recipe == Recipe::Attention)
      addAttention();
  }

  double total() const {
    int64_t resident =
        std::clamp<int64_t>(int64_t(chip.occupancy(likelyRegisters()) * chip.simdsPerUnit / waves),
                            1, plan.residentWorkgroups);
    auto rounds = int64_t(std::ceil(share)) / resident;
    auto rest = int64_t(std::ceil(share)) % resident;
    double full = round(resident);
    double cycles = rounds * full + (rest ? round(rest) : 0);
    // Unequal workgroups do not run in rounds.
    if (problem.isCausal && rounds)
      cycles = (share / resident + causalTail) * full;
    double matrixPower = costs.matrixPower * (config.atomRows == 32 ? wideAtomPower : 1);
    double power = steps * (matrixPower * step.matrix * waves / chip.simdsPerUnit +
                            costs.trafficPower * step.globalBytes);
    return (cycles + share * power) * spillFactor();
  }

private:
  void addStaging(const Staging &staging, double readers, bool isReadByMma) {
    double bytes = staging.bytes(), elements = bytes * 8 / staging.bits / plan.threads;
    double vector = staging.directVector
                        ? staging.directVector
                        : std::min<double>(staging.copy.vector, std::max(elements, 1.0));
    double rowBytes = staging.shape[staging.copy.axis] * staging.bits / 8.0;
    // Attention's keys and values are whole rows, which follow each other.
    double unused = problem.recipe == Recipe::Gemm
                        ? std::ceil(rowBytes / costs.lineBytes) * costs.lineBytes / rowBytes
                        : 1;
    step.globalBytes +=
        bytes * std::max(std::pow(unused, partialLinePower), 32 / (vector * staging.bits));
    step.lds +=
        bytes * (readers * costs.ldsRead + (staging.directVector ? costs.ldsRead : costs.ldsWrite));
    step.memoryCount +=
        (staging.directVector ? directInstructions : stagedInstructions) * elements / vector +
        (isReadByMma ? 0 : bytes * readers / plan.threads / (staging.ldsAxis ? 16 : 8));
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
    if (stagesA)
      addStaging(product.a, tiling.issuersN, readsLds);
    addStaging(product.b, readsLds ? tiling.m / shape.m() : tiling.issuersM, readsLds);
  }

  void addAttention() {
    if (plan.streamsQueries)
      step.scale(divideCeil(problem.k, plan.first.k()));
    addProduct(plan.second, false);
    outputs = config.m * plan.second.tiling.n;
    queryBytes = double(config.m * problem.k * problem.a.bits) / 8;
    if (problem.isCausal)
      steps =
          std::min(steps, (double(problem.m) / problem.foldedHeads + std::max(config.m, config.n)) /
                              2 / config.n);

    double scores = double(config.m * config.n) / plan.threads;
    double instructions =
        scores * (1 + std::max<int64_t>(problem.scoreOps - 1, 0) + problem.scoreReads);
    if (problem.hasSoftmax) {
      const MmaTiling &tiling = plan.first.tiling;
      double rows = double(tiling.m * tiling.instruction->c.registers.countAlong(0)) /
                    double(tiling.issuersM * tiling.instruction->m());
      instructions += scores * (scoreInstructions - 1) + rows * rowInstructions +
                      outputs / plan.threads * rescaleInstructions;
      step.vector += scores * chip.transcendentalCycles;
    }
    step.vector += instructions * chip.aluCycles;
    if (config.nPerWave < config.n)
      step.barriers += 6;
  }

  /// A workgroup's waves move in step, so this is what an iteration takes with nothing to hide it.
  double iterationAlone() const {
    double own = std::ceil(waves / chip.simdsPerUnit);
    double others = step.vector + (step.memoryCount + loopInstructions) * issueCycles;
    double barriers = step.barriers * barrierCycles;
    if (!overlaps)
      return own * step.matrix + others * exposedSerial + step.lds * ldsExposedSerial +
             serialReadCycles + barriers;
    double ldsExposed = schedule.buffers > 1 ? ldsExposedOverlapped : ldsExposedSingleBuffer;
    return std::max(own * step.matrix, others + step.matrixCount * issueCycles) +
           others * exposedOverlapped + step.lds * ldsExposed + barriers;
  }

  double iteration(double resident) const {
    double sharing = std::ceil(resident * waves / chip.simdsPerUnit), alone = iterationAlone();
    double window = !overlaps ? serialLoadWindow : schedule.isDirect ? directLoadWindow : 1;
    double load = (costs.loadLatency + step.globalBytes / cacheRate) /
                  (window + prefetchWindow * config.prefetch);
    return combine({sharing * step.matrix,
                    sharing * (step.vector + step.matrixCount * costs.matrixBlocksVector),
                    resident * step.lds, resident * step.globalBytes / cacheRate, alone,
                    load + (config.schedule == 3 && !config.prefetch ? alone : 0)}) +
           step.barriers * resident * sharedBarrierCycles;
  }

  double round(double resident) const {
    double tilesAhead = 1 + fillShare * (overlaps + config.prefetch);
    double start = startCycles + startLatencies * costs.loadLatency +
                   resident * (tilesAhead * step.globalBytes + queryBytes) / cacheRate;
    double storedRow = outputs / config.m * config.nPerWave / config.n * problem.output.bits / 8;
    double endBytes = outputs * problem.output.bits / 8 * (config.splitK > 1 ? atomicCost : 1) *
                      (1 + narrowStoreBytes / storedRow);
    double end =
        resident * endBytes * storeCost / cacheRate + outputs / plan.threads * outputCycles;
    double drain = overlaps && problem.recipe == Recipe::Attention ? drainSteps : 0;
    double hidden = share > resident ? driftHiding * (1 - 1 / resident) : 0;
    return (steps + drain) * iteration(resident) + (start + end) / (1 + 2 * hidden);
  }

  int64_t likelyRegisters() const {
    int64_t registers = plan.registers;
    if (plan.first.isAsync())
      return registers;
    int64_t prefetching = config.prefetch && !schedule.isDirect ? stagedPrefetchRegisters : 0;
    if (problem.recipe == Recipe::Attention)
      return registers + prefetching / 2 + overlaps * overlappedSoftmaxRegisters +
             problem.isCausal * maskRegisters;
    registers += config.schedule == 2 ? doubleBufferRegisters : prefetching;
    for (const Staging *staging : {&plan.first.a, &plan.first.b}) {
      // Each direct copy keeps an address of its own.
      if (staging->directVector)
        registers += staging->bytes() * 8 / staging->bits / staging->directVector / plan.threads;
      if (staging->copy.across > 1)
        registers +=
            llvm::isPowerOf2_64(staging->shape[0]) ? transposeRegisters : oddTransposeRegisters;
    }
    return registers + schedule.isDirect * directCopyRegisters;
  }

  /// The count is only an estimate, so coming close to the budget costs a little too.
  double spillFactor() const {
    constexpr double margin = 10, riskAtBudget = 0.02, slowdown = 2;
    double excess =
        likelyRegisters() -
        std::min<int64_t>(chip.generalRegisters, chip.registersPerSimd / plan.wavesPerSimd);
    return excess > 0 ? slowdown + excess / margin
                      : 1 + riskAtBudget * std::max(0.0, 1 + excess / margin);
  }

  const KernelProblem &problem;
  const Chip &chip;
  const ChipCosts &costs;
  const Plan &plan;
  const PerfConfig &config;
  ScheduleTraits schedule;
  bool overlaps;
  /// Of a workgroup; workgroups for each compute unit; bytes a cycle for each that has work.
  double waves, share, cacheRate;
  double steps, outputs = 0, queryBytes = 0;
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
                                        : CostModel(problem, plan).total();
}

double rocmlir::estimateTile(const KernelProblem &problem, int64_t m, int64_t n, int64_t splitK) {
  const Chip &chip = *problem.chip;
  const ChipCosts &costs = costsOf(chip);
  double cyclesPerProduct = INFINITY;
  for (const KernelProblem::AtomChoice &choice : problem.firstAtoms)
    cyclesPerProduct = std::min(cyclesPerProduct, double(choice.atom->cycles * choice.issuerWaves) /
                                                      double(choice.m * choice.n * choice.k));
  double k = divideCeil(problem.k, splitK);
  double matrix = m * n * k * cyclesPerProduct / chip.simdsPerUnit;
  double bytes = (m + n) * k * problem.a.bits / 8 +
                 m * n * (splitK > 1 ? atomicCost : 1) * problem.output.bits / 8;
  double share = double(problem.batch) * divideCeil(problem.m, m) * divideCeil(problem.n, n) *
                 splitK / problem.computeUnits;
  return std::ceil(share) * combine({matrix, bytes / costs.sharedBytes}) +
         share * (matrix * costs.matrixPower + bytes * costs.trafficPower);
}
