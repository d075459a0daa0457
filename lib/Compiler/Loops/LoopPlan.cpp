// Demand flows from the results to the inputs. A value is given a table if that computes clearly
// fewer elements than its readers ask for.

#include "LoopPlan.h"

#include "mlir/Rock/ThreadOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <map>

using namespace mlir;
using namespace rocmlir;

namespace {

using Shape = SmallVector<int64_t>;

/// Whether reading `op` costs no more than reading a table would.
bool isAsCheapAsTable(Operation *op) {
  while (isa<rock::ReindexOp, rock::WidenOp, arith::ExtFOp, arith::ExtSIOp>(op))
    op = op->getOperand(0).getDefiningOp();
  return isa<rock::InputOp, rock::IotaOp, arith::ConstantOp>(op);
}

bool deservesTable(Operation *op) {
  auto repeats = [](Operation *user) {
    auto view = dyn_cast<rock::ReindexOp>(user);
    return view && !view.getInverse();
  };
  Type type = getElementTypeOrSelf(op->getResult(0));
  return type.isIntOrFloat() && type.getIntOrFloatBitWidth() >= 8 &&
         (isa<rock::GridwiseReduceOp>(op) ||
          (llvm::any_of(op->getUsers(), repeats) && !isAsCheapAsTable(op)));
}

constexpr double ldsReadSteps = 2, fillSteps = 50;

double weigh(Operation *op) {
  if (isa<rock::ReindexOp, arith::ConstantOp>(op))
    return 0;
  return isa<rock::InputOp, arith::DivFOp>(op) || isa<math::MathDialect>(op->getDialect()) ? 6 : 1;
}

/// One pass over the graph, for one tile and one limit on the size of a table.
class Demand {
public:
  Demand(LoopPlan start, int64_t ldsBytes, int64_t largestTable)
      : plan(std::move(start)), ldsBytes(ldsBytes), largestTable(largestTable),
        runs(plan.tile.size(), 1) {}

  void follow(ArrayRef<rock::OutputOp> outputs) {
    Position position = cover(plan.getTile());
    for (rock::OutputOp output : outputs)
      wanted[output.getValue().getDefiningOp()].insert(position);
    for (Operation &op : llvm::reverse(*outputs.front()->getBlock())) {
      std::set<Position> positions = std::move(wanted[&op]);
      if (!positions.empty() && deservesTable(&op))
        positions = makeTables(&op, positions);
      if ((plan.ops += std::ssize(positions)) > mostLoopOps)
        return;
      for (const Position &at : positions)
        passOn(&op, at);
    }
  }

  LoopPlan plan;
  /// Whether a table had no room only because others had taken it.
  bool isCrowded = false;
  int64_t largestKept = 0;

private:
  Expr addVariable(int64_t extent, double count) {
    runs.push_back(count);
    return Expr::variable(runs.size() - 1, extent);
  }

  /// How often a thread computes something at `position`, outside the loops that it ignores.
  double countRuns(const Position &position) const {
    double count = 1;
    for (const Expr &coord : position)
      coord.forEachVariable(
          [&](const Atom &variable) { count = std::max(count, runs[variable.number]); });
    return count;
  }

  Position cover(const Footprint &footprint) {
    auto count = double(llvm::divideCeil(footprint.size(), loopThreads));
    plan.steps += fillSteps + count * ldsReadSteps;
    return footprint.at(llvm::map_to_vector(
        footprint.getExtents(), [&](int64_t extent) { return addVariable(extent, count); }));
  }

  /// Returns the positions at which `op` is then computed.
  std::set<Position> makeTables(Operation *op, const std::set<Position> &positions) {
    std::map<Footprint, SmallVector<Position>> readers;
    for (const Position &position : positions)
      readers[findFootprint(position, shapeOf(op->getResult(0)), plan.tile.size()).footprint]
          .push_back(position);
    std::set<Position> computed;
    for (const auto &[footprint, reads] : readers) {
      double count = 0;
      for (const Position &read : reads)
        count += countRuns(read);
      int64_t bytes = countTableBytes(op->getResult(0), footprint);
      constexpr double leastGain = 1.5;
      bool pays = bytes <= largestTable &&
                  double(llvm::divideCeil(footprint.size(), loopThreads)) * leastGain <= count;
      if (!pays || plan.ldsBytes + bytes > ldsBytes) {
        isCrowded |= pays;
        computed.insert(reads.begin(), reads.end());
        continue;
      }
      plan.tables.emplace(op, footprint);
      plan.ldsBytes += bytes;
      plan.steps += count * ldsReadSteps;
      largestKept = std::max(largestKept, bytes);
      computed.insert(cover(footprint));
    }
    return computed;
  }

