// A closed-form estimate of a plan's time. It compares the demands that the workgroups on one
// compute unit make on each resource in one iteration.

#include "rocmlir/Tuning/Plan.h"
#include "rocmlir/Tuning/Schedules.h"

#include <cmath>

using namespace rocmlir;
using llvm::divideCeil;

namespace {

constexpr double loadLatency = 700, ldsLatency = 130, issueCycles = 4;

/// One iteration of one workgroup.
struct Demand {
  /// Cycles of one wave on its SIMD's units, and instructions that it issues.
  double matrix = 0, vector = 0, instructions = 0;
  double ldsBytes = 0, globalBytes = 0;
  double barriers = 0;
};

class CostModel {
public:
  CostModel(const KernelProblem &problem, const Plan &plan)
      : problem(problem), chip(*problem.chip), plan(plan), schedule(getScheduleTraits(plan.config)),
        waves(double(plan.threads) / chip.waveSize) {}

  double total() {
    Demand step;
    double steps = plan.steps, outputs = plan.config.m * plan.config.n, startBytes = 0;
    addProduct(step, plan.first, problem.recipe == Recipe::Gemm || plan.streamsQueries);
    step.barriers = schedule.buffers > 1 ? 1 : 2;
    if (problem.recipe == Recipe::Attention) {
      if (plan.streamsQueries)
        scale(step, divideCeil(problem.k, plan.first.k()));
      addProduct(step, plan.second, false);
      addSoftmax(step);
      outputs = plan.config.m * plan.second.tiling.n;
      startBytes = plan.config.m * problem.k * problem.a.bits / 8.0;
      if (problem.isCausal)
        steps = std::min(steps,
                         (problem.m / problem.foldedHeads + plan.config.m) / 2.0 / plan.config.n);
    }
    double endBytes = outputs * problem.output.bits / 8 * (plan.config.splitK > 1 ? 8 : 1);

    auto round = [&](double resident) {
      double start =
          2 * loadLatency + resident * (step.globalBytes + startBytes) / chip.cacheBytesPerCycle;
      double end =
          resident * endBytes / chip.cacheBytesPerCycle + outputs / plan.threads * issueCycles * 2;
      // Workgroups that share a unit drift apart, and then hide each other's start and end.
      return steps * iteration(step, resident) + (start + end) / (resident > 1 ? 1.5 : 1);
    };
    int64_t share = divideCeil(plan.workgroups, problem.computeUnits);
    int64_t rest = share % plan.residentWorkgroups;
    int64_t rounds = share / plan.residentWorkgroups;
    return rounds * round(plan.residentWorkgroups) + (rest ? round(rest) : 0);
  }

private:
  static void scale(Demand &demand, double factor) {
    for (double *part : {&demand.matrix, &demand.vector, &demand.instructions, &demand.ldsBytes,
                         &demand.globalBytes, &demand.barriers})
      *part *= factor;
  }

  void addStaging(Demand &demand, const Staging &staging, double readers) const {
    double bytes = staging.bytes(), elements = bytes * 8 / staging.bits / plan.threads;
    double vector = staging.directVector
                        ? staging.directVector
                        : std::min<double>(staging.copy.vector, std::max(elements, 1.0));
    double lineBytes = staging.shape[staging.copy.axis] * staging.bits / 8.0;
    demand.globalBytes +=
        bytes * std::max({1.0, std::sqrt(128 / lineBytes), 64 / (vector * staging.bits)});
    demand.ldsBytes += bytes * (readers + (staging.directVector ? 1 : 2));
    demand.instructions +=
        2 * elements / vector + bytes * readers / plan.threads / (staging.ldsAxis ? 16 : 8);
    if (staging.copy.across > 1 && staging.bits < 32) {
      demand.vector += elements / 2 * chip.aluCycles;
      demand.instructions += elements / 2;
    }
  }

  void addProduct(Demand &demand, const ProductPlan &product, bool stagesA) const {
    const MmaTiling &tiling = product.tiling;
    const MmaShape &shape = product.atom->shape;
    double count = double(tiling.m) * tiling.n * product.k() / (tiling.issuersM * tiling.issuersN) /
                   (shape.c.registers.count() * shape.threads() * shape.k());
    demand.matrix += count * product.atom->cycles;
    demand.vector += count * chip.aluCycles;
    demand.instructions += count + 8;
    if (stagesA)
      addStaging(demand, product.a, tiling.issuersN);
    addStaging(demand, product.b, tiling.issuersM);
  }

  void addSoftmax(Demand &demand) const {
    double scores = double(plan.config.m) * plan.config.n / plan.threads;
    double plainOps = (problem.hasSoftmax ? 3 : 1) + std::max<int64_t>(problem.scoreOps - 1, 0) +
                      problem.scoreReads;
    demand.vector +=
        scores * (plainOps * chip.aluCycles + problem.hasSoftmax * chip.transcendentalCycles);
    demand.instructions += scores * (plainOps + problem.hasSoftmax) + 16;
    if (plan.config.nPerWave < plan.config.n)
      demand.barriers += 6;
  }

  double iteration(const Demand &demand, double resident) const {
    double sharing = std::ceil(resident * waves / chip.simdsPerUnit);
    bool overlaps = schedule.overlaps && !plan.streamsQueries;
    double alone = overlaps
                       ? std::max(demand.matrix, demand.instructions * issueCycles)
                       : demand.matrix + demand.instructions * issueCycles * 0.7 + 2 * ldsLatency;
    double waitsFor = plan.config.schedule == 3 && !plan.config.prefetch ? alone : 0;
    const double bounds[] = {sharing * demand.matrix,
                             sharing * demand.vector,
                             alone + demand.barriers * ldsLatency / 2,
                             resident * demand.ldsBytes / chip.ldsBytesPerCycle,
                             resident * demand.globalBytes / chip.cacheBytesPerCycle,
                             loadLatency / (1 + plan.config.prefetch) + waitsFor};
    // Resources that are nearly as busy as the busiest one still get in its way.
    double sum = 0;
    for (double bound : bounds)
      sum += std::pow(bound, 4);
    return std::pow(sum, 0.25) + demand.barriers * 16;
  }

  const KernelProblem &problem;
  const Chip &chip;
  const Plan &plan;
  ScheduleTraits schedule;
  double waves;
};

double estimateRows(const KernelProblem &problem, const Plan &plan) {
  const PerfConfig &config = plan.config;
  double perThread = double(config.m * config.n) / plan.threads;
  double line = problem.a.contiguousAxis ? config.n : config.m;
  double bytes = config.m * config.n * 4.0 * std::max({1.0, 32 / line, 4 / perThread});
  // A row that spans several tiles is reduced again by each of them.
  double passes = problem.reducesRows && plan.tilesN > 1 ? 1 + plan.tilesN : 1;
  double exchange = problem.reducesRows && config.nPerWave < config.n ? 4 * ldsLatency : 0;
  double share = divideCeil(plan.workgroups, problem.computeUnits);
  return passes *
         (share * bytes / problem.chip->cacheBytesPerCycle +
          std::ceil(share / plan.residentWorkgroups) * (loadLatency + exchange + perThread * 40));
}

} // namespace

double rocmlir::estimateCycles(const KernelProblem &problem, const Plan &plan) {
  return problem.recipe == Recipe::Rows ? estimateRows(problem, plan)
                                        : CostModel(problem, plan).total();
}
