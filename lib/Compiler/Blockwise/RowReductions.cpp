#include "RowReductions.h"

#include "EarlyLoads.h"

using namespace mlir;
using namespace rocmlir;

/// The rows of `sums` by `columns`, shared out among the lanes that have each row. Their result
/// then needs no exchange. Nothing if other waves have those rows too, or if a lane would hold too
/// much.
static std::optional<Layout> keepRowsInLanes(const Plan &plan, const Layout &sums,
                                             int64_t columns) {
  constexpr int64_t pair = 2, mostElements = 32;
  const ProductPlan &product = plan.products.front();
  if (!product.isAsync() || product.tiling.issuersN > 1 || plan.isSwapped)
    return std::nullopt;
  int64_t step = pair * sums.threads.countAlong(1);
  Layout layout{{{pair, 1, 1}, {llvm::divideCeilSigned(columns, step), 1, step}}, sums.threads};
  for (const Digit &digit : sums.registers.primes())
    if (digit.axis == 0)
      layout.registers.append(digit);
  return layout.registers.count() <= mostElements ? std::optional(layout) : std::nullopt;
}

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
  std::vector<Layout> layouts;
  int64_t inLanes = 0;
  bool staysInLanes = true;
  for (const auto &[result, view] : reductions) {
    auto op = result.getDefiningOp<rock::GridwiseReduceOp>();
    int64_t columns = shapeOf(op.getSource())[op.getAxis()];
    std::optional<Layout> own = keepRowsInLanes(plan, layout, columns);
    layouts.push_back(own ? *own
                          : makeCopyLayout({plan.config.m, columns}, plan.threads, {.vector = 4}));
    inLanes += layouts.back().registers.count();
    staysInLanes &= own.has_value();
  }
  constexpr int64_t forLoads = 64, reserve = 8;
  double spare = countSpareRegisters(problem, plan),
         held = double(std::ssize(reductions) * layout.registers.countAlong(plan.isSwapped));
  bool isRoomy = staysInLanes ? spare >= double(inLanes + reserve)
                              : spare >= forLoads &&
                                    plan.registers.least() <= problem.chip->generalRegisters / 2;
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
  for (auto [reduction, shared] : llvm::zip_equal(reductions, layouts)) {
    const auto &[result, view] = reduction;
    Materializer reducer(early, reducing);
    reducer.allowReductions(shared);
    lines.push_back(reducer.get(result, rows.then(view), shared.withoutAxis(1)));
  }
  for (auto [reduction, line] : llvm::zip_equal(reductions, lines))
    epilogue.provide(
        reduction.result,
        exchanging.convert(plan.isSwapped ? exchanging.transpose(line) : line, layout));
  epilogue.fuseMultiplyAdds();
  if (isRoomy)
    loads.setInsertionPointAfter(lastOfProduct);
}
