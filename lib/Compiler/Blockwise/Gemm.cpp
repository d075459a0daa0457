#include "Groups.h"
#include "ScaledSums.h"
#include "StagedLoop.h"
#include "SumWalk.h"

#include "mlir/Rock/ThreadOps.h"

#include <cmath>

using namespace mlir;
using namespace rocmlir;

/// How many rows of tiles to walk down before moving right, so that the workgroups that run on a
/// chiplet at one time cover a square of the output and share the most operand data.
static int64_t chooseGroupHeight(const KernelProblem &problem, const Plan &plan) {
  if (plan.config.gridGroup)
    return std::min(plan.config.gridGroup, plan.tilesM);
  double together =
      double(std::min(plan.workgroups, plan.residentWorkgroups * problem.computeUnits)) /
      problem.chiplets;
  double height =
      std::max(std::sqrt(together * plan.config.n / plan.config.m), together / plan.tilesN);
  return std::min<int64_t>(llvm::PowerOf2Ceil(std::lround(std::max(height * 0.75, 1.0))),
                           plan.tilesM);
}

/// The row and column of tile number `tile`.
static std::pair<Expr, Expr> locateTile(TileBuilder &builder, const RecipeContext &context,
                                        const Expr &tile) {
  const Plan &plan = context.plan;
  int64_t height = chooseGroupHeight(context.problem, plan);
  Expr top = tile.floorDiv(height * plan.tilesN) * height, within = tile.mod(height * plan.tilesN);
  auto locate = [&](int64_t rows) {
    return std::pair(builder.scalar(top + within.mod(rows)), builder.scalar(within.floorDiv(rows)));
  };
  auto [row, column] = locate(height);
  if (int64_t lastHeight = plan.tilesM % height) {
    Value isLast = builder.holds(top - (plan.tilesM - lastHeight));
    auto [lastRow, lastColumn] = locate(lastHeight);
    row = arith::SelectOp::create(builder, isLast, lastRow, row);
    column = arith::SelectOp::create(builder, isLast, lastColumn, column);
  }
  return {builder.symbol(row, plan.tilesM), builder.symbol(column, plan.tilesN)};
}

/// The point of `value` whose row is the tile's coordinate `axis`.
static View pointInRows(Value value, const GemmTile &tile, int64_t height, int axis,
                        const Expr &column) {
  Expr row = Symbols::coordinate(axis, height);
  if (!tile.rows)
    return pointIn(value, tile.batch, tile.firstRow + row, column);
  View point{{tile.batch, tile.firstRow + row, column}};
  point.require(*tile.rows - 1 - row);
  point.requireBelow(column, shapeOf(value)[2]);
  return point;
}

static Value multiplyTile(TileBuilder &builder, const Plan &plan, rock::GridwiseGemmOp op,
                          const GemmTile &tile) {
  Expr column = tile.firstColumn + Symbols::coordinate(0, plan.config.n);
  ProductOperand a{
      op.getA(), [&](const Expr &k) { return pointInRows(op.getA(), tile, plan.config.m, 0, k); }};
  ProductOperand b{op.getB(),
                   [&](const Expr &k) { return pointIn(op.getB(), tile.matrixB, column, k); }};
  Expr first = tile.split * plan.steps;
  Value sums = buildProductLoop(builder, plan, plan.isSwapped ? b : a, plan.isSwapped ? a : b,
                                first, plan.steps, op.getType().getElementType());
  return finishScaledSums(builder, plan, op, a, b, first, sums);
}

static View placeResult(const Plan &plan, rock::GridwiseGemmOp op, const GemmTile &tile) {
  Expr column = tile.firstColumn + Symbols::coordinate(!plan.isSwapped, plan.config.n);
  return pointInRows(op, tile, plan.config.m, plan.isSwapped, column);
}

static void storeTile(TileBuilder &builder, const RecipeContext &context, rock::GridwiseGemmOp op,
                      const GemmTile &tile, Value sum) {
  const Plan &plan = context.plan;
  if (plan.delaysEpilogue)
    rock::OrderFenceOp::create(builder);
  Materializer epilogue(builder);
  epilogue.bind(context.paths, op, sum, placeResult(plan, op, tile));
  if (plan.config.splitK > 1)
    epilogue.bindAsPartialSum(tile.split * -1);
  epilogue.storeBoundOutputs(context.kernel, plan.stagesStores ? plan.ldsBytes : 0);
}

