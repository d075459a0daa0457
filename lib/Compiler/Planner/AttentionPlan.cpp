// The plan of attention, and of two chained products: first the scores, then the output.

#include "AttentionPlan.h"

#include "PlanSteps.h"

#include "rocmlir/Support/Try.h"

#include <numeric>

using namespace rocmlir;
using llvm::alignTo;
using llvm::divideCeil;

namespace {

/// Operands that stay in registers are cut as finely as their runs allow.
constexpr int64_t mostSlices = 32;
constexpr int64_t mostOutputRegisters = 128;

class AttentionPlanner {
public:
  /// `spendsLds`: whether to use more LDS, for padding or for shares, where that is faster.
  AttentionPlanner(const KernelProblem &problem, Plan &plan, bool spendsLds)
      : problem(problem), chip(*problem.chip), plan(plan), config(plan.config),
        planner(problem, plan), waves{config.m / config.mPerWave, config.n / config.nPerWave},
        spendsLds(spendsLds) {}

  Status planScores() {
    Result<AtomChoice> atom = planner.chooseAtom(problem.firstAtoms, padHead());
    if (!atom)
      return atom.failure();
    // The head is padded to whole instructions, and to whole accesses of 16 bytes.
    int64_t head = alignTo(problem.k, std::max<int64_t>(atom->k, 128 / problem.a.bits));
    head = widenPanels(head, problem.b);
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
    // The rows of several heads may lie further apart than a direct copy reaches.
    if (problem.foldedHeads > 1 && chip.keepsInstructionOrder)
      scores->a.directVector = 0;
    if (!plan.streamsQueries) {
      scores->guardsA = problem.a.mayFlush;
      scores->guardsB = problem.b.mayFlush;
      scores->b = stage(*scores, problem.b, {config.n, head}, 1);
    }
    plan.ldsBytes = scores->ldsBytes() * config.countBuffers();
    plan.products = {*scores};
    return ok();
  }

  Status planOutput() {
    ProductPlan &scores = plan.products.front();
    int64_t shares = chooseKeyShares(), keys = config.n / shares;
    waves = {waves[0] * shares, waves[1] / shares};
    Result<AtomChoice> atom = planner.chooseAtom(problem.secondAtoms, keys);
    if (!atom)
      return atom.failure();
    constexpr int64_t narrowestPanel = 16;
    int64_t grain = atom->atom->source == MmaAtom::Source::Lds ? narrowestPanel : atom->n;
    int64_t columns = config.valueTile
                          ? config.valueTile
                          : chooseColumns(widenPanels(grain, problem.values) * waves[1]);
    // The scores become this product's operand without moving if both use the same runs. Keys that
    // are read transposed allow none longer than the instructions' own.
    int64_t run = std::max(scores.b.ldsAxis == 0 ? naturalRun(atom->atom->shape.a)
                                                 : widestRunK(*atom, problem.values.bits),
                           naturalRun(scores.atom->shape.c));
    Result<ProductPlan> output = planner.cut(*atom, {config.m * shares, columns}, waves, keys, run,
                                             shares > 1 ? 1 : mostSlices);
    if (!output)
      return output.failure();
    scores.tiling.runN = output->tiling.runK;
    // A softmax scales its weights clear of the subnormals.
    output->guardsA = !problem.hasSoftmax && chip.flushesSubnormals && problem.values.type == "f16";
    output->guardsB = problem.values.mayFlush;
    if (plan.sharesKeys)
      ROCMLIR_TRY(readFromKeys(scores, *output));
    else
      output->b = stage(*output, problem.values, {columns, config.n}, 0);

    plan.ldsBytes += output->b.bytes() * (plan.streamsQueries ? 1 : config.countBuffers());
    // Waves that split the keys exchange their weights, maxima and sums, as do the vector unit's
    // lanes.
    if (waves[1] > 1 || atom->atom->unit == MmaAtom::Unit::Vector)
      plan.ldsBytes +=
          config.m * config.n * problem.values.bits / 8 + alignTo(config.m * waves[1] * 4, 256) * 2;
    if (shares > 1)
      plan.ldsBytes = std::max(plan.ldsBytes, countBytesOfShares(columns));
    plan.products.push_back(*output);
    return ok();
  }

private:
  /// Waves that split the keys keep apart until the end if each has room for a whole output.
  /// Otherwise they exchange their weights in every iteration, and split the output's columns.
  int64_t chooseKeyShares() const {
    int64_t columns = config.valueTile ? config.valueTile : alignTo(problem.o, 32);
    bool isPossible = spendsLds && !plan.sharesKeys && problem.wholeSums.empty() &&
                      config.atomRows && llvm::isPowerOf2_64(config.n);
    return isPossible && config.mPerWave * columns <= mostOutputRegisters * chip.waveSize &&
                   countBytesOfShares(columns) <= chip.ldsBytes
               ? waves[1]
               : 1;
  }

