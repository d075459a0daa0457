// Carries fragments across the edges of loops and branches in the pieces that they already have,
// so that a load in flight is not waited for and an accumulator stays in its registers.

#include "Lowering.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace rocmlir;

ThreadwiseLowering::Packets ThreadwiseLowering::choosePackets(Value value) {
  if (!fragments.contains(value))
    return {};
  ArrayRef<Element> rest = fragments[value];
  if (int width = accumulatorWidths.lookup(value.getType()))
    return Packets(rest.size() / width, width);
  Packets packets;
  for (; !rest.empty(); rest = rest.drop_front(packets.back())) {
    size_t run = 1;
    while (run < rest.size() && rest[run].source == rest[0].source &&
           rest[run].index == rest[0].index + int(run))
      ++run;
    packets.push_back(run);
  }
  return packets;
}

/// LLVM takes vectors of narrow elements apart at a block's edge, so they cross it as dwords.
static Type carrierType(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  int64_t bits = vector ? vector.getElementTypeBitWidth() : 32;
  if (bits >= 32 || bits < 8 || vector.getNumElements() * bits % 32)
    return type;
  return VectorType::get(vector.getNumElements() * bits / 32,
                         IntegerType::get(type.getContext(), 32));
}

static Value reinterpret(ImplicitLocOpBuilder &builder, Value value, Type type) {
  if (auto cast = value.getDefiningOp<vector::BitCastOp>())
    value = cast.getSource();
  return value.getType() == type
             ? value
             : vector::BitCastOp::create(builder, cast<VectorType>(type), value);
}

SmallVector<Value> ThreadwiseLowering::flatten(ValueRange values, ArrayRef<Packets> packets) {
  SmallVector<Value> pieces;
  for (auto [value, sizes] : llvm::zip_equal(values, packets)) {
    if (sizes.empty())
      pieces.push_back(value);
    size_t first = 0;
    for (int size : sizes) {
      Value piece = packer.pack(
          builder, ArrayRef(fragments[value]).slice(std::exchange(first, first + size), size));
      pieces.push_back(reinterpret(builder, piece, carrierType(piece.getType())));
    }
  }
  return pieces;
}

void ThreadwiseLowering::unflatten(ValueRange values, ArrayRef<Packets> packets,
                                   ValueRange pieces) {
  auto piece = pieces.begin();
  for (auto [value, sizes] : llvm::zip_equal(values, packets)) {
    if (sizes.empty())
      value.replaceAllUsesWith(*piece++);
    for (int size : sizes)
      appendElements(fragments[value],
                     reinterpret(builder, *piece++, vectorOf(getElementTypeOrSelf(value), size)));
  }
}

LogicalResult ThreadwiseLowering::lower(scf::ForOp op) {
  auto packets =
      llvm::map_to_vector(op.getInitArgs(), [&](Value value) { return choosePackets(value); });
  auto loop = scf::ForOp::create(builder, op.getLowerBound(), op.getUpperBound(), op.getStep(),
                                 flatten(op.getInitArgs(), packets));
  loop->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  Block *body = loop.getBody();
  body->getOperations().splice(body->end(), op.getBody()->getOperations());
  op.getInductionVar().replaceAllUsesWith(loop.getInductionVar());
  builder.setInsertionPointToStart(body);
  unflatten(op.getRegionIterArgs(), packets, loop.getRegionIterArgs());
  if (failed(lower(*body)))
    return failure();
  Operation *yield = body->getTerminator();
  builder.setInsertionPoint(yield);
  yield->setOperands(flatten(yield->getOperands(), packets));
  builder.setInsertionPoint(op);
  unflatten(op.getResults(), packets, loop.getResults());
  return success();
}

LogicalResult ThreadwiseLowering::lower(scf::IfOp op) {
  if (failed(lower(*op.thenBlock())) || failed(lower(*op.elseBlock())))
    return failure();
  auto packets = llvm::map_to_vector(op.elseYield().getOperands(),
                                     [&](Value value) { return choosePackets(value); });
  for (scf::YieldOp yield : {op.thenYield(), op.elseYield()}) {
    builder.setInsertionPoint(yield);
    yield->setOperands(flatten(yield.getOperands(), packets));
  }
  builder.setInsertionPoint(op);
  auto branch = scf::IfOp::create(builder, op.thenYield().getOperandTypes(), op.getCondition());
  branch->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  branch.getThenRegion().takeBody(op.getThenRegion());
  branch.getElseRegion().takeBody(op.getElseRegion());
  unflatten(op.getResults(), packets, branch.getResults());
  return success();
}