  void passOn(Operation *op, Position position) {
    double count = countRuns(position);
    plan.steps += count * weigh(op);
    if (isa<rock::InputOp>(op))
      return;
    for (Value other : llvm::drop_begin(op->getOperands(), std::min(1u, op->getNumOperands())))
      wanted[other.getDefiningOp()].insert(position);
    if (auto view = dyn_cast<rock::ReindexOp>(op)) {
      position = sourcePosition(view, {position}).coords;
    } else if (auto reduce = dyn_cast<rock::GridwiseReduceOp>(op)) {
      int64_t depth = shapeOf(reduce.getSource())[reduce.getAxis()];
      position[reduce.getAxis()] = addVariable(depth, count * double(depth));
      plan.steps += count * double(depth);
    } else if (auto gather = dyn_cast<rock::GatherOp>(op)) {
      position[gather.getAxisIndex()] = addVariable(countGatherable(gather), count);
    }
    if (op->getNumOperands())
      wanted[op->getOperand(0).getDefiningOp()].insert(position);
  }

  int64_t ldsBytes, largestTable;
  /// For each variable, how often a thread gives it a value.
  std::vector<double> runs;
  DenseMap<Operation *, std::set<Position>> wanted;
};

/// About one length for each power of two, which divides `extent` where any does.
Shape listTileLengths(int64_t extent) {
  constexpr int64_t longest = 1 << 16;
  Shape lengths;
  for (int64_t power = 1; power < extent && power <= longest; power *= 2) {
    int64_t length = power;
    while (length > power / 2 && extent % length)
      --length;
    lengths.push_back(length > power / 2 ? length : power);
  }
  if (extent <= longest)
    lengths.push_back(extent);
  return lengths;
}

class Search {
public:
  Search(ArrayRef<rock::OutputOp> outputs, const Chip &chip)
      : outputs(outputs), shape(shapeOf(rock::OutputOp(outputs.front()).getValue())), chip(chip) {}

  LoopPlan run() {
    tryTile(Shape(shape.size(), 1));
    // The ops that the search may look at, which bounds its time on large graphs.
    constexpr int64_t patience = 1 << 18;
    for (Shape before; std::exchange(before, best.tile) != best.tile;)
      for (size_t axis : llvm::reverse(llvm::seq(shape.size())))
        for (int64_t length : listTileLengths(shape[axis])) {
          Shape tile = best.tile;
          tile[axis] = length;
          if (visited < patience && llvm::product_of(tile) <= INT32_MAX / 2)
            tryTile(tile);
        }
    return best;
  }

private:
  /// Readers take their room first. Where they leave too little, the largest table has to go.
  void tryTile(const Shape &tile) {
    if (!tried.insert(tile).second)
      return;
    LoopPlan start{.tile = tile};
    for (auto [extent, length] : llvm::zip_equal(shape, tile))
      start.tiles.push_back(llvm::divideCeil(extent, length));
    for (int64_t largest = chip.ldsBytes; largest > 0;) {
      Demand demand(start, chip.ldsBytes, largest);
      demand.follow(outputs);
      visited += demand.plan.ops;
      largest = demand.isCrowded ? demand.largestKept * 3 / 4 : 0;
      if (!leastCost || estimate(demand.plan) < *leastCost) {
        leastCost = estimate(demand.plan);
        best = std::move(demand.plan);
      }
    }
  }

  /// A plan within the limits comes before any that is not.
  std::tuple<bool, int64_t, double> estimate(const LoopPlan &plan) const {
    // Workgroups that share a compute unit take turns with its memory, but wait at the same time.
    constexpr double mostResident = 4, waiting = 1;
    int64_t workgroups = llvm::product_of(plan.tiles);
    double each = std::ceil(double(workgroups) / chip.computeUnits);
    double room = std::floor(double(chip.ldsBytes) / double(std::max<int64_t>(plan.ldsBytes, 1)));
    double resident = std::min({each, room, mostResident});
    return {plan.ops > mostLoopOps, std::max(workgroups, mostLoopWorkgroups),
            plan.steps * each / resident * (resident + waiting)};
  }

  ArrayRef<rock::OutputOp> outputs;
  ArrayRef<int64_t> shape;
  const Chip &chip;
  std::set<Shape> tried;
  int64_t visited = 0;
  LoopPlan best;
  std::optional<std::tuple<bool, int64_t, double>> leastCost;
};

} // namespace

Footprint LoopPlan::getTile() const {
  Footprint own;
  for (auto [axis, length, count] : llvm::enumerate(tile, tiles)) {
    own.origin.push_back(Expr::variable(axis, count) * length);
    own.digits.push_back({axis, 1, length});
  }
  return own;
}

LoopPlan rocmlir::planLoops(ArrayRef<rock::OutputOp> outputs, const Chip &chip) {
  return Search(outputs, chip).run();
}

int64_t rocmlir::countTableBytes(Value value, const Footprint &footprint) {
  int64_t bytes = footprint.size() * getElementTypeOrSelf(value).getIntOrFloatBitWidth() / 8;
  return int64_t(llvm::alignTo(bytes, 16)) | 16;
}

int64_t rocmlir::countGatherable(rock::GatherOp op) {
  return std::min(shapeOf(op.getSource())[op.getAxisIndex()], int64_t(INT32_MAX) + 1);
}
