// Constant folding. Integers are exact in 64 bits, which the ends of slices need.

#include "TensorGraph.h"

#include <algorithm>
#include <array>
#include <cmath>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

using Tensors = std::vector<std::shared_ptr<const Tensor>>;

/// Unused arguments repeat the last operand.
struct Formula {
  double (*real)(double, double, double);
  /// Null if the op takes floats only.
  int64_t (*integer)(int64_t, int64_t, int64_t) = nullptr;
};

#define ON(Number, expression) [](Number a, Number b, Number c) -> Number { return expression; }
#define ON_REALS(expression) {ON(double, expression)}
#define ON_EACH(real, integer) {ON(double, real), ON(int64_t, integer)}
#define ON_BOTH(expression) ON_EACH(expression, expression)

int64_t checkDivisor(int64_t dividend, int64_t divisor) {
  if (divisor == 0 || (divisor == -1 && dividend == INT64_MIN))
    reject("it divides the constant ", dividend, " by ", divisor);
  return divisor;
}

template <typename Number>
Number takeSignOf(Number divisor, Number remainder) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

/// Wraps, as a kernel's does.
int64_t raise(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1)
    return 0;
  uint64_t result = 1;
  for (uint64_t square = base, bits = exponent; bits != 0; bits /= 2, square *= square)
    result *= bits % 2 ? square : 1;
  return result;
}

const Formula &getFormula(std::string_view name) {
  static const std::map<std::string_view, Formula> formulas = {
      {"abs", ON_EACH(std::abs(a), a < 0 ? -uint64_t(a) : a)},
      {"add", ON_EACH(a + b, uint64_t(a) + b)},
      {"ceil", ON_REALS(std::ceil(a))},
      {"convert", ON_BOTH(a)},
      {"cos", ON_REALS(std::cos(a))},
      {"div", ON_EACH(a / b, a / checkDivisor(a, b))},
      {"equal", ON_BOTH(a == b)},
      {"erf", ON_REALS(std::erf(a))},
      {"exp", ON_REALS(std::exp(a))},
      {"floor", ON_REALS(std::floor(a))},
      {"fmod", ON_EACH(std::fmod(a, b), a % checkDivisor(a, b))},
      {"greater", ON_BOTH(a > b)},
      {"isinf", ON_REALS(std::isinf(a))},
      {"isnan", ON_REALS(std::isnan(a))},
      {"less", ON_BOTH(a < b)},
      {"log", ON_REALS(std::log(a))},
      {"logical_and", ON_BOTH(a != 0 && b != 0)},
      {"logical_or", ON_BOTH(a != 0 || b != 0)},
      {"logical_xor", ON_BOTH((a != 0) != (b != 0))},
      {"max", ON_EACH(std::isnan(b) ? b : std::max(a, b), std::max(a, b))},
      {"min", ON_EACH(std::isnan(b) ? b : std::min(a, b), std::min(a, b))},
      {"mod", ON_EACH(takeSignOf(b, std::fmod(a, b)), takeSignOf(b, a % checkDivisor(a, b)))},
      {"mul", ON_EACH(a * b, uint64_t(a) * b)},
      {"nearbyint", ON_REALS(std::nearbyint(a))},
      {"neg", ON_EACH(-a, -uint64_t(a))},
      {"not", ON_BOTH(a == 0)},
      {"pow", ON_EACH(std::pow(a, b), raise(a, b))},
      {"recip", ON_REALS(1 / a)},
      {"relu", ON_BOTH(a < 0 ? 0 : a)},
      {"rsqrt", ON_REALS(1 / std::sqrt(a))},
      {"saturate", ON_REALS(std::fmin(std::fmax(a, b), c))},
      {"sigmoid", ON_REALS(1 / (1 + std::exp(-a)))},
      {"sign", ON_BOTH((a > 0) - (a < 0))},
      {"sin", ON_REALS(std::sin(a))},
      {"sqrt", ON_REALS(std::sqrt(a))},
      {"sub", ON_EACH(a - b, uint64_t(a) - b)},
      {"tan", ON_REALS(std::tan(a))},
      {"tanh", ON_REALS(std::tanh(a))},
      {"where", ON_BOTH(a != 0 ? b : c)}};
  return formulas.at(name);
}

Tensor stretch(const Tensor &tensor, const Integers &shape) {
  Integers strides = getRowMajorStrides(tensor.shape);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    strides[axis] *= tensor.shape[axis] != 1;
  return tensor.select(shape, strides);
}

Tensors stretchAll(Tensors operands, const Integers &shape) {
  for (std::shared_ptr<const Tensor> &operand : operands)
    if (operand->shape != shape)
      operand = std::make_shared<Tensor>(stretch(*operand, shape));
  return operands;
}

Tensor foldPointwise(const Node &node, const Tensors &operands) {
  const Formula &formula = getFormula(node.name);
  bool isReal = operands.back()->type->isFloat();
  if (!isReal && !formula.integer)
    reject("it needs floats, not ", operands.back()->type->name);
  const Tensor &a = *operands.front(), &b = *operands[operands.size() > 1], &c = *operands.back();
  Tensor result = Tensor::zeros(node.type, node.shape);
  for (int64_t i = 0, size = result.size(); i < size; ++i) {
    if (isReal)
      result.setReal(i, formula.real(a.getReal(i), b.getReal(i), c.getReal(i)));
    else
      result.setInteger(i, formula.integer(a.getInteger(i), b.getInteger(i), c.getInteger(i)));
  }
  return result;
}

