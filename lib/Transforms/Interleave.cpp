// Fixes the order of a thread's instructions so that others issue in the shadow of matrix ones.
//
// Time is counted in matrix instructions, which keep their order, as do memory ops and barriers.
// Memory ops are spread evenly over their cluster's matrix instructions, and then pulled forward
// far enough for their results to arrive in time. Arithmetic is paced to be just in time. Whatever
// the times say, an op is emitted only after its operands, so they affect speed alone.

#include "mlir/Rock/ThreadOps.h"
#include "mlir/Rock/TileOps.h"
#include "rocmlir/Analysis/KernelInfo.h"
#include "rocmlir/Transforms/Passes.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace rocmlir;

namespace {

/// Glue is free or nearly so, and stands just before its first user.
enum class Kind { Matrix, Memory, Arithmetic, Glue };

Kind classify(Operation *op) {
  if (isa<rock::MmaOp>(op))
    return Kind::Matrix;
  if (!isMemoryEffectFree(op))
    return Kind::Memory;
  bool computesFloats =
      op->hasTrait<OpTrait::Elementwise>() && getElementTypeOrSelf(op->getResult(0)).isFloat();
  return computesFloats ? Kind::Arithmetic : Kind::Glue;
}

class Interleaver {
public:
  /// `ops` follow each other in one block, and `end` follows them.
  Interleaver(const Chip &chip, ArrayRef<Operation *> ops, Operation *end) : chip(chip), end(end) {
    size_t clusterStart = 0;
    int previousMemory = -1;
    for (Operation *op : ops) {
      if (isa<rock::ClusterEndOp>(op)) {
        spread(std::exchange(clusterStart, nodes.size()));
        op->erase();
        continue;
      }
      Node node{op, classify(op)};
      for (Value operand : op->getOperands())
        if (auto found = numbers.find(operand.getDefiningOp()); found != numbers.end())
          node.after.push_back(found->second);
      if (node.kind == Kind::Memory && previousMemory >= 0)
        node.previousMemory = previousMemory;
      if (node.kind == Kind::Memory)
        previousMemory = nodes.size();
      if (auto mma = dyn_cast<rock::MmaOp>(op); mma && !matrixCycles)
        if (const MmaAtom *atom = chip.findAtom(mma.getAtom()))
          matrixCycles = atom->cycles;
      numbers[op] = nodes.size();
      nodes.push_back(node);
    }
    spread(clusterStart);
  }

  void run() {
    if (!matrixCycles)
      return;
    pullAheadOfUsers();
    paceArithmetic();
    std::vector<std::pair<double, int>> order;
    for (auto [number, node] : llvm::enumerate(nodes))
      if (node.kind != Kind::Glue)
        order.emplace_back(node.time, number);
    llvm::sort(order);
    for (auto [time, number] : order)
      emit(number);
    for (size_t number = 0; number < nodes.size(); ++number)
      emit(number);
  }

private:
  struct Node {
    Operation *op;
    Kind kind;
    SmallVector<int, 3> after;
    int previousMemory = -1;
    double time = 0, earliest = 0;
    bool isEmitted = false;
  };

  /// The share of its cluster that an op gets, which lies before it.
  double weight(Operation *op) const {
    if (isa<math::Exp2Op, math::ExpOp>(op))
      return double(chip.transcendentalCycles) / chip.aluCycles;
    if (isa<rock::LDSBarrierOp>(op))
      return 3; // It waits for the LDS accesses before it.
    return isa<rock::LdsStoreOp, rock::GlobalLoadToLdsOp, rock::GlobalLoadOp, arith::TruncFOp>(op)
               ? 2
           : isa<arith::MaxNumFOp>(op) ? 0.5
                                       : 1;
  }

  void spread(size_t first) {
    MutableArrayRef<Node> cluster = MutableArrayRef(nodes).drop_front(first);
    double start = matrixCount, total = 2, done = 0;
    for (Node &node : cluster) {
      node.earliest = start;
      node.time = node.kind == Kind::Matrix ? matrixCount++ + 0.5 : INFINITY;
      total += node.kind == Kind::Memory ? weight(node.op) : 0;
    }
    for (Node &node : cluster)
      if (node.kind == Kind::Memory)
        node.time = start + (matrixCount - start) * (done += weight(node.op)) / total;
  }

  /// The matrix instructions that pass before the node's result can be used.
  double latency(const Node &node) const {
    constexpr double ldsCycles = 160, globalCycles = 500;
    if (node.kind == Kind::Memory)
      return (isa<rock::GlobalLoadOp>(node.op) ? globalCycles : ldsCycles) / matrixCycles;
    return node.kind == Kind::Matrix ? 2 : 0;
  }

