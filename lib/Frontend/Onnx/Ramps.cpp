#include "Ramps.h"

#include <algorithm>

using namespace rocmlir;
using namespace rocmlir::model;

/// The steps of a view that only adds, drops or repeats axes of length 1.
static std::optional<std::vector<Polynomial>> moveSteps(Value view, const Ramp &source) {
  if (view->op == Op::Broadcast)
    return source.steps;
  Integers from = view->operands[0]->shape;
  std::vector<Polynomial> steps(view->rank());
  size_t next = 0;
  for (int64_t axis = 0; axis < view->rank(); ++axis) {
    while (next < from.size() && from[next] == 1)
      ++next;
    if (view->shape[axis] == 1)
      continue;
    if (next == from.size() || from[next] != view->shape[axis])
      return std::nullopt;
    steps[axis] = source.steps[next++];
  }
  return steps;
}

std::optional<Ramp> model::matchRamp(const Symbols &symbols, Value value, int depth) {
  if (symbols.empty() || value->type->isFloat() || value->type->bits < 32 || depth == 0)
    return std::nullopt;
  Ramp ramp{0, 0, std::vector<Polynomial>(value->rank())};
  if (auto elements = value->size() == 1 ? getPolynomials(value) : std::nullopt) {
    ramp.least = ramp.most = elements->front();
    return std::abs(double(ramp.least.getConstantTerm())) < 0x1p31 ? std::optional(ramp)
                                                                   : std::nullopt;
  }
  if (value->op == Op::Positions) {
    ramp.most = symbols.expand(value->size()) - 1;
    ramp.steps[std::ranges::max_element(value->shape) - value->shape.begin()] = 1;
    return ramp;
  }
  bool isView = value->op == Op::Reshape || value->op == Op::Broadcast;
  if (value->isConstant ||
      !(isView || value->is("convert") || value->is("add") || value->is("mul")))
    return std::nullopt;
  std::optional<Ramp> a = matchRamp(symbols, value->operands.front(), depth - 1);
  if (!a || value->is("convert"))
    return a;
  if (isView) {
    auto steps = moveSteps(value, *a);
    return steps ? std::optional(Ramp{a->least, a->most, *steps}) : std::nullopt;
  }
  std::optional<Ramp> b = matchRamp(symbols, value->operands.back(), depth - 1);
  if (!b)
    return b;
  if (value->is("add")) {
    std::ranges::transform(a->steps, b->steps, ramp.steps.begin(), std::plus());
    return Ramp{a->least + b->least, a->most + b->most, ramp.steps};
  }
  if (b->least != b->most)
    std::swap(a, b);
  const Polynomial &factor = b->least;
  if (factor != b->most || !symbols.isNeverNegative(factor))
    return std::nullopt;
  for (Polynomial &step : a->steps)
    step = step * factor;
  return Ramp{a->least * factor, a->most * factor, a->steps};
}
