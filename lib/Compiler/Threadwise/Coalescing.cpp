#include "Coalescing.h"

#include "lib/Compiler/Common/Views.h"
#include "mlir/Rock/ThreadOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace rocmlir;

std::optional<Coalescing> Coalescing::find(const Chip &chip, const Layout &layout, int axis,
                                           int64_t run, int64_t step, int64_t elementBytes,
                                           bool isStore) {
  SmallVector<Digit> registers(layout.registers.primes()), threads(layout.threads.primes());
  size_t bits = llvm::Log2_32(chip.waveSize);
  if (!chip.coalescesNeighbours || threads.size() < bits || elementBytes > 4 ||
      layout.registers.count() * elementBytes % 4)
    return std::nullopt;
  MutableArrayRef<Digit> lanes = MutableArrayRef(threads).take_front(bits);
  Digit *next = llvm::find(lanes, Digit{2, axis, run * step});
  if (next == lanes.end() || lanes[0].axis != 1 - axis ||
      llvm::any_of(lanes, [](const Digit &digit) { return digit.size != 2; }))
    return std::nullopt;

  Coalescing result;
  constexpr int64_t widestBytes = 16, lanesInRow = 16;
  int64_t distance = int64_t(1) << (next - lanes.begin());
  Digit *partner = llvm::find(registers, Digit{2, axis, run * step * chip.waveSize / distance});
  if (isStore && chip.swapsLaneRows && distance >= lanesInRow && partner != registers.end() &&
      run * elementBytes * 2 == widestBytes) {
    int64_t apart = 1;
    for (const Digit &digit : ArrayRef(registers.begin(), partner))
      apart *= digit.size;
    if (apart * elementBytes % 4 == 0) {
      std::swap(*next, *partner);
      result.swappedLanes = distance;
      result.swappedRegisters = apart * elementBytes / 4;
    }
  }
  result.laneBits = llvm::to_vector(llvm::seq<int>(bits));
  llvm::sort(result.laneBits, [&](int a, int b) {
    auto key = [&](int bit) { return std::tuple(lanes[bit].axis != axis, lanes[bit].stride, bit); };
    return key(a) < key(b);
  });
  for (const Digit &digit : registers)
    result.inMemory.registers.append(digit);
  for (size_t bit = 0; bit < threads.size(); ++bit)
    result.inMemory.threads.append(threads[bit < bits ? result.laneBits[bit] : bit]);
  return result;
}

/// Each lane takes the dwords of the lane whose bit `from[i]` is its own bit i.
static void permuteLanes(ImplicitLocOpBuilder &builder, MutableArrayRef<Value> dwords,
                         ArrayRef<int> from, Value threadId) {
  Expr thread = Expr::variable(0, 1 << 10), lane;
  for (size_t bit = 0, count; bit < from.size(); bit += count) {
    for (count = 1; bit + count < from.size() && from[bit + count] == from[bit] + int(count);)
      ++count;
    lane = lane + thread.floorDiv(1 << bit).mod(1 << count) * (1 << from[bit]);
  }
  Value source = emitExpr(builder, lane, builder.getI32Type(), [&](unsigned) { return threadId; });
  for (Value &dword : dwords)
    dword = rock::LaneReadOp::create(builder, dword.getType(), dword, source);
}

Fragment Coalescing::beforeStore(ImplicitLocOpBuilder &builder, Packer &packer,
                                 const Fragment &tile, Value threadId) const {
  SmallVector<Value> dwords = packer.toDwords(builder, tile);
  for (size_t i = 0; swappedLanes && i < dwords.size(); ++i) {
    if (i / swappedRegisters % 2)
      continue;
    Value &low = dwords[i], &high = dwords[i + swappedRegisters];
    auto swap =
        rock::LaneSwapOp::create(builder, low.getType(), low.getType(), low, high, swappedLanes);
    low = swap.getNewLow();
    high = swap.getNewHigh();
  }
  permuteLanes(builder, dwords, laneBits, threadId);
  return fromDwords(builder, dwords, getElementTypeOrSelf(tile.front().source));
}

static SmallVector<int> inverseOrder(ArrayRef<int> places) {
  SmallVector<int> inverse(places.size());
  for (auto [bit, place] : llvm::enumerate(places))
    inverse[place] = bit;
  return inverse;
}

Fragment Coalescing::afterLoad(ImplicitLocOpBuilder &builder, Packer &packer, const Fragment &tile,
                               Value threadId) const {
  SmallVector<Value> dwords = packer.toDwords(builder, tile);
  permuteLanes(builder, dwords, inverseOrder(laneBits), threadId);
  return fromDwords(builder, dwords, getElementTypeOrSelf(tile.front().source));
}

Fragment rocmlir::reorderLanes(ImplicitLocOpBuilder &builder, Packer &packer, const Fragment &tile,
                               ArrayRef<int> places, Value threadId) {
  Type element = getElementTypeOrSelf(tile.front().source);
  auto move = [&](Value source) {
    Fragment whole;
    appendElements(whole, source);
    while (whole.size() * element.getIntOrFloatBitWidth() % 32)
      whole.push_back({arith::ConstantOp::create(builder, builder.getZeroAttr(element))});
    SmallVector<Value> dwords = packer.toDwords(builder, whole);
    permuteLanes(builder, dwords, inverseOrder(places), threadId);
    return fromDwords(builder, dwords, element);
  };
  DenseMap<Value, Fragment> moved;
  return llvm::map_to_vector(tile, [&](Element own) {
    Fragment &whole = moved[own.source];
    if (whole.empty())
      whole = move(own.source);
    return whole[own.index];
  });
}
