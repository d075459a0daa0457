// No index leaves its table unnoticed, and no integer is divided by zero. That is checked now for a
// constant, before the run for an index that is an input, and otherwise during the run, unless
// interval arithmetic rules it out. The same intervals tell which integers f32 reduces exactly.

#include "Import.h"

#include "Ramps.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

NumberRange span(std::initializer_list<double> values) {
  return {std::min(values), std::max(values)};
}

NumberRange boundConstant(const Tensor &tensor) {
  NumberRange range{INFINITY, -INFINITY};
  for (int64_t i = 0; i < tensor.size(); ++i)
    range = {std::min(range.low, tensor.getReal(i)), std::max(range.high, tensor.getReal(i))};
  return range;
}

std::optional<NumberRange> boundOp(Value node, const std::vector<NumberRange> &operands) {
  NumberRange a = operands.front(), b = operands.back();
  if (node->isView() || node->op == Op::Recast || node->op == Op::Gather ||
      node->is("reduce_max") || node->is("convert"))
    return a;
  if (node->is("reduce_sum")) {
    auto count = double(node->operands[0]->shape[node->axis()]);
    return NumberRange{a.low * count, a.high * count};
  }
  if (node->is("neg"))
    return NumberRange{-a.high, -a.low};
  if (node->is("add"))
    return NumberRange{a.low + b.low, a.high + b.high};
  if (node->is("sub"))
    return NumberRange{a.low - b.high, a.high - b.low};
  if (node->is("mul"))
    return span({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  if (node->is("min"))
    return NumberRange{std::min(a.low, b.low), std::min(a.high, b.high)};
  if (node->is("max"))
    return NumberRange{std::max(a.low, b.low), std::max(a.high, b.high)};
  if (node->is("where"))
    return span({operands[1].low, operands[1].high, b.low, b.high});
  return std::nullopt;
}

NumberRange bound(const Symbols &symbols, Value root) {
  std::map<Value, NumberRange> ranges;
  Uses uses({root});
  for (Value node : uses.nodes()) {
    NumberRange whole{node->type->lowest(), node->type->largest()};
    std::optional<NumberRange> range;
    if (node->type == boolean) {
      range = whole = {0, 1};
    } else if (node->isConstant) {
      if (!node->type->isFloat())
        range = boundConstant(*evaluate(node));
    } else if (node->op == Op::Positions) {
      range = {0, double(symbols.sizes.most(node->size()) - 1)};
    } else if (node->op == Op::Lengths) {
      for (const Polynomial &element : node->lengths) {
        NumberRange own = symbols.bound(element), others = range.value_or(own);
        range = span({own.low, own.high, others.low, others.high});
      }
    } else if (node->op != Op::Input) {
      std::vector<NumberRange> operands;
      for (Value operand : node->operands)
        operands.push_back(ranges[operand]);
      range = boundOp(node, operands);
    }
    bool mayWrap = !range || range->low < whole.low || range->high > whole.high;
    bool mayRound =
        range && node->type->isFloat() && std::max(-range->low, range->high) > largestExact;
    ranges[node] = mayWrap || mayRound ? whole : *range;
  }
  return ranges[root];
}

/// The integer input whose every element is among those of `value`, unchanged.
Value findSourceInput(Value value) {
  while ((value->isView() && value->op != Op::Slice) ||
         (value->is("convert") && value->type->bits >= 32 && !value->type->isFloat()))
    value = value->operands[0];
  return value->op == Op::Input && !value->type->isFloat() ? value : nullptr;
}

/// From the most significant on, as floats of at most `base`. Each has the sign of the whole.
Values splitIntoDigits(TensorGraph &graph, Value value, double magnitude, double base) {
  Values digits;
  for (; magnitude > base; magnitude /= base) {
    value = graph.convert(value, i64);
    digits.push_back(graph.convert(graph.pointwise("fmod", value, base), f32));
    value = graph.pointwise("div", value, base);
  }
  digits.push_back(graph.convert(value, f32));
  std::ranges::reverse(digits);
  return digits;
}

} // namespace

void ImportedModel::addCheck(Value faults, const std::string &what) {
  if (std::ranges::count(outputs, faults, &Port::value) == 0)
    outputs.push_back({what + " in " + graph.label, faults->type, faults, {}, true});
}

Value ImportedModel::confine(Value value, NumberRange valid, const std::string &place) {
  NumberRange range = bound(graph.symbols, value);
  if (range.low >= valid.low && range.high <= valid.high)
    return value;
  if (value->isConstant)
    reject(std::setprecision(19), range.high > valid.high ? range.high : range.low, " is outside ",
           place);

  if (Value source = findSourceInput(value)) {
    std::optional<NumberRange> &limit = std::ranges::find(inputs, source, &Port::value)->range;
    limit = {std::max(valid.low, limit.value_or(valid).low),
             std::min(valid.high, limit.value_or(valid).high)};
    return value;
  }

  return confineBetween(value, graph.scalar(valid.low, i64), graph.scalar(valid.high, i64), place);
}

Value ImportedModel::confineBetween(Value value, Value low, Value high, const std::string &place) {
  value = graph.convert(value, i64);
  Value clamped = graph.pointwise("min", {graph.pointwise("max", {value, low}), high});
  Value isValid = graph.pointwise("equal", {value, clamped});
  addCheck(graph.pointwise("where", {isValid, graph.scalar(0, i64), value}),
           concatenate(indexCheckPrefix, place));
  return clamped;
}

Value ImportedModel::guardIndices(Value indices, int64_t length) {
  if (indices->type->kind != ElementType::Kind::Signed || indices->type->bits < 32)
    reject("its indices must be int32 or int64, not ", indices->type->name);
  if (indices->size() == 0)
    return indices;
  if (length == 0)
    reject("its table is empty");
  Symbols &symbols = graph.symbols;
  Polynomial entries = symbols.expand(length);
  std::optional<Ramp> ramp = matchRamp(symbols, indices);
  if (indices->isConstant && !symbols.isFixed(length)) {
    NumberRange range = bound(symbols, indices);
    ramp = {int64_t(std::max(range.low, -0x1p31)), int64_t(std::min(range.high, 0x1p31))};
  }
  // Where the sizes decide it, a table limits them.
  if (ramp && !(indices->isConstant && symbols.isFixed(length))) {
    symbols.require(entries - 1 - ramp->most);
    symbols.require(entries + ramp->least);
    return indices;
  }
  if (!symbols.isFixed(length))
    return confineBetween(indices, graph.lengths({entries * -1}, {}),
                          graph.lengths({entries - 1}, {}),
                          concatenate("a table of ", symbols.spell(entries), " entries"));
  return confine(indices, {double(-length), double(length - 1)},
                 concatenate("a table of ", length, " entries"));
}

Value ImportedModel::guardDivisor(Value divisor) {
  if (divisor->type->isFloat() || divisor->size() == 0)
    return divisor;
  if (NumberRange range = bound(graph.symbols, divisor); range.low > 0 || range.high < 0)
    return divisor;
  Value isZero = graph.pointwise("equal", divisor, 0);
  if (!isZero->isConstant)
    addCheck(isZero, std::string(divisorCheckPrefix));
  else if (boundConstant(*evaluate(isZero)).high > 0)
    reject("it divides integers by zero");
  return divisor;
}

Value ImportedModel::reduceExactly(std::string_view name, Value value, int64_t axis) {
  bool isSum = name == "reduce_sum";
  auto orient = [&](Value x) { return name == "reduce_min" ? graph.pointwise("neg", {x}) : x; };
  if (value->shape[axis] <= 1 || (isSum && value->type->isFloat()))
    return graph.reduce("reduce_sum", value, axis);
  if (value->type->isFloat())
    return orient(graph.maximum(orient(value), axis));

  NumberRange range = bound(graph.symbols, value);
  double magnitude = std::max(-range.low, range.high);
  double base = std::exp2(std::ilogb(largestExact / double(isSum ? value->shape[axis] : 1)));
  if (magnitude > base && base < 2)
    reject("it sums ", value->shape[axis], " integers, but the limit is 2^23");
  Value total = nullptr, isBest = graph.scalar(1, boolean);
  for (Value digit : splitIntoDigits(graph, value, magnitude, base)) {
    if (isSum) {
      digit = graph.reduce(name, digit, axis);
    } else {
      // Only those compete whose higher digits were the best.
      Value rivals = graph.pointwise("where", {isBest, orient(digit), graph.scalar(-INFINITY)});
      Value best = graph.reduce("reduce_max", rivals, axis);
      isBest = graph.pointwise("equal", {rivals, best});
      digit = orient(best);
    }
    digit = graph.convert(digit, i64);
    total = total ? graph.pointwise("add", {graph.pointwise("mul", total, base), digit}) : digit;
  }
  return graph.convert(total, value->type);
}
