#include "Diagonals.h"

#include "Import.h"

#include <cmath>

using namespace rocmlir;
using namespace rocmlir::model;

/// Ops that lie further back than this are not looked at.
static constexpr int deepestTable = 32, deepestLine = 10;

std::optional<ScoreAxes> ScoreAxes::inOperand(Value node, size_t number) const {
  Value operand = node->operands[number];
  if (node->op != Op::Pointwise && node->op != Op::Broadcast && node->op != Op::Reshape &&
      node->op != Op::Transpose)
    return std::nullopt;
  ScoreAxes axes = *this;
  for (int64_t *axis : {&axes.query, &axes.key}) {
    if (*axis < 0)
      continue;
    if (node->op == Op::Transpose)
      *axis = node->parameters[*axis];
    if (node->op == Op::Reshape) {
      int64_t source = operand->rank() - 1;
      while (source >= 0 && (operand->shape[source] != node->shape[*axis] ||
                             countInner(operand->shape, source) != countInner(node->shape, *axis)))
        --source;
      if ((*axis = source) < 0)
        return std::nullopt;
    }
    if (operand->shape[*axis] == 1)
      *axis = -1;
  }
  return axes;
}

std::optional<Diagonals::Line> Diagonals::findLine(Value value, ScoreAxes axes, int depth) const {
  if ((value->type != f32 && value->type != i32 && value->type != i64) || depth == deepestLine)
    return std::nullopt;
  int64_t axis = std::max(axes.query, axes.key);
  bool isList = value->size() == (axis < 0 ? 1 : value->shape[axis]);
  auto along = [&](int64_t step, int64_t start) {
    return Line{axes.query < 0 ? 0 : step, axes.key < 0 ? 0 : step, start};
  };
  std::optional<Line> line;
  if (value->op == Op::Positions && isList) {
    line = along(1, 0);
  } else if (value->isConstant && isList) {
    std::shared_ptr<const Tensor> list = evaluate(value);
    for (int64_t i = 0; i < list->size(); ++i)
      if (!(std::abs(list->getReal(i)) < largestExact))
        return std::nullopt;
    int64_t start = list->getInteger(0), step = list->getInteger(list->size() > 1) - start;
    for (int64_t i = 0; i < list->size(); ++i)
      if (list->getReal(i) != double(start + i * step))
        return std::nullopt;
    line = along(step, start);
  } else if (value->isView() || value->is("convert") || value->is("add") || value->is("sub") ||
             value->is("neg")) {
    line.emplace();
    for (size_t number = 0; number < value->operands.size(); ++number) {
      std::optional<ScoreAxes> own = axes.inOperand(value, number);
      std::optional<Line> term =
          own ? findLine(value->operands[number], *own, depth + 1) : std::nullopt;
      if (!term)
        return term;
      int64_t sign = value->is("neg") || (value->is("sub") && number == 1) ? -1 : 1;
      line = {line->query + sign * term->query, line->key + sign * term->key,
              line->constant + sign * term->constant};
    }
  }
  // Then no type rounds it or wraps it.
  bool isSmall = line && std::abs(double(line->query)) * double(queries) +
                                 std::abs(double(line->key)) * double(keys) +
                                 std::abs(double(line->constant)) <
                             largestExact / 2;
  return isSmall ? line : std::nullopt;
}

Value Diagonals::tabulateLine(const Line &line, Type type) {
  if (line.query != -line.key)
    return nullptr;
  if (line.key == 0)
    return graph.scalar(double(line.constant), type);
  Value steps = graph.pointwise("mul", graph.positions({queries + keys - 1}, 0), double(line.key));
  return graph.convert(graph.pointwise("add", steps, double(line.constant + line.key * getFirst())),
                       type);
}

Value Diagonals::tabulateConstant(Value value, ScoreAxes axes) {
  if (!axes.hasBoth() || value->size() != queries * keys)
    return nullptr;
  std::shared_ptr<const Tensor> all = evaluate(value);
  Integers strides = getRowMajorStrides(value->shape);
  int64_t width = all->width();
  Tensor table = Tensor::zeros(value->type, {queries + keys - 1});
  for (int64_t query = 0; query < queries; ++query)
    for (int64_t key = 0; key < keys; ++key) {
      const char *own =
          &all->bytes[(query * strides[axes.query] + key * strides[axes.key]) * width];
      char *entry = &table.bytes[(key - query - getFirst()) * width];
      if (query == 0 || key == 0)
        std::memcpy(entry, own, width);
      else if (std::memcmp(entry, own, width) != 0)
        return nullptr;
    }
  return graph.constant(std::move(table));
}

Value Diagonals::tabulateOp(Value node, ScoreAxes axes, int depth) {
  // A distance that no score has must not divide by zero.
  if (!node->type->isFloat() && (node->is("div") || node->is("mod") || node->is("fmod")))
    return nullptr;
  Values operands;
  std::vector<Line> lines;
  for (auto [number, operand] : llvm::enumerate(node->operands)) {
    std::optional<ScoreAxes> own = axes.inOperand(node, number);
    if (!own)
      return nullptr;
    operands.push_back(tabulate(operand, *own, depth + 1));
    if (std::optional<Line> line =
            isComparison(node->name) ? findLine(operand, *own) : std::nullopt)
      lines.push_back(*line);
  }
  if (lines.size() == 2) {
    Line difference{lines[0].query - lines[1].query, lines[0].key - lines[1].key,
                    lines[0].constant - lines[1].constant};
    operands = {tabulateLine(difference, i64), graph.scalar(0, i64)};
  }
  if (llvm::is_contained(operands, nullptr))
    return nullptr;
  return node->isView() ? operands[0] : graph.rebuild(node, operands);
}

Value Diagonals::tabulate(Value value, ScoreAxes axes, int depth) {
  if (auto found = tables.find({value, axes}); found != tables.end())
    return found->second;
  Value table = nullptr;
  if (value->isConstant && value->size() == 1)
    table = graph.reshape(value, {});
  else if (std::optional<Line> line = findLine(value, axes))
    table = tabulateLine(*line, value->type);
  else if (value->isConstant && value->op != Op::Broadcast)
    table = tabulateConstant(value, axes);
  else if (!value->operands.empty() && depth < deepestTable)
    table = tabulateOp(value, axes, depth);
  return tables[{value, axes}] = table ? graph.narrow(table) : nullptr;
}
