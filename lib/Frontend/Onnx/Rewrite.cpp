#include "Rewrite.h"

#include "Bands.h"
#include "Bounds.h"
#include "NarrowProducts.h"
#include "Partition.h"
#include "Projections.h"
#include "Rotations.h"

#include <algorithm>
#include <cmath>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

/// exp(x - max(x)) / sum(exp(x - max(x)))
Value joinSoftmax(TensorGraph &graph, Value node) {
  if (!node->is("div"))
    return nullptr;
  Value powers = node->operands[0], sum = node->operands[1];
  if (!powers->is("exp") || !sum->is("reduce_sum") || sum->operands[0] != powers ||
      !powers->operands[0]->is("sub"))
    return nullptr;
  Value x = powers->operands[0]->operands[0], largest = powers->operands[0]->operands[1];
  graph.imitate(largest);
  bool isShifted = x->shape == powers->shape && largest == graph.maximum(x, sum->axis());
  graph.imitate(node);
  return isShifted ? graph.softmax(x, sum->axis()) : nullptr;
}

/// where(isnan(p), 0, p), with which PyTorch's attention survives a row that is all masked.
Value joinEmptyRowGuard(TensorGraph &graph, Value node) {
  if (!node->is("where"))
    return nullptr;
  Value test = node->operands[0], softmax = node->operands[2];
  if (softmax->op != Op::Softmax || !test->is("isnan") || test->operands[0] != softmax ||
      node->operands[1]->getScalar() != 0)
    return nullptr;
  return graph.softmax(softmax->operands[0], softmax->axis(), true);
}

/// The scale of a layer norm. In f16 its epsilon may have become zero.
Value joinInverseRoot(TensorGraph &graph, Value node) {
  Value square = nullptr;
  if ((node->is("div") || node->is("recip")) && node->operands.back()->is("sqrt"))
    square = node->operands.back()->operands[0];
  else if (node->is("pow") && node->operands[1]->getScalar() == -0.5)
    square = node->operands[0];
  if (!square || !matchSumOfSquares(square) || (!square->is("add") && node->precision == f32))
    return nullptr;
  Value scale = graph.pointwise("rsqrt", {square});
  return node->is("div") ? graph.pointwise("mul", {node->operands[0], scale}) : scale;
}

bool isApproximateFunction(Value node) {
  return node->op == Op::Softmax || node->is("erf") || node->is("exp") || node->is("rsqrt") ||
         node->is("sigmoid") || node->is("tanh");
}

/// 41 times the inverse root of its square is less than 1, so a norm keeps its division if a step
/// function sees it. A later norm hides it, or one ArgMax would slow every layer.
void useInverseRoots(ImportedModel &model) {
  Uses uses(model.getResults());
  std::set<Value> seen;
  for (size_t i = uses.nodes().size(); i-- > 0;) {
    Value node = uses.nodes()[i];
    if (isStepFunction(node) || (seen.contains(node) && node->type == f32 &&
                                 !isApproximateFunction(node) && !matchNormalization(node)))
      seen.insert(node->operands.begin(), node->operands.end());
  }
  rewrite(model, [&](Value node, const Replacements &done) {
    return seen.contains(node) ? nullptr : joinInverseRoot(model.graph, done.at(node));
  });
}

/// The values that are only used by functions which are themselves approximate.
std::set<Value> findApproximate(const Uses &uses) {
  std::set<Value> found;
  auto tolerates = [&](Value user) {
    if (isApproximateFunction(user))
      return true;
    return found.contains(user) &&
           (user->isView() || user->op == Op::Dot || user->is("add") || user->is("sub") ||
            user->is("mul") || user->is("div") || user->is("where"));
  };
  for (size_t i = uses.nodes().size(); i-- > 0;)
    if (Value node = uses.nodes()[i];
        !uses.isRoot(node) && std::ranges::all_of(uses.getUsers(node), tolerates))
      found.insert(node);
  return found;
}

/// 41 times the reciprocal of 41 is less than 1, so this is done only where nobody can tell.
void useReciprocals(ImportedModel &model) {
  std::set<Value> approximate = findApproximate(Uses(model.getResults()));
  rewrite(model, [&](Value node, const Replacements &done) -> Value {
    if (!node->is("div") || node->type != f32 || !approximate.contains(node))
      return nullptr;
    std::optional<double> divisor = node->operands[1]->getScalar();
    if (!divisor || !std::isnormal(float(1 / *divisor)))
      return nullptr;
    return model.graph.pointwise("mul", done.at(node->operands[0]), 1 / *divisor);
  });
}

struct Scale {
  double factor = 1;
  /// Whether the model declares what it multiplies to be f16.
  bool multipliesHalves = false;
};

/// `value` without the constant factors of at most 1 beneath its views, which go into `scale`. A
/// larger factor may be what keeps the product from underflowing.
Value takeScale(TensorGraph &graph, Value value, Scale &scale, int depth = 0) {
  constexpr int deepest = 64;
  if (value->isConstant || depth == deepest)
    return value;
  if (value->isView())
    return graph.rebuild(value, {takeScale(graph, value->operands[0], scale, depth + 1)});
  std::optional<double> factor = value->is("mul") ? value->operands[1]->getScalar() : std::nullopt;
  if (!factor || !(std::abs(*factor) <= 1))
    return value;
  scale = {scale.factor * *factor, value->precision == f16};
  return takeScale(graph, value->operands[0], scale, depth + 1);
}

