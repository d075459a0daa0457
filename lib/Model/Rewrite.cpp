#include "Rewrite.h"

#include <algorithm>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

using Replacements = std::map<Value, Value>;

/// Rebuilds the graph from its inputs on. `replace` sees each old node, with what the older ones
/// and the node itself have become, and returns a better value or null.
template <typename Replace>
void rewrite(ImportedModel &model, Replace replace) {
  Uses uses(model.getResults());
  Replacements done;
  for (Value node : uses.nodes()) {
    done[node] = node;
    if (node->isConstant)
      continue;
    Values operands = node->operands;
    for (Value &operand : operands)
      operand = done[operand];
    done[node] = model.graph.rebuild(node, operands);
    model.graph.label = node->label;
    if (Value better = replace(node, done))
      done[node] = better;
  }
  for (Port &output : model.outputs)
    output.value = done[output.value];
}

/// exp(x - max(x)) / sum(exp(x - max(x)))
Value joinSoftmax(Graph &graph, Value node) {
  if (!node->is("div"))
    return nullptr;
  Value powers = node->operands[0], sum = node->operands[1];
  if (!powers->is("exp") || !sum->is("reduce_sum") || sum->operands[0] != powers ||
      !powers->operands[0]->is("sub"))
    return nullptr;
  Value x = powers->operands[0]->operands[0], largest = powers->operands[0]->operands[1];
  if (!largest->is("reduce_max") || largest->operands[0] != x || largest->axis() != sum->axis())
    return nullptr;
  return graph.softmax(x, sum->axis());
}

/// where(isnan(p), 0, p), with which PyTorch's attention survives a row that is all masked.
Value joinEmptyRowGuard(Graph &graph, Value node) {
  if (!node->is("where"))
    return nullptr;
  Value test = node->operands[0], softmax = node->operands[2];
  if (softmax->op != Op::Softmax || !test->is("isnan") || test->operands[0] != softmax ||
      node->operands[1]->getScalar() != 0)
    return nullptr;
  return graph.softmax(softmax->operands[0], softmax->axis(), true);
}

/// `value` without the constant factors beneath its views, which are multiplied into `scale`.
Value takeScale(Graph &graph, Value value, double &scale, int depth = 0) {
  constexpr int deepest = 64;
  if (value->isConstant || depth == deepest)
    return value;
  if (value->isView())
    return graph.rebuild(value, {takeScale(graph, value->operands[0], scale, depth + 1)});
  if (!value->is("mul") || !value->operands[1]->getScalar())
    return value;
  scale *= *value->operands[1]->getScalar();
  return takeScale(graph, value->operands[0], scale, depth + 1);
}

Value moveScales(Graph &graph, Value node) {
  if (node->op != Op::Dot || node->operands[1]->isConstant)
    return nullptr;
  double scale = 1;
  Value left = takeScale(graph, node->operands[0], scale);
  Value right = takeScale(graph, node->operands[1], scale);
  graph.label = node->label;
  return graph.pointwise("mul", graph.dot(left, right), scale);
}

/// A product with a weight matrix, and the bias that follows it, if any.
struct Projection {
  Value dot;
  Value bias;
  Value result;
};

Projection findProjection(Graph &graph, const Uses &uses, Value dot) {
  int64_t columns = dot->shape.back();
  Value user = uses.getSoleUser(dot);
  if (user && user->op == Op::Reshape)
    user = uses.getSoleUser(user);
  if (user && user->is("add") && user->size() == dot->size() && user->rank() > 0) {
    Value bias = user->operands[1];
    if (bias->isConstant && bias->size() == columns && bias->shape.back() == columns)
      return {dot, graph.reshape(bias, {columns}), user};
  }
  return {dot, graph.broadcast(graph.scalar(0), {columns}), dot};
}

void mergeProjections(ImportedModel &model) {
  Graph &graph = model.graph;
  Uses uses(model.getResults());
  std::map<Value, std::vector<Projection>> byInput;
  std::map<Value, Value> inputOf;
  for (Value node : uses.nodes()) {
    if (node->op != Op::Dot || !node->operands[1]->isConstant || node->operands[1]->rank() != 2)
      continue;
    Projection projection = findProjection(graph, uses, node);
    byInput[node->operands[0]].push_back(projection);
    inputOf[projection.result] = node->operands[0];
  }

  rewrite(model, [&](Value node, const Replacements &done) -> Value {
    auto input = inputOf.find(node);
    if (input == inputOf.end() || byInput[input->second].size() < 2)
      return nullptr;
    const std::vector<Projection> &group = byInput[input->second];
    Values weights, biases;
    int64_t start = 0, columns = 0, total = 0;
    for (const auto &[dot, bias, result] : group) {
      weights.push_back(dot->operands[1]);
      biases.push_back(bias);
      if (result == node)
        std::tie(start, columns) = std::pair(total, bias->size());
      total += bias->size();
    }
    graph.label = group[0].dot->label + " and " + std::to_string(group.size() - 1) + " more";
    Value product = graph.dot(done.at(input->second), graph.concat(weights, 1));
    Value merged = graph.pointwise("add", {product, graph.concat(biases, 0)});
    return graph.reshape(graph.slice(merged, merged->rank() - 1, start, columns), node->shape);
  });
}

} // namespace

void model::optimize(ImportedModel &model) {
  for (auto pattern : {joinSoftmax, joinEmptyRowGuard, moveScales})
    rewrite(model, [&](Value node, const Replacements &done) {
      return pattern(model.graph, done.at(node));
    });
  mergeProjections(model);
}
