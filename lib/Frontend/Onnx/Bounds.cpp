#include "Bounds.h"

#include <algorithm>
#include <array>
#include <cmath>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

/// Beyond this many operands back, nothing is known.
constexpr int maxDepth = 256;
/// Longer rows share one column.
constexpr int64_t maxColumns = 1 << 16;

/// Infinity stands for a number that is unknown but finite.
double times(double a, double b) { return a == 0 || b == 0 ? 0 : a * b; }

int64_t countColumns(Value value) { return value->rank() ? value->shape.back() : 1; }

} // namespace

std::optional<SumOfSquares> model::matchNormalization(Value node) {
  for (int side : {1, 0}) {
    bool divides = node->is("div") && side == 1 && node->operands[1]->is("sqrt");
    if (!divides && !(node->is("mul") && node->operands[side]->is("rsqrt")))
      continue;
    std::optional<SumOfSquares> sum = matchSumOfSquares(node->operands[side]->operands[0]);
    if (sum && sum->root == node->operands[1 - side])
      return sum;
  }
  return std::nullopt;
}

std::optional<SumOfSquares> model::matchSumOfSquares(Value value) {
  auto takesPositive = [&](std::string_view name) {
    return value->is(name) && value->operands[1]->getScalar() > 0;
  };
  if (takesPositive("add"))
    value = value->operands[0];
  double factor = 1;
  if (takesPositive("mul") || takesPositive("div")) {
    factor = std::pow(*value->operands[1]->getScalar(), value->is("mul") ? 1 : -1);
    value = value->operands[0];
  }
  Value square = value->is("reduce_sum") ? value->operands[0] : nullptr;
  if (!square || !square->is("mul") || square->operands[0] != square->operands[1])
    return std::nullopt;
  return SumOfSquares{square->operands[0], value->axis(), factor};
}

double Bounds::Bound::getLargest() const {
  double largest = 0;
  for (const Column &column : columns)
    largest = std::max(largest, column.getLargest());
  return largest;
}

const Bounds::Bound &Bounds::get(Value value) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  ++depth;
  Bound bound = depth > maxDepth ? Bound::atMost(INFINITY) : compute(value);
  --depth;
  return known[value] = std::move(bound);
}

Bounds::Bound Bounds::compute(Value node) {
  if (node->type != f32)
    return Bound::atMost(node->type == boolean ? 1 : node->type->largest() + 1);
  if (node->isConstant)
    return boundConstant(node);
  if (node->isView())
    return boundView(node);
  switch (node->op) {
  case Op::Pointwise:
    return boundPointwise(node);
  case Op::Dot:
    return boundDot(node);
  case Op::Softmax:
    return Bound::atMost(1);
  case Op::Recast:
  case Op::Gather:
    return Bound::atMost(getLargest(node->operands[0]));
  case Op::Reduce: {
    Value terms = node->operands[0];
    return Bound::atMost(getLargest(terms) *
                         double(node->is("reduce_sum") ? terms->shape[node->axis()] : 1));
  }
  default:
    return Bound::atMost(node->precision == f16 ? largestHalf : INFINITY);
  }
}

Bounds::Bound Bounds::boundConstant(Value node) {
  if (node->size() == countColumns(node) && node->size() > 0 && node->size() <= maxColumns) {
    Bound bound;
    std::shared_ptr<const Tensor> row = evaluate(node);
    for (int64_t i = 0; i < row->size(); ++i)
      bound.columns.push_back({0, std::isfinite(row->getReal(i)) ? std::abs(row->getReal(i)) : 0});
    return bound;
  }
  if (node->op == Op::Pointwise)
    return Bound::atMost(evaluate(node)->getLargestMagnitude());
  double largest = node->tensor ? node->tensor->getLargestMagnitude() : 0;
  for (Value part : node->operands)
    largest = std::max(largest, getLargest(part));
  return Bound::atMost(largest);
}

Bounds::Bound Bounds::boundView(Value node) {
  const Bound &source = get(node->operands[0]);
  if (node->op == Op::Slice && source.columns.size() > 1) {
    auto start = source.columns.begin() + node->parameters.back();
    return {{start, start + node->shape.back()}};
  }
  bool keepsRows = node->op != Op::Swap && node->op != Op::Windows &&
                   countColumns(node) == countColumns(node->operands[0]) &&
                   (node->op != Op::Transpose || node->parameters.back() == node->rank() - 1);
  return keepsRows ? source : Bound::atMost(source.getLargest());
}

Bounds::Bound Bounds::boundPointwise(Value node) {
  Value first = node->operands.front(), last = node->operands.back();
  auto isAny = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, node->name) > 0;
  };
  if (std::optional<SumOfSquares> sum = matchNormalization(node)) {
    double length = 1 / std::sqrt(sum->factor);
    return sum->axis == node->rank() - 1 ? Bound{{{length, 0}}} : Bound::atMost(length);
  }
  if (isAny({"cos", "erf", "sigmoid", "sign", "sin", "tanh"}))
    return Bound::atMost(1);
  if (isAny({"abs", "convert", "neg", "relu", "round"}))
    return get(first);
  if (node->is("dequantize"))
    return Bound::atMost(
        times(boundCodes(first) + getLargest(last), getLargest(node->operands[1])));
  if (node->is("saturate"))
    return Bound::atMost(boundSaturated(node));
  if (node->is("sqrt"))
    return Bound::atMost(std::sqrt(getLargest(first)));
  if (node->is("min") && first->is("max") && std::isfinite(last->getScalar().value_or(NAN)) &&
      std::isfinite(first->operands[1]->getScalar().value_or(NAN)))
    return Bound::atMost(std::max(getLargest(last), getLargest(first->operands[1])));
  if (isAny({"add", "sub", "mul", "max", "min", "where"}) ||
      (node->is("div") && std::isnormal(last->getScalar().value_or(0))))
    return combineColumns(node);
  return Bound::atMost(INFINITY);
}

