// Shares a kernel with run-time sizes out among workgroups. Planner/SizedGrid.cpp counts them.
//
// Packed sequences have tiles of their own. Sequence b gets the numbers from start / height + b on,
// which are enough for it, and a wave finds the sequence of its number with one lane for each
// guess.

#include "Work.h"

#include "Counts.h"

#include "lib/Compiler/Common/Views.h"
#include "lib/Compiler/Planner/AttentionPlan.h"
#include "mlir/Rock/Encodings.h"
#include "mlir/Rock/ThreadOps.h"
#include "mlir/Rock/TileOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace rocmlir;

namespace {

class SizedGrid : Counts {
public:
  SizedGrid(TileBuilder &builder, const RecipeContext &context)
      : Counts(builder, context), context(context), sizes(problem.sizes), axes(problem.axes),
        tile(plan.tile()) {}

  Work locate(int64_t bandHeight) {
    int64_t batch = axes.batch.inner / problem.foldedHeads, inner = sizes.factor(batch).coefficient;
    SmallVector<int64_t, 2> batchDigits = axes.batch.outer;
    batchDigits.append({problem.packsQueries ? 1 : batch / inner, inner});
    int64_t parts = problem.splits * plan.config.splitK,
            rows = axes.rows.inner * problem.foldedHeads;
    Value rowTiles = problem.packsQueries
                         ? countNumbers(length(getPacked(&rock::Packing::tokens)),
                                        length(getPacked(&rock::Packing::sequences)))
                         : divideUp(length(rows), tile[1]);
    Value columnTiles =
        problem.walksRows() ? number(1) : divideUp(length(axes.columns.inner), tile[2]);

    SmallVector<Value> shape;
    for (int64_t digit :
         llvm::concat<const int64_t>(batchDigits, axes.rows.outer, axes.columns.outer))
      shape.push_back(length(digit));
    shape.push_back(number(parts));
    Value id = getWorkgroupId(), matrices = number(1);
    for (Value digit : shape)
      matrices = multiply(matrices, digit);
    shape.push_back(multiply(rowTiles, columnTiles));
    Value count = multiply(matrices, shape.back());
    exitUnless(isBelow(id, count));
    SmallVector<Value> all = split(startsLongTilesFirst(problem, plan)
                                       ? orderLongestFirst(b, context, matrices, shape.back())
                                       : keepToChiplet(id, count),
                                   shape);
    ArrayRef<Value> digits = all;

    Work work{.steps = plan.steps};
    work.batch = join(digits, batchDigits);
    work.firstRow = join(digits, axes.rows.outer) * rows;
    work.firstColumn = join(digits, axes.columns.outer) * axes.columns.inner;
    work.part = b.symbol(digits[0], parts);
    work.firstStep = work.part * plan.steps;
    auto [row, column] = walkBands(digits[1], rowTiles, columnTiles,
                                   problem.recipe == Recipe::Gemm ? bandHeight : 1);
    if (problem.packsQueries) {
      Expr sequence = takeDigit(findSequence(row), getPacked(&rock::Packing::sequences));
      auto [start, tokens] = b.findSequence(sequence, {});
      work.batch = sequence * inner + work.batch;
      row = subtract(row, countNumbers(number(start), number(sequence)));
      rowTiles = divideUp(number(tokens), tile[1]);
      exitUnless(isBelow(row, rowTiles));
    }
    // Under a causal mask the last queries have the most work, so they start first.
    if (problem.isCausal)
      row = subtract(subtract(rowTiles, number(1)), row);
    work.firstRow =
        work.firstRow + b.symbol(row, llvm::divideCeil(sizes.most(rows), tile[1])) * tile[1];
    if (canKeepTilesWhole())
      keepWhole(work);
    if (!problem.walksRows())
      work.firstColumn =
          work.firstColumn +
          b.symbol(column, llvm::divideCeil(sizes.most(axes.columns.inner), tile[2])) * tile[2];
    return work;
  }

private:
  int64_t getPacked(int rock::Packing::*size) const {
    return sizes.list[*sizes.packing.*size].prime;
  }

  bool canKeepTilesWhole() const {
    return problem.recipe == Recipe::Gemm && axes.rows.outer.empty() && !plan.hasCopier() &&
           !sizes.isFixed(axes.rows.inner) &&
           sizes.evaluate(axes.rows.inner, &rock::Size::least) >= tile[1] && !problem.scaleBlock &&
           problem.a.contiguousAxis == 1 && problem.output.contiguousAxis == 1;
  }

  /// Moves the last tile up instead of masking its loads, which would take a register each.
  void keepWhole(Work &work) {
    Expr rows = b.lengths().of(axes.rows.inner);
    exitUnless(b.holds(rows - tile[1]));
    work.firstOwnRow = work.firstRow;
    work.firstRow =
        b.symbol(minimum(number(work.firstRow), number(rows - tile[1])), rows.max() - tile[1] + 1);
    View exists;
    exists.requireBelow(work.firstRow + Symbols::coordinate(0, tile[1]), rows);
    llvm::append_range(b.getSymbols().facts, exists.conditions);
  }

  void exitUnless(Value condition) {
    rock::ExitIfOp::create(b, op<arith::XOrIOp>(condition, b.holds({})));
  }