  /// They are added up in the LDS that the loop has left.
  int64_t countBytesOfShares(int64_t columns) const {
    return config.m * (config.n / config.nPerWave) * columns * 4;
  }

  /// A copier is slow with the shortest lines, and fetches nothing for the padding.
  int64_t widenPanels(int64_t length, const MatrixTraits &matrix) const {
    return plan.hasCopier() ? alignTo(length, 2 * chip.boxCopy->shortestLine * 8 / matrix.bits)
                            : length;
  }

  /// A deeper instruction takes no longer than a shallow one, so it is worth some zeros.
  int64_t padHead() const {
    int64_t head = alignTo(problem.k, 16);
    Result<AtomChoice> exact = planner.chooseAtom(problem.firstAtoms, head);
    if (!exact || !spendsLds)
      return head;
    auto cycles = [&](const AtomChoice &choice) {
      return divideCeil(problem.k, choice.k) * choice.atom->cycles;
    };
    AtomChoice best = *exact;
    for (const AtomChoice &choice : problem.firstAtoms)
      if (choice.m == best.m && choice.atom->unit == best.atom->unit &&
          cycles(choice) < cycles(best))
        best = choice;
    return alignTo(head, best.k);
  }

  /// Widens the tile along the head, `axis`, if that lets it be copied by wider accesses. Nothing
  /// is fetched for the padding, and nothing reads it.
  Staging stage(const ProductPlan &product, const MatrixTraits &matrix, Point shape,
                int axis) const {
    if (!spendsLds || matrix.contiguousAxis != axis)
      return planner.stage(product, matrix, shape);
    // Four lanes, which memory serves together, should stay in one row.
    int64_t grain = 4 * 128 / matrix.bits;
    auto padded = [&](int64_t multiple) {
      Point wider = shape;
      wider[axis] = alignTo(shape[axis], multiple);
      return planner.stage(product, matrix, wider);
    };
    Staging best = padded(shape[axis] > grain ? grain : 1);
    // Padding must save a third of the accesses. In registers it may add about half to a row.
    for (int64_t multiple = 2 * grain; multiple < 2 * shape[axis]; multiple *= 2)
      if (Staging wider = padded(multiple);
          3 * countAccesses(wider) <= 2 * countAccesses(best) &&
          (wider.directVector || 2 * wider.shape[axis] <= 3 * shape[axis] + grain))
        best = wider;
    return best;
  }

  /// Of one thread, to global memory.
  int64_t countAccesses(const Staging &staging) const {
    int64_t elements = staging.shape[0] * staging.shape[1];
    if (staging.directVector)
      return elements / staging.directVector / plan.threads;
    CopyShape block = staging.copy.fitTo(staging.shape, plan.threads);
    // Where copies could be direct, a trip through registers is worth several.
    constexpr int64_t forRegisters = 4;
    return elements / block.vector /
           std::gcd(plan.threads, elements / (block.vector * block.across)) *
           (config.schedule->isDirect ? forRegisters : 1);
  }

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
  bool spendsLds;
};

} // namespace

/// Moves registers between the spare ones and those that the estimate sees, so the total stays.
static void recountBySchedule(Plan &plan) {
  RegisterUse &use = plan.registers;
  int64_t total = use.least();
  // Overlapped products each have operands on their way, and weights that are not yet rounded.
  constexpr int64_t forOverlap = 16;
  use.scores += plan.overlaps() ? forOverlap : 0;
  if (takesTurns(plan.config, /*isInOrder=*/true, plan.sharesKeys) && !plan.streamsQueries) {
    use.loads = 0;
    // A thread holds a block in both orders while it transposes it.
    for (const ProductPlan &product : plan.products)
      if (!product.b.directVector)
        use.loads = std::max(use.loads, product.b.bytes() / 4 / plan.threads *
                                            (product.b.copy.across > 1 ? 2 : 1));
  }
  use.spare += total - use.least();
}

