// Carries fragments across the edges of loops and branches in the pieces that they already have,
// so that a load in flight is not waited for and an accumulator stays in its registers.

#include "Lowering.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace rocmlir;

static Fragment withoutRepeats(const Fragment &fragment, ArrayRef<int> originals) {
  Fragment kept;
  for (auto [reg, original] : llvm::enumerate(originals))
    if (int(reg) == original)
      kept.push_back(fragment[reg]);
  return kept;
}

ThreadwiseLowering::Packets ThreadwiseLowering::choosePackets(Value value,
                                                              SmallVector<int> originals) {
  if (!fragments.contains(value))
    return {};
  int count = fragments[value].size(), width = accumulatorWidths.lookup(value.getType());
  if (originals.empty() || width)
    originals = llvm::to_vector(llvm::seq(count));
  if (width)
    return {SmallVector<int>(count / width, width), originals};
  Fragment kept = withoutRepeats(fragments[value], originals);
  SmallVector<int> sizes;
  for (ArrayRef<Element> rest = kept; !rest.empty(); rest = rest.drop_front(sizes.back())) {
    size_t run = 1;
    while (run < rest.size() && rest[run].source == rest[0].source &&
           rest[run].index == rest[0].index + int(run))
      ++run;
    sizes.push_back(run);
  }
  return {sizes, originals};
}

/// A loaded tile repeats a scale for its whole block, and a byte for both of its halves. Empty
/// unless the carried value is such a tile in every iteration.
SmallVector<int> ThreadwiseLowering::findCarriedOriginals(scf::ForOp loop, unsigned number) {
  SmallVector<Value> starts;
  Value source = loop.getRegionIterArg(number);
  while (llvm::is_contained(loop.getRegionIterArgs(), source) &&
         starts.size() < loop.getNumRegionIterArgs()) {
    starts.push_back(loop.getTiedLoopInit(cast<BlockArgument>(source))->get());
    source = loop.getTiedLoopYieldedValue(cast<BlockArgument>(source))->get();
  }
  auto load = source.getDefiningOp<rock::TileLoadOp>();
  if (!load)
    return {};
  SmallVector<int> originals = findOriginals(load);
  for (Value start : starts)
    for (auto [element, original] : llvm::zip(fragments[start], originals))
      if (const Element &same = fragments[start][original];
          element.source != same.source || element.index != same.index)
        return {};
  return originals;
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
  for (auto [value, packet] : llvm::zip_equal(values, packets)) {
    if (packet.sizes.empty()) {
      pieces.push_back(value);
      continue;
    }
    Fragment kept = withoutRepeats(fragments[value], packet.originals);
    size_t first = 0;
    for (int size : packet.sizes) {
      Value piece =
          packer.pack(builder, ArrayRef(kept).slice(std::exchange(first, first + size), size));
      pieces.push_back(reinterpret(builder, piece, carrierType(piece.getType())));
    }
  }
  return pieces;
}

void ThreadwiseLowering::unflatten(ValueRange values, ArrayRef<Packets> packets,
                                   ValueRange pieces) {
  auto piece = pieces.begin();
  for (auto [value, packet] : llvm::zip_equal(values, packets)) {
    if (packet.sizes.empty()) {
      value.replaceAllUsesWith(*piece++);
      continue;
    }
    Fragment kept, all;
    for (int size : packet.sizes)
      appendElements(kept,
                     reinterpret(builder, *piece++, vectorOf(getElementTypeOrSelf(value), size)));
    const Element *next = kept.begin();
    for (int original : packet.originals)
      all.push_back(original == std::ssize(all) ? *next++ : Element(all[original]));
    fragments[value] = all;
  }
}

LogicalResult ThreadwiseLowering::lower(scf::ForOp op) {
  SmallVector<Packets> packets;
  for (auto [number, start] : llvm::enumerate(op.getInitArgs()))
    packets.push_back(choosePackets(start, findCarriedOriginals(op, number)));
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