  /// A symbol for a digit that is known to be below its real length.
  Expr takeDigit(Value value, int64_t standIn) {
    Expr digit = b.symbol(value, sizes.most(standIn));
    View exists;
    exists.requireBelow(digit, b.lengths().of(standIn));
    Symbols &symbols = b.getSymbols();
    llvm::append_range(symbols.facts, exists.conditions);
    if (sizes.packing && sizes.packing->length && standIn == getPacked(&rock::Packing::sequences))
      symbols.sequences[digit] = b.findSequence(digit, {{}, {{plan.threads}}});
    return digit;
  }

  /// Takes as many `digits` as there are `lengths`, and gives the place that they make.
  Expr join(ArrayRef<Value> &digits, ArrayRef<int64_t> lengths) {
    Expr place;
    for (int64_t standIn : lengths)
      place = place * standIn + takeDigit(digits.consume_front(), standIn);
    return place;
  }

  /// The numbers that `sequences` sequences with `tokens` tokens take.
  Value countNumbers(Value tokens, Value sequences) {
    return add(divide(tokens, number(tile[1])), sequences);
  }

  /// The last sequence whose first number is at most `wanted`.
  Value findSequence(Value wanted) {
    int64_t sequences = getPacked(&rock::Packing::sequences), most = sizes.most(sequences),
            stride = 1;
    while (stride * lanes < most)
      stride *= lanes;
    Value found = number(0);
    for (; stride > 0; stride /= lanes) {
      auto branch = scf::IfOp::create(b, b.getI32Type(), isBelow(number(stride), length(sequences)),
                                      /*withElseRegion=*/true);
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToStart(branch.thenBlock());
      scf::YieldOp::create(b, guess(wanted, found, stride));
      b.setInsertionPointToStart(branch.elseBlock());
      scf::YieldOp::create(b, found);
      found = branch.getResult(0);
    }
    return found;
  }

  /// The same among `first` and every `stride`th sequence after it, one for each lane.
  Value guess(Value wanted, Value first, int64_t stride) {
    int64_t sequences = getPacked(&rock::Packing::sequences);
    View position{
        {b.symbol(first, sizes.most(sequences)) + Symbols::coordinate(1, lanes) * stride}};
    position.requireBelow(position.coords[0], b.lengths().of(sequences));
    Layout layout{{}, {{lanes, 1, 1}, {plan.threads / lanes}}};
    Value starts =
        b.load(b.getSymbols().offsets, position, rock::getTileType(layout, b.getI32Type()));
    Value start = rock::TileUnpackOp::create(b, starts).getResult(0);
    Value own = add(first, multiply(getLane(), number(stride)));
    Value best = select(isBelow(wanted, countNumbers(start, own)), first, own);
    best = select(isBelow(own, length(sequences)), best, first);
    for (int64_t distance = 1; distance < lanes; distance *= 2)
      best = acrossLanes(best, rock::ReduceMethod::Max, distance);
    return uniform(best);
  }

  const RecipeContext &context;
  const rock::Sizes &sizes;
  const SizedAxes &axes;
  PerAxis tile;
};

} // namespace

void rocmlir::readSizes(TileBuilder &builder, const RecipeContext &context) {
  const rock::Sizes &sizes = context.problem.sizes;
  func::FuncOp kernel = context.kernel;
  Symbols &symbols = builder.getSymbols();
  symbols.lengths.sizes = sizes;
  auto clamp = [&](Value value, Value most) -> Value {
    return arith::MinSIOp::create(builder,
                                  arith::MaxSIOp::create(builder, value, builder.scalar(0)), most);
  };
  // The ranges that addresses are derived from hold whatever a launcher passes.
  for (auto [size, argument] :
       llvm::zip_equal(sizes.list, kernel.getArguments().take_back(sizes.list.size()))) {
    Value count = builder.createOrFold<arith::DivUIOp>(clamp(argument, builder.scalar(size.most)),
                                                       builder.scalar(size.multiple));
    symbols.lengths.values.push_back(builder.symbol(count, size.most / size.multiple + 1) *
                                     (size.multiple / size.unit));
  }
  if (!sizes.packing)
    return;
  symbols.offsets = kernel.getArgument(sizes.packing->offsets);
  if (sizes.packing->length)
    return;

  // Waiting for the count takes longer than a few rows of padding, and one sequence seldom has any.
  constexpr int64_t fewTokens = 128;
  Expr &tokens = symbols.lengths.values[sizes.packing->tokens];
  Expr sequences = symbols.lengths.values[sizes.packing->sequences];
  Value all = builder.scalar(tokens);
  auto branch = scf::IfOp::create(builder, all.getType(),
                                  builder.holds({sequences - 2, tokens - fewTokens - 1}),
                                  /*withElseRegion=*/true);
  TileBuilder then = builder.in(branch.thenBlock()), otherwise = builder.in(branch.elseBlock());
  Value last = then.load(symbols.offsets, {{sequences}},
                         rock::getTileType({{}, {{context.plan.threads}}}, all.getType()));
  last = rock::WaveUniformOp::create(then, all.getType(),
                                     rock::TileUnpackOp::create(then, last).getResult(0));
  int64_t least = sizes.list[sizes.packing->tokens].least;
  scf::YieldOp::create(then, arith::MaxSIOp::create(then, last, then.scalar(least)).getResult());
  scf::YieldOp::create(otherwise, all);
  tokens = builder.symbol(clamp(branch.getResult(0), all), tokens.max() + 1);
}

Work rocmlir::locateSizedWork(TileBuilder &builder, const RecipeContext &context,
                              int64_t bandHeight) {
  return SizedGrid(builder, context).locate(bandHeight);
}
