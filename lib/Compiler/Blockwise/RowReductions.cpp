#include "RowReductions.h"

#include "EarlyLoads.h"

using namespace mlir;
using namespace rocmlir;

void rocmlir::provideRowReductions(TileBuilder &early, TileBuilder &loads, TileBuilder &late,
                                   const RecipeContext &context, Value tile, const View &position,
                                   Materializer &epilogue) {
  const Plan &plan = context.plan;
  const KernelProblem &problem = context.problem;
  std::vector<RowReduction> reductions = findRowReductions(context.paths);
  if (reductions.empty())
    return;

  // The loads always start before the product. With registers to spare they stay in flight during
  // it. Otherwise it is best to be done early, so that no barrier parts the epilogue from the last
  // products, unless holding each row's results would spill.
  Layout layout = rock::getLayout(tile);
  constexpr int64_t forLoads = 64, reserve = 8;
  double spare = countSpareRegisters(problem, plan),
         held = double(std::ssize(reductions) * layout.registers.countAlong(plan.isSwapped));
  bool isRoomy = spare >= forLoads && plan.registers.least() <= problem.chip->generalRegisters / 2;
  bool exchangesEarly = !isRoomy && !problem.epilogueReadsMatrix && spare >= held + reserve;
  Operation *lastOfProduct = &*std::prev(late.getInsertionPoint());

  std::array<Expr, 2> inFirstColumn;
  inFirstColumn[plan.isSwapped] = Symbols::coordinate(0, plan.config.m);
  // A row counts even if the tile's first column is another tile's.
  View rows = position;
  std::erase_if(rows.conditions,
                [&](const Expr &condition) { return condition.uses(unsigned(!plan.isSwapped)); });
  rows = moveTileCoordinates(rows, inFirstColumn);
  TileBuilder &reducing = isRoomy ? late : early, &exchanging = exchangesEarly ? early : late;
  SmallVector<Value> lines;
  for (const auto &[result, view] : reductions) {
    auto op = result.getDefiningOp<rock::GridwiseReduceOp>();
    Layout shared = makeCopyLayout({plan.config.m, shapeOf(op.getSource())[op.getAxis()]},
                                   plan.threads, {.vector = 4});
    Materializer reducer(early, reducing);
    reducer.allowReductions(shared);
    lines.push_back(reducer.get(result, rows.then(view), shared.withoutAxis(1)));
  }
  for (auto [reduction, line] : llvm::zip_equal(reductions, lines))
    epilogue.provide(
        reduction.result,
        exchanging.convert(plan.isSwapped ? exchanging.transpose(line) : line, layout));
  if (isRoomy)
    loads.setInsertionPointAfter(lastOfProduct);
}
