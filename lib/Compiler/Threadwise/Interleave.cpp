// Fixes the order of a thread's instructions so that others issue in the shadow of matrix ones.
//
// Time is counted in matrix instructions, which keep their order. LDS accesses and barriers are
// spread evenly over their cluster's matrix instructions, and global loads follow each other at the
// rate that memory delivers. Both are then pulled forward far enough for their results to arrive in
// time. Arithmetic is paced to be just in time. Whatever the times say, an op is emitted only after
// its operands, and no access to LDS crosses a barrier, so they affect speed alone.

#include "WaveHints.h"

#include "lib/Compiler/Blockwise/Recipe.h"
#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Steps.h"
#include "mlir/Rock/ThreadOps.h"
#include "mlir/Rock/TileOps.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace rocmlir;

namespace {

/// A fetch reads global memory; between barriers it is independent of the LDS accesses. Glue is
/// free or nearly so, and stands just before its first user.
enum class Kind { Matrix, Memory, Fetch, Arithmetic, Glue };

/// Lanes trade registers through the LDS unit; in a loop that stands for a read of an operand.
bool isLdsAccess(Operation *op) {
  return isa<rock::LdsLoadOp, rock::LdsStoreOp>(op) ||
         (isa<rock::LaneReadOp>(op) && isa<scf::ForOp>(op->getParentOp()));
}

Kind classify(Operation *op) {
  if (isa<rock::MmaOp>(op))
    return Kind::Matrix;
  if (isa<rock::GlobalLoadOp, rock::GlobalLoadToLdsOp>(op))
    return Kind::Fetch;
  if (!isMemoryEffectFree(op) || isLdsAccess(op))
    return Kind::Memory;
  // Outside a loop, trades between lanes are paced as the arithmetic around them is.
  bool computesFloats =
      isa<rock::LaneReadOp>(op) ||
      (op->hasTrait<OpTrait::Elementwise>() && getElementTypeOrSelf(op->getResult(0)).isFloat());
  return computesFloats ? Kind::Arithmetic : Kind::Glue;
}

class Interleaver {
public:
  /// `ops` follow each other in one block, and `end` follows them.
  Interleaver(const Chip &chip, bool savesRegisters, ArrayRef<Operation *> ops, Operation *end)
      : chip(chip), savesRegisters(savesRegisters), end(end) {
    size_t clusterStart = 0;
    int lastMemory = -1, lastFetch = -1, lastCopy = -1, lastSync = -1, lastStore = -1;
    for (Operation *op : ops) {
      if (isa<rock::ClusterEndOp>(op)) {
        spread(std::exchange(clusterStart, nodes.size()));
        op->erase();
        continue;
      }
      Node node{op, classify(op)};
      int number = nodes.size();
      for (Value operand : op->getOperands())
        if (auto found = numbers.find(operand.getDefiningOp()); found != numbers.end())
          node.after.push_back(found->second);
      if (isa<rock::GlobalLoadOp>(op)) {
        // It takes the registers that the stores before it have emptied.
        node.behind = {std::exchange(lastFetch, number), lastStore};
      } else if (node.kind == Kind::Fetch) {
        node.behind = {std::exchange(lastFetch, number), lastSync};
        lastCopy = number;
      } else if (node.kind == Kind::Memory) {
        bool isSync = isa<rock::LDSBarrierOp, rock::AsyncWaitOp>(op);
        node.behind = {std::exchange(lastMemory, number), isLdsAccess(op) ? -1
                                                          : isSync        ? lastCopy
                                                                          : lastFetch};
        lastSync = isLdsAccess(op) ? lastSync : number;
        lastStore = isSync || isa<rock::LdsLoadOp>(op) ? lastStore : number;
      }
      if (auto mma = dyn_cast<rock::MmaOp>(op); mma && !matrixCycles)
        if (const MmaAtom *atom = chip.findAtom(mma.getAtom()))
          matrixCycles = atom->cycles;
      numbers[op] = number;
      nodes.push_back(node);
    }
    spread(clusterStart);
  }

  void run() {
    if (!matrixCycles)
      return;
    paceFetches();
    hurryScaledSums();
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
    /// Memory ops that it must not overtake, or -1.
    std::array<int, 2> behind{-1, -1};
    double time = 0, earliest = 0;
    bool isEmitted = false;
  };

  /// The share of its cluster that an op gets, which lies before it.
  double weight(Operation *op) const {
    if (isa<math::Exp2Op, math::ExpOp>(op))
      return double(chip.transcendentalCycles) / chip.aluCycles;
    return isa<rock::LdsStoreOp, arith::TruncFOp>(op) ? 2 : isa<arith::MaxNumFOp>(op) ? 0.5 : 1;
  }

  void spread(size_t first) {
    MutableArrayRef<Node> cluster = MutableArrayRef(nodes).drop_front(first);
    double start = matrixCount, total = 2, done = 0;
    for (Node &node : cluster) {
      node.earliest = start;
      node.time = node.kind == Kind::Matrix ? matrixCount++ + 0.5 : INFINITY;
      total += node.kind == Kind::Memory ? weight(node.op) : 0;
    }
    for (Node &node : cluster) {
      if (node.kind == Kind::Memory)
        node.time = start + (matrixCount - start) * (done += weight(node.op)) / total;
      if (savesRegisters && isLdsAccess(node.op))
        node.time = matrixCount;
      if (node.kind == Kind::Fetch)
        node.time = node.behind[1] < 0 ? start : std::max(start, nodes[node.behind[1]].time);
    }
  }

