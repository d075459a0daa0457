// The plan of attention, and of two chained products: first the scores, then the output.

#include "PlanSteps.h"

#include "rocmlir/Support/Try.h"

using namespace rocmlir;
using llvm::alignTo;
using llvm::divideCeil;

namespace {

/// Operands that stay in registers are cut as finely as their runs allow.
constexpr int64_t mostSlices = 32;

class AttentionPlanner {
public:
  AttentionPlanner(const KernelProblem &problem, Plan &plan)
      : problem(problem), chip(*problem.chip), plan(plan), config(plan.config),
        planner(problem, plan), waves{config.m / config.mPerWave, config.n / config.nPerWave} {}

  Status planScores() {
    Result<AtomChoice> atom = planner.chooseAtom(problem.firstAtoms, alignTo(problem.k, 16));
    if (!atom)
      return atom.failure();
    // The head is padded to whole instructions, and to whole accesses of 16 bytes.
    int64_t head = alignTo(problem.k, std::max<int64_t>(atom->k, 128 / problem.a.bits));
    plan.streamsQueries = config.k ? config.k < problem.k : isTooLargeToKeep(*atom, head);

    constexpr int64_t lineBits = 1024;
    Point tile{config.m, config.n};
    Result<ProductPlan> scores =
        plan.streamsQueries
            ? planner.planStreamed(tile, waves, config.k ? config.k : lineBits / problem.a.bits,
                                   problem.a, problem.b)
            : planner.cut(*atom, tile, waves, head, widestRunK(*atom, problem.a.bits), mostSlices);
    if (!scores)
      return scores.failure();
    if (!plan.streamsQueries) {
      scores->guardsA = problem.a.mayFlush;
      scores->guardsB = problem.b.mayFlush;
      scores->b = planner.stage(*scores, problem.b, {config.n, head});
    }
    plan.ldsBytes = scores->ldsBytes() * config.countBuffers();
    plan.products = {*scores};
    return ok();
  }

  Status planOutput() {
    ProductPlan &scores = plan.products.front();
    Result<AtomChoice> atom = planner.chooseAtom(problem.secondAtoms, config.n);
    if (!atom)
      return atom.failure();
    int64_t columns = config.valueTile ? config.valueTile : chooseColumns(atom->n * waves[1]);
    // The scores become this product's operand without moving if both use the same runs. Keys that
    // are read transposed allow none longer than the instructions' own.
    int64_t run = std::max(scores.b.ldsAxis == 0 ? naturalRun(atom->atom->shape.a)
                                                 : widestRunK(*atom, problem.values.bits),
                           naturalRun(scores.atom->shape.c));
    Result<ProductPlan> output =
        planner.cut(*atom, {config.m, columns}, waves, config.n, run, mostSlices);
    if (!output)
      return output.failure();
    scores.tiling.runN = output->tiling.runK;
    // A softmax scales its weights clear of the subnormals.
    output->guardsA = !problem.hasSoftmax && chip.flushesSubnormals && problem.values.type == "f16";
    output->guardsB = problem.values.mayFlush;
    if (plan.sharesKeys)
      ROCMLIR_TRY(readFromKeys(scores, *output));
    else
      output->b = planner.stage(*output, problem.values, {columns, config.n});

    plan.ldsBytes += output->b.bytes() * (plan.streamsQueries ? 1 : config.countBuffers());
    // Waves that split the keys exchange their weights, maxima and sums, as do the vector unit's
    // lanes.
    if (waves[1] > 1 || atom->atom->unit == MmaAtom::Unit::Vector)
      plan.ldsBytes +=
          config.m * config.n * problem.values.bits / 8 + alignTo(config.m * waves[1] * 4, 256) * 2;
    plan.products.push_back(*output);
    return ok();
  }

private:
  /// The queries must leave registers for the scores and the output, and a tile of whole keys must
  /// leave LDS for the values. Heads of up to 128 are never worth streaming for the LDS's sake.
  bool isTooLargeToKeep(const AtomChoice &atom, int64_t head) const {
    constexpr int64_t mostQueryRegisters = 96;
    int64_t queryRegisters = config.mPerWave * atom.issuerWaves / atom.m * head / atom.k *
                             atom.atom->shape.a.registers.count() * problem.a.bits / 32;
    int64_t keyBytes = config.n * head * problem.b.bits / 8 * config.countBuffers();
    return queryRegisters > mostQueryRegisters ||
           (!plan.sharesKeys && keyBytes > chip.ldsBytes * 5 / 8 && head > 128);
  }

  /// Equal shares of the output's columns, each as wide as half of the registers and of the LDS
  /// allow.
  int64_t chooseColumns(int64_t grain) const {
    constexpr int64_t mostOutputRegisters = 128;
    int64_t widest = mostOutputRegisters * chip.waveSize / config.mPerWave * waves[1];
    if (!plan.sharesKeys)
      widest = std::min(widest, chip.ldsBytes / 2 * 8 /
                                    (config.n * problem.values.bits * config.countBuffers()));
    int64_t shares = divideCeil(problem.o, std::max(grain, widest / grain * grain));
    return alignTo(divideCeil(problem.o, shares), grain);
  }

  Status readFromKeys(const ProductPlan &scores, ProductPlan &output) const {
    if (plan.streamsQueries || output.tiling.n < problem.o || output.tiling.n > scores.k() ||
        output.isAsync())
      return fail("the values cannot be read from the keys' tile");
    output.b = {.bits = problem.values.bits, .ldsAxis = 1 - scores.b.ldsAxis};
    // With no transposing read, a thread reads a few neighbouring columns and transposes them.
    if (output.b.ldsAxis == 0 && !planner.canReadTransposed(output.b.bits))
      output.tiling.stepRunN = 64 / output.b.bits;
    return ok();
  }

  const KernelProblem &problem;
  const Chip &chip;
  Plan &plan;
  const PerfConfig &config;
  ProductPlanner planner;
  Point waves;
};

} // namespace

Status rocmlir::planAttention(const KernelProblem &problem, Plan &plan) {
  AttentionPlanner planner(problem, plan);
  ROCMLIR_TRY(planner.planScores());
  ROCMLIR_TRY(planner.planOutput());
  planStores(problem, plan);
  plan.steps = divideCeil(divideCeil(problem.n, plan.config.n), problem.splits);
  plan.registers = countRegisters(problem, plan);
  return ok();
}