Tensor foldQuantize(const Node &node, const Tensors &operands) {
  Tensor codes = Tensor::zeros(node.type, node.shape);
  double lowest = node.type->lowest(), largest = node.type->largest();
  for (int64_t i = 0, size = codes.size(); i < size; ++i) {
    double steps = float(operands[0]->getReal(i) / operands[1]->getReal(i));
    double code = (node.type->isFloat() ? steps : std::nearbyint(steps)) + operands[2]->getReal(i);
    codes.setReal(i, node.type->isFloat() && std::isnan(code)
                         ? code
                         : std::fmin(std::fmax(code, lowest), largest));
  }
  return codes;
}

Tensor foldDequantize(const Node &node, const Tensors &operands) {
  Tensor result = Tensor::zeros(f32, node.shape);
  for (int64_t i = 0, size = result.size(); i < size; ++i)
    result.setReal(i, float(operands[0]->getReal(i) - operands[2]->getReal(i)) *
                          operands[1]->getReal(i));
  return result;
}

Tensor foldRound(const Node &node, Tensor tensor) {
  for (int64_t i = 0, size = tensor.size(); i < size; ++i)
    tensor.setReal(i, node.precision->round(tensor.getReal(i)));
  return tensor;
}

Tensor foldView(const Node &node, const Tensor &source) {
  Integers strides = getRowMajorStrides(source.shape), permuted;
  int64_t offset = 0;
  switch (node.op) {
  case Op::Transpose:
    for (int64_t axis : node.parameters)
      permuted.push_back(strides[axis]);
    return source.select(node.shape, permuted);
  case Op::Slice:
    for (size_t axis = 0; axis < strides.size(); ++axis)
      offset += node.parameters[axis] * strides[axis];
    return source.select(node.shape, strides, offset);
  case Op::Broadcast:
    return stretch(source, node.shape);
  default:
    return {node.type, node.shape, source.bytes};
  }
}

Tensor foldConcat(const Node &node, const Tensors &parts) {
  Tensor result{node.type, node.shape};
  result.bytes.reserve(node.type->countBytes(node.size()));
  int64_t rows = countOuter(node.shape, node.axis());
  for (int64_t row = 0; row < rows; ++row) {
    for (const std::shared_ptr<const Tensor> &part : parts) {
      size_t length = part->bytes.size() / rows;
      result.bytes.append(part->bytes, row * length, length);
    }
  }
  return result;
}

Tensor foldGather(const Node &node, const Tensor &data, const Integers &indices) {
  Tensor result{node.type, node.shape};
  int64_t length = data.shape[node.axis()];
  int64_t entry = countInner(data.shape, node.axis()) * data.width();
  for (int64_t row = 0, rows = countOuter(data.shape, node.axis()); row < rows; ++row)
    for (int64_t index : indices)
      result.bytes.append(data.bytes, (row * length + (index + length) % length) * entry, entry);
  return result;
}

Tensor foldReduce(const Node &node, const Tensor &source) {
  bool isSum = node.is("reduce_sum");
  if (!node.type->isFloat())
    reject("it needs floats, not ", node.type->name);
  int64_t length = source.shape[node.axis()], inner = countInner(source.shape, node.axis());
  Tensor result = Tensor::zeros(node.type, node.shape);
  for (int64_t i = 0; i < result.size(); ++i) {
    int64_t first = i / inner * length * inner + i % inner;
    double total = source.getReal(first);
    for (int64_t step = 1; step < length; ++step) {
      double next = source.getReal(first + step * inner);
      total = isSum ? total + next : std::fmax(total, next);
    }
    result.setReal(i, total);
  }
  return result;
}

template <typename Real>
Tensor foldDot(const Node &node, const Tensor &left, const Tensor &right) {
  int64_t m = node.shape.end()[-2], n = node.shape.back(), depth = left.shape.back();
  std::vector<Real> b(right.size());
  std::memcpy(b.data(), right.bytes.data(), right.bytes.size());
  Tensor result = Tensor::zeros(node.type, node.shape);
  for (int64_t row = 0; row * n < result.size(); ++row) {
    const Real *matrix = b.data() + (right.shape.size() > 2 ? row / m * depth * n : 0);
    std::vector<double> sums(n);
    for (int64_t k = 0; k < depth; ++k) {
      double a = left.getReal(row * depth + k);
      for (int64_t column = 0; column < n; ++column)
        sums[column] += a * matrix[k * n + column];
    }
    for (int64_t column = 0; column < n; ++column)
      result.setReal(row * n + column, sums[column]);
  }
  return result;
}

Tensor fold(const Node &node, const Tensors &operands) {
  switch (node.op) {
  case Op::Pointwise:
    if (node.is("round"))
      return foldRound(node, *operands[0]);
    return (node.is("quantize")     ? foldQuantize
            : node.is("dequantize") ? foldDequantize
                                    : foldPointwise)(node, stretchAll(operands, node.shape));
  case Op::Concat:
    return foldConcat(node, operands);
  case Op::Gather:
    return foldGather(node, *operands[0], operands[1]->toIntegers());
  case Op::Reduce:
    return foldReduce(node, *operands[0]);
  case Op::Dot:
    return (node.type == f64 ? foldDot<double> : foldDot<float>)(node, *operands[0], *operands[1]);
  default:
    return foldView(node, *operands[0]);
  }
}

} // namespace

std::shared_ptr<const Tensor> model::evaluate(Value value) {
  if (value->tensor)
    return value->tensor;
  countChecked(value->shape);
  Tensors operands;
  for (Value operand : value->operands)
    operands.push_back(evaluate(operand));
  return std::make_shared<const Tensor>(fold(*value, operands));
}
