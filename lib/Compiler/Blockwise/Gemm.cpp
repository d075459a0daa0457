#include "Recipe.h"
#include "ScaledSums.h"
#include "StagedLoop.h"

using namespace mlir;
using namespace rocmlir;

/// The point of `value` whose row is the tile's coordinate `axis`.
static View pointInRows(Value value, const Work &tile, int64_t height, int axis,
                        const Expr &column) {
  Expr row = Symbols::coordinate(axis, height);
  if (!tile.group)
    return pointIn(value, tile.batch, tile.firstRow + row, column);
  View point{{tile.batch, tile.firstRow + row, column}};
  point.require(tile.group->rows - 1 - row);
  point.requireBelow(column, shapeOf(value)[2]);
  return point;
}

static Value multiplyTile(TileBuilder &builder, const Plan &plan, rock::GridwiseGemmOp op,
                          const Work &tile, const Expr &matrixB) {
  Expr column = tile.firstColumn + Symbols::coordinate(0, plan.config.n);
  ProductOperand a{
      op.getA(), [&](const Expr &k) { return pointInRows(op.getA(), tile, plan.config.m, 0, k); }};
  ProductOperand b{op.getB(),
                   [&](const Expr &k) { return pointIn(op.getB(), matrixB, column, k); }};
  Value sums = buildProductLoop(builder, plan, plan.isSwapped ? b : a, plan.isSwapped ? a : b,
                                tile.firstStep, tile.steps, op.getType().getElementType());
  return finishScaledSums(builder, plan, op, a, b, tile.firstStep, tile.steps, sums);
}

static View placeResult(const Plan &plan, rock::GridwiseGemmOp op, const Work &tile) {
  Expr column = tile.firstColumn + Symbols::coordinate(!plan.isSwapped, plan.config.n);
  return pointInRows(op, tile, plan.config.m, plan.isSwapped, column);
}

static Type getSumsType(const Plan &plan, rock::GridwiseGemmOp op) {
  return rock::getTileType(plan.products.front().sums(), op.getType().getElementType());
}

/// For a tile that starts anywhere: one product for each group that has rows in it.
static Value multiplyAcrossGroups(TileBuilder &builder, const RecipeContext &context,
                                  rock::GridwiseGemmOp op, const Work &tile) {
  const Plan &plan = context.plan;
  int64_t groups = context.problem.groups, rows = context.problem.groupedRows;
  Value zero = builder.scalar(0);
  Value zeros = builder.zeros(getSumsType(plan, op));
  auto loop = scf::ForOp::create(builder, zero, builder.scalar(groups), builder.scalar(1),
                                 ValueRange{zero, zeros});
  TileBuilder body = builder.in(loop.getBody());
  Expr group = body.symbol(loop.getInductionVar(), groups);
  Value size = readUniform(body, context, op.getGroupSizes(), group);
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
      then, then.where({row - first, last - row}, multiplyTile(then, plan, op, tile, group), sums));
  scf::YieldOp::create(otherwise, sums);
  scf::YieldOp::create(body, ValueRange{end, branch.getResult(0)});
  return loop.getResult(1);
}

/// Rows that no group has keep a product of zero.
static Value multiplyInGroup(TileBuilder &builder, const Plan &plan, rock::GridwiseGemmOp op,
                             const Work &tile) {
  Type type = getSumsType(plan, op);
  auto product = scf::IfOp::create(builder, type, tile.group->exists, /*withElseRegion=*/true);
  TileBuilder inGroup = builder.in(product.thenBlock()), inNone = builder.in(product.elseBlock());
  scf::YieldOp::create(inGroup, multiplyTile(inGroup, plan, op, tile, tile.group->number));
  scf::YieldOp::create(inNone, inNone.zeros(type));
  return product.getResult(0);
}

void rocmlir::buildGemm(TileBuilder &builder, const RecipeContext &context, const Work &work,
                        ResultSink sink) {
  auto op = cast<rock::GridwiseGemmOp>(findProduct(context.kernel));
  Value sums = work.group           ? multiplyInGroup(builder, context.plan, op, work)
               : op.getGroupSizes() ? multiplyAcrossGroups(builder, context, op, work)
                                    : multiplyTile(builder, context.plan, op, work, work.batch);
  sink(builder, op, sums, placeResult(context.plan, op, work));
}
