#include "Work.h"

#include "Counts.h"
#include "EarlyLoads.h"
#include "RowReductions.h"

#include "lib/Compiler/Planner/AttentionPlan.h"
#include "mlir/Rock/ThreadOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

#include <cmath>

using namespace mlir;
using namespace rocmlir;

Expr rocmlir::getChipletLocalId(TileBuilder &builder, const RecipeContext &context) {
  // The workgroups of a cluster must keep their neighbouring numbers.
  int64_t count = context.plan.workgroups,
          chiplets = context.plan.config.clusterSize() > 1 ? 1 : context.problem.chiplets;
  Value raw = convertElements(builder, rock::WorkgroupIdOp::create(builder, builder.getIndexType()),
                              builder.getI32Type());
  if (int64_t started = context.plan.persistentWorkgroups) {
    auto tiles = scf::ForOp::create(builder, raw, builder.scalar(count), builder.scalar(started));
    builder.setInsertionPointToStart(tiles.getBody());
    raw = tiles.getInductionVar();
  }
  Expr id = builder.symbol(raw, count);
  Expr chiplet = id.mod(chiplets);
  Value local = builder.scalar(chiplet * (count / chiplets) + id.floorDiv(chiplets));
  // The first chiplets have one workgroup more than the others.
  if (int64_t extra = count % chiplets; extra && count > chiplets)
    local = arith::AddIOp::create(
        builder, local,
        arith::MinUIOp::create(builder, builder.scalar(chiplet), builder.scalar(extra)));
  return count > chiplets ? builder.symbol(local, count) : id;
}

std::vector<Expr> rocmlir::splitId(TileBuilder &builder, const Expr &id, ArrayRef<int64_t> shape) {
  std::vector<Expr> digits = delinearize(id, shape);
  for (auto [digit, extent] : llvm::zip_equal(digits, shape))
    digit = builder.symbol(builder.scalar(digit), extent);
  return digits;
}

/// How many rows of tiles to walk down before moving right, so that the workgroups that run on a
/// chiplet at one time cover a square of the output and share the most operand data.
static int64_t chooseBandHeight(const KernelProblem &problem, const Plan &plan) {
  if (plan.config.gridGroup)
    return std::min(plan.config.gridGroup, plan.tilesM);
  double together =
      double(std::min(plan.workgroups, plan.residentWorkgroups * problem.computeUnits)) /
      problem.chiplets;
  auto heightFor = [&](double count) {
    double height = std::max(std::sqrt(count * plan.config.n / plan.config.m), count / plan.tilesN);
    return int64_t(llvm::PowerOf2Ceil(std::lround(std::max(height * 0.75, 1.0))));
  };
  int64_t height = heightFor(together);
  // A group of units gains as much from a square, which matters alone while L2 keeps the second
  // operand, or all workgroups run at once.
  if (int64_t group = problem.chip->unitsInGroup; group && plan.config.clusterSize() == 1) {
    bool isKept =
        plan.workgroups <= plan.residentWorkgroups * problem.computeUnits ||
        double(problem.n) * problem.k * problem.b.storedBits / 8 <= problem.chip->costs.l2Size / 4;
    height = std::min(height, heightFor(double(group)) * (isKept ? 1 : 2));
    if (plan.tilesM < 2 * height)
      return plan.tilesM;
  }
  return std::min(height, plan.tilesM);
}

/// The row and column of cluster number `tile`, among clusters.
static std::pair<Expr, Expr> locateCluster(TileBuilder &builder, const RecipeContext &context,
                                           const Expr &tile) {
  const Plan &plan = context.plan;
  int64_t down = plan.tilesM / plan.config.clusterM, across = plan.tilesN / plan.config.clusterN,
          height =
              llvm::divideCeilSigned(chooseBandHeight(context.problem, plan), plan.config.clusterM);
  Expr top = tile.floorDiv(height * across) * height, within = tile.mod(height * across);
  auto locate = [&](int64_t rows) {
    return std::pair(builder.scalar(top + within.mod(rows)), builder.scalar(within.floorDiv(rows)));
  };
  auto [row, column] = locate(height);
  if (int64_t lastHeight = down % height) {
    Value isLast = builder.holds(top - (down - lastHeight));
    auto [lastRow, lastColumn] = locate(lastHeight);
    row = arith::SelectOp::create(builder, isLast, lastRow, row);
    column = arith::SelectOp::create(builder, isLast, lastColumn, column);
  }
  return {builder.symbol(row, down), builder.symbol(column, across)};
}

/// If all `count` workgroups start at once, those that share a compute unit are one deal apart. So
/// the first deal goes backwards, and its longest tiles meet the shortest of the second.
static Value mirrorFirstRound(Counts &c, const RecipeContext &context, Value count) {
  const KernelProblem &problem = context.problem;
  int64_t deal = problem.computeUnits / problem.chiplets * problem.chiplets;
  Value id = c.getWorkgroupId(), chiplet = c.op<arith::RemUIOp>(id, c.number(problem.chiplets));
  Value mirrored =
      c.add(c.subtract(c.number(deal - problem.chiplets), c.subtract(id, chiplet)), chiplet);
  Value allStart =
      c.isBelow(count, c.number(context.plan.residentWorkgroups * problem.computeUnits + 1));
  Value share = c.op<arith::AndIOp>(allStart, c.isBelow(c.number(deal), count));
  return c.select(c.op<arith::AndIOp>(share, c.isBelow(id, c.number(deal))), mirrored, id);
}

