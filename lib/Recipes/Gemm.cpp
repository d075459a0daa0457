#include "Recipe.h"
#include "StagedLoop.h"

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

void rocmlir::buildGemm(TileBuilder &builder, const RecipeContext &context,
                        rock::GridwiseGemmOp op) {
  const Plan &plan = context.plan;
  const PerfConfig &config = plan.config;
  std::vector<Expr> id = splitId(builder, getChipletLocalId(builder, context),
                                 {context.problem.batch, config.splitK, plan.tilesM * plan.tilesN});
  const Expr &batch = id[0], &split = id[1];
  auto [tileM, tileN] = locateTile(builder, context, id[2]);
  auto m = [&](int axis) { return tileM * config.m + Symbols::coordinate(axis, config.m); };
  auto n = [&](int axis) { return tileN * config.n + Symbols::coordinate(axis, config.n); };

  ProductOperand a{op.getA(), [&](const Expr &k) { return pointIn(op.getA(), batch, m(0), k); }};
  ProductOperand b{op.getB(), [&](const Expr &k) { return pointIn(op.getB(), batch, n(0), k); }};
  if (plan.isSwapped)
    std::swap(a, b);
  Value sum = buildProductLoop(builder, plan, a, b, split * plan.steps, plan.steps,
                               op.getType().getElementType());

  Materializer epilogue(builder);
  epilogue.bind(context.paths, op, sum, pointIn(op, batch, m(plan.isSwapped), n(!plan.isSwapped)));
  if (config.splitK > 1)
    epilogue.bindAsPartialSum(split * -1);
  epilogue.storeBoundOutputs(context.kernel, plan.stagesStores ? plan.ldsBytes : 0);
}
