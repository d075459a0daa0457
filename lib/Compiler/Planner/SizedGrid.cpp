// The count of workgroups under run-time sizes. Blockwise/SizedWork.cpp shares them out.

#include "Plan.h"

using namespace mlir;
using namespace rocmlir;

AffineMap rocmlir::spellGrid(const KernelProblem &problem, const Plan &plan, MLIRContext *context) {
  const rock::Sizes &sizes = problem.sizes;
  const SizedAxes &axes = problem.axes;
  PerAxis tile = plan.tile();
  auto length = [&](int64_t standIn) { return sizes.spell(standIn, context); };
  auto finish = [&](AffineExpr count) { return AffineMap::get(0, sizes.list.size(), count); };

  if (!problem.wholeSums.empty()) {
    // An affine map has no maximum, and workgroups that own no sum do nothing.
    AffineExpr count = length(0);
    for (const WholeSums &sums : problem.wholeSums) {
      AffineExpr owners = length(1);
      for (const Expr &key : sums.keys)
        owners = owners * (key.max() + 1);
      for (auto [digits, side] : llvm::zip_equal(sums.digits, tile))
        for (const WholeSums::Digit &digit : digits)
          if (digit.isKept)
            owners = owners * length(digit.size).ceilDiv(digit.place == 1 ? side : 1);
      count = count + owners;
    }
    return finish(count);
  }

  int64_t batch = axes.batch.inner / problem.foldedHeads;
  AffineExpr rowTiles = length(axes.rows.inner * problem.foldedHeads).ceilDiv(tile[1]);
  if (problem.groups)
    rowTiles = length(axes.rows.inner).floorDiv(tile[1]) + problem.groups + 1;
  if (problem.packsQueries) {
    int64_t sequences = sizes.list[sizes.packing->sequences].prime;
    rowTiles =
        length(sizes.list[sizes.packing->tokens].prime).floorDiv(tile[1]) + length(sequences);
    batch /= sequences;
  }
  AffineExpr count = rowTiles * length(batch) * (problem.splits * plan.config.splitK);
  if (!problem.walksRows())
    count = count * length(axes.columns.inner).ceilDiv(tile[2]);
  for (const SizedAxis *axis : {&axes.batch, &axes.rows, &axes.columns})
    for (int64_t digit : axis->outer)
      count = count * length(digit);
  return finish(count);
}
