#include "mlir/MIGraphX/Convolutions.h"

#include "mlir/MIGraphX/Verifiers.h"

using rocmlir::Convolution;

namespace mlir::migraphx {
namespace {

std::optional<int64_t> readInteger(Attribute attribute) {
  auto integer = dyn_cast<IntegerAttr>(attribute);
  return integer ? integer.getValue().trySExtValue() : std::nullopt;
}

/// `count` times `usual` if the op has no such list. A `mayBeHalf` list is said twice.
FailureOr<Convolution::Shape> readList(Operation *op, StringRef name, size_t count, int64_t usual,
                                       bool mayBeHalf = false) {
  if (!op->hasAttr(name))
    return Convolution::Shape(count, usual);
  auto list = op->getAttrOfType<ArrayAttr>(name);
  if (!list || !llvm::all_of(list, [](Attribute item) { return readInteger(item).has_value(); }) ||
      (list.size() != count && (!mayBeHalf || 2 * list.size() != count)))
    return op->emitOpError() << "needs " << count << " integers in `" << name << "`";
  Convolution::Shape numbers;
  for (size_t i = 0; i < count; ++i)
    numbers.push_back(*readInteger(list[i % list.size()]));
  return numbers;
}

/// The group stands just before the axis that it divides.
Convolution::Shape findOrder(Value value, Convolution::Axis divided) {
  ArrayRef<int64_t> strides = getShapedType(value).getStrides();
  auto order = llvm::to_vector(llvm::seq<int64_t>(Convolution::Batch, std::ssize(strides) + 1));
  auto strideOf = [&](int64_t axis) { return strides[axis - 1] ? strides[axis - 1] : INT64_MAX; };
  llvm::sort(order, [&](int64_t a, int64_t b) {
    return std::pair(strideOf(a), b) > std::pair(strideOf(b), a);
  });
  order.insert(llvm::find(order, divided), Convolution::Group);
  return order;
}

LogicalResult verifyTypes(Operation *op) {
  auto elementOf = [](Value value) { return getShapedType(value).getElementType(); };
  Type data = elementOf(op->getOperand(0)), filter = elementOf(op->getOperand(1)),
       result = elementOf(op->getResult(0));
  auto isSmall = [](Type type) { return type.isFloat() && type.getIntOrFloatBitWidth() <= 8; };
  if (isa<QuantConvolutionOp>(op)) {
    if ((data.isInteger(8) && filter.isInteger(8) && result.isInteger(32)) ||
        (isSmall(data) && isSmall(filter) && result.isFloat()))
      return success();
    return op->emitOpError() << "multiplies 8-bit integers into 32-bit ones, or 8-bit floats into "
                             << "floats, not " << data << " and " << filter << " into " << result;
  }
  if (data != result || filter != result)
    return op->emitOpError() << "needs one element type, but has " << data << ", " << filter
                             << " and " << result;
  if (isa<BackwardsDataConvolutionOp>(op) && (!data.isFloat() || isSmall(data)))
    return op->emitOpError() << "takes f32, f16 or bf16, not " << data;
  return success();
}

} // namespace

FailureOr<Convolution> readConvolution(Operation *op) {
  Value dataValue = op->getOperand(0), filterValue = op->getOperand(1);
  ArrayRef<int64_t> data = getShapedType(dataValue).getShape(),
                    filter = getShapedType(filterValue).getShape();
  if (data.size() < 3 || data.size() > 2 + Convolution::mostAxes || filter.size() != data.size())
    return op->emitOpError() << "needs data and a filter of one rank from 3 to 5, not "
                             << data.size() << " and " << filter.size();
  if (Attribute mode = op->getAttr("padding_mode"); mode && readInteger(mode) != 0)
    return op->emitOpError("has automatic padding; give `padding`, and a `padding_mode` of 0");
  size_t count = data.size() - 2;
  FailureOr<Convolution::Shape> strides, dilations, padding;
  if (failed(strides = readList(op, "stride", count, 1)) ||
      failed(dilations = readList(op, "dilation", count, 1)) ||
      failed(padding = readList(op, "padding", 2 * count, 0, /*mayBeHalf=*/true)))
    return failure();

  bool isBackward = isa<BackwardsDataConvolutionOp>(op);
  int64_t groups = op->hasAttr("group") ? readInteger(op->getAttr("group")).value_or(0) : 1;
  if (groups < 1)
    return op->emitOpError("needs a positive integer for `group`");
  for (int64_t channels : {data[1], filter[0]})
    if (channels % groups)
      return op->emitOpError() << "has " << groups << " groups, which do not divide its "
                               << channels << " channels";
  if (isBackward ? data[1] != filter[0] : data[1] / groups != filter[1])
    return op->emitOpError() << "has data of " << data[1] << " channels in " << groups
                             << (groups == 1 ? " group" : " groups")
                             << ", which does not suit a filter of lengths [" << filter << "]";

  Convolution convolution{isBackward, data[0], groups, filter[1], filter[0] / groups};
  for (size_t i = 0; i < count; ++i) {
    rocmlir::WindowAxis axis{data[2 + i],     filter[2 + i], (*strides)[i],
                             (*dilations)[i], (*padding)[i], (*padding)[count + i]};
    auto isSane = [](int64_t number) {
      return number >= 0 && number <= Convolution::largestNumber;
    };
    if (isBackward && llvm::all_of(ArrayRef{axis.input, axis.window, axis.stride, axis.dilation,
                                            axis.low, axis.high},
                                   isSane)) {
      axis.input = axis.stride * (axis.input - 1) + axis.getReach() - axis.low - axis.high;
      if (axis.input < 1)
        return op->emitOpError() << "has padding that leaves nothing of its result on axis " << i;
    }
    convolution.axes.push_back(axis);
  }
  if (std::string fault = convolution.findFault(); !fault.empty())
    return op->emitOpError(fault);
  convolution.orders[Convolution::Filter] = findOrder(filterValue, Convolution::Batch);
  convolution.orders[convolution.getData()] = findOrder(dataValue, Convolution::Channel);
  convolution.orders[convolution.getResult()] = findOrder(op->getResult(0), Convolution::Channel);
  return convolution;
}

LogicalResult detail::verifyConvolution(Operation *op) {
  FailureOr<Convolution> convolution;
  if (failed(verifyLengths(op)) || failed(convolution = readConvolution(op)))
    return failure();
  Convolution::Shape expected = convolution->getShape(convolution->getResult());
  expected[Convolution::Channel] *= convolution->groups;
  expected.erase(expected.begin());
  if (ArrayRef<int64_t> found = getShapedType(op->getResult(0)).getShape();
      found != ArrayRef(expected))
    return op->emitOpError() << "gives lengths [" << expected << "], but its result has [" << found
                             << "]";
  return verifyTypes(op);
}

} // namespace mlir::migraphx
