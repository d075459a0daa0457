// Shares a grouped GEMM out among workgroups, whose number is fixed before the sizes are known.
//
// Each group is cut into tiles of its own, and the tiles are numbered group after group. Every wave
// sums up the sizes for itself, a few in each lane, and so finds the tile that has its workgroup's
// number. Rows that no group has come last, as one more group. Workgroups beyond those do nothing.

#include "Work.h"

#include "Counts.h"

#include "mlir/Rock/ThreadOps.h"

using namespace mlir;
using namespace rocmlir;

namespace {

class GroupSearch : Counts {
public:
  GroupSearch(TileBuilder &builder, const RecipeContext &context)
      : Counts(builder, context), perLane(llvm::divideCeil(problem.groups, lanes)),
        shape(shapeOf(findProduct(context.kernel)->getResult(0))),
        columnTiles(divideUp(length(shape[2]), plan.config.n)),
        columns(multiply(columnTiles, number(plan.config.splitK))), tileRows(number(plan.config.m)),
        allRows(length(shape[1])), lane(getLane()) {}

  GroupedWork locate(Value sizes, int64_t bandHeight) {
    Sums rows = sumUp(loadSizes(sizes));
    SmallVector<Value> tileCounts;
    for (int64_t i = 0; i < perLane; ++i)
      tileCounts.push_back(countTiles(subtract(rows.before[i + 1], rows.before[i])));
    Sums tiles = sumUp(tileCounts);

    Value id = getWorkgroupId();
    Value working = multiply(tiles.total, columns), hasGroup = isBelow(id, working);
    Value spare = multiply(countTiles(subtract(allRows, rows.total)), columns);
    Value hasRows = isBelow(id, add(working, spare));
    id = select(hasGroup, keepToChiplet(id, working), id);

    // The sums only grow, so those of the last group that starts at or before the tile are largest.
    Value tile = divide(id, columns);
    auto ofGroup = [&](ArrayRef<Value> values, Value ifNone) {
      Value largest = number(0);
      for (int64_t i = 0; i < perLane; ++i)
        largest = select(isBelow(tile, tiles.before[i]), largest, values[i]);
      for (int64_t distance = 1; distance < lanes; distance *= 2)
        largest = acrossLanes(largest, rock::ReduceMethod::Max, distance);
      return select(hasGroup, uniform(largest), ifNone);
    };
    SmallVector<Value> numbers;
    for (int64_t i = 0; i < perLane; ++i)
      numbers.push_back(add(multiply(lane, number(perLane)), number(i)));
    Value group = ofGroup(numbers, number(problem.groups));
    Value begin = ofGroup(rows.before, rows.total);
    Value end = ofGroup(ArrayRef(rows.before).drop_front(), allRows);
    Value within = subtract(id, multiply(ofGroup(tiles.before, tiles.total), columns));

    auto [row, column] = walkBands(within, countTiles(subtract(end, begin)), columns, bandHeight);
    Value firstRow = add(begin, multiply(row, tileRows));
    SmallVector<Value> place = split(column, {number(plan.config.splitK), columnTiles});
    Expr matrix = b.symbol(group, problem.groups);
    Work work{.part = b.symbol(place[0], plan.config.splitK), .steps = plan.steps};
    work.firstStep = work.part * plan.steps;
    work.firstRow = b.symbol(firstRow, problem.sizes.most(shape[1]));
    work.firstColumn =
        b.symbol(place[1], llvm::divideCeil(problem.sizes.most(shape[2]), plan.config.n)) *
        plan.config.n;
    work.group = {matrix, b.symbol(minimum(subtract(end, firstRow), tileRows), plan.config.m + 1),
                  hasGroup};
    b.tileGroup() = {sizes, work.firstRow, b.symbol(group, problem.groups + 1), plan.config.m};
    return {work, hasRows};
  }

private:
  struct Sums {
    /// Of all that precedes each of the lane's groups, and then of all up to its last.
    SmallVector<Value> before;
    Value total;
  };

  Value countTiles(Value rows) { return divideUp(rows, plan.config.m); }

  SmallVector<Value> loadSizes(Value sizes) {
    View position{{Symbols::coordinate(1, lanes * perLane)}};
    position.requireBelow(position.coords[0], problem.groups);
    Layout layout{{{perLane, 1, 1}}, {{lanes, 1, perLane}, {plan.threads / lanes}}};
    Value tile = Materializer(b).getZeroPadded(sizes, position, layout);
    return llvm::map_to_vector(rock::TileUnpackOp::create(b, tile).getResults(),
                               [&](Value size) { return op<arith::MaxSIOp>(size, number(0)); });
  }

  /// Sums stop at the number of rows, so no sizes can overflow them or reach past the matrix.
  Sums sumUp(ArrayRef<Value> terms) {
    auto addUp = [&](Value x, Value y) { return minimum(add(x, y), allRows); };
    Value total = number(0), earlier = total;
    for (Value term : terms)
      total = addUp(total, term);
    // `total` covers ever larger blocks of lanes, and `earlier` the lower lanes of the block.
    for (int64_t distance = 1; distance < lanes; distance *= 2) {
      Value both = acrossLanes(total, rock::ReduceMethod::Sum, distance);
      Value isUpper = isBelow(number(0), op<arith::AndIOp>(lane, number(distance)));
      earlier = select(isUpper, addUp(earlier, subtract(both, total)), earlier);
      total = minimum(both, allRows);
    }
    Sums sums{{earlier}, uniform(total)};
    for (Value term : terms)
      sums.before.push_back(addUp(sums.before.back(), term));
    return sums;
  }

  int64_t perLane;
  ArrayRef<int64_t> shape;
  Value columnTiles, columns, tileRows, allRows, lane;
};

} // namespace

GroupedWork rocmlir::locateGroupedWork(TileBuilder &builder, const RecipeContext &context,
                                       int64_t bandHeight) {
  Value sizes = cast<rock::GridwiseGemmOp>(findProduct(context.kernel)).getGroupSizes();
  return GroupSearch(builder, context).locate(sizes, bandHeight);
}
