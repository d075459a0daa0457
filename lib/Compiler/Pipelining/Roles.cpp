#include "Roles.h"

#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Steps.h"
#include "mlir/Rock/RoleOps.h"
#include "mlir/Rock/ThreadOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace rocmlir;

namespace {

/// The ops and values that some ops need, with the loops and branches around them.
class Slice {
public:
  void add(Operation *op) {
    if (isa<func::FuncOp>(op) || !ops.insert(op).second)
      return;
    add(op->getParentOp());
    auto loop = dyn_cast<scf::ForOp>(op);
    for (Value operand : op->getOperands().drop_back(loop ? loop.getNumResults() : 0))
      add(operand);
  }

  /// One that a single wave cannot run, or null.
  Operation *findObstacle() const {
    for (Operation *op : ops)
      if (!isa<scf::ForOp, scf::IfOp, rock::StageOp, rock::RingFillOp, rock::ExitIfOp,
               rock::TileLoadOp, rock::AllocOp>(op) &&
          (op->getNumRegions() || !isMemoryEffectFree(op)))
        return op;
    return nullptr;
  }

  /// Without stages, and with loops and branches that carry only what is needed.
  void copy(Block &block, OpBuilder &builder) {
    for (Operation &op : block.without_terminator()) {
      if (!ops.contains(&op) || isa<rock::AllocOp>(op))
        continue;
      if (!op.getNumRegions()) {
        builder.clone(op, copies);
        continue;
      }
      SmallVector<Value> kept = keep(op.getResults(), op.getResults());
      copies.map(kept, copyAround(&op, ValueRange(kept).getTypes(), builder));
    }
  }

private:
  void add(Value value) {
    if (!values.insert(value).second)
      return;
    auto argument = dyn_cast<BlockArgument>(value);
    Operation *owner = argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
    add(owner);
    auto loop = dyn_cast<scf::ForOp>(owner);
    if (argument) {
      if (loop && argument != loop.getInductionVar())
        add(loop.getTiedLoopResult(argument));
      return;
    }
    auto result = cast<OpResult>(value);
    if (loop)
      add(loop.getTiedLoopInit(result)->get());
    for (Region &region : owner->getRegions())
      add(region.front().getTerminator()->getOperand(result.getResultNumber()));
  }

  /// Those of `list` that stand for the needed ones of `results`.
  SmallVector<Value> keep(ValueRange list, ValueRange results) const {
    SmallVector<Value> kept;
    for (auto [value, result] : llvm::zip_equal(list, results))
      if (values.contains(result))
        kept.push_back(value);
    return kept;
  }

  SmallVector<Value> lookUp(ValueRange list) const {
    return llvm::map_to_vector(list, [&](Value value) { return copies.lookupOrDefault(value); });
  }

