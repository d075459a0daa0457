// Shares a grouped GEMM out among workgroups, whose number is fixed before the sizes are known.
//
// Each group is cut into tiles of its own, and the tiles are numbered group after group. Every wave
// sums up the sizes for itself, a few in each lane, and so finds the tile that has its workgroup's
// number. Rows that no group has come last, as one more group. Workgroups beyond those do nothing.

#include "Work.h"

#include "mlir/Rock/ThreadOps.h"

using namespace mlir;
using namespace rocmlir;
using arith::CmpIPredicate;

namespace {

/// All numbers here are i32 and never negative.
class GroupSearch {
public:
  GroupSearch(TileBuilder &builder, const RecipeContext &context)
      : b(builder), problem(context.problem), plan(context.plan), lanes(problem.chip->waveSize),
        perLane(llvm::divideCeil(problem.groups, lanes)),
        columns(number(plan.tilesN * plan.config.splitK)), tileRows(number(plan.config.m)),
        allRows(number(problem.groupedRows)),
        lane(op<arith::RemUIOp>(toNumber(rock::WorkitemIdOp::create(b, b.getIndexType())),
                                number(lanes))) {}

  GroupedWork locate(Value sizes, int64_t bandHeight) {
    Sums rows = sumUp(loadSizes(sizes));
    SmallVector<Value> tileCounts;
    for (int64_t i = 0; i < perLane; ++i)
      tileCounts.push_back(countTiles(subtract(rows.before[i + 1], rows.before[i])));
    Sums tiles = sumUp(tileCounts);

    Value id = toNumber(rock::WorkgroupIdOp::create(b, b.getIndexType()));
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

    auto [row, column] = walkBands(within, countTiles(subtract(end, begin)), bandHeight);
    Value firstRow = add(begin, multiply(row, tileRows));
    Expr place = b.symbol(column, plan.tilesN * plan.config.splitK);
    Expr matrix = b.symbol(group, problem.groups);
    Work work{.part = b.symbol(b.scalar(place.floorDiv(plan.tilesN)), plan.config.splitK),
              .steps = plan.steps};
    work.firstStep = work.part * plan.steps;
    work.firstRow = b.symbol(firstRow, problem.groupedRows);
    work.firstColumn = b.symbol(b.scalar(place.mod(plan.tilesN)), plan.tilesN) * plan.config.n;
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

  template <typename Op>
  Value op(Value x, Value y) {
    return b.createOrFold<Op>(x, y);
  }
  Value number(int64_t value) { return b.scalar(value); }
  Value toNumber(Value index) { return convertElements(b, index, b.getI32Type()); }
  Value add(Value x, Value y) { return op<arith::AddIOp>(x, y); }
  Value subtract(Value x, Value y) { return op<arith::SubIOp>(x, y); }
  Value multiply(Value x, Value y) { return op<arith::MulIOp>(x, y); }
  Value divide(Value x, Value y) { return op<arith::DivUIOp>(x, y); }
  Value minimum(Value x, Value y) { return op<arith::MinUIOp>(x, y); }
  Value isBelow(Value x, Value y) { return arith::CmpIOp::create(b, CmpIPredicate::ult, x, y); }
  Value select(Value condition, Value x, Value y) {
    return arith::SelectOp::create(b, condition, x, y);
  }
  Value uniform(Value value) { return rock::WaveUniformOp::create(b, b.getI32Type(), value); }
  Value acrossLanes(Value value, rock::ReduceMethod method, int64_t distance) {
    return rock::LaneReduceOp::create(b, value.getType(), value, method, distance);
  }
  Value countTiles(Value rows) { return divide(add(rows, number(plan.config.m - 1)), tileRows); }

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

  /// As getChipletLocalId, among the `count` workgroups that multiply, so that all chiplets get
  /// the same share of those.
  Value keepToChiplet(Value id, Value count) {
    Value chiplets = number(problem.chiplets), chiplet = op<arith::RemUIOp>(id, chiplets);
    Value first = add(multiply(chiplet, divide(count, chiplets)),
                      minimum(chiplet, op<arith::RemUIOp>(count, chiplets)));
    return add(first, divide(id, chiplets));
  }

  /// The row and column of tile number `tile` in a group that is `height` tiles high.
  std::pair<Value, Value> walkBands(Value tile, Value height, int64_t bandHeight) {
    Value full = number(bandHeight), top = multiply(divide(tile, multiply(full, columns)), full);
    Value within = subtract(tile, multiply(top, columns));
    // A workgroup without rows must not divide by zero either.
    Value rows = op<arith::MaxUIOp>(minimum(subtract(height, top), full), number(1));
    Value column = uniform(divide(within, rows));
    return {add(top, subtract(within, multiply(column, rows))), column};
  }

  TileBuilder &b;
  const KernelProblem &problem;
  const Plan &plan;
  int64_t lanes, perLane;
  Value columns, tileRows, allRows, lane;
};

} // namespace

GroupedWork rocmlir::locateGroupedWork(TileBuilder &builder, const RecipeContext &context,
                                       int64_t bandHeight) {
  Value sizes = cast<rock::GridwiseGemmOp>(findProduct(context.kernel)).getGroupSizes();
  return GroupSearch(builder, context).locate(sizes, bandHeight);
}
