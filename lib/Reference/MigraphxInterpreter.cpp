// Runs a migraphx function op by op on dense row-major arrays. Strides matter only where an
// argument or a literal is read and a result is written.

#include "Convolutions.h"
#include "Interpreter.h"
#include "NarrowResults.h"

#include "mlir/MIGraphX/MIGraphX.h"

#include <cmath>

using namespace mlir;
using namespace rocmlir;
using namespace rocmlir::reference;
using migraphx::getIntegers;
using migraphx::getShapedType;

namespace {

using Shape = std::vector<int64_t>;

Shape getShape(Value value) { return getShapedType(value).getShape().vec(); }

int64_t getAxis(Operation *op, int64_t axis) {
  return migraphx::wrapAxis(axis, getShapedType(op->getOperand(0)).getRank());
}

/// The interpreter checks an op's types before it runs the op.
const ElementType &typeOf(Value value) { return **getElementType(value.getType()); }

struct Row {
  StringRef name;
  Accuracy accuracy;
  double (*evaluate)(double a, double b, double c);
};

#define OF(expression) [](double a, double b, double c) -> double { return expression; }

/// The ops that have no counterpart in the arith or math dialect.
const Row rows[] = {
    {"relu", Accuracy::Exact, OF(std::max(a, 0.0))},
    {"prelu", Accuracy::Rounded, OF(a < 0 ? a * b : a)},
    {"sign", Accuracy::Exact, OF(std::isnan(a) ? a : (a > 0) - (a < 0))},
    {"sqdiff", Accuracy::Relative, OF((a - b) * (a - b))},
    {"mod", Accuracy::Rounded, OF(a - b * std::floor(a / b))},
    {"not", Accuracy::Exact, OF(a == 0)},
    {"equal", Accuracy::Exact, OF(a == b)},
    {"greater", Accuracy::Exact, OF(a > b)},
    {"less", Accuracy::Exact, OF(a < b)},
    {"logical_and", Accuracy::Exact, OF(a != 0 && b != 0)},
    {"logical_or", Accuracy::Exact, OF(a != 0 || b != 0)},
    {"logical_xor", Accuracy::Exact, OF((a != 0) != (b != 0))},
    {"bitwise_and", Accuracy::Exact, OF(double(toInteger(a) & toInteger(b)))},
    {"dequantizelinear", Accuracy::Rounded, OF((a - c) * b)},
};

/// In a spelled-out softmax these make a row with no visible key come out as zeros.
const Row attentionRows[] = {
    {"sub", Accuracy::Rounded, OF(a == -INFINITY ? a : a - b)},
    {"div", Accuracy::Relative, OF(a == 0 ? 0 : a / b)},
    {"mul", Accuracy::Rounded, OF(a == 0 || b == 0 ? 0 : a * b)},
};

#undef OF

const std::pair<StringRef, StringRef> synonyms[] = {
    {"add", "addf"},     {"sub", "subf"},  {"mul", "mulf"},     {"div", "divf"},
    {"pow", "powf"},     {"neg", "negf"},  {"abs", "absf"},     {"max", "maximumf"},
    {"min", "minimumf"}, {"fmod", "remf"}, {"where", "select"}, {"nearbyint", "roundeven"},
    {"clip", "clampf"}};

class MigraphxInterpreter {
public:
  explicit MigraphxInterpreter(Environment &environment) : environment(environment) {}

  Status run(func::FuncOp function) {
    Block &body = function.front();
    isAttention = llvm::any_of(body, llvm::IsaPred<migraphx::SoftmaxOp, migraphx::ReduceMaxOp>) &&
                  llvm::count_if(body, llvm::IsaPred<migraphx::DotOp, migraphx::QuantDotOp>) > 1;
    auto buffer = environment.buffers.begin();
    for (Value argument : body.getArguments())
      values[argument] = select(buffer++->data, getMemoryOffsets(argument));
    for (Operation &op : body.without_terminator()) {
      Result<Numbers> result = evaluate(&op);
      if (!result)
        return result.failure();
      values[op.getResult(0)] = std::move(*result);
      for (Value operand : op.getOperands())
        if (llvm::none_of(operand.getUsers(), [&](Operation *o) { return op.isBeforeInBlock(o); }))
          values.erase(operand);
    }
    for (Value result : body.getTerminator()->getOperands()) {
      for (auto [offset, number] : llvm::zip(getMemoryOffsets(result), values.at(result)))
        buffer->write(offset, number);
      ++buffer;
    }
    return ok();
  }

private:
  static Offsets getMemoryOffsets(Value value) {
    return makeStridedOffsets(getShape(value), getShapedType(value).getStrides());
  }