  SmallVector<Value> copyAround(Operation *op, TypeRange types, OpBuilder &builder) {
    auto copyBody = [&](Region &region, OpBuilder &inside) {
      copy(region.front(), inside);
      return lookUp(keep(region.front().getTerminator()->getOperands(), op->getResults()));
    };
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      SmallVector<Value> bounds =
          lookUp({loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
      auto fill = [&](OpBuilder &inside, Location loc, Value counter, ValueRange carried) {
        copies.map(loop.getInductionVar(), counter);
        copies.map(keep(loop.getRegionIterArgs(), loop.getResults()), carried);
        scf::YieldOp::create(inside, loc, copyBody(loop.getRegion(), inside));
      };
      return scf::ForOp::create(builder, op->getLoc(), bounds[0], bounds[1], bounds[2],
                                lookUp(keep(loop.getInitArgs(), loop.getResults())), fill)
          .getResults();
    }
    auto branch = dyn_cast<scf::IfOp>(op);
    if (!branch)
      return copyBody(op->getRegion(0), builder);
    auto twin = scf::IfOp::create(builder, op->getLoc(), types,
                                  copies.lookupOrDefault(branch.getCondition()));
    for (auto [from, to] : llvm::zip_equal(op->getRegions(), twin->getRegions())) {
      OpBuilder inside = OpBuilder::atBlockEnd(&to.emplaceBlock());
      scf::YieldOp::create(inside, op->getLoc(),
                           from.empty() ? SmallVector<Value>() : copyBody(from, inside));
    }
    return twin.getResults();
  }

  DenseSet<Operation *> ops;
  DenseSet<Value> values;
  IRMapping copies;
};

Operation *getStageOrSelf(Operation *op) {
  return isa<rock::StageOp>(op->getParentOp()) ? op->getParentOp() : op;
}

/// Puts an acquire before the readers of what `fill` brings, and a release after them.
LogicalResult surroundReaders(rock::RingFillOp fill) {
  Operation *place = getStageOrSelf(fill);
  SmallVector<Operation *> readers;
  bool follow = true;
  for (Operation *user : fill.getRing().getUsers()) {
    if (user == fill)
      continue;
    Operation *beside = place->getBlock()->findAncestorOpInBlock(*user);
    follow &= beside && place->isBeforeInBlock(beside) &&
              isa<rock::TileMmaAsyncOp, rock::TileMmaWaitOp, rock::LdsReadOp>(user);
    readers.push_back(beside == user->getParentOp() && isa<rock::StageOp>(beside) ? user : beside);
  }
  if (!follow || readers.empty() || !fill.getRing().getDefiningOp<rock::AllocOp>() ||
      !fill.getSignals().getDefiningOp<rock::AllocOp>() || !fill.getSignals().hasOneUse())
    return fill.emitOpError(
        "needs a ring and signals of its own, and products or reads of the ring after it");
  llvm::sort(readers, [](Operation *a, Operation *b) {
    return a->getBlock() == b->getBlock() ? a->isBeforeInBlock(b)
                                          : getStageOrSelf(a)->isBeforeInBlock(getStageOrSelf(b));
  });
  // The copier then fills the rings in the order in which they are needed.
  if (place != fill)
    place->moveBefore(getStageOrSelf(readers.front()));

  // No read can move across an acquire or a release, so those of a block's reads stand together
  // around them. Each value can then be read when it is needed.
  bool isRead = isa<rock::LdsReadOp>(readers.front());
  Operation *first = readers.front();
  for (Operation *op = first; isRead && op; op = op->getPrevNode())
    if (isa<rock::RingAcquireOp>(op) &&
        llvm::any_of(op->getUsers(), llvm::IsaPred<rock::LdsReadOp>))
      first = op;
  ImplicitLocOpBuilder builder(fill.getLoc(), first);
  MemRefType ring = fill.getRing().getType();
  Value slot = rock::RingAcquireOp::create(
      builder, ring.clone(ring.getNumElements() / rock::countSlots(fill.getSignals())),
      fill.getRing(), fill.getSignals());
  fill.getRing().replaceUsesWithIf(slot, [](OpOperand &use) {
    return isa<rock::TileMmaAsyncOp, rock::LdsReadOp>(use.getOwner());
  });
  if (isRead)
    builder.setInsertionPoint(readers.back()->getBlock()->getTerminator());
  else
    builder.setInsertionPointAfter(readers.back());
  rock::RingReleaseOp::create(builder, fill.getRing(), fill.getSignals(), fill.getSharers(),
                              fill.getDistance());
  return success();
}

/// With a wave of its own, no operand of a product waits for a slot of another. The other rings are
/// in no hurry, but those of constants need not wait for the kernel before.
std::vector<Slice> shareOutRings(func::FuncOp function, ArrayRef<rock::RingFillOp> fills,
                                 size_t waves) {
  SmallVector<SmallVector<Operation *>> groups;
  std::array<SmallVector<Operation *>, 2> others;
  for (rock::RingFillOp fill : fills) {
    auto source = dyn_cast<BlockArgument>(fill.getSource());
    bool isConstant = source && source.getOwner() == &function.front() &&
                      function.getArgAttr(source.getArgNumber(), rock::constantAttrName);
    if (llvm::any_of(fill.getRing().getUsers(), llvm::IsaPred<rock::TileMmaWaitOp>))
      groups.push_back({fill});
    else
      others[isConstant].push_back(fill);
  }
  llvm::copy_if(others, std::back_inserter(groups),
                [](const auto &group) { return !group.empty(); });
  std::vector<Slice> slices(std::min(groups.size(), waves));
  for (auto [number, group] : llvm::enumerate(groups))
    for (Operation *fill : group)
      slices[std::min(number, waves - 1)].add(fill);
  return slices;
}

} // namespace

LogicalResult rocmlir::splitRoles(func::FuncOp function) {
  auto registers =
      dyn_cast_or_null<IntegerAttr>(function->removeAttr(rock::tradedRegistersAttrName));
  SmallVector<rock::RingFillOp> fills;
  function.walk([&](rock::RingFillOp fill) {
    if (!fill->getParentOfType<rock::CopierOp>())
      fills.push_back(fill);
  });
  if (fills.empty())
    return success();
  FailureOr<Target> target = getTarget(function);
  if (failed(target))
    return failure();
  if (!target->chip->boxCopy)
    return fills.front().emitOpError("needs a chip that copies boxes");

  SmallVector<Value> signals;
  Block &body = function.front();
  for (rock::RingFillOp fill : fills) {
    if (failed(surroundReaders(fill)))
      return failure();
    signals.push_back(fill.getSignals());
  }
  const CopyAtom &atom = *target->chip->boxCopy;
  std::vector<Slice> slices = shareOutRings(function, fills, atom.copierWaves);
  for (Slice &slice : slices) {
    function.walk([&](rock::ExitIfOp exit) { slice.add(exit); });
    if (Operation *obstacle = slice.findObstacle())
      return obstacle->emitOpError("cannot be left to the copier, which needs it");
  }

  auto builder = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &body);
  auto copier = rock::CopierOp::create(builder, signals, atom.copierWaves * target->chip->waveSize,
                                       registers, slices.size());
  for (auto [slice, wave] : llvm::zip_equal(slices, copier.getWaves())) {
    builder.createBlock(&wave);
    slice.copy(body, builder);
  }
  for (rock::RingFillOp fill : fills) {
    for (Value buffer : {fill.getRing(), fill.getSignals()})
      buffer.getDefiningOp()->moveBefore(copier);
    fill.erase();
  }
  // A signal may be on its way for as long as any wave runs.
  builder.setInsertionPoint(body.getTerminator());
  rock::SendWaitOp::create(builder, signals, /*pending=*/0);
  cleanUp(function);
  return success();
}
