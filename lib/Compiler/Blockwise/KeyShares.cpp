#include "KeyShares.h"

#include "lib/Compiler/Planner/AttentionPlan.h"

using namespace mlir;
using namespace rocmlir;

static Value rename(TileBuilder &b, Value tile, const Layout &layout) {
  Type type = rock::getTileType(layout, getElementTypeOrSelf(tile));
  if (type == tile.getType())
    return tile;
  return rock::TilePackOp::create(b, type, rock::TileUnpackOp::create(b, tile).getResults());
}

KeyShares::KeyShares(const Chip &chip, const Plan &plan)
    : count(countKeyShares(plan)), lanes(chip.waveSize), queries(plan.config.m),
      threads(plan.threads), real(plan.products.front().tiling.c()) {
  MmaTiling tiling = plan.products.front().tiling;
  tiling.m *= count;
  tiling.issuersM *= count;
  tiling.n /= count;
  tiling.issuersN /= count;
  stacked = tiling.c();
}

Layout KeyShares::placeShares(const Layout &layout, int axis, int64_t stride) const {
  if (!areSeveral())
    return layout;
  // The lowest digits of a wave's number are its share, and the rows above them close the gap.
  size_t first = llvm::Log2_64(lanes), end = first + llvm::Log2_64(count);
  Digit lowest = layout.threads.primes()[first];
  auto closeGap = [&](Digit digit) {
    if (lowest.axis == 0 && digit.axis == 0 && digit.stride > lowest.stride)
      digit.stride /= count;
    return digit;
  };
  Layout placed;
  for (const Digit &digit : layout.registers.primes())
    placed.registers.append(closeGap(digit));
  for (auto [number, digit] : llvm::enumerate(layout.threads.primes())) {
    if (number < first || number >= end)
      placed.threads.append(closeGap(digit));
    else
      placed.threads.append(axis == Digit::noAxis ? Digit{2}
                                                  : Digit{2, axis, stride << (number - first)});
  }
  return placed;
}

Value KeyShares::stackScores(TileBuilder &b, Value scores) const {
  return rename(b, scores, stacked);
}

Value KeyShares::unstackScores(TileBuilder &b, Value scores) const {
  return rename(b, scores, real);
}

Value KeyShares::readValues(TileBuilder &b, const Layout &operand,
                            function_ref<Value(const Layout &)> read) const {
  return rename(b, read(placeShares(operand, 1, operand.shape()[1])), operand);
}

Value KeyShares::combine(TileBuilder &b, Value column, rock::ReduceMethod method) const {
  if (!areSeveral())
    return column;
  Layout layout = rock::getLayout(column);
  return rename(b, b.reduce(rename(b, column, placeShares(layout, 1, 1)), method, 1), layout);
}

Value KeyShares::unstackColumn(TileBuilder &b, Value column) const {
  return rename(b, column, placeShares(rock::getLayout(column), Digit::noAxis, 0));
}

Value KeyShares::addUp(TileBuilder &b, Value tile, int64_t run) const {
  if (!areSeveral())
    return tile;
  Layout apart = placeShares(rock::getLayout(tile), 0, queries);
  Layout result = makeCopyLayout({queries, apart.shape()[1]}, threads, {.vector = run});
  Layout together = result;
  together.registers.append({count, 0, queries});
  ValueRange all =
      rock::TileUnpackOp::create(b, b.convert(rename(b, tile, apart), together)).getResults();
  Type type = rock::getTileType(result, getElementTypeOrSelf(tile));
  Value sum;
  for (size_t size = all.size() / count; !all.empty(); all = all.drop_front(size)) {
    Value share = rock::TilePackOp::create(b, type, all.take_front(size));
    sum = sum ? arith::AddFOp::create(b, sum, share) : share;
  }
  return sum;
}