/// Frees the queries' registers where the instruction can read LDS, if those are short or a copier
/// can bring the queries.
static void considerQueriesInLds(const KernelProblem &problem, Plan &plan) {
  const Chip &chip = *problem.chip;
  const ProductPlan &scores = plan.products.front();
  constexpr int64_t uncounted = 32;
  if (scores.atom->source != MmaAtom::Source::Lds ||
      (!plan.hasCopier() && plan.registers.least() + uncounted <= chip.generalRegisters))
    return;
  Staging queries =
      ProductPlanner(problem, plan).stage(scores, problem.a, {plan.config.m, scores.k()});
  if (plan.ldsBytes + queries.bytes() > chip.ldsBytes)
    return;
  queries.slots = std::min<int64_t>(queries.slots, 1);
  plan.queriesInLds = queries;
  plan.ldsBytes += queries.bytes();
  plan.registers.operands = 0;
}

static Status planWith(const KernelProblem &problem, Plan &plan, bool spendsLds) {
  AttentionPlanner planner(problem, plan, spendsLds);
  ROCMLIR_TRY(planner.planScores());
  if (spendsLds && plan.streamsQueries)
    return fail("the queries do not stay in registers");
  ROCMLIR_TRY(planner.planOutput());
  planStores(problem, plan);
  plan.steps = divideCeil(divideCeil(problem.n, plan.config.n), problem.splits);
  plan.registers = countRegisters(problem, plan);
  if (problem.chip->keepsInstructionOrder)
    recountBySchedule(plan);
  considerQueriesInLds(problem, plan);
  return ok();
}

Status rocmlir::planAttention(const KernelProblem &problem, Plan &plan) {
  return planWith(problem, plan, /*spendsLds=*/false);
}

Status rocmlir::planRoomyAttention(const KernelProblem &problem, Plan &plan) {
  return planWith(problem, plan, /*spendsLds=*/true);
}

bool rocmlir::interleavesHeads(const KernelProblem &problem) {
  constexpr int64_t manyQueries = 64;
  return problem.chip->keepsInstructionOrder && problem.m / problem.foldedHeads >= manyQueries;
}

bool rocmlir::startsLongTilesFirst(const KernelProblem &problem, const Plan &plan) {
  return problem.isCausal && plan.tilesM > 1 && !problem.packsQueries && problem.wholeSums.empty();
}

int64_t rocmlir::countKeyTilesSaved(const KernelProblem &problem, const Plan &plan) {
  int64_t rows = plan.config.n * problem.foldedHeads;
  return startsLongTilesFirst(problem, plan) && problem.sizes.empty() && plan.config.m % rows == 0
             ? (plan.tilesM * plan.config.m - problem.m) / rows
             : 0;
}

bool rocmlir::prefersSumsByProduct(const KernelProblem &problem, const Plan &plan) {
  const ProductPlan &output = plan.products.back();
  // A shallower instruction costs as much as the additions, and large heads keep the matrix unit
  // the busier one.
  constexpr int64_t leastDepth = 32, largestHeads = 256;
  return problem.hasSoftmax && problem.chip->keepsInstructionOrder && problem.splits == 1 &&
         output.atom->shape.k() >= leastDepth && output.tiling.issuersN == 1 &&
         problem.values.bits == 16 && problem.k + problem.o <= largestHeads &&
         !isShortOfRegisters(problem, plan);
}

bool rocmlir::hasSimdToItself(const Chip &chip, const Plan &plan) {
  return chip.ldsBytes / plan.ldsBytes * plan.threads <= chip.simdsPerUnit * chip.waveSize;
}

bool rocmlir::isShortOfRegisters(const KernelProblem &problem, const Plan &plan) {
  const Chip &chip = *problem.chip;
  return problem.recipe == Recipe::Attention && chip.keepsInstructionOrder &&
         plan.registers.least() > chip.generalRegisters * 15 / 16 && !hasSimdToItself(chip, plan);
}