  /// The value's first axis lands at `axis`, by default so that the last axes meet.
  Numbers stretch(Value value, const Shape &shape, std::optional<int64_t> axis = {}) const {
    Shape own = getShape(value), ownStrides = getRowMajorStrides(own), strides(shape.size());
    if (own == shape)
      return values.at(value);
    for (size_t i = 0; i < own.size(); ++i)
      if (own[i] != 1)
        strides[axis.value_or(shape.size() - own.size()) + i] = ownStrides[i];
    return select(values.at(value), makeStridedOffsets(shape, strides));
  }

  Result<Numbers> evaluate(Operation *op) {
    if (!isa_and_nonnull<migraphx::MIGraphXDialect>(op->getDialect()))
      return refuse(op);
    Value result = op->getResult(0);
    ROCMLIR_TRY(getElementType(result.getType()));
    Shape shape = getShape(result);
    if (auto length = dyn_cast<migraphx::LengthOp>(op))
      return Numbers(migraphx::getShapedType(length).getNumElements(), {double(length.getValue())});
    if (auto literal = dyn_cast<migraphx::LiteralOp>(op)) {
      Result<Numbers> data = readConstant(literal.getValue());
      if (!data)
        return data;
      // The attribute's integers may be signless although the result's are unsigned.
      if (const ElementType &type = typeOf(result); type.kind == ElementType::Kind::Unsigned)
        for (Number &number : *data)
          number.value = wrapInteger(toInteger(number.value), type.bits, false);
      if (data->size() == 1)
        return Numbers(countElements(shape), data->front());
      return select(*data, getMemoryOffsets(result));
    }

    Value input = op->getOperand(0);
    if (isa<migraphx::ReshapeOp>(op))
      return values.at(input);
    if (isa<migraphx::MultiBroadcastOp>(op))
      return stretch(input, shape);
    if (auto broadcast = dyn_cast<migraphx::BroadcastOp>(op))
      return stretch(input, shape, broadcast.getAxis());
    if (isa<migraphx::TransposeOp, migraphx::SliceOp>(op))
      return evaluateStrided(op);
    if (auto unpack = dyn_cast<migraphx::UnpackOp>(op))
      return evaluateUnpack(unpack);
    if (auto gather = dyn_cast<migraphx::GatherOp>(op))
      return evaluateGather(gather);
    if (auto softmax = dyn_cast<migraphx::SoftmaxOp>(op))
      return evaluateSoftmax(softmax);
    if (isa<migraphx::ReduceSumOp, migraphx::ReduceMaxOp, migraphx::ReduceMeanOp>(op))
      return evaluateReduction(op);
    if (isa<migraphx::DotOp, migraphx::QuantDotOp>(op))
      return evaluateDot(op);
    if (isa<migraphx::ConvolutionOp, migraphx::QuantConvolutionOp,
            migraphx::BackwardsDataConvolutionOp>(op))
      return evaluateConvolution(op);
    return evaluateElementwise(op);
  }

  Numbers evaluateStrided(Operation *op) const {
    Value input = op->getOperand(0);
    Shape source = getRowMajorStrides(getShape(input)), strides = source;
    int64_t base = 0;
    if (auto slice = dyn_cast<migraphx::SliceOp>(op)) {
      for (auto [axis, start] :
           llvm::zip(getIntegers(slice.getAxes()), getIntegers(slice.getStarts())))
        base += migraphx::wrapAxis(start, getShape(input)[getAxis(op, axis)]) *
                source[getAxis(op, axis)];
    } else {
      for (auto [stride, axis] :
           llvm::zip(strides, getIntegers(cast<migraphx::TransposeOp>(op).getPermutation())))
        stride = source[getAxis(op, axis)];
    }
    return select(values.at(input), makeStridedOffsets(getShape(op->getResult(0)), strides, base));
  }

