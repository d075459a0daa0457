#include "MaskFacts.h"

#include <algorithm>
#include <cmath>

using namespace rocmlir;
using namespace rocmlir::model;
using Fact = MaskFacts::Fact;

Integers model::findTokenAxes(Value value, int64_t length) {
  Integers axes;
  for (auto [axis, digits] : llvm::enumerate(value->digits))
    axes.insert(axes.end(), std::ranges::count(digits, length), int64_t(axis));
  return axes;
}

std::optional<int64_t> model::findSourceAxis(Value node, size_t number, int64_t axis,
                                             int64_t length) {
  Value operand = node->operands[number];
  int64_t source = axis;
  if (node->op == Op::Reshape) {
    Integers own = findTokenAxes(node, length);
    source = (findTokenAxes(operand, length))[std::ranges::find(own, axis) - own.begin()];
  } else if (node->op == Op::Transpose) {
    source = node->parameters[axis];
  } else if (node->op == Op::Gather) {
    int64_t first = node->axis(), end = first + node->operands[1]->rank();
    if ((axis >= first && axis < end) != (number == 1))
      return std::nullopt;
    source = number == 1 ? axis - first : axis < first ? axis : axis - end + first + 1;
  } else if (node->op == Op::Dot) {
    if (axis == node->rank() - (number ? 2 : 1))
      return std::nullopt;
    source = axis - node->rank() + operand->rank();
  }
  if (node->op == Op::Recast || source < 0 || operand->shape[source] % length)
    return std::nullopt;
  return source;
}

// BERT's own mask adds -10000.
bool Fact::isFaint() const {
  return (kind == Known || kind == Shifted) && constant->getScalar() <= -1e4;
}

bool Fact::isOrdinary() const {
  constexpr double small = 100;
  return kind == Unrelated || (kind != Unknown && std::abs(*constant->getScalar()) < small);
}

MaskFacts::MaskFacts(TensorGraph &graph, const Uses &uses, Value mask, double maskValue)
    : graph(graph), length(mask->shape[1]), isWhole(graph.symbols.isFixed(length)) {
  facts[{mask, isWhole ? 0 : 1}] = {Fact::Known, graph.scalar(maskValue, mask->type)};
  for (Value node : uses.nodes())
    if (!node->isLeaf())
      for (int64_t axis : isWhole ? Integers{0} : findTokenAxes(node, length))
        if (Fact fact = derive(node, axis); fact.kind != Fact::Unrelated)
          facts[{node, axis}] = fact;
}

Fact MaskFacts::get(Value value, int64_t axis) const {
  auto found = facts.find({value, isWhole ? 0 : axis});
  return found == facts.end() ? Fact() : found->second;
}

double MaskFacts::measureUnrelated(Value value, std::optional<int64_t> axis) const {
  constexpr double usualScore = 10;
  if (axis && get(value, *axis).kind == Fact::Known)
    return 0;
  if (value->op == Op::Dot)
    return usualScore;
  if (value->type == boolean || value->is("tanh") || value->is("sigmoid"))
    return 1;
  auto [entry, isNew] = magnitudes.try_emplace({value, axis}, INFINITY);
  if (isNew && value->isConstant && (value->tensor || !value->isView())) {
    std::shared_ptr<const Tensor> tensor = evaluate(value);
    entry->second = 0;
    for (int64_t i = 0; i < tensor->size(); ++i)
      entry->second = std::max(entry->second, std::abs(tensor->getReal(i)));
  } else if (isNew && !value->operands.empty()) {
    entry->second = measureOperands(value, axis);
  }
  return entry->second;
}

double MaskFacts::measureOperands(Value node, std::optional<int64_t> axis) const {
  auto measure = [&](size_t number) {
    return measureUnrelated(node->operands[number],
                            axis ? findSourceAxis(node, number, *axis, length) : std::nullopt);
  };
  if (node->isView() || node->op == Op::Recast || node->op == Op::Gather || node->is("convert") ||
      node->is("neg") || node->is("saturate"))
    return measure(0);
  if (node->is("where")) {
    Fact test = axis ? get(node->operands[0], *axis) : Fact();
    return test.kind == Fact::Known ? measure(test.is(0) ? 2 : 1)
                                    : std::max(measure(1), measure(2));
  }
  if (node->is("add") || node->is("sub"))
    return measure(0) + measure(1);
  if (node->is("mul"))
    return measure(0) * measure(1);
  if (node->is("div") && node->operands[1]->getScalar())
    return measure(0) / measure(1);
  return INFINITY;
}

Fact MaskFacts::derive(Value node, int64_t axis) {
  if (node->op == Op::Pointwise)
    return derivePointwise(node, axis);
  if (isWhole)
    return node->isView() ? get(node->operands[0], axis) : Fact();
  std::optional<int64_t> source =
      node->isView() ? findSourceAxis(node, 0, axis, length) : std::nullopt;
  // A slice of the batch would pair one sequence's mask with the tokens of another.
  return source && node->op != Op::Slice && node->op != Op::Windows
             ? get(node->operands[0], *source)
             : Fact();
}

Fact MaskFacts::derivePointwise(Value node, int64_t axis) {
  std::vector<Fact> operands;
  Values constants;
  bool isRelated = false;
  for (Value operand : node->operands) {
    Fact fact = get(operand, axis);
    isRelated |= fact.kind != Fact::Unrelated;
    if (operand->getScalar())
      fact = {Fact::Known, graph.reshape(operand, {})};
    if (fact.kind == Fact::Known)
      constants.push_back(fact.constant);
    operands.push_back(fact);
  }
  if (!isRelated)
    return {};
  graph.imitate(node);
  Fact a = operands.front(), b = operands.back();
  if (constants.size() == operands.size() && !node->is("div") && !node->is("mod") &&
      !node->is("fmod"))
    return {Fact::Known, graph.rebuild(node, constants)};
  if (node->is("where") && a.kind == Fact::Known)
    return operands[a.is(0) ? 2 : 1];
  if ((node->is("logical_and") && (a.is(0) || b.is(0))) ||
      (node->is("logical_or") && (a.is(1) || b.is(1))))
    return {Fact::Known, graph.scalar(node->is("logical_or"), boolean)};
  if (node->is("add") && node->type == f32 && a.kind != Fact::Unknown && b.kind != Fact::Unknown)
    return {Fact::Shifted, a.constant && b.constant
                               ? graph.pointwise("add", {a.constant, b.constant})
                           : a.constant ? a.constant
                                        : b.constant};
  return {Fact::Unknown};
}
