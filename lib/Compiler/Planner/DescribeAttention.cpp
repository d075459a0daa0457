// What planning needs to know about attention, and about two chained products.

#include "DescribeSteps.h"
#include "SampledPoints.h"

#include "lib/Compiler/Common/KernelInfo.h"

using namespace mlir;
using namespace rocmlir;

/// Whether all that `value` depends on is what it reads, with no padding and no coordinates.
static bool isFunctionOfReads(Value value) {
  SetVector<Value> parts;
  parts.insert(value);
  for (size_t next = 0; next < parts.size(); ++next) {
    Operation *op = parts[next].getDefiningOp();
    if (auto reindex = dyn_cast<rock::ReindexOp>(op)) {
      if (!sourcePosition(reindex, View::identity(shapeOf(reindex))).conditions.empty())
        return false;
    } else if (isa<rock::InputOp, rock::LengthOp, arith::ConstantOp>(op)) {
      continue;
    } else if (!op->hasTrait<OpTrait::Elementwise>()) {
      return false;
    }
    parts.insert_range(op->getOperands());
  }
  return true;
}

/// Whether the `group` heads that share their keys also share this run-time limit.
static bool isSharedByGroup(Value limit, int64_t group) {
  if (!limit)
    return true;
  View heads{{Expr::variable(0, shapeOf(limit)[0] / group) * group + Expr::variable(1, group)}};
  return isFunctionOfReads(limit) && llvm::none_of(findReads(limit, heads), [](const Read &read) {
           return read.view.coords[0].uses(1u);
         });
}

static bool areValuesStartOfKeys(rock::GridwiseAttentionOp op) {
  auto origin = [](Value value, View position) {
    while (auto reindex = value.getDefiningOp<rock::ReindexOp>()) {
      position = sourcePosition(reindex, position);
      value = reindex.getSource();
    }
    return std::pair(value, position);
  };
  if (shapeOf(op.getValues())[1] > shapeOf(op.getKeys())[2])
    return false;
  View inValues = View::identity(shapeOf(op.getValues())), inKeys = inValues;
  std::swap(inKeys.coords[1], inKeys.coords[2]);
  return op.getScoreOperandType() == op.getValueOperandType() &&
         origin(op.getValues(), inValues) == origin(op.getKeys(), inKeys);
}

static void describeScoreRuns(Value scores, KernelProblem &problem) {
  const SizedAxes &axes = problem.axes;
  SampledPoints points(problem.sizes);
  View all = points.cover(shapeOf(scores), {axes.batch, axes.rows, axes.keys});
  for (Read &read : findReads(scores, {all.coords})) {
    constexpr int64_t longestRun = 4;
    int64_t run =
        findRun(points.place(read.input.getBuffer(), read.view, 1), 2, longestRun, longestRun);
    if (read.view.coords[0].uses(2u))
      problem.scoreVector = std::min(problem.scoreVector ? problem.scoreVector : run, run);
  }
}

static void describePacking(rock::GridwiseAttentionOp op, func::FuncOp kernel,
                            KernelProblem &problem) {
  const rock::Sizes &sizes = problem.sizes;
  const SizedAxes &axes = problem.axes;
  if (!sizes.packing || !sizes.packing->length || !axes.batch.outer.empty() ||
      axes.batch.inner % sizes.list[sizes.packing->sequences].prime)
    return;
  auto isPacked = [&](Value buffer) {
    std::optional<rock::BufferLayout> layout = sizes.getLayout(buffer);
    return layout && layout->isPacked;
  };
  int64_t length = sizes.list[*sizes.packing->length].prime;
  problem.packsQueries = axes.rows.inner == length &&
                         llvm::all_of(kernel.getOps<rock::OutputOp>(), [&](rock::OutputOp output) {
                           return isPacked(output.getBuffer());
                         });
  problem.packsKeys = axes.keys.inner == length &&
                      llvm::any_of(findReads(op.getKeys(), View::identity(shapeOf(op.getKeys()))),
                                   [&](Read read) { return isPacked(read.input.getBuffer()); });
}

void rocmlir::describeAttention(rock::GridwiseAttentionOp op, func::FuncOp kernel,
                                const Paths &paths, KernelProblem &problem) {
  const Chip &chip = *problem.chip;
  ArrayRef<int64_t> q = shapeOf(op.getQueries()), v = shapeOf(op.getValues());
  constexpr int64_t fewQueries = 64;
  int64_t group = q[0] / v[0];
  const SizedAxes &axes = problem.axes;
  problem.recipe = Recipe::Attention;
  problem.k = q[2];
  problem.n = v[2];
  problem.o = v[1];
  problem.a =
      describeOperand(op.getQueries(), op.getScoreOperandType(), problem, getAxesOfA(problem));
  problem.b = describeOperand(op.getKeys(), op.getScoreOperandType(), problem,
                              {axes.batch, axes.keys, axes.depth});
  problem.values = describeOperand(op.getValues(), op.getValueOperandType(), problem,
                                   {axes.batch, axes.columns, axes.keys});
  problem.output = describeOutput(kernel, paths, op.getOut(), problem);
  // With many queries it saves padding and masked scores, if no run of memory lies along them.
  bool gainsByFolding =
      problem.sizes.likely(q[1]) < fewQueries ||
      (chip.keepsInstructionOrder && problem.a.contiguousAxis == 1 &&
       problem.output.contiguousAxis == 1 && problem.sizes.most(q[1]) * group <= largestExtent);
  if (gainsByFolding && !problem.sizes.packing &&
      (problem.sizes.empty() || problem.sizes.factor(axes.batch.inner).coefficient % group == 0) &&
      problem.wholeSums.empty() && isSharedByGroup(op.getLastKey(), group) &&
      isSharedByGroup(op.getPrefixOffset(), group) && isSharedByGroup(op.getCausalQueries(), group))
    problem.foldedHeads = group;
  problem.batch = q[0] / problem.foldedHeads;
  problem.m = q[1] * problem.foldedHeads;
  problem.firstAtoms = findAtoms(chip, problem.a.type, problem.a.type);
  problem.secondAtoms = findAtoms(chip, problem.values.type, problem.values.type);
  // A window cuts the values' tiles at their start.
  problem.values.isBox &= !op.getWindow() && !op.getCausalWindow();
  problem.valuesStartKeys = areValuesStartOfKeys(op);
  describePacking(op, kernel, problem);
  problem.splits = op.getSplits();
  problem.isCausal = op.getCausal();
  problem.causalWindow = op.getCausalWindow();
  problem.hasSoftmax = op.getSoftmax();
  problem.splitKObstacle = "only a GEMM can be split along K; attention has splitKV";

  Value scores = op.getScores().front().getTerminator()->getOperand(0);
  for (const Read &read : findReads(scores, View::identity(shapeOf(scores)))) {
    const Expr &offset = read.view.coords[0];
    problem.scoreReads += offset.uses(2u);
    problem.scoreBits += offset.uses(1u) && offset.uses(2u) ? countStoredBits(read.input) : 0;
  }
  if (!problem.sizes.empty())
    describeScoreRuns(scores, problem);
  op.getScores().walk([&](Operation *inner) {
    problem.scoreOps +=
        inner->hasTrait<OpTrait::Elementwise>() && paths.contains(inner->getResult(0));
  });
}