  Numbers evaluateUnpack(migraphx::UnpackOp op) const {
    const Numbers &bytes = values.at(op.getInput());
    size_t inner = getRowMajorStrides(getShape(op.getInput()))[getAxis(op, op.getAxis())];
    bool isSigned = typeOf(op.getInput()).kind == ElementType::Kind::Signed;
    Numbers nibbles(2 * bytes.size());
    for (size_t i = 0; i < nibbles.size(); ++i) {
      int64_t byte = toInteger(bytes[i / inner / 2 * inner + i % inner].value);
      nibbles[i] = {wrapInteger(byte >> (i / inner % 2 * 4), 4, isSigned)};
    }
    return nibbles;
  }

  Numbers evaluateGather(migraphx::GatherOp op) const {
    Shape shape = getShape(op.getData()), strides = getRowMajorStrides(shape);
    int64_t axis = getAxis(op, op.getAxis()), length = shape[axis];
    std::vector<Offsets> terms;
    for (size_t i = 0; i < shape.size(); ++i)
      terms.push_back(makeStridedOffsets({&shape[i], 1}, {&strides[i], 1}));
    terms[axis].clear();
    for (Number index : values.at(op.getIndices())) {
      int64_t wrapped = migraphx::wrapAxis(toInteger(index.value), length);
      terms[axis].push_back(std::clamp<int64_t>(wrapped, 0, length - 1) * strides[axis]);
    }
    return select(values.at(op.getData()), sumOverAxes(terms));
  }

  Numbers evaluateSoftmax(migraphx::SoftmaxOp op) const {
    Shape shape = getShape(op), strides = getRowMajorStrides(shape);
    int64_t axis = getAxis(op, op.getAxis());
    std::swap(shape[axis], shape.back());
    std::swap(strides[axis], strides.back());
    Offsets offsets = makeStridedOffsets(shape, strides);
    Numbers rows = select(values.at(op.getInput()), offsets), weights(rows.size());
    for (size_t start = 0; start < rows.size(); start += shape.back())
      applySoftmax({&rows[start], size_t(shape.back())});
    for (auto [offset, weight] : llvm::zip(offsets, rows))
      weights[offset] = weight;
    return weights;
  }

  Numbers evaluateReduction(Operation *op) const {
    Value input = op->getOperand(0);
    Shape shape = getShape(input);
    Numbers data = values.at(input);
    size_t before = data.size();
    Reduction sum = typeOf(input).isFloat() ? Reduction::Sum : Reduction::IntegerSum;
    for (int64_t axis : getIntegers(op->getAttrOfType<ArrayAttr>("axes"))) {
      data = reduce(data, shape, getAxis(op, axis),
                    isa<migraphx::ReduceMaxOp>(op) ? Reduction::Maximum : sum);
      shape[getAxis(op, axis)] = 1;
    }
    if (isa<migraphx::ReduceMeanOp>(op)) {
      ScalarFunction divide = fitToType(*findFloatFunction("divf"), typeOf(input));
      for (Number &number : data)
        number = divide(number, {double(before) / double(data.size())});
    }
    return data;
  }

  Numbers evaluateDot(Operation *op) {
    Shape shape = getShape(op->getResult(0));
    int64_t batch = countElements(ArrayRef(shape).drop_back(2));
    auto read = [&](Value value, Value scale, bool weights) {
      Shape own = getShape(value);
      std::copy(own.end() - 2, own.end(), shape.end() - 2);
      Matrices matrices{batch, own.end()[-2], own.back(), stretch(value, shape)};
      prepareOperand(matrices, typeOf(value), environment.matrixUnit, weights);
      if (scale)
        applyScales(matrices.data, stretch(scale, shape));
      return matrices;
    };
    bool weights = isAttention && std::exchange(pastFirstDot, true);
    auto scaled = dyn_cast<migraphx::QuantDotOp>(op);
    Matrices a = read(op->getOperand(0), scaled ? Value(scaled.getLhsScale()) : Value(), weights);
    Matrices b = read(op->getOperand(1), scaled ? Value(scaled.getRhsScale()) : Value(), false);
    ProductOptions options{.integers = !typeOf(op->getOperand(0)).isFloat(), .weights = weights};
    if (weights)
      clearUnseenValues(a, b);
    return multiply(a, b, options).data;
  }

