#include "Fragment.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace rocmlir;

Type rocmlir::vectorOf(Type element, int64_t count) {
  return count == 1 ? element : VectorType::get(count, element);
}

void rocmlir::appendElements(Fragment &fragment, Value value) {
  auto type = dyn_cast<VectorType>(value.getType());
  for (int index = 0; index < (type ? type.getNumElements() : 1); ++index)
    fragment.push_back({value, index});
}

Value Packer::scalar(Element element) {
  if (!isa<VectorType>(element.source.getType()))
    return element.source;
  auto [entry, isNew] = unpacked.try_emplace(element.source);
  if (isNew) {
    OpBuilder builder(element.source.getContext());
    builder.setInsertionPointAfterValue(element.source);
    entry->second =
        vector::ToElementsOp::create(builder, element.source.getLoc(), element.source).getResults();
  }
  return entry->second[element.index];
}

Value Packer::pack(ImplicitLocOpBuilder &builder, ArrayRef<Element> elements) {
  if (elements.size() == 1)
    return scalar(elements[0]);
  Value first = elements.front().source, last = elements.back().source;
  auto type = cast<VectorType>(vectorOf(getElementTypeOrSelf(first), elements.size()));
  auto firstType = dyn_cast<VectorType>(first.getType());
  if (firstType && firstType == last.getType() && llvm::all_of(elements, [&](Element element) {
        return element.source == first || element.source == last;
      })) {
    auto mask = llvm::map_to_vector(elements, [&](Element element) {
      return element.index + (element.source == first ? 0 : firstType.getNumElements());
    });
    if (llvm::equal(mask, llvm::seq(firstType.getNumElements())))
      return first;
    return vector::ShuffleOp::create(builder, first, last, mask);
  }
  if (TypedAttr constant;
      !firstType && matchPattern(first, m_Constant(&constant)) &&
      llvm::all_of(elements, [&](Element element) { return element.source == first; }))
    return arith::ConstantOp::create(builder, SplatElementsAttr::get(type, constant));
  return vector::FromElementsOp::create(
      builder, type,
      llvm::map_to_vector(elements, [&](Element element) { return scalar(element); }));
}

SmallVector<Value> Packer::toDwords(ImplicitLocOpBuilder &builder, ArrayRef<Element> elements) {
  size_t count = 32 / getElementTypeOrSelf(elements.front().source).getIntOrFloatBitWidth();
  Type i32 = builder.getI32Type();
  SmallVector<Value> dwords;
  for (; !elements.empty(); elements = elements.drop_front(count)) {
    Value piece = pack(builder, elements.take_front(count));
    dwords.push_back(
        count == 1 ? builder.createOrFold<arith::BitcastOp>(i32, piece)
                   : scalar({vector::BitCastOp::create(builder, VectorType::get(1, i32), piece)}));
  }
  return dwords;
}

Fragment rocmlir::fromDwords(ImplicitLocOpBuilder &builder, ArrayRef<Value> dwords, Type element) {
  int64_t count = 32 / element.getIntOrFloatBitWidth();
  Fragment result;
  // Four at a time, as the widest accesses and most matrix operands take them.
  for (size_t width = dwords.size() % 4 ? 1 : 4; !dwords.empty(); dwords = dwords.drop_front(width))
    appendElements(
        result, vector::BitCastOp::create(builder, VectorType::get(count * width, element),
                                          vector::FromElementsOp::create(
                                              builder, VectorType::get(width, builder.getI32Type()),
                                              dwords.take_front(width))));
  return result;
}