Value rocmlir::orderLongestFirst(TileBuilder &builder, const RecipeContext &context, Value heads,
                                 Value tiles) {
  Counts c(builder, context);
  const KernelProblem &problem = context.problem;
  constexpr int64_t rounds = 2;
  Value id = mirrorFirstRound(c, context, c.multiply(heads, tiles)),
        chiplets = c.number(problem.chiplets);
  Value last = c.number(rounds * context.plan.residentWorkgroups * problem.computeUnits - 1);
  Value wanted = c.add(c.split(last, {heads, tiles}).front(), c.number(1));
  // The early heads fill the chiplets equally, so each late one stays on a chiplet if any can.
  Value early =
      c.multiply(c.divide(c.subtract(heads, c.minimum(wanted, heads)), chiplets), chiplets);
  Value late = c.subtract(heads, early), before = c.multiply(early, tiles);
  SmallVector<Value> place = c.split(c.subtract(id, before), {tiles, late});
  Value head = c.add(early, c.keepToChiplet(place[1], late));
  return c.select(c.isBelow(id, before), c.keepToChiplet(id, before),
                  c.add(c.multiply(head, tiles), place[0]));
}

static Work locateInGrid(TileBuilder &builder, const RecipeContext &context) {
  const KernelProblem &problem = context.problem;
  const Plan &plan = context.plan;
  int64_t parts = problem.splits * plan.config.splitK;
  Expr number = startsLongTilesFirst(problem, plan)
                    ? builder.symbol(orderLongestFirst(builder, context,
                                                       builder.scalar(problem.batch * parts),
                                                       builder.scalar(plan.tilesM * plan.tilesN)),
                                     plan.workgroups)
                    : getChipletLocalId(builder, context);
  std::vector<Expr> id;
  const PerfConfig &config = plan.config;
  if (problem.recipe == Recipe::Gemm) {
    id = splitId(builder, number,
                 {problem.batch, parts,
                  plan.tilesM * plan.tilesN / config.clusterM / config.clusterN, config.clusterN,
                  config.clusterM});
    auto [row, column] = locateCluster(builder, context, id[2]);
    id = {id[0], id[1], row * config.clusterM + id[4], column * config.clusterN + id[3]};
  } else {
    id = splitId(builder, number, {problem.batch, parts, plan.tilesM, plan.tilesN});
  }
  // Under a causal mask the last queries have the most work, so they start first.
  if (problem.isCausal)
    id[2] = builder.symbol(builder.scalar(plan.tilesM - 1 - id[2]), plan.tilesM);
  Work work{.batch = id[0],
            .firstRow = id[2] * plan.tile()[1],
            .firstColumn = id[3] * plan.tile()[2],
            .part = id[1],
            .firstStep = id[1] * plan.steps,
            .steps = plan.steps};
  if (int64_t saved = countKeyTilesSaved(problem, plan)) {
    int64_t rows = plan.config.n * problem.foldedHeads, height = plan.config.m / rows;
    Value first =
        arith::MaxSIOp::create(builder, builder.scalar(id[2] * height - saved), builder.scalar(0));
    work.firstRow = builder.symbol(first, (plan.tilesM - 1) * height - saved + 1) * rows;
    Value isLater = arith::MinUIOp::create(builder, builder.scalar(id[2]), builder.scalar(1));
    work.firstOwnRow = builder.symbol(isLater, 2) * plan.config.m;
  }
  return work;
}

void rocmlir::forEachWork(TileBuilder &builder, const RecipeContext &context, TileRecipe recipe) {
  const Plan &plan = context.plan;
  const KernelProblem &problem = context.problem;
  readSizes(builder, context);
  if (!problem.wholeSums.empty())
    return walkWholeSums(builder, context, recipe);
  int64_t bandHeight = chooseBandHeight(problem, plan);
  GroupedWork own =
      problem.groups
          ? locateGroupedWork(builder, context, bandHeight)
          : GroupedWork{problem.sizes.empty() ? locateInGrid(builder, context)
                                              : locateSizedWork(builder, context, bandHeight)};
  Operation *beforeProduct = &*std::prev(builder.getInsertionPoint());
  auto store = [&](TileBuilder &after, Value root, Value tile, const View &position) {
    // This branch follows the product's, and is not around it, so that it can use its LDS again.
    TileBuilder at =
        own.hasRows ? after.in(scf::IfOp::create(after, own.hasRows, false).thenBlock()) : after;
    if (plan.delaysEpilogue)
      rock::OrderFenceOp::create(at);
    TileBuilder early = at, loads = at;
    early.setInsertionPointAfter(beforeProduct);
    Materializer epilogue(loads, at);
    epilogue.bind(context.paths, root, tile, position);
    epilogue.holdsRuns(problem.columnRun);
    if (problem.recipe == Recipe::Gemm)
      epilogue.leaveInputsToCopier(plan);
    provideRowReductions(early, loads, at, context, tile, position, epilogue);
    if (plan.config.splitK > 1)
      epilogue.bindAsPartialSum(own.work.part * -1);
    bool isMatrix = cast<OpResult>(root).getResultNumber() == 0;
    epilogue.sendThrough(isMatrix ? plan.sendBytes : 0);
    epilogue.storeBoundOutputs(
        context.kernel,
        plan.stagesStores && isMatrix ? plan.ldsBytes - plan.sendBytes - plan.inputBytes : 0);
  };
  recipe(builder, context, own.work, store);
  // Without a copier, the loop's first barrier would wait for those loads.
  if (problem.recipe == Recipe::Gemm && plan.hasCopier())
    loadEarly(context, beforeProduct);
}
