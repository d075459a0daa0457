#include "Recipe.h"
#include "ScaledSums.h"
#include "StagedLoop.h"

using namespace mlir;
using namespace rocmlir;

/// Adds that a point's row and column exist.
static View limited(const TileBuilder &builder, View point, const SizedAxis &rows,
                    const SizedAxis &columns) {
  builder.lengths().limit(point, point.coords[1], rows);
  builder.lengths().limit(point, point.coords[2], columns);
  return point;
}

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

/// As buildProductLoop, for a problem that has a `bulk`.
static Value multiplyBulkAndTail(TileBuilder &builder, const RecipeContext &context,
                                 const ProductOperand &a, const ProductOperand &b,
                                 const Expr &first, const Expr &steps, Type sumElement) {
  const Plan &plan = context.plan;
  const KernelProblem::Bulk &bulk = *context.problem.bulk;
  int64_t stride = plan.tail->k(), reach = std::max(bulk.rowRunOfA, bulk.rowRunOfB) - 1;
  Expr depth = builder.lengths().of(shapeOf(a.value)[2]);
  auto countStepsBefore = [&](const Expr &end) {
    Value count =
        builder.createOrFold<arith::MaxSIOp>(builder.scalar(end - first), builder.scalar(0));
    return builder.symbol(builder.createOrFold<arith::MinSIOp>(count, builder.scalar(steps)),
                          steps.max() + 1);
  };
  Expr inBulk = countStepsBefore((depth - reach).floorDiv(stride)),
       inAll = countStepsBefore((depth + stride - 1).floorDiv(stride));

  std::vector<Expr> &facts = builder.getSymbols().facts;
  size_t lasting = facts.size();
  // The views behind a point would bring its edges back, unless those are known as facts. They
  // are so only until the next point is asked for, as the other operand may have the same edge.
  auto withoutEdges = [&](View point, int64_t rowRun) {
    facts.resize(lasting);
    auto startOfRun = [&](const Atom &variable) {
      Expr same = Expr::variable(variable.number, variable.max + 1);
      return variable.number ? same : same.floorDiv(rowRun) * rowRun;
    };
    for (const Expr &condition : std::exchange(point.conditions, {})) {
      if (condition.uses(0u) || !condition.uses(1u))
        point.require(condition.substitute(startOfRun));
      if (!condition.isConstant() && !llvm::is_contained(point.conditions, condition))
        facts.push_back(condition);
    }
    // The loop runs once even with no steps.
    point.require(inBulk - 1);
    return point;
  };
  ProductOperand openA{a.value,
                       [&](const Expr &k) { return withoutEdges(a.at(k), bulk.rowRunOfA); }};
  ProductOperand openB{b.value,
                       [&](const Expr &k) { return withoutEdges(b.at(k), bulk.rowRunOfB); }};
  Value sums = buildProductLoop(builder, plan, plan.isSwapped ? openB : openA,
                                plan.isSwapped ? openA : openB, first, inBulk, sumElement);
  facts.resize(lasting);
  Expr inTail = builder.symbol(builder.scalar(inAll - inBulk), reach / stride + 3);
  return buildTailLoop(builder, plan, plan.isSwapped ? b : a, plan.isSwapped ? a : b,
                       first + inBulk, inTail, sums);
}

static Value multiplyTile(TileBuilder &builder, const RecipeContext &context,
                          rock::GridwiseGemmOp op, const Work &tile, const Expr &matrixB) {
  const Plan &plan = context.plan;
  const KernelProblem &problem = context.problem;
  const SizedAxes &axes = problem.axes;
  Expr column = tile.firstColumn + Symbols::coordinate(0, plan.config.n);
  auto inA = [&](const Expr &k) {
    View point = pointInRows(op.getA(), tile, plan.config.m, 0, k);
    point = problem.rows.toElements(limited(builder, point, axes.rows, axes.depth), 1);
    return problem.depth.toElements(point, 2);
  };
  auto inB = [&](const Expr &k) {
    View point = pointIn(op.getB(), matrixB, column, k);
    point = problem.columns.toElements(limited(builder, point, axes.columns, axes.depth), 1);
    return problem.depth.toElements(point, 2);
  };
  auto isOwn = [&](const Expr &k) { return problem.depth.isOwn(tile.batch, k); };
  ProductOperand a{op.getA(), inA, isOwn}, b{op.getB(), inB, isOwn};
  int64_t raggedSteps = tile.firstStep.max() + tile.steps -
                        problem.depth.countSurePlaces() / plan.products.front().k();
  Expr first = tile.firstStep, steps = tile.steps;
  if (Expr depth = builder.lengths().of(problem.depth.countPlaces());
      !depth.isConstant() || problem.depthShares > 1) {
    int64_t stride = plan.products.front().k() * problem.depthShares;
    steps = (depth + stride - 1).floorDiv(stride);
    first = tile.batch.mod(problem.depthShares).times(steps);
    first = builder.symbol(builder.scalar(first), first.max() + 1);
    raggedSteps = 0;
  }
  if (problem.bulk)
    return multiplyBulkAndTail(builder, context, a, b, first, steps, op.getType().getElementType());
  Value sums =
      buildProductLoop(builder, plan, plan.isSwapped ? b : a, plan.isSwapped ? a : b, first, steps,
                       op.getType().getElementType(), std::max<int64_t>(raggedSteps, 0));
  return finishScaledSums(builder, plan, op, a, b, first, steps, sums);
}