/// For a tile that starts anywhere: one product for each group that has rows in it.
static Value multiplyAcrossGroups(TileBuilder &builder, const RecipeContext &context,
                                  rock::GridwiseGemmOp op, GemmTile tile) {
  const Plan &plan = context.plan;
  int64_t groups = context.problem.groups, rows = context.problem.groupedRows;
  Value zero = builder.scalar(0);
  Value zeros = builder.zeros(rock::getTileType(plan.first.sums(), op.getType().getElementType()));
  auto loop = scf::ForOp::create(builder, zero, builder.scalar(groups), builder.scalar(1),
                                 ValueRange{zero, zeros});
  TileBuilder body = builder.in(loop.getBody());
  tile.matrixB = body.symbol(loop.getInductionVar(), groups);
  Value size = readUniform(body, context, op.getGroupSizes(), tile.matrixB);
  Value begin = loop.getRegionIterArg(0), sums = loop.getRegionIterArg(1);
  Value end = arith::MinUIOp::create(
      body, arith::AddIOp::create(body, begin, arith::MaxSIOp::create(body, size, zero)),
      body.scalar(rows));

  Expr first = body.symbol(begin, rows + 1), last = body.symbol(end, rows + 1) - 1;
  Value hasRows =
      body.holds({last - first, last - tile.firstRow, tile.firstRow + plan.config.m - 1 - first});
  auto branch = scf::IfOp::create(body, sums.getType(), hasRows, /*withElseRegion=*/true);
  TileBuilder then = body.in(branch.thenBlock()), otherwise = body.in(branch.elseBlock());
  Expr row = placeResult(plan, op, tile).coords[1];
  scf::YieldOp::create(
      then, then.where({row - first, last - row}, multiplyTile(then, plan, op, tile), sums));
  scf::YieldOp::create(otherwise, sums);
  scf::YieldOp::create(body, ValueRange{end, branch.getResult(0)});
  return loop.getResult(1);
}

static void buildGemmWithWholeSums(TileBuilder &builder, const RecipeContext &context,
                                   rock::GridwiseGemmOp op) {
  const Plan &plan = context.plan;
  buildWholeSums(builder, context, [&](TileBuilder &at, ArrayRef<Expr> start, ResultSink sink) {
    GemmTile tile{
        .batch = start[0], .matrixB = start[0], .firstRow = start[1], .firstColumn = start[2]};
    Value sum = op.getGroupSizes() ? multiplyAcrossGroups(at, context, op, tile)
                                   : multiplyTile(at, plan, op, tile);
    sink(at, op, sum, placeResult(plan, op, tile));
  });
}

static void buildGroupedGemm(TileBuilder &builder, const RecipeContext &context,
                             rock::GridwiseGemmOp op) {
  const Plan &plan = context.plan;
  auto [tile, group, hasRows, hasGroup] = locateGroupedTile(
      builder, context, op.getGroupSizes(), chooseGroupHeight(context.problem, plan));
  builder.tileGroup() = {op.getGroupSizes(), tile.firstRow, group, plan.config.m};

  // The two branches follow each other, so that the second can use the LDS of the first again.
  Type type = rock::getTileType(plan.first.sums(), op.getType().getElementType());
  auto product = scf::IfOp::create(builder, type, hasGroup, /*withElseRegion=*/true);
  TileBuilder inGroup = builder.in(product.thenBlock()), inNone = builder.in(product.elseBlock());
  scf::YieldOp::create(inGroup, multiplyTile(inGroup, plan, op, tile));
  scf::YieldOp::create(inNone, inNone.zeros(type));
  TileBuilder withRows = builder.in(scf::IfOp::create(builder, hasRows, false).thenBlock());
  storeTile(withRows, context, op, tile, product.getResult(0));
}

void rocmlir::buildGemm(TileBuilder &builder, const RecipeContext &context,
                        rock::GridwiseGemmOp op) {
  if (!context.problem.wholeSums.empty())
    return buildGemmWithWholeSums(builder, context, op);
  if (op.getGroupSizes())
    return buildGroupedGemm(builder, context, op);
  const Plan &plan = context.plan;
  const PerfConfig &config = plan.config;
  std::vector<Expr> id = splitId(builder, getChipletLocalId(builder, context),
                                 {context.problem.batch, config.splitK, plan.tilesM * plan.tilesN});
  auto [row, column] = locateTile(builder, context, id[2]);
  GemmTile tile{.batch = id[0],
                .matrixB = id[0],
                .split = id[1],
                .firstRow = row * config.m,
                .firstColumn = column * config.n};
  storeTile(builder, context, op, tile, multiplyTile(builder, plan, op, tile));
}
