#include "mlir/Rock/RoleOps.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::rock;

#define GET_OP_CLASSES
#include "mlir/Rock/RockRoleOps.cpp.inc"

int64_t rock::countSlots(Value signals) {
  return cast<MemRefType>(signals.getType()).getNumElements() / signalBytes;
}

static bool isLdsBytes(Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  return isLds(type) && type.getElementType().isInteger(8) && type.getRank() == 1;
}

template <typename Op>
static LogicalResult verifyRing(Op op) {
  int64_t slots = countSlots(op.getSignals());
  if (!isLdsBytes(op.getRing()) || !isLdsBytes(op.getSignals()) || slots < 1 ||
      op.getRing().getType().getNumElements() % slots)
    return op.emitOpError() << "needs bytes in LDS: a ring of equal slots, and " << signalBytes
                            << " for the signals of each";
  return success();
}

template <typename Op>
static LogicalResult verifySlot(Op op) {
  if (failed(verifyRing(op)))
    return failure();
  if (!isLdsBytes(op.getSlot()) ||
      op.getSlot().getType().getNumElements() * countSlots(op.getSignals()) !=
          op.getRing().getType().getNumElements())
    return op.emitOpError("gives the bytes of one slot");
  return success();
}

template <typename Op>
static LogicalResult verifyView(Op op) {
  return verifyTileView(op, op.getView(), op.getSymbols().size(), op.getBounds().size());
}

LogicalResult RingFillOp::verify() {
  return failed(verifyRing(*this)) ? failure() : verifyView(*this);
}
LogicalResult RingAcquireOp::verify() { return verifySlot(*this); }
LogicalResult RingClaimOp::verify() { return verifySlot(*this); }
LogicalResult RingReleaseOp::verify() { return verifyRing(*this); }

LogicalResult TileSendOp::verify() {
  RankedTensorType tile = getTile().getType();
  if (!isTile(tile) || !isLdsBytes(getBuffer()) || tile.getDimSize(0) != getShared().getRows() ||
      tile.getDimSize(1) != getShared().getColumns() ||
      getSizeInBytes(tile) != getSizeInBytes(getBuffer().getType()))
    return emitOpError("needs a tile, and a buffer in LDS that holds just that");
  return verifyView(*this);
}