static View placeResult(TileBuilder &builder, const RecipeContext &context, rock::GridwiseGemmOp op,
                        const Work &tile) {
  const Plan &plan = context.plan;
  Expr column = tile.firstColumn + Symbols::coordinate(!plan.isSwapped, plan.config.n);
  View point = limited(builder, pointInRows(op, tile, plan.config.m, plan.isSwapped, column),
                       context.problem.axes.rows, context.problem.axes.columns);
  if (tile.firstOwnRow)
    point.require(point.coords[1] - *tile.firstOwnRow);
  for (int axis : {1, 2}) {
    const RaggedAxis &ragged = axis == 1 ? context.problem.rows : context.problem.columns;
    View own;
    own.require(ragged.isOwn(tile.batch, point.coords[axis]));
    llvm::append_range(builder.getSymbols().ownership, own.conditions);
    point = ragged.toElements(point, axis);
    point.restrictTo(own);
  }
  return point;
}

static Type getSumsType(const Plan &plan, rock::GridwiseGemmOp op) {
  return rock::getTileType(plan.products.front().sums(), op.getType().getElementType());
}

/// For a tile that starts anywhere: one product for each group that has rows in it.
static Value multiplyAcrossGroups(TileBuilder &builder, const RecipeContext &context,
                                  rock::GridwiseGemmOp op, const Work &tile) {
  const Plan &plan = context.plan;
  int64_t groups = context.problem.groups;
  Expr rows = builder.lengths().of(shapeOf(op)[1]);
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

  Expr first = body.symbol(begin, rows.max() + 1), last = body.symbol(end, rows.max() + 1) - 1;
  Value hasRows =
      body.holds({last - first, last - tile.firstRow, tile.firstRow + plan.config.m - 1 - first});
  auto branch = scf::IfOp::create(body, sums.getType(), hasRows, /*withElseRegion=*/true);
  TileBuilder then = body.in(branch.thenBlock()), otherwise = body.in(branch.elseBlock());
  Expr row = placeResult(builder, context, op, tile).coords[1];
  scf::YieldOp::create(then, then.where({row - first, last - row},
                                        multiplyTile(then, context, op, tile, group), sums));
  scf::YieldOp::create(otherwise, sums);
  scf::YieldOp::create(body, ValueRange{end, branch.getResult(0)});
  return loop.getResult(1);
}

/// Rows that no group has keep a product of zero.
static Value multiplyInGroup(TileBuilder &builder, const RecipeContext &context,
                             rock::GridwiseGemmOp op, const Work &tile) {
  Type type = getSumsType(context.plan, op);
  auto product = scf::IfOp::create(builder, type, tile.group->exists, /*withElseRegion=*/true);
  TileBuilder inGroup = builder.in(product.thenBlock()), inNone = builder.in(product.elseBlock());
  scf::YieldOp::create(inGroup, multiplyTile(inGroup, context, op, tile, tile.group->number));
  scf::YieldOp::create(inNone, inNone.zeros(type));
  return product.getResult(0);
}

void rocmlir::buildGemm(TileBuilder &builder, const RecipeContext &context, const Work &work,
                        ResultSink sink) {
  auto op = cast<rock::GridwiseGemmOp>(findProduct(context.kernel));
  Value sums = work.group           ? multiplyInGroup(builder, context, op, work)
               : op.getGroupSizes() ? multiplyAcrossGroups(builder, context, op, work)
                                    : multiplyTile(builder, context, op, work, work.batch);
  sink(builder, op, sums, placeResult(builder, context, op, work));
}
