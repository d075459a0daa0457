#include "Interleave.h"

#include "Diagonals.h"

#include <algorithm>

using namespace rocmlir;
using namespace rocmlir::model;

static int64_t countColumns(Value value) { return value->rank() ? value->shape.back() : 1; }

/// The one of `values` whose last axis is the axis `axis` of `value`, with no other user on the
/// way.
static Value traceAxis(const Uses &uses, const std::set<Value> &values, Value value, int64_t axis) {
  while (uses.getSoleUser(value)) {
    if (values.contains(value))
      return axis == value->rank() - 1 ? value : nullptr;
    if (value->isLeaf() ||
        (!value->isView() && !(value->is("mul") && value->operands[1]->getScalar())))
      return nullptr;
    std::optional<ScoreAxes> source = ScoreAxes{.key = axis}.inOperand(value, 0);
    if (!source || source->key < 0)
      return nullptr;
    axis = source->key;
    value = value->operands[0];
  }
  return nullptr;
}

bool model::onlyMeetEachOther(const Uses &uses, const std::set<Value> &values) {
  return std::ranges::all_of(values, [&](Value value) {
    Value dot = value;
    while (dot && dot->op != Op::Dot)
      dot = uses.getSoleUser(dot);
    if (!dot)
      return false;
    Value left = dot->operands[0], right = dot->operands[1];
    std::set<Value> met{traceAxis(uses, values, left, left->rank() - 1),
                        traceAxis(uses, values, right, right->rank() - 2)};
    return met.contains(value) && !met.contains(nullptr);
  });
}

bool model::canReorderColumns(const Uses &uses, Value value) {
  auto isFree = [&](Value operand) {
    return operand->isConstant || countColumns(operand) == 1 ||
           (countColumns(operand) == countColumns(value) && uses.getSoleUser(operand) &&
            canReorderColumns(uses, operand));
  };
  if (value->op == Op::Dot)
    return value->operands[1]->isConstant;
  return (value->op == Op::Pointwise || value->op == Op::Reshape) &&
         std::ranges::all_of(value->operands, isFree) &&
         (value->op != Op::Reshape || countColumns(value->operands[0]) == countColumns(value));
}

Value Interleaving::view(TensorGraph &graph, Value rows) const {
  if (countColumns(rows) == 1)
    return rows;
  int64_t axis = rows->rank() - 1, head = rows->shape.back() / std::ssize(chosen);
  Values runs;
  for (auto first = chosen.begin(), end = first; first != chosen.end(); first = end) {
    end = std::find(first, chosen.end(), !*first);
    Value run = graph.slice(rows, axis, (first - chosen.begin()) * head, (end - first) * head);
    Integers halves = run->shape;
    halves.back() /= 2 * half;
    halves.insert(halves.end(), {2, half});
    runs.push_back(
        *first ? graph.reshape(graph.swapLastAxes(graph.reshape(run, halves)), run->shape) : run);
  }
  return runs.size() == 1 ? runs[0] : graph.concat(runs, axis);
}

Value Interleaving::applyToConstants(TensorGraph &graph, Value value) const {
  if (value->isConstant || countColumns(value) == 1)
    return view(graph, value);
  Values operands = value->operands;
  for (Value &operand : llvm::drop_begin(operands, value->op == Op::Dot))
    operand = applyToConstants(graph, operand);
  return graph.rebuild(value, operands);
}
