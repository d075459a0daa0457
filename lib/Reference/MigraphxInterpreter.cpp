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
    {"layout", Accuracy::Exact, OF(a)},
    {"dequantizelinear", Accuracy::Rounded, OF((a - c) * b)},
};

/// The steps of a spelled-out softmax, which make a row with no visible key come out as zeros.
const Row shiftRow{"sub", Accuracy::Rounded, OF(a == -INFINITY && b == a ? a : a - b)};
const Row divideRow{"div", Accuracy::Relative, OF(a == 0 && b == 0 ? 0 : a / b)};
const Row scaleRow{"mul", Accuracy::Rounded,
                   OF((a == 0 && std::isinf(b)) || (b == 0 && std::isinf(a)) ? 0 : a * b)};

/// The bits that a double would lose are those that an integer keeps.
const Row integerProductRow{"mul", Accuracy::Exact,
                            OF(double(int32_t(uint32_t(toInteger(a)) * uint32_t(toInteger(b)))))};

#undef OF

const std::pair<StringRef, StringRef> synonyms[] = {
    {"add", "addf"},    {"sub", "subf"},           {"mul", "mulf"},
    {"div", "divf"},    {"pow", "powf"},           {"neg", "negf"},
    {"abs", "absf"},    {"max", "maximumf"},       {"min", "minimumf"},
    {"fmod", "remf"},   {"where", "select"},       {"nearbyint", "roundeven"},
    {"clip", "clampf"}, {"max_number", "maxnumf"}, {"min_number", "minnumf"}};