double Bounds::boundCodes(Value codes, int steps) {
  if (steps == 0 || codes->type == f32 || codes->type->bits <= 16)
    return getLargest(codes);
  if (codes->isConstant) {
    Integers numbers = evaluate(codes)->toIntegers();
    return std::max(-double(std::ranges::min(numbers)), double(std::ranges::max(numbers)));
  }
  if (codes->op == Op::Dot)
    return boundDot(codes).getLargest();
  if (codes->is("add"))
    return boundCodes(codes->operands[0], steps - 1) + boundCodes(codes->operands[1], steps - 1);
  if (codes->is("mul"))
    return boundCodes(codes->operands[0], steps - 1) * boundCodes(codes->operands[1], steps - 1);
  return codes->isView() || codes->is("convert") ? boundCodes(codes->operands[0], steps - 1)
                                                 : getLargest(codes);
}

double Bounds::boundSaturated(Value node) {
  double limit = 0;
  bool isLimited = true;
  for (Value edge : {node->operands[1], node->operands[2]}) {
    limit = std::max(limit, getLargest(edge));
    isLimited &= edge->isConstant && evaluate(edge)->isFinite();
  }
  return isLimited ? limit : std::max(limit, getLargest(node->operands[0]));
}

Bounds::Bound Bounds::combineColumns(Value node) {
  auto getStretched = [&](Value operand) {
    return countColumns(operand) == countColumns(node) ? get(operand)
                                                       : Bound::atMost(getLargest(operand));
  };
  Bound left = getStretched(node->operands.end()[-2]), right = getStretched(node->operands.back());
  if (node->is("div"))
    right = Bound::atMost(1 / right.getLargest());
  // The two have different vectors, so only one can keep its radius.
  if (std::ranges::any_of(right.columns, &Column::radius))
    std::swap(left, right);
  bool adds = node->is("add") || node->is("sub"), multiplies = node->is("mul") || node->is("div");
  Bound bound;
  for (size_t i = 0; i < std::max(left.columns.size(), right.columns.size()); ++i) {
    auto [radius, offset] = left[i];
    double other = right[i].getLargest();
    bound.columns.push_back(multiplies
                                ? Column{times(radius, other), times(offset, other)}
                                : Column{radius, adds ? offset + other : std::max(offset, other)});
  }
  return bound;
}

/// Of the magnitudes along the last axis.
double Bounds::boundRowSum(Value value) {
  double factor = 1, plain = getLargest(value) * double(countColumns(value));
  for (; value->op == Op::Reshape || value->is("mul"); value = value->operands[0]) {
    if (countColumns(value) != countColumns(value->operands[0]))
      return plain;
    factor = value->is("mul") ? times(factor, getLargest(value->operands[1])) : factor;
  }
  return value->op == Op::Softmax && value->axis() == value->rank() - 1 ? factor : plain;
}

Bounds::Bound Bounds::boundDot(Value node) {
  Value left = node->operands[0], right = node->operands[1];
  int64_t inner = left->shape.back(), columns = node->shape.back();
  double plain = times(boundRowSum(left), getLargest(right));
  if (!right->isConstant || right->rank() != 2 || columns > maxColumns || std::isinf(plain))
    return Bound::atMost(plain);

  if (node->multipliesCodes()) {
    std::shared_ptr<const Tensor> codes = evaluate(right);
    std::array<double, 256> magnitudes;
    for (size_t code = 0; code < magnitudes.size(); ++code)
      magnitudes[code] = std::abs(right->type->decode(code));
    std::vector<double> sums(columns);
    for (int64_t k = 0; k < inner; ++k)
      for (int64_t n = 0; n < columns; ++n)
        sums[n] += magnitudes[uint8_t(codes->bytes[k * columns + n])];
    return Bound::atMost(std::fmin(std::ranges::max(sums) * getLargest(left), plain));
  }

  // Cauchy and Schwarz bound the part that comes from the radii.
  const Bound &source = get(left);
  std::shared_ptr<const Tensor> weights = evaluate(right);
  std::vector<double> squares(columns), sums(columns);
  std::vector<float> row(columns);
  for (int64_t k = 0; k < inner; ++k) {
    std::memcpy(row.data(), &weights->bytes[k * columns * sizeof(float)], columns * sizeof(float));
    auto [radius, offset] = source[k];
    for (int64_t n = 0; n < columns; ++n) {
      squares[n] += radius * row[n] * radius * row[n];
      sums[n] += offset * std::abs(row[n]);
    }
  }
  Bound bound;
  for (int64_t n = 0; n < columns; ++n)
    bound.columns.push_back({0, std::fmin(std::sqrt(squares[n]) + sums[n], plain)});
  return bound;
}