/// Only where neither the unscaled operands nor their product can overflow.
void moveScales(ImportedModel &model, bool fp16) {
  TensorGraph &graph = model.graph;
  Bounds bounds;
  rewrite(model, [&](Value old, const Replacements &done) -> Value {
    Value node = done.at(old);
    if (node->op != Op::Dot || node->multipliesCodes() || node->operands[1]->isConstant)
      return nullptr;
    bool isHalf = fp16 || node->precision == f16;
    Values operands = node->operands;
    double factor = 1, reach = double(operands[0]->shape.back());
    for (Value &operand : operands) {
      Scale scale;
      Value unscaled = takeScale(graph, operand, scale);
      if (unscaled != operand && (!isHalf || scale.multipliesHalves || bounds.fitsHalf(unscaled))) {
        operand = unscaled;
        factor *= scale.factor;
      }
    }
    if (operands == node->operands || !std::isnormal(float(factor)))
      return nullptr;
    for (Value operand : operands)
      reach *= node->precision == f16 ? largestHalf : bounds.getLargest(operand);
    if (!(reach < f32->largest() / 2))
      return nullptr;
    graph.imitate(node);
    return graph.pointwise("mul", graph.dot(operands[0], operands[1]), factor);
  });
}

Value scaleBeneathViews(TensorGraph &graph, Value value, double factor) {
  Values views;
  for (; value->isView(); value = value->operands[0])
    views.push_back(value);
  // Quantised weights stay so.
  value =
      value->isConstant && value->is("dequantize")
          ? graph.dequantize(value->operands[0], graph.pointwise("mul", value->operands[1], factor),
                             value->operands[2])
          : graph.pointwise("mul", value, factor);
  for (size_t i = views.size(); i-- > 0;)
    value = graph.rebuild(views[i], {value});
  return value;
}

/// f16 has few digits below 2^-14, and some matrix units have none. So operands that are small
/// throughout, and a softmax's weights that pass through memory, are scaled by a power of two.
void liftSmallOperands(ImportedModel &model, bool fp16) {
  TensorGraph &graph = model.graph;
  std::map<Value, Value> attentions = partition(model.getResults()).attentions;
  std::set<Value> weights;
  Bounds bounds;
  rewrite(model, [&](Value old, const Replacements &done) -> Value {
    auto isWeight = [&](Value operand) { return weights.contains(operand); };
    if (old->op == Op::Softmax || ((old->isView() || old->op == Op::Pointwise) &&
                                   std::ranges::any_of(old->operands, isWeight)))
      weights.insert(old);
    if (old->op != Op::Dot || old->multipliesCodes() || !(fp16 || old->precision == f16))
      return nullptr;
    Values operands = done.at(old)->operands;
    double scale = 1;
    // An attention kernel sees to its own weights.
    for (size_t i = attentions.contains(old); i < operands.size(); ++i) {
      double largest = bounds.getLargest(old->operands[i]);
      if (largest == 0 || largest >= (isWeight(old->operands[i]) ? largestHalf / 4 : smallForHalf))
        continue;
      double factor = std::exp2(std::min(std::ilogb(largestHalf / 2 / largest), 60));
      operands[i] = scaleBeneathViews(graph, operands[i], factor);
      graph.imitate(old);
      scale /= factor;
    }
    return scale == 1 ? nullptr
                      : graph.pointwise("mul", graph.dot(operands[0], operands[1]), scale);
  });
}

} // namespace

bool model::isStepFunction(Value node) {
  return node->is("floor") || node->is("ceil") || node->is("nearbyint") || node->is("sign") ||
         node->is("mod") || node->is("fmod") || node->is("equal") || node->is("greater") ||
         node->is("less") || (node->is("convert") && node->type != f32);
}

std::set<Value> model::findAfterProducts(const Uses &uses) {
  std::set<Value> found;
  for (Value node : uses.nodes())
    if (!node->isConstant &&
        (node->op == Op::Dot ||
         std::ranges::any_of(node->operands, [&](Value each) { return found.contains(each); })))
      found.insert(node);
  return found;
}

void model::rewrite(ImportedModel &model,
                    llvm::function_ref<Value(Value, const Replacements &)> replace) {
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
    model.graph.imitate(node);
    if (Value better = replace(node, done))
      done[node] = better;
  }
  for (Port &output : model.outputs)
    output.value = done[output.value];
}

void model::optimize(ImportedModel &model, Type asked) {
  for (auto pattern : {joinSoftmax, joinEmptyRowGuard})
    rewrite(model, [&](Value node, const Replacements &done) {
      return pattern(model.graph, done.at(node));
    });
  useNarrowProducts(model);
  useInverseRoots(model);
  useReciprocals(model);
  moveScales(model, asked == f16);
  mergeProjections(model);
  rotateInProjections(model, asked);
  skipOutsideBands(model);
  liftSmallOperands(model, asked == f16);
}
