#include "OpWriter.h"

#include "mlir/AsmParser/AsmParser.h"

using namespace rocmlir;
using namespace rocmlir::model;

static Integers withAxis(const Integers &shape) { return shape.empty() ? Integers{1} : shape; }

static Integers join(Integers shape, const Integers &more) {
  llvm::append_range(shape, more);
  return shape;
}

mlir::Type OpWriter::getElementType(Type type) {
  if (type->isFloat())
    return mlir::parseType(type->name, builder.getContext());
  return builder.getIntegerType(type->bits,
                                type == boolean || type->kind == ElementType::Kind::Signed);
}

mlir::Type OpWriter::getType(const Integers &shape, Type type) {
  Integers lengths = withAxis(shape);
  return mlir::migraphx::MIXRShapedType::get(builder.getContext(), lengths,
                                             getRowMajorStrides(lengths), getElementType(type));
}

Operand OpWriter::emit(llvm::StringRef op, const std::vector<Operand> &operands,
                       const Integers &shape, Type type,
                       llvm::ArrayRef<mlir::NamedAttribute> attributes) {
  mlir::OperationState state(builder.getLoc(), ("migraphx." + op).str());
  for (const Operand &operand : operands)
    state.addOperands(operand.value);
  state.addTypes(getType(shape, type));
  state.addAttributes(attributes);
  return {builder.create(state)->getResult(0), type};
}

Operand OpWriter::convert(const Operand &value, Type type) {
  if (value.type == type)
    return value;
  // As in ONNX, a wide float overflows to infinity, where it shows, and an integer wraps.
  bool saturates = type->isFloat() ? type->bits == 8 : value.type->isFloat();
  mlir::NamedAttrList attributes;
  if (type == boolean)
    attributes.set("target_type", builder.getI64IntegerAttr(0));
  else if (!saturates)
    attributes.set("saturate", builder.getBoolAttr(false));
  return emit("convert", {value}, value.shape(), type, attributes);
}

Operand OpWriter::reshape(const Operand &value, const Integers &shape) {
  if (value.shape() == withAxis(shape))
    return value;
  return emit("reshape", {value}, shape, value.type, list("dims", withAxis(shape)));
}

Operand OpWriter::broadcast(const Operand &value, const Integers &shape) {
  if (value.shape() == withAxis(shape))
    return value;
  return emit("multibroadcast", {value}, shape, value.type, list("out_lens", shape));
}

Operand OpWriter::literal(const Tensor &tensor) {
  mlir::Type element = getElementType(tensor.type);
  mlir::Attribute first = tensor.type->isFloat()
                              ? mlir::Attribute(builder.getFloatAttr(element, tensor.getReal(0)))
                              : builder.getIntegerAttr(element, tensor.getInteger(0));
  return emit(
      "literal", {}, {1}, tensor.type,
      {{"value", mlir::DenseElementsAttr::get(mlir::RankedTensorType::get(1, element), first)}});
}

Operand OpWriter::fill(double value, const Integers &shape) {
  Tensor scalar = Tensor::zeros(f32, {});
  scalar.setReal(0, value);
  return broadcast(literal(scalar), shape);
}

Operand OpWriter::transpose(const Operand &value, const Integers &order) {
  Integers shape;
  for (Integers lengths = value.shape(); int64_t axis : order)
    shape.push_back(lengths[axis]);
  return emit("transpose", {value}, shape, value.type, list("permutation", order));
}

Operand OpWriter::swapLastAxes(const Operand &value) {
  Integers order = iota(std::ssize(value.shape()));
  std::swap(order.end()[-2], order.back());
  return transpose(value, order);
}

Operand OpWriter::swapHalves(const Operand &value, int64_t half) {
  Integers shape = value.shape(), halves = shape;
  halves.back() /= 2 * half;
  halves = join(halves, {2, half});
  return reshape(emit("reverse", {reshape(value, halves)}, halves, value.type,
                      list("axes", {std::ssize(shape)})),
                 shape);
}

Operand OpWriter::saturate(const Operand &value, const Operand &least, const Operand &most) {
  return apply("min_number", apply("max_number", value, least), most);
}

Operand OpWriter::encode(Operand steps, const std::optional<Operand> &zero, Type type) {
  // From here on f32 holds only whole numbers, so the sum rounds and its low bits are the code.
  // Instructions that round and convert are several times slower.
  constexpr double wholeNumbers = 0x1.8p23;
  Integers shape = steps.shape();
  if (!type->isFloat())
    steps = apply("add", steps, fill(wholeNumbers, shape));
  if (zero)
    steps = apply("add", steps, *zero);
  if (type->isFloat())
    return convert(steps, type);
  Operand least = fill(wholeNumbers + type->lowest(), shape);
  steps = saturate(steps, least, fill(wholeNumbers + type->largest(), shape));
  return convert(emit("bit_cast", {steps}, shape, i32), type);
}

Operand OpWriter::convolve(const Windows &windows, const Operand &data, const Operand &weights,
                           Type type) {
  Integers shape = data.shape();
  int64_t batch = shape[0], groups = shape[1], channels = shape[2],
          filters = weights.shape().back();
  std::vector<Operand> operands{
      reshape(data, join({batch, groups * channels}, windows.lengths)),
      reshape(swapLastAxes(weights), join({groups * filters, channels}, windows.taps))};
  Operand result =
      emit(data.type->bits == 8 ? "quant_convolution" : "convolution", operands,
           join({batch, groups * filters}, windows.places), type,
           {list("dilation", windows.dilations), number("group", groups),
            list("padding", join(windows.before, windows.after)), list("stride", windows.strides)});
  return swapLastAxes(reshape(result, {batch, groups, filters, multiplyAll(windows.places)}));
}