  Numbers evaluateConvolution(Operation *op) const {
    Shape shape = getShape(op->getResult(0));
    auto perAxis = [&](StringRef name, int64_t usual) {
      Shape numbers(shape.size() - 2, usual);
      if (auto list = op->getAttrOfType<ArrayAttr>(name))
        llvm::copy(ArrayRef<int64_t>(getIntegers(list)).take_front(numbers.size()),
                   numbers.begin());
      return numbers;
    };
    auto read = [&](Value value) {
      return Tensor{getShape(value), values.at(value), &typeOf(value)};
    };
    auto groups = op->getAttrOfType<IntegerAttr>("group");
    return convolve(read(op->getOperand(0)), read(op->getOperand(1)), shape,
                    {isa<migraphx::BackwardsDataConvolutionOp>(op),
                     groups ? groups.getValue().getSExtValue() : 1, perAxis("stride", 1),
                     perAxis("dilation", 1), perAxis("padding", 0)},
                    environment.matrixUnit);
  }

  /// Integer arithmetic truncates and wraps.
  static ScalarFunction fitToType(ScalarFunction function, const ElementType &type) {
    if (type.isFloat())
      return roundIfNarrow(std::move(function), type);
    return {[&type, evaluate = function.evaluate](double a, double b, double c) {
      return wrapInteger(toInteger(evaluate(a, b, c)), type.bits,
                         type.kind == ElementType::Kind::Signed);
    }};
  }

  static ScalarFunction getConversion(Operation *op, const ElementType &type) {
    if (auto code = op->getAttrOfType<IntegerAttr>("target_type"); code && code.getValue() == 0)
      return {[](double x, double, double) { return x != 0; }};
    const ElementType &source = typeOf(op->getOperand(0));
    if (&source == &type)
      return {[](double x, double, double) { return x; }};
    if (!source.isFloat() && !type.isFloat())
      return fitToType({[](double x, double, double) { return x; }}, type);
    if (!type.isFloat())
      return {[&type](double x, double, double) { return type.round(std::trunc(x)); }};
    ScalarFunction conversion = makeFloatConversion(type);
    if (auto saturate = op->getAttrOfType<BoolAttr>("saturate"); saturate && !saturate.getValue())
      return conversion;
    conversion.evaluate = [largest = type.largest(),
                           convert = conversion.evaluate](double x, double, double) {
      return convert(std::isfinite(x) ? std::clamp(x, -largest, largest) : x, 0, 0);
    };
    return conversion;
  }

  std::optional<ScalarFunction> findFunction(Operation *op, const ElementType &type) const {
    if (isa<migraphx::ConvertOp>(op))
      return getConversion(op, type);
    StringRef name = op->getName().stripDialect();
    for (const Row &row : llvm::concat<const Row>(
             ArrayRef(attentionRows).take_front(isAttention ? std::size(attentionRows) : 0), rows))
      if (row.name == name)
        return fitToType({row.evaluate, row.accuracy}, type);
    for (auto [own, standard] : synonyms)
      if (name == own)
        name = standard;
    std::optional<ScalarFunction> function = findFloatFunction(name);
    return function ? fitToType(*function, type) : function;
  }

  Result<Numbers> evaluateElementwise(Operation *op) const {
    Shape shape = getShape(op->getResult(0));
    const ElementType &type = typeOf(op->getResult(0));
    bool quantizes = isa<migraphx::QuantizeLinearOp>(op);
    std::optional<ScalarFunction> function =
        quantizes ? findFloatFunction("divf") : findFunction(op, type);
    if (!function)
      return refuse(op);
    // Applied to the quotient with its bound, so that a value next to a tie may go either way.
    ScalarFunction quantize{[&](double quotient, double zero, double) {
      double sum = (type.isFloat() ? quotient : std::nearbyint(quotient)) + zero;
      return type.round(
          std::clamp(sum, type.isFloat() ? -type.largest() : type.lowest(), type.largest()));
    }};

    Numbers operands[3];
    for (auto [i, operand] : llvm::enumerate(op->getOperands()))
      operands[i] = stretch(operand, shape);
    auto &[result, second, third] = operands;
    for (size_t i = 0; i < result.size(); ++i) {
      Number b = second.empty() ? Number() : second[i], c = third.empty() ? Number() : third[i];
      result[i] = quantizes ? quantize((*function)(result[i], b), c) : (*function)(result[i], b, c);
    }
    return std::move(result);
  }

  Environment &environment;
  DenseMap<Value, Numbers> values;
  bool isAttention = false;
  bool pastFirstDot = false;
};

} // namespace

Status reference::interpretMigraphx(func::FuncOp function, Environment &environment) {
  return MigraphxInterpreter(environment).run(function);
}
