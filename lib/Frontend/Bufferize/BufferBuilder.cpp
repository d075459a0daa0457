#include "rocmlir/Frontend/BufferBuilder.h"

#include "mlir/Rock/TransformBuilder.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace rocmlir;

Value BufferBuilder::constant(Type type, double value) {
  if (isa<FloatType>(type))
    return arith::ConstantOp::create(*this, getFloatAttr(type, value));
  return arith::ConstantOp::create(*this, getIntegerAttr(type, int64_t(value)));
}

Value BufferBuilder::index(int64_t value) { return arith::ConstantIndexOp::create(*this, value); }

Value BufferBuilder::convert(Value scalar, Type type) {
  Type from = scalar.getType();
  if (from == type)
    return scalar;
  if (from.isIndex() || type.isIndex()) {
    if (isa<FloatType>(from) || isa<FloatType>(type))
      return convert(convert(scalar, getI64Type()), type);
    return arith::IndexCastOp::create(*this, type, scalar);
  }
  // Two floats of one width meet in f32.
  if (isa<FloatType>(from) && isa<FloatType>(type) &&
      from.getIntOrFloatBitWidth() == type.getIntOrFloatBitWidth())
    return convert(convert(scalar, getF32Type()), type);
  return convertScalarToDtype(*this, getLoc(), scalar, type, from.isInteger(1));
}

Value BufferBuilder::alloc(ArrayRef<int64_t> shape, Type elementType) {
  return memref::AllocOp::create(*this, MemRefType::get(shape, elementType));
}

void BufferBuilder::map(ValueRange inputs, Value output, ElementFunction element) {
  size_t rank = getShape(output).size();
  SmallVector<AffineMap> maps(inputs.size() + 1, getMultiDimIdentityMap(rank));
  SmallVector<utils::IteratorType> iterators(rank, utils::IteratorType::parallel);
  auto generic = linalg::GenericOp::create(*this, inputs, output, maps, iterators);

  // The body is built once the op is in place, so that `element` can reach the module.
  InsertionGuard guard(*this);
  Block *body = createBlock(&generic.getRegion());
  for (Value operand : generic->getOperands())
    body->addArgument(getElementType(operand), getLoc());
  Value result = element(body->getArguments().drop_back());
  linalg::YieldOp::create(*this, convert(result, getElementType(output)));
}

Value BufferBuilder::mapToNew(ValueRange inputs, Type elementType, ElementFunction element) {
  Value output = alloc(getShape(inputs.front()), elementType);
  map(inputs, output, element);
  return output;
}

static Value first(ValueRange elements) { return elements.front(); }

void BufferBuilder::convertInto(Value input, Value output) { map(input, output, first); }

Value BufferBuilder::convertToNew(Value input, Type elementType) {
  return mapToNew(input, elementType, first);
}

void BufferBuilder::fill(Value output, double value) {
  map({}, output, [&](ValueRange) { return constant(getElementType(output), value); });
}

Value BufferBuilder::reshape(Value buffer, ArrayRef<int64_t> shape) {
  return rock::reshapeView(*this, getLoc(), buffer, shape);
}

Value BufferBuilder::broadcast(Value buffer, ArrayRef<int64_t> shape) {
  return rock::broadcastView(*this, getLoc(), buffer, shape);
}

Value BufferBuilder::repeat(Value buffer, int64_t axis, int64_t count) {
  return rock::repeatView(*this, getLoc(), buffer, axis, count);
}

Value BufferBuilder::transposeIf(bool transposed, Value buffer) {
  auto order = llvm::to_vector(llvm::seq<int64_t>(getShape(buffer).size()));
  if (transposed)
    std::swap(order.end()[-2], order.end()[-1]);
  return rock::transposeView(*this, getLoc(), buffer, order);
}
