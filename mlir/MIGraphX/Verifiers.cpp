// What makes a migraphx op valid. Each check derives the lengths and the element type that the
// result must have, so the lowering can trust both.

#include "mlir/MIGraphX/Verifiers.h"

#include "llvm/Support/MathExtras.h"

namespace mlir::migraphx {
namespace {

using Lengths = SmallVector<int64_t>;

ArrayRef<int64_t> lengthsOf(Value value) { return getShapedType(value).getShape(); }
Type elementOf(Value value) { return getShapedType(value).getElementType(); }

/// Hand-written input leaves the sign off signed integers.
bool isSameElement(Type a, Type b) {
  if (!a.isInteger() || !b.isInteger())
    return a == b;
  return a.getIntOrFloatBitWidth() == b.getIntOrFloatBitWidth() &&
         a.isUnsignedInteger() == b.isUnsignedInteger();
}

/// MIGraphX's bool is si8, not i1.
bool isElementType(Type type) {
  return type.isInteger(8) || type.isInteger(16) || type.isInteger(32) || type.isInteger(64) ||
         isa<Float64Type, Float32Type, Float16Type, BFloat16Type, Float8E4M3FNType,
             Float8E4M3FNUZType, Float8E5M2Type, Float8E5M2FNUZType, Float8E8M0FNUType,
             Float4E2M1FNType>(type);
}

bool stretchesTo(ArrayRef<int64_t> from, ArrayRef<int64_t> to) {
  return from.size() <= to.size() &&
         llvm::all_of(llvm::zip(from, to.take_back(from.size())), [](auto pair) {
           return std::get<0>(pair) == 1 || std::get<0>(pair) == std::get<1>(pair);
         });
}

LogicalResult expectLengths(Operation *op, ArrayRef<int64_t> expected) {
  ArrayRef<int64_t> found = lengthsOf(op->getResult(0));
  if (found == expected)
    return success();
  return op->emitOpError() << "gives lengths [" << expected << "], but its result has [" << found
                           << "]";
}

LogicalResult expectElementOf(Operation *op, ValueRange operands) {
  Type result = elementOf(op->getResult(0));
  for (Value operand : operands)
    if (!isSameElement(elementOf(operand), result))
      return op->emitOpError() << "has an operand of " << elementOf(operand) << " but a result of "
                               << result;
  return success();
}

/// For ops that keep their first operand's element type.
LogicalResult expectResult(Operation *op, ArrayRef<int64_t> lengths) {
  return success(succeeded(expectLengths(op, lengths)) &&
                 succeeded(expectElementOf(op, op->getOperand(0))));
}

/// Wraps negative `axes` of the first operand; they must be in range and distinct.
FailureOr<Lengths> checkAxes(Operation *op, ArrayRef<int64_t> axes) {
  if (failed(detail::verifyLengths(op)))
    return failure();
  int64_t rank = lengthsOf(op->getOperand(0)).size();
  Lengths wrapped;
  for (int64_t axis : axes) {
    if (axis < -rank || axis >= rank)
      return op->emitOpError() << "names axis " << axis << " of an input of rank " << rank;
    if (llvm::is_contained(wrapped, wrapAxis(axis, rank)))
      return op->emitOpError() << "names axis " << axis << " twice";
    wrapped.push_back(wrapAxis(axis, rank));
  }
  return wrapped;
}

LogicalResult verifyProduct(Operation *op) {
  if (failed(detail::verifyLengths(op)))
    return failure();
  ArrayRef<int64_t> a = lengthsOf(op->getOperand(0)), b = lengthsOf(op->getOperand(1));
  if (a.size() < 2 || b.size() < 2)
    return op->emitOpError("needs operands of rank 2 or more");
  if (a.back() != b[b.size() - 2])
    return op->emitOpError() << "has K = " << a.back()
                             << " in its first operand but K = " << b[b.size() - 2]
                             << " in its second";
  if (!stretchesTo(b.drop_back(2), a.drop_back(2)))
    return op->emitOpError() << "has batch lengths [" << a.drop_back(2) << "] and ["
                             << b.drop_back(2) << "], which differ";
  Lengths expected(a);
  expected.back() = b.back();
  return expectLengths(op, expected);
}

LogicalResult verifyBroadcast(Operation *op, ArrayAttr target, int64_t trailingAxes) {
  Lengths lengths = getIntegers(target);
  ArrayRef<int64_t> input = lengthsOf(op->getOperand(0));
  if (trailingAxes < 0 || !stretchesTo(input, ArrayRef(lengths).drop_back(trailingAxes)))
    return op->emitOpError() << "cannot broadcast [" << input << "] to [" << lengths << "]";
  return expectResult(op, lengths);
}

} // namespace

bool hasOpenShape(Operation *op) {
  return llvm::any_of(llvm::concat<Value>(op->getOperands(), ValueRange(op->getResults())),
                      [](Value value) {
                        auto type = dyn_cast<MIXRShapedType>(value.getType());
                        return type && ShapedType::isDynamicShape(type.getShape());
                      });
}

LogicalResult verifyShapedType(MIXRShapedType type, Operation *function,
                               function_ref<InFlightDiagnostic()> emitError) {
  if (!isElementType(type.getElementType()))
    return emitError() << "cannot hold elements of " << type.getElementType();
  uint64_t elements = 1;
  for (int64_t length : type.getShape()) {
    if (length <= 0)
      return emitError() << "needs positive lengths, which " << type << " lacks";
    elements = llvm::SaturatingMultiply<uint64_t>(elements, length);
  }
  bool hasStandIns = function && function->hasAttr("rock.sizes");
  if (elements > uint64_t(hasStandIns ? maxStandInElements : maxElements))
    return emitError() << "has more than 2^40 elements in " << type;
  return success();
}

LogicalResult LengthOp::verify() { return detail::verifyLengths(*this); }

LogicalResult IotaOp::verify() {
  MIXRShapedType type = getShapedType(*this);
  Type element = type.getElementType();
  if (type.getRank() != 1 || (!element.isInteger(32) && !element.isInteger(64)))
    return emitOpError("needs one axis, and integers of 32 or 64 bits");
  return detail::verifyLengths(*this);
}

LogicalResult LiteralOp::verify() {
  if (hasOpenShape(*this))
    return success();
  if (failed(detail::verifyLengths(*this)))
    return failure();
  auto payload = dyn_cast<DenseIntOrFPElementsAttr>(getValue());
  if (!payload)
    return emitOpError("needs dense integers or floats");
  if (!isSameElement(payload.getElementType(), elementOf(getOutput())))
    return emitOpError() << "holds " << payload.getElementType() << " but has a result of "
                         << elementOf(getOutput());
  if (payload.isSplat())
    return success();

  // The payload is the literal's memory. It has the literal's lengths, or is as flat as memory.
  MIXRShapedType type = getShapedType(getOutput());
  bool isFlat = payload.getType().getRank() == 1 && type.getShape() != payload.getType().getShape();
  if (!isFlat && failed(expectLengths(*this, payload.getType().getShape())))
    return failure();
  int64_t unreached = payload.size() - 1;
  for (auto [length, stride] : llvm::zip(type.getShape(), type.getStrides())) {
    if (length == 1)
      continue;
    if (stride < 0 || stride > unreached / (length - 1))
      return emitOpError() << "has strides in " << type << " that lead outside its "
                           << payload.size() << " elements, which are listed in memory order";
    unreached -= (length - 1) * stride;
  }
  return isFlat && unreached ? expectLengths(*this, payload.getType().getShape()) : success();
}

LogicalResult QuantDotOp::verify() {
  if (getNumOperands() % 2)
    return emitOpError("needs a scale on both operands or on neither");
  int32_t scales = bool(getLhsScale());
  if (getOperandSegmentSizes() && !getOperandSegmentSizes()->equals({1, 1, scales, scales}))
    return emitOpError("has operandSegmentSizes that do not fit its operands");
  if (hasOpenShape(*this))
    return success();
  if (failed(verifyProduct(*this)))
    return failure();
  Type a = elementOf(getLhs()), b = elementOf(getRhs()), result = elementOf(getOutput());
  bool integers = a.isInteger(8) && b.isInteger(8) && result.isInteger(32);
  bool floats = a.isFloat() && b.isFloat() && result.isFloat() && a.getIntOrFloatBitWidth() <= 8 &&
                a.getIntOrFloatBitWidth() == b.getIntOrFloatBitWidth();
  if (!integers && !floats)
    return emitOpError() << "multiplies 8-bit integers into 32-bit ones, or 8-bit or 4-bit floats "
                         << "into floats, not " << a << " and " << b << " into " << result;
  if (!getLhsScale())
    return success();
  for (auto [scale, matrix] : {std::pair(getLhsScale(), getLhs()), {getRhsScale(), getRhs()}})
    if (!elementOf(scale).isFloat() || !stretchesTo(lengthsOf(scale), lengthsOf(matrix)))
      return emitOpError("needs float scales with the lengths of their matrices");
  return success();
}

namespace detail {

LogicalResult verifyLengths(Operation *op) {
  for (Value value : llvm::concat<Value>(op->getOperands(), ValueRange(op->getResults())))
    if (failed(verifyShapedType(getShapedType(value), op->getParentOp(),
                                [&] { return op->emitOpError(); })))
      return failure();
  return success();
}

LogicalResult verifyStretch(Operation *op) {
  if (failed(verifyLengths(op)))
    return failure();
  ArrayRef<int64_t> result = lengthsOf(op->getResult(0));
  for (Value operand : op->getOperands())
    if (!stretchesTo(lengthsOf(operand), result))
      return op->emitOpError() << "has an operand of lengths [" << lengthsOf(operand)
                               << "] but a result of [" << result << "]";
  return success();
}

LogicalResult verifyElementwise(Operation *op, Domain domain) {
  if (failed(verifyStretch(op)))
    return failure();
  Type element = elementOf(op->getResult(0));
  if (domain != Domain::Any && element.isFloat() != (domain == Domain::Float))
    return op->emitOpError() << "is not defined on " << element;
  return expectElementOf(op, op->getOperands());
}

LogicalResult verifyReduction(Operation *op, ArrayAttr axes) {
  FailureOr<Lengths> wrapped = checkAxes(op, getIntegers(axes));
  if (failed(wrapped))
    return failure();
  Lengths expected(lengthsOf(op->getOperand(0)));
  for (int64_t axis : *wrapped)
    expected[axis] = 1;
  return expectResult(op, expected);
}

LogicalResult verifyOp(BroadcastOp op) {
  if (failed(verifyLengths(op)))
    return failure();
  int64_t axis = op.getAxisAttr().getInt();
  int64_t spare = int64_t(op.getOutLens().size()) - op.getInput().getType().getRank();
  return verifyBroadcast(op, op.getOutLens(), axis < 0 || axis > spare ? -1 : spare - axis);
}

LogicalResult verifyOp(MultiBroadcastOp op) {
  return success(succeeded(verifyLengths(op)) &&
                 succeeded(verifyBroadcast(op, op.getOutLens(), 0)));
}

LogicalResult verifyOp(DequantizeLinearOp op) {
  if (failed(verifyStretch(op)))
    return failure();
  if (!elementOf(op.getScale()).isFloat() || !elementOf(op.getOutput()).isFloat())
    return op.emitOpError("needs a float scale and a float result");
  return success();
}

LogicalResult verifyOp(QuantizeLinearOp op) {
  if (failed(verifyStretch(op)))
    return failure();
  if (!elementOf(op.getScale()).isFloat())
    return op.emitOpError("needs a float scale");
  return success();
}

LogicalResult verifyOp(DotOp op) {
  return success(succeeded(verifyProduct(op)) && succeeded(expectElementOf(op, op->getOperands())));
}

LogicalResult verifyOp(BitCastOp op) {
  if (failed(verifyStretch(op)))
    return failure();
  Type from = elementOf(op.getInput()), to = elementOf(op.getOutput());
  if (from.getIntOrFloatBitWidth() != to.getIntOrFloatBitWidth())
    return op.emitOpError() << "needs types of one width, not " << from << " and " << to;
  return success();
}

LogicalResult verifyOp(ConcatOp op) {
  FailureOr<Lengths> axes = checkAxes(op, op.getAxisAttr().getInt());
  if (failed(axes))
    return failure();
  int64_t axis = axes->front();
  Lengths expected(lengthsOf(op.getFirst()));
  for (Value other : op.getOthers()) {
    Lengths lengths(lengthsOf(other));
    if (lengths.size() == expected.size())
      lengths[axis] = expected[axis] += lengths[axis];
    if (lengths != expected)
      return op.emitOpError() << "joins [" << lengthsOf(op.getFirst()) << "] and ["
                              << lengthsOf(other) << "], which differ beside axis " << axis;
  }
  return success(succeeded(expectLengths(op, expected)) &&
                 succeeded(expectElementOf(op, op->getOperands())));
}

LogicalResult verifyOp(PadOp op) {
  if (failed(verifyLengths(op)))
    return failure();
  Lengths expected(lengthsOf(op.getInput())), pads = getIntegers(op.getPads());
  if (pads.size() != 2 * expected.size() || !llvm::all_of(pads, llvm::isInt<32>))
    return op.emitOpError("needs two pads per axis, each within 32 bits");
  if (op.getMode().value_or(0) > 2)
    return op.emitOpError("needs mode 0 (constant), 1 (reflect) or 2 (edge)");
  for (auto [axis, length] : llvm::enumerate(expected))
    length += pads[axis] + pads[expected.size() + axis];
  return expectResult(op, expected);
}

LogicalResult verifyOp(ReverseOp op) {
  return success(succeeded(checkAxes(op, getIntegers(op.getAxes()))) &&
                 succeeded(expectResult(op, lengthsOf(op.getInput()))));
}

LogicalResult verifyOp(StepOp op) {
  FailureOr<Lengths> axes = checkAxes(op, getIntegers(op.getAxes()));
  if (failed(axes))
    return failure();
  Lengths expected(lengthsOf(op.getInput())), steps = getIntegers(op.getSteps());
  if (steps.size() != axes->size() || llvm::any_of(steps, [](int64_t step) { return step < 1; }))
    return op.emitOpError("needs one positive step per axis");
  for (auto [axis, step] : llvm::zip(*axes, steps))
    expected[axis] = (expected[axis] - 1) / step + 1;
  return expectResult(op, expected);
}

LogicalResult verifyOp(GatherOp op) {
  FailureOr<Lengths> axis = checkAxes(op, op.getAxisAttr().getInt());
  if (failed(axis))
    return failure();
  Type index = elementOf(op.getIndices());
  if (!index.isInteger(32) && !index.isInteger(64))
    return op.emitOpError() << "needs 32-bit or 64-bit indices, not " << index;
  ArrayRef<int64_t> data = lengthsOf(op.getData());
  Lengths expected(data.take_front(axis->front()));
  llvm::append_range(expected, lengthsOf(op.getIndices()));
  llvm::append_range(expected, data.drop_front(axis->front() + 1));
  return expectResult(op, expected);
}

LogicalResult verifyOp(ReshapeOp op) {
  if (failed(verifyLengths(op)))
    return failure();
  MIXRShapedType input = op.getInput().getType(), result = op.getType();
  if (input.getNumElements() != result.getNumElements())
    return op.emitOpError() << "cannot turn " << input.getNumElements() << " elements into "
                            << result.getNumElements();
  Lengths dims = getIntegers(op.getDims());
  if (auto *inferred = llvm::find(dims, -1);
      inferred != dims.end() && int64_t(dims.size()) == result.getRank())
    *inferred = result.getShape()[inferred - dims.begin()];
  return expectResult(op, dims);
}

LogicalResult verifyOp(SliceOp op) {
  FailureOr<Lengths> axes = checkAxes(op, getIntegers(op.getAxes()));
  if (failed(axes))
    return failure();
  if (op.getStarts().size() != axes->size() || op.getEnds().size() != axes->size())
    return op.emitOpError("needs one start and one end per axis");
  Lengths expected(lengthsOf(op.getInput()));
  for (auto [axis, start, end] :
       llvm::zip(*axes, getIntegers(op.getStarts()), getIntegers(op.getEnds()))) {
    if (start < 0 || start >= end || end > expected[axis])
      return op.emitOpError() << "cannot take [" << start << ", " << end << ") of axis " << axis
                              << ", whose length is " << expected[axis];
    expected[axis] = end - start;
  }
  return expectResult(op, expected);
}

LogicalResult verifyOp(SoftmaxOp op) {
  return success(succeeded(checkAxes(op, op.getAxisAttr().getInt())) &&
                 succeeded(verifyElementwise(op, Domain::Float)) &&
                 succeeded(expectLengths(op, lengthsOf(op.getInput()))));
}

LogicalResult verifyOp(TransposeOp op) {
  FailureOr<Lengths> axes = checkAxes(op, getIntegers(op.getPermutation()));
  if (failed(axes))
    return failure();
  ArrayRef<int64_t> input = lengthsOf(op.getInput());
  if (axes->size() != input.size())
    return op.emitOpError() << "needs a permutation of all " << input.size() << " axes";
  return expectResult(op, llvm::map_to_vector(*axes, [&](int64_t axis) { return input[axis]; }));
}

LogicalResult verifyOp(UnpackOp op) {
  FailureOr<Lengths> axis = checkAxes(op, op.getAxisAttr().getInt());
  if (failed(axis))
    return failure();
  if (!elementOf(op.getInput()).isInteger(8))
    return op.emitOpError() << "unpacks bytes, not " << elementOf(op.getInput());
  Lengths expected(lengthsOf(op.getInput()));
  expected[axis->front()] *= 2;
  return expectResult(op, expected);
}

LogicalResult verifyOp(WhereOp op) {
  return success(succeeded(verifyStretch(op)) &&
                 succeeded(expectElementOf(op, op->getOperands().drop_front())));
}

} // namespace detail
} // namespace mlir::migraphx