  void pullAheadOfUsers() {
    constexpr double closest = 0.25;
    for (Node &node : llvm::reverse(nodes)) {
      // A matrix instruction must not follow at once on the arithmetic that feeds it.
      double needed = node.time - (node.kind == Kind::Matrix);
      for (int operand : node.after)
        if (nodes[operand].kind != Kind::Matrix)
          nodes[operand].time = std::min(nodes[operand].time, needed - latency(nodes[operand]));
      if (node.previousMemory >= 0)
        nodes[node.previousMemory].time =
            std::min(nodes[node.previousMemory].time, node.time - closest);
    }
  }

  /// Earliest deadline first, at the lowest steady rate that meets every deadline.
  void paceArithmetic() {
    std::vector<std::pair<double, int>> deadlines;
    for (auto [number, node] : llvm::enumerate(nodes)) {
      if (node.kind != Kind::Arithmetic && node.kind != Kind::Glue)
        continue;
      // What nothing here waits for follows the arithmetic before it, whose registers it frees.
      double follows = -INFINITY;
      for (int operand : node.after) {
        const Node &input = nodes[operand];
        bool isPaced = input.kind == Kind::Arithmetic || input.kind == Kind::Glue;
        node.earliest =
            std::max(node.earliest, isPaced ? input.earliest : input.time + latency(input));
        follows = std::max(follows, isPaced && !std::isinf(input.time) ? input.time : -INFINITY);
      }
      if (std::isinf(node.time) && node.kind == Kind::Arithmetic)
        node.time = std::isinf(follows) ? matrixCount : std::max(follows, node.earliest);
      if (node.kind == Kind::Arithmetic)
        deadlines.emplace_back(node.time, number);
    }
    llvm::sort(deadlines);
    double now = 0;
    for (ArrayRef<std::pair<double, int>> rest = deadlines; !rest.empty();) {
      double work = 0, pace = INFINITY;
      size_t count = 0;
      for (auto [i, entry] : llvm::enumerate(rest))
        if (double needed = (entry.first - now) / (work += weight(nodes[entry.second].op));
            needed <= pace)
          std::tie(pace, count) = std::pair(needed, i + 1);
      for (auto [deadline, number] : rest.take_front(count)) {
        now += std::max(pace, 0.0) * weight(nodes[number].op);
        nodes[number].time = std::min(deadline, std::max(now, nodes[number].earliest));
      }
      rest = rest.drop_front(count);
    }
  }

  void emit(int root) {
    SmallVector<int> path{root};
    while (!path.empty()) {
      Node &node = nodes[path.back()];
      auto isPending = [&](int number) { return number >= 0 && !nodes[number].isEmitted; };
      if (isPending(node.previousMemory)) {
        path.push_back(node.previousMemory);
      } else if (auto *operand = llvm::find_if(node.after, isPending);
                 operand != node.after.end()) {
        path.push_back(*operand);
      } else {
        path.pop_back();
        if (!std::exchange(node.isEmitted, true))
          place(node);
      }
    }
  }

  void place(const Node &node) {
    bool isMatrix = node.kind == Kind::Matrix;
    if (node.kind != Kind::Glue && std::exchange(lastWasMatrix, isMatrix) != isMatrix) {
      OpBuilder builder(end);
      rock::OrderFenceOp::create(builder, node.op->getLoc());
    }
    node.op->moveBefore(end);
  }

  const Chip &chip;
  Operation *end;
  std::vector<Node> nodes;
  DenseMap<Operation *, int> numbers;
  int matrixCount = 0, matrixCycles = 0;
  bool lastWasMatrix = false;
};

} // namespace

LogicalResult rocmlir::interleave(func::FuncOp function) {
  SetVector<Block *> blocks;
  function.walk([&](rock::ClusterEndOp op) { blocks.insert(op->getBlock()); });
  if (blocks.empty())
    return success();
  FailureOr<Target> target = getTarget(function);
  if (failed(target))
    return failure();
  if (!target->chip->keepsInstructionOrder) {
    function.walk([](rock::ClusterEndOp op) { op.erase(); });
    return success();
  }
  for (Block *block : blocks) {
    SmallVector<Operation *> straight;
    for (Operation *op : llvm::map_to_vector(*block, [](Operation &op) { return &op; })) {
      if (!op->getNumRegions() && !op->hasTrait<OpTrait::IsTerminator>())
        straight.push_back(op);
      else
        Interleaver(*target->chip, std::exchange(straight, {}), op).run();
    }
  }
  return success();
}
