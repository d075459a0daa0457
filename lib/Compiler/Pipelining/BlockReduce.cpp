#include "BlockReduce.h"

using namespace mlir;
using namespace rocmlir;

int64_t rocmlir::countReducingThreads(int64_t threads, int64_t rows, int64_t partials) {
  int64_t count = std::max<int64_t>(threads / rows, 1);
  while (partials % count)
    --count;
  return count;
}

SmallVector<Value> rocmlir::reduceThroughLds(TileBuilder &builder, Value partials,
                                             rock::ReduceMethod method, Value buffer,
                                             int64_t threads, ArrayRef<Layout> layouts) {
  auto [rows, columns] = rock::getLayout(partials).shape();
  Type element = getElementTypeOrSelf(partials);
  // Short rows that share banks permute their own values, so each row stays where it is.
  constexpr int bankBits = 5, longestShortRow = 8;
  SmallVector<int64_t> swizzle(bankBits);
  if (columns <= longestShortRow && llvm::isPowerOf2_64(columns))
    for (int64_t flip = 1; flip < columns; flip *= 2)
      swizzle.push_back(flip);
  auto shared = rock::encode(builder.getContext(), {{rows, columns}, 1, columns, swizzle});
  auto readAndReduce = [&](const Layout &layout, int64_t step) -> Value {
    Value tile = rock::LdsReadOp::create(builder, rock::getTileType(layout, element), buffer,
                                         shared, 0, step);
    // 16-bit floats are summed in f32 and rounded once.
    if (element.isFloat() && element.getIntOrFloatBitWidth() < 32)
      tile = convertElements(builder, tile, builder.getF32Type());
    return convertElements(builder, rock::TileReduceOp::create(builder, tile, method, 1, 1),
                           element);
  };
  rock::LdsWriteOp::create(builder, partials, buffer, shared);

  int64_t remaining = columns;
  if (int64_t rthreads = countReducingThreads(threads, rows, columns);
      rows <= threads && rthreads < columns) {
    int64_t share = columns / rthreads;
    Value shares = readAndReduce({{{share, 1, 1}}, {{rthreads, 1, share}, {rows, 0, 1}}}, 1);
    rock::LdsWriteOp::create(builder, shares, buffer, shared, share);
    remaining = rthreads;
  }
  SmallVector<Value> results;
  for (Layout layout : layouts) {
    layout.registers.append({remaining, 1, 1});
    results.push_back(readAndReduce(layout, columns / remaining));
  }
  return results;
}