  /// The matrix instructions that pass while memory serves this fetch for a wave of each SIMD.
  double transferTime(Operation *fetch) const {
    auto copy = dyn_cast<rock::GlobalLoadToLdsOp>(fetch);
    auto vector = copy ? VectorType() : dyn_cast<VectorType>(fetch->getResult(0).getType());
    int64_t bytes = copy ? copy.getBytes() : vector ? rock::getSizeInBytes(vector) : 4;
    return double(bytes) * chip.waveSize * chip.simdsPerUnit / chip.costs.peakBytes / matrixCycles;
  }

  /// Fetches that came faster would only queue, and hold up their wave. Where memory is slower than
  /// the products they keep together, since a late fetch then costs more.
  void paceFetches() {
    double needed = 0, next = 0;
    for (const Node &node : nodes)
      needed += node.kind == Kind::Fetch ? transferTime(node.op) : 0;
    constexpr double fetchingShare = 0.6;
    double squeeze = std::min(1.0, fetchingShare * matrixCount / needed);
    for (Node &node : nodes)
      if (node.kind == Kind::Fetch)
        next = (node.time = std::max(node.time, next)) + squeeze * transferTime(node.op);
    double limit = matrixCount, sync = matrixCount;
    for (Node &node : llvm::reverse(nodes)) {
      if (node.kind == Kind::Memory && !isLdsAccess(node.op))
        sync = node.time;
      if (node.kind != Kind::Fetch)
        continue;
      limit = isa<rock::GlobalLoadOp>(node.op) ? limit : std::min(limit, sync);
      double earliest =
          std::max(node.earliest, node.behind[1] < 0 ? 0 : nodes[node.behind[1]].time);
      limit = node.time =
          std::max(earliest, std::min(node.time, limit - squeeze * transferTime(node.op)));
    }
  }

  /// The matrix instructions that pass before the node's result can be used.
  double latency(const Node &node) const {
    double ldsCycles = savesRegisters ? 36 : 110, globalCycles = 500;
    if (node.kind == Kind::Memory || node.kind == Kind::Fetch)
      return (node.kind == Kind::Fetch ? globalCycles : ldsCycles) / matrixCycles;
    return node.kind == Kind::Matrix ? 2 : 0;
  }

  /// A block's sum holds registers of its own until it has been scaled and added.
  void hurryScaledSums() {
    for (Node &node : nodes) {
      auto elements = isa<math::FmaOp>(node.op)
                          ? node.op->getOperand(0).getDefiningOp<vector::ToElementsOp>()
                          : nullptr;
      auto product = numbers.find(elements ? elements.getSource().getDefiningOp() : nullptr);
      if (product != numbers.end() && nodes[product->second].kind == Kind::Matrix)
        node.time = nodes[product->second].time + latency(nodes[product->second]) + 1;
    }
  }

  void pullAheadOfUsers() {
    constexpr double closest = 0.25;
    for (Node &node : llvm::reverse(nodes)) {
      // A matrix instruction must not follow at once on the arithmetic that feeds it.
      double needed = node.time - (node.kind == Kind::Matrix);
      for (int operand : node.after)
        if (nodes[operand].kind != Kind::Matrix)
          nodes[operand].time = std::min(nodes[operand].time, needed - latency(nodes[operand]));
      for (int earlier : node.behind)
        if (earlier >= 0)
          nodes[earlier].time = std::min(nodes[earlier].time, node.time - closest);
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
      if (auto *earlier = llvm::find_if(node.behind, isPending); earlier != node.behind.end()) {
        path.push_back(*earlier);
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
  /// Each read in flight holds registers, so each starts just before its use, and the SIMD's
  /// other wave hides the rest of its latency.
  bool savesRegisters;
  Operation *end;
  std::vector<Node> nodes;
  DenseMap<Operation *, int> numbers;
  int matrixCount = 0, matrixCycles = 0;
  bool lastWasMatrix = false;
};

} // namespace

LogicalResult rocmlir::interleave(func::FuncOp function) {
  bool savesRegisters = bool(function->removeAttr(shortOfRegistersAttrName));
  SetVector<Block *> blocks;
  function.walk([&](rock::ClusterEndOp op) { blocks.insert(op->getBlock()); });
  if (blocks.empty())
    return success();
  FailureOr<Target> target = getTarget(function);
  FailureOr<int64_t> threads = failed(target) ? FailureOr<int64_t>() : getBlockSize(function);
  if (failed(threads))
    return failure();
  if (!target->chip->keepsInstructionOrder) {
    function.walk([](rock::ClusterEndOp op) { op.erase(); });
    return success();
  }
  for (Block *block : blocks) {
    SmallVector<Operation *> straight;
    for (Operation *op : llvm::map_to_vector(*block, [](Operation &op) { return &op; })) {
      if (!op->getNumRegions() && !op->hasTrait<OpTrait::IsTerminator>() &&
          !isa<rock::OrderFenceOp>(op))
        straight.push_back(op);
      else
        Interleaver(*target->chip, savesRegisters, std::exchange(straight, {}), op).run();
    }
    if (!isa<scf::ForOp>(block->getParentOp()))
      continue;
    mergeLoadWaits(*block, *target->chip);
    if (*threads > target->chip->waveSize * target->chip->simdsPerUnit)
      yieldBeforeBarriers(*block, *target->chip);
  }
  return success();
}
