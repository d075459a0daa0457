#include "Subnormals.h"

#include <algorithm>
#include <cmath>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

/// A mask, or the 1 + erf(x) or 1 + tanh(x) of a GELU.
bool isGate(Value value) {
  while (value->isView() || (value->is("mul") && value->operands[1]->isConstant))
    value = value->operands[0];
  if (value->is("convert"))
    return value->operands[0]->type != f32;
  return value->is("add") && value->operands[1]->isConstant &&
         (value->operands[0]->is("erf") || value->operands[0]->is("tanh"));
}

/// Whether its result can be tiny although no operand is.
bool startsShrinking(Value node) {
  if (node->op == Op::Input || node->op == Op::Softmax || node->is("exp") || node->is("sigmoid") ||
      node->is("pow") || node->is("recip") || node->is("rsqrt"))
    return true;
  if (node->is("div"))
    return !node->operands[1]->isConstant;
  return (node->is("mul") || node->op == Op::Dot) &&
         std::ranges::none_of(node->operands,
                              [](Value factor) { return factor->isConstant || isGate(factor); });
}

/// How small each value may be beside an ordinary activation, which has size 1. Zero if there is
/// no telling.
class Sizes {
public:
  Sizes(const Partition &cut, Bounds &bounds) : cut(cut), bounds(bounds) {}

  /// Its operands must have been added.
  double add(Value node) {
    if (node->type != f32)
      return sizes[node] = 1;
    double largest = bounds.getLargest(node);
    return sizes[node] = node->isConstant ? largest : std::min({1.0, largest, estimate(node)});
  }

private:
  double estimate(Value node) {
    // An attention kernel sees to its own weights, and gives a mean of the values.
    if (cut.attentions.contains(node))
      return sizes[node->operands[1]];
    if (std::optional<SumOfSquares> sum = matchNormalization(node))
      return sizes[sum->root] < smallForHalf ? 0 : 1;
    if (startsShrinking(node))
      return 0;
    // Its steps are a fixed share of its range, which the caller takes into account.
    if (node->is("dequantize") || node->multipliesCodes())
      return node->is("dequantize") && !node->operands[1]->isConstant ? 0 : 1;
    if (node->is("saturate"))
      return sizes[node->operands[0]];
    Value first = node->operands.front(), last = node->operands.back();
    if (node->op == Op::Dot)
      return sizes[first] * sizes[last] * std::sqrt(double(first->shape.back()));
    if (node->is("mul"))
      return sizes[first] * sizes[last];
    if (node->is("div"))
      return sizes[last] > 0 ? sizes[first] / sizes[last] : 1;

    double size = INFINITY;
    for (Value operand : node->operands)
      if (bounds.getLargest(operand) > 0)
        size = std::min(size, sizes[operand]);
    // An ordinary addend drowns a tiny one, unless it is zero over a whole range.
    for (Value operand : node->operands)
      if ((node->is("add") || node->is("sub")) && !operand->is("relu"))
        size = std::max(size, sizes[operand]);
    return size;
  }

  const Partition &cut;
  Bounds &bounds;
  std::map<Value, double> sizes;
};

} // namespace

std::set<Value> model::findTiny(const Uses &uses, const Partition &cut, Bounds &bounds) {
  Sizes sizes(cut, bounds);
  std::set<Value> tiny;
  for (Value node : uses.nodes())
    if (sizes.add(node) < smallForHalf && !node->isConstant && node->op != Op::Input)
      tiny.insert(node);
  return tiny;
}

bool model::dependsOnSubnormals(const Tensor &tensor) {
  constexpr float leastNormal = 0x1p-14, rounding = 0x1p-11;
  double all = 0, subnormal = 0;
  for (size_t at = 0; at < tensor.bytes.size(); at += sizeof(float)) {
    float element = 0;
    std::memcpy(&element, &tensor.bytes[at], sizeof element);
    all += std::abs(element);
    if (std::abs(element) < leastNormal)
      subnormal += std::abs(element);
  }
  return subnormal > rounding * all;
}