/// The op that made the elements of `value`, before any views and conversions, if it is an `Op`.
template <typename... Op>
Operation *findMaker(Value value) {
  using namespace migraphx;
  while (isa_and_nonnull<ReshapeOp, TransposeOp, SliceOp, BroadcastOp, MultiBroadcastOp, LayoutOp,
                         ConvertOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return isa_and_nonnull<Op...>(value.getDefiningOp()) ? value.getDefiningOp() : nullptr;
}

bool isSumOfExponentials(Value value) {
  Operation *sum = findMaker<migraphx::ReduceSumOp>(value);
  return sum && findMaker<migraphx::ExpOp>(sum->getOperand(0));
}

bool isMaximumOrLogSum(Value value) {
  Operation *log = findMaker<migraphx::LogOp>(value);
  return log ? isSumOfExponentials(log->getOperand(0))
             : findMaker<migraphx::ReduceMaxOp>(value) != nullptr;
}

/// Null unless `op` subtracts a softmax's maximum, or divides by its sum.
const Row *findSoftmaxStep(Operation *op) {
  using namespace migraphx;
  if (!op || !typeOf(op->getResult(0)).isFloat())
    return nullptr;
  if (isa<SubOp>(op)) {
    Operation *sum = findMaker<AddOp>(op->getOperand(1));
    ValueRange parts = sum ? sum->getOperands() : op->getOperands().drop_front();
    return llvm::all_of(parts, isMaximumOrLogSum) ? &shiftRow : nullptr;
  }
  if (isa<DivOp>(op))
    return isSumOfExponentials(op->getOperand(1)) ? &divideRow : nullptr;
  auto invertsSum = [](Value value) {
    Operation *quotient = findMaker<RecipOp, DivOp>(value);
    return quotient && isSumOfExponentials(quotient->getOperands().back());
  };
  return isa<MulOp>(op) && llvm::any_of(op->getOperands(), invertsSum) ? &scaleRow : nullptr;
}

/// Whether `value` holds the weights of a softmax, before or after they are divided by their sum.
bool holdsWeights(Value value) {
  using namespace migraphx;
  if (Operation *exponential = findMaker<ExpOp>(value))
    return llvm::any_of(exponential->getBlock()->getOps<ReduceSumOp>(), isSumOfExponentials);
  return findMaker<SoftmaxOp>(value) || findSoftmaxStep(findMaker<DivOp, MulOp>(value));
}

class MigraphxInterpreter {
public:
  explicit MigraphxInterpreter(Environment &environment) : environment(environment) {}

  Status run(func::FuncOp function) {
    Block &body = function.front();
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
    if (isa<migraphx::IotaOp>(op)) {
      Numbers counted;
      for (int64_t index = 0; index < shape[0]; ++index)
        counted.push_back({double(index)});
      return counted;
    }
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
    if (isa<migraphx::PadOp, migraphx::ReverseOp, migraphx::StepOp>(op))
      return evaluateMovement(op);
    if (auto concat = dyn_cast<migraphx::ConcatOp>(op))
      return evaluateConcat(concat);
    if (auto unpack = dyn_cast<migraphx::UnpackOp>(op))
      return evaluateUnpack(unpack);
    if (auto gather = dyn_cast<migraphx::GatherOp>(op))
      return evaluateGather(gather);
    if (auto softmax = dyn_cast<migraphx::SoftmaxOp>(op))
      return evaluateSoftmax(softmax);
    if (isa<migraphx::ReduceSumOp, migraphx::ReduceMaxOp, migraphx::ReduceMinOp,
            migraphx::ReduceMeanOp, migraphx::ReduceAnyOp, migraphx::ReduceAllOp>(op))
      return evaluateReduction(op);
    if (auto product = dyn_cast<migraphx::ReduceProdOp>(op))
      return evaluateProduct(product);
    if (isa<migraphx::DotOp, migraphx::QuantDotOp>(op))
      return evaluateDot(op);
    if (isa<migraphx::ConvolutionOp, migraphx::QuantConvolutionOp,
            migraphx::BackwardsDataConvolutionOp>(op))
      return fitToType(evaluateConvolution(op), typeOf(result));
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

  /// Which index of the input's `axis` the result's index `i` shows, or -1 for none.
  static int64_t findShown(Operation *op, int64_t axis, int64_t i) {
    int64_t length = getShape(op->getOperand(0))[axis];
    if (auto pad = dyn_cast<migraphx::PadOp>(op)) {
      i -= getIntegers(pad.getPads())[axis];
      if (pad.getMode().value_or(0) == 0)
        return i >= 0 && i < length ? i : -1;
      while (pad.getMode() == 1u && length > 1 && (i < 0 || i >= length))
        i = i < 0 ? -i : 2 * (length - 1) - i;
      return std::clamp<int64_t>(i, 0, length - 1);
    }
    auto step = dyn_cast<migraphx::StepOp>(op);
    for (auto [place, named] : llvm::enumerate(getIntegers(op->getAttrOfType<ArrayAttr>("axes"))))
      if (getAxis(op, named) == axis)
        return step ? i * getIntegers(step.getSteps())[place] : length - 1 - i;
    return i;
  }

  Numbers evaluateMovement(Operation *op) const {
    Value input = op->getOperand(0);
    Shape shape = getShape(op->getResult(0)), strides = getRowMajorStrides(getShape(input));
    std::vector<Offsets> terms(shape.size());
    for (auto [axis, offsets] : llvm::enumerate(terms))
      for (int64_t i = 0; i < shape[axis]; ++i) {
        int64_t shown = findShown(op, int64_t(axis), i);
        offsets.push_back(shown < 0 ? outside : shown * strides[axis]);
      }
    Offsets offsets = sumOverAxes(terms);
    Numbers moved = select(values.at(input), offsets);
    if (auto pad = dyn_cast<migraphx::PadOp>(op)) {
      const ElementType &type = typeOf(input);
      double filler = float(pad.getValue().value_or(0));
      if (!type.isFloat() || std::isfinite(filler))
        filler =
            std::clamp(type.isFloat() ? filler : std::trunc(filler), type.lowest(), type.largest());
      for (auto [number, offset] : llvm::zip(moved, offsets))
        number = offset < 0 ? Number{type.round(filler)} : number;
    }
    return moved;
  }

  Numbers evaluateConcat(migraphx::ConcatOp op) const {
    Shape shape = getShape(op);
    int64_t outer =
        countElements(ArrayRef(shape).take_front(getAxis(op, op.getAxisAttr().getInt())));
    Numbers joined;
    for (int64_t i = 0; i < outer; ++i)
      for (Value part : op->getOperands()) {
        ArrayRef<Number> all = values.at(part);
        llvm::append_range(joined, all.slice(all.size() / outer * i, all.size() / outer));
      }
    return joined;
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
    const ElementType &type = typeOf(input);
    auto applyToAll = [&](const ScalarFunction &function) {
      for (Number &number : data)
        number = function(number);
    };
    bool findsLeast = isa<migraphx::ReduceMinOp, migraphx::ReduceAllOp>(op);
    ScalarFunction mirror{[=](double x, double, double) { return findsLeast ? -x : x; }};
    if (isa<migraphx::ReduceAnyOp, migraphx::ReduceAllOp>(op))
      applyToAll({[](double x, double, double) { return x != 0; }});
    applyToAll(mirror);
    Reduction kind = !isa<migraphx::ReduceSumOp, migraphx::ReduceMeanOp>(op) ? Reduction::Maximum
                     : type.isFloat() ? Reduction::Sum
                                      : Reduction::IntegerSum;
    for (int64_t axis : getIntegers(op->getAttrOfType<ArrayAttr>("axes"))) {
      data = reduce(data, shape, getAxis(op, axis), kind);
      shape[getAxis(op, axis)] = 1;
    }
    applyToAll(mirror);
    if (isa<migraphx::ReduceMeanOp>(op)) {
      ScalarFunction divide = fitToType(*findFloatFunction("divf"), type);
      for (Number &number : data)
        number = divide(number, {double(before) / double(data.size())});
    }
    return fitToType(std::move(data), type);
  }

  Numbers evaluateProduct(migraphx::ReduceProdOp op) const {
    const ElementType &type = typeOf(op);
    ScalarFunction times = *findFloatFunction("mulf");
    if (!type.isFloat())
      times = fitToType(type.bits <= 32 ? ScalarFunction{integerProductRow.evaluate} : times, type);
    Shape strides = getRowMajorStrides(getShape(op));
    for (int64_t axis : getIntegers(op.getAxes()))
      strides[getAxis(op, axis)] = 0;
    Numbers products(countElements(getShape(op)), {1});
    for (auto [factor, place] : llvm::zip_equal(
             values.at(op.getInput()), makeStridedOffsets(getShape(op.getInput()), strides)))
      products[place] = times(products[place], factor);
    return fitToType(std::move(products), type);
  }

  Numbers evaluateDot(Operation *op) {
    Shape shape = getShape(op->getResult(0));
    int64_t batch = countElements(ArrayRef(shape).drop_back(2));
    // Only the second product of an attention rounds its weights at another scale.
    bool isChained = std::exchange(pastFirstDot, true);
    auto read = [&](Value value, Value scale) {
      Shape own = getShape(value);
      std::copy(own.end() - 2, own.end(), shape.end() - 2);
      Matrices matrices{batch, own.end()[-2], own.back(), stretch(value, shape)};
      if (typeOf(value).isFloat())
        prepareOperand(matrices, typeOf(value), environment.matrixUnit,
                       isChained && holdsWeights(value));
      if (scale)
        applyScales(matrices.data, stretch(scale, shape));
      return matrices;
    };
    auto scaled = dyn_cast<migraphx::QuantDotOp>(op);
    Matrices a = read(op->getOperand(0), scaled ? Value(scaled.getLhsScale()) : Value());
    Matrices b = read(op->getOperand(1), scaled ? Value(scaled.getRhsScale()) : Value());
    const ElementType &type = typeOf(op->getResult(0));
    ProductOptions options{.integers = !type.isFloat(),
                           .weights = isChained && holdsWeights(op->getOperand(0))};
    if (options.weights)
      clearUnseenValues(a, b);
    Numbers sums = multiply(a, b, options).data;
    if (options.integers && typeOf(op->getOperand(0)).bits > 8)
      recountLowBits(a, b, sums, type);
    return fitToType(std::move(sums), type);
  }

  /// Sums of wide integers soon pass 2^53, though the bits that their type keeps do not.
  static void recountLowBits(const Matrices &a, const Matrices &b, Numbers &sums,
                             const ElementType &type) {
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      int64_t row = i / b.columns, firstOfB = row / a.rows * b.rows * b.columns + i % b.columns;
      uint64_t sum = 0;
      for (int64_t k = 0; k < a.columns; ++k)
        sum += uint64_t(toInteger(a.data[row * a.columns + k].value)) *
               uint64_t(toInteger(b.data[firstOfB + k * b.columns].value));
      sums[i].value = wrapInteger(int64_t(sum), type.bits, type.kind == ElementType::Kind::Signed);
    }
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

  static Numbers fitToType(Numbers sums, const ElementType &type) {
    if (type.isFloat() && type.bits > 8)
      return sums;
    ScalarFunction fit = fitToType({[](double x, double, double) { return x; }}, type);
    for (Number &sum : sums)
      sum = fit(sum);
    return sums;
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
    if (isa<migraphx::BitCastOp>(op))
      return ScalarFunction{[&from = typeOf(op->getOperand(0)), &type](double x, double, double) {
        return type.decode(from.encode(x));
      }};
    if (auto elu = dyn_cast<migraphx::EluOp>(op))
      return fitToType({[alpha = float(elu.getAlpha().value_or(1))](double x, double, double) {
                          return x > 0 ? x : alpha * std::expm1(x);
                        },
                        Accuracy::Absolute},
                       type);
    if (auto leaky = dyn_cast<migraphx::LeakyReluOp>(op))
      return fitToType({[alpha = float(leaky.getAlpha().value_or(0.01))](double x, double, double) {
                          return x > 0 ? x : alpha * x;
                        },
                        Accuracy::Rounded},
                       type);
    bool wraps = name == "mul" && !type.isFloat() && type.bits == 32;
    if (const Row *row = wraps ? &integerProductRow : findSoftmaxStep(op))
      return fitToType({row->evaluate, row->accuracy}, type);
    for (const Row &row : rows)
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
      // Exactly 0, or the sum of a hidden row would be a doubtful divisor.
      if (isa<migraphx::ExpOp>(op) && result[i].value == -INFINITY && result[i].error == 0)
        result[i] = {};
      else
        result[i] =
            quantizes ? quantize((*function)(result[i], b), c) : (*function)(result[i], b, c);
    }
    return std::move(result);
  }

  Environment &environment;
  DenseMap<Value, Numbers> values;
  bool pastFirstDot = false;
};

} // namespace

Status reference::interpretMigraphx(func::FuncOp function, Environment &environment) {
  return MigraphxInterpreter(environment).run(function);
}
