#include "WaveHints.h"

#include "mlir/Rock/ThreadOps.h"
#include "mlir/Rock/TileOps.h"

using namespace mlir;
using namespace rocmlir;

namespace {

/// The accesses of one kind, which finish in order.
struct Queue {
  /// Cycles after which an access is taken to have finished, and the most that a wait can leave.
  double latency;
  size_t deepest;
  SmallVector<double> issued;
  size_t awaited = 0;

  /// How many to leave in flight so that the first `needed` finish, if that saves later waits.
  std::optional<int> await(size_t needed, double now) {
    if (needed <= awaited)
      return std::nullopt;
    size_t old = llvm::upper_bound(issued, now - latency) - issued.begin();
    awaited = std::max(needed, old);
    size_t left = issued.size() - awaited;
    return old > needed && left <= deepest ? std::optional<int>(left) : std::nullopt;
  }
};

} // namespace

void rocmlir::mergeLoadWaits(Block &block, const Chip &chip) {
  Queue lds{.latency = 96, .deepest = 14}, global{.latency = 600, .deepest = 62};
  // For each value, how many accesses of each queue must have finished.
  DenseMap<Operation *, std::array<size_t, 2>> needs;
  double now = 0;
  for (Operation &op : block) {
    std::array<size_t, 2> needed{};
    for (Value operand : op.getOperands())
      for (int kind : {0, 1})
        needed[kind] = std::max(needed[kind], needs.lookup(operand.getDefiningOp())[kind]);
    auto mma = dyn_cast<rock::MmaOp>(op);
    if (mma || isa<rock::LdsStoreOp>(op)) {
      OpBuilder builder(&op);
      auto attr = [&](std::optional<int> left) {
        return left ? builder.getI32IntegerAttr(*left) : nullptr;
      };
      IntegerAttr inLds = attr(lds.await(needed[0], now)),
                  inGlobal = attr(global.await(needed[1], now));
      if (inLds || inGlobal) {
        rock::LoadWaitOp::create(builder, op.getLoc(), inLds, inGlobal);
        rock::OrderFenceOp::create(builder, op.getLoc());
      }
    }
    if (const MmaAtom *atom = mma ? chip.findAtom(mma.getAtom()) : nullptr)
      now += atom->cycles;
    if (isa<rock::LdsLoadOp, rock::LdsStoreOp, rock::LaneReadOp>(op)) {
      lds.issued.push_back(now);
      needed = {lds.issued.size(), 0};
    } else if (isa<rock::GlobalLoadOp, rock::GlobalLoadToLdsOp, rock::GlobalStoreOp>(op)) {
      global.issued.push_back(now);
      needed = {0, global.issued.size()};
    } else if (isa<rock::LDSBarrierOp>(op)) {
      lds.awaited = lds.issued.size();
    }
    needs[&op] = needed;
  }
}

void rocmlir::yieldBeforeBarriers(Block &loopBody, const Chip &chip) {
  // Between two barriers the priority steps down, from and to these shares of the products.
  constexpr double firstShare = 0.05, lastShare = 0.75;
  constexpr size_t mostLevels = 3, fewestProducts = 8, cyclesPerLevel = 160;
  SmallVector<Operation *> products;
  SmallVector<std::pair<Operation *, size_t>> barriers;
  for (Operation &op : loopBody) {
    if (isa<rock::MmaOp>(op))
      products.push_back(&op);
    else if (isa<rock::LDSBarrierOp>(op))
      barriers.emplace_back(&op, products.size());
  }
  for (auto [number, barrier] : llvm::enumerate(barriers)) {
    auto [op, first] = barrier;
    size_t end = number + 1 < barriers.size() ? barriers[number + 1].second
                                              : barriers[0].second + products.size();
    if (end - first < fewestProducts)
      continue;
    const MmaAtom *atom = chip.findAtom(cast<rock::MmaOp>(products[0]).getAtom());
    if (!atom)
      continue;
    auto setBefore = [&](double share, int level) {
      Operation *product = products[(first + size_t(share * (end - first))) % products.size()];
      OpBuilder builder(product);
      rock::PriorityOp::create(builder, product->getLoc(), level);
    };
    int levels = std::clamp<size_t>((end - first) * atom->cycles / cyclesPerLevel, 1, mostLevels);
    setBefore(firstShare, levels);
    for (int level = levels - 1; level >= 0; --level)
      setBefore(lastShare * (levels - level) / levels, level);
  }
}
