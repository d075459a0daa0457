#include "mlir/Rock/Convolutions.h"

#include "mlir/Rock/Extents.h"

using namespace mlir;
using namespace mlir::rock;
using rocmlir::Convolution;

namespace {

struct OperandNames {
  StringLiteral operand, layout;
  StringLiteral axes[Convolution::FirstSpace + Convolution::mostAxes];
  /// Of the first two axes of space.
  StringLiteral older[2];
};

constexpr OperandNames names[] = {
    {"filter", "filter_layout", {"g", "k", "c", "0", "1", "2"}, {"y", "x"}},
    {"input", "input_layout", {"gi", "ni", "ci", "0i", "1i", "2i"}, {"hi", "wi"}},
    {"output", "output_layout", {"go", "no", "ko", "0o", "1o", "2o"}, {"ho", "wo"}}};

ArrayRef<int64_t> shapeOf(Value value) { return cast<ShapedType>(value.getType()).getShape(); }

FailureOr<Convolution::Shape> readOrder(Operation *op, const OperandNames &own, size_t rank) {
  ArrayRef<StringLiteral> known = ArrayRef(own.axes).take_front(rank);
  Convolution::Shape order;
  for (StringRef name : op->getAttrOfType<ArrayAttr>(own.layout).getAsValueRange<StringAttr>()) {
    const auto *older = llvm::find(own.older, name);
    order.push_back(older != std::end(own.older) ? Convolution::FirstSpace + (older - own.older)
                                                 : llvm::find(known, name) - known.begin());
  }
  auto all = llvm::seq<int64_t>(rank);
  if (!std::is_permutation(order.begin(), order.end(), all.begin(), all.end()))
    return op->emitOpError() << "needs each of " << llvm::join(known, ", ") << " once in "
                             << own.layout;
  return order;
}

FailureOr<Convolution::Shape> readIntegers(Operation *op, StringRef name, size_t count) {
  auto list = op->getAttrOfType<ArrayAttr>(name);
  if (list.size() != count || !llvm::all_of(list, llvm::IsaPred<IntegerAttr>))
    return op->emitOpError() << "needs " << count << " integers in " << name;
  return Convolution::Shape(llvm::map_range(list.getAsValueRange<IntegerAttr>(), clampToInt64));
}

} // namespace

FailureOr<Convolution> rock::readConvolution(Operation *op) {
  using enum Convolution::Axis;
  using enum Convolution::Operand;
  Convolution convolution{.isBackward = isa<ConvBwdDataOp>(op)};
  size_t rank = shapeOf(op->getOperand(Filter)).size();
  std::array<Convolution::Shape, 3> shapes;
  for (auto [operand, own, order, shape] :
       llvm::zip_equal(op->getOperands(), names, convolution.orders, shapes)) {
    ArrayRef<int64_t> stored = shapeOf(operand);
    if (stored.size() != rank || (rank != 5 && rank != 6))
      return op->emitOpError() << "needs operands that all have rank 5, or all rank 6, but its "
                               << own.operand << " has rank " << stored.size();
    FailureOr<Convolution::Shape> read = readOrder(op, own, rank);
    if (failed(read))
      return failure();
    order = *read;
    shape.resize(rank);
    for (auto [axis, length] : llvm::zip_equal(order, stored)) {
      shape[axis] = length;
      if (ShapedType::isDynamic(length) && (axis != Batch || &own == &names[Filter]))
        return op->emitOpError("may have a length `?` only for its batch");
    }
  }

  size_t count = rank - FirstSpace;
  FailureOr<Convolution::Shape> strides, dilations, padding;
  if (failed(strides = readIntegers(op, "strides", count)) ||
      failed(dilations = readIntegers(op, "dilations", count)) ||
      failed(padding = readIntegers(op, "padding", 2 * count)))
    return failure();
  convolution.batch = shapes[Input][Batch];
  convolution.groups = shapes[Filter][Group];
  convolution.outChannels = shapes[Filter][Batch];
  convolution.inChannels = shapes[Filter][Channel];
  for (size_t i = 0; i < count; ++i)
    convolution.axes.push_back({shapes[Input][FirstSpace + i], shapes[Filter][FirstSpace + i],
                                (*strides)[i], (*dilations)[i], (*padding)[2 * i],
                                (*padding)[2 * i + 1]});
  if (auto backward = dyn_cast<ConvBwdDataOp>(op); backward && backward.getUsesV4R1() == true)
    convolution.phase = clampToInt64(backward.getKernelId().value_or(APInt()));
  if (std::string fault = convolution.findFault(); !fault.empty())
    return op->emitOpError(fault);
  if (convolution.phase && op->getNumResults() &&
      llvm::any_of(*strides, [](int64_t stride) { return stride > 1; }))
    return op->emitOpError("writes only one phase of its input, so it needs memrefs, not tensors");

  for (Convolution::Operand operand : {Input, Output})
    for (auto [name, found, expected] :
         llvm::zip(names[operand].axes, shapes[operand], convolution.getShape(operand)))
      if (found != expected && ShapedType::isStatic(found) && ShapedType::isStatic(expected))
        return op->emitOpError() << "has " << found << " along '" << name << "' of its "
                                 << names[operand].operand
                                 << ", but its other operands and its attributes make that "
                                 << expected;
  return convolution;
}

Operation *rock::createConvolution(OpBuilder &builder, Location loc, const Convolution &convolution,
                                   ValueRange operands) {
  OperationState state(loc, convolution.isBackward ? ConvBwdDataOp::getOperationName()
                                                   : ConvOp::getOperationName());
  state.addOperands(operands);
  for (auto [own, order] : llvm::zip_equal(names, convolution.orders)) {
    SmallVector<StringRef> layout;
    for (int64_t axis : order)
      layout.push_back(own.axes[axis]);
    state.addAttribute(own.layout, builder.getStrArrayAttr(layout));
  }
  Convolution::Shape strides, dilations, padding;
  for (const rocmlir::WindowAxis &axis : convolution.axes) {
    strides.push_back(axis.stride);
    dilations.push_back(axis.dilation);
    padding.append({axis.low, axis.high});
  }
  state.addAttribute("strides", builder.getIndexArrayAttr(strides));
  state.addAttribute("dilations", builder.getIndexArrayAttr(dilations));
  state.addAttribute("padding", builder.getIndexArrayAttr(padding));
  if (convolution.isBackward) {
    state.addAttribute("kernelId", builder.getIndexAttr(convolution.phase.value_or(0)));
    state.addAttribute("usesV4R1", builder.getBoolAttr(convolution.phase.has_value()));
  }
  return builder.create(state);
}
