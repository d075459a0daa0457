// No index leaves its table unnoticed, nor an integer the range in which f32 sums it exactly. It is
// checked now if it is a constant, before the run if it is an input, and otherwise during the run,
// unless interval arithmetic shows that it cannot stray.

#include "Import.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

constexpr std::string_view checkPrefix = "integers outside ";
/// f32 holds every integer up to this.
constexpr double largestExact = 0x1p24;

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
  if (node->isView() || node->op == Op::Gather || node->is("reduce_max") || node->is("convert"))
    return a;
  if (node->is("reduce_sum")) {
    auto count = double(node->operands[0]->shape[node->axis()]);
    return NumberRange{a.low * count, a.high * count};
  }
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

NumberRange bound(Value root) {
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

} // namespace

Value ImportedModel::confine(Value value, NumberRange valid, const std::string &place) {
  NumberRange range = bound(value);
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

  value = graph.convert(value, i64);
  Value clamped = graph.pointwise("min", graph.pointwise("max", value, valid.low), valid.high);
  Value isValid = graph.pointwise("equal", {value, clamped});
  Value strays = graph.pointwise("where", {isValid, graph.scalar(0, i64), value});
  if (std::ranges::count(outputs, strays, &Port::value) == 0)
    outputs.push_back(
        {concatenate(checkPrefix, place, " in ", graph.label), i64, strays, {}, true});
  return clamped;
}

Value ImportedModel::guardIndices(Value indices, int64_t length) {
  if (indices->type->kind != ElementType::Kind::Signed || indices->type->bits < 32)
    reject("its indices must be int32 or int64, not ", indices->type->name);
  if (indices->size() == 0)
    return indices;
  if (length == 0)
    reject("its table is empty");
  return confine(indices, {double(-length), double(length - 1)},
                 concatenate("a table of ", length, " entries"));
}

Value ImportedModel::reduceExactly(std::string_view name, Value value, int64_t axis) {
  if (value->type == f32 || value->isConstant || value->shape[axis] == 1)
    return graph.reduce(name, value, axis);
  double limit = std::floor(largestExact / double(name == "reduce_sum" ? value->shape[axis] : 1));
  Value terms = confine(value, {-limit, limit}, "the range that can be reduced exactly");
  return graph.convert(graph.reduce(name, graph.convert(terms, f32), axis), value->type);
}

bool rocmlir::isRangeCheck(const PackageBuffer &buffer) {
  return buffer.role == PackageBuffer::Role::Output && buffer.expected &&
         buffer.name.starts_with(checkPrefix);
}

Status rocmlir::checkRanges(const Package &package, Executor &executor) {
  for (size_t index = 0; index < package.buffers.size(); ++index) {
    const PackageBuffer &buffer = package.buffers[index];
    if (!isRangeCheck(buffer))
      continue;
    Result<std::string> bytes = executor.read(index);
    if (!bytes)
      return bytes.failure();
    for (int64_t stray : Tensor{&buffer.type(), buffer.shape, *bytes}.toIntegers())
      if (stray != 0)
        return fail("these inputs lead to ", buffer.name, ", such as ", stray);
  }
  return ok();
}
