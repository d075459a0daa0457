// A mask can be taken out wherever its minus infinity is sure to reach the softmax. Its condition
// is then read either as a linear inequality in the query, the key and per-batch values, or, if it
// is constant, by its values.

#include "Masks.h"

#include "mlir/Rock/GraphOps.h"

#include "llvm/ADT/MapVector.h"

#include <cmath>

using namespace mlir;

namespace rocmlir::frontend {
namespace {

using enum Opcode;

/// query * i + key * j + constant + the sum of the per-batch terms, each times its factor.
struct LinearForm {
  int64_t query = 0, key = 0, constant = 0;
  llvm::MapVector<Scalar, int64_t> terms;

  bool hasTermsOf(const LinearForm &other) const {
    return terms.size() == other.terms.size() && llvm::all_of(terms, [&](auto term) {
             return other.terms.lookup(term.first) == term.second;
           });
  }
  LinearForm negated() const {
    LinearForm result{-query, -key, -constant, terms};
    for (auto &term : result.terms)
      term.second = -term.second;
    return result;
  }
};

class MaskFinder {
public:
  MaskFinder(ScalarGraph &graph, ScoreShape shape, Masks &masks)
      : g(graph), shape(shape), masks(masks) {}
  Scalar extract(Scalar scores) {
    done.clear();
    return visit(scores);
  }

private:
  Scalar visit(Scalar value);
  Scalar visitOnce(Scalar value);
  Scalar visitAddend(Scalar value);
  Scalar takeCondition(Scalar hidden);
  std::optional<LinearForm> readInequality(Scalar condition);
  bool takeInequality(const LinearForm &form);
  bool takeCausalWindow(const LinearForm &form);
  bool takeForFirstQueries(Scalar isAmongFirst, Scalar hidden);
  bool takeTriangle(Scalar value, double marker);
  bool setCausal(const LinearForm &offset);
  bool addTo(LinearForm &form, Scalar value, int64_t sign, int depth = 0);
  bool addRampTo(LinearForm &form, Scalar ramp, int64_t sign);
  Scalar getBound(const LinearForm &form);

  ScalarGraph &g;
  ScoreShape shape;
  Masks &masks;
  LinearForm lastKey, prefixOffset;
  DenseMap<Scalar, Scalar> done;
};

bool isMinusInfinity(Scalar value) { return getConstant(value) == -INFINITY; }

bool isPositiveNumber(Scalar value) {
  double number = getConstant(value).value_or(0);
  return number > 0 && std::isfinite(number);
}

bool MaskFinder::addRampTo(LinearForm &form, Scalar ramp, int64_t sign) {
  const Stage &stage = ramp->map.getStages().front();
  auto axes = stage.splitByAxes({shape.batch, shape.queries, shape.keys});
  if (ramp->map.getStages().size() > 1 || !axes || (*axes)[1].size() > 1 || (*axes)[2].size() > 1)
    return false;
  form.query += (*axes)[1].empty() ? 0 : sign * (*axes)[1][0].stride;
  form.key += (*axes)[2].empty() ? 0 : sign * (*axes)[2][0].stride;
  form.constant += sign * stage.offset;
  if (Scalar rest = g.ramp(g.getSignedType(64), IndexMap((*axes)[0])); rest->is(Ramp))
    form.terms[rest] += sign;
  return true;
}

bool MaskFinder::addTo(LinearForm &form, Scalar value, int64_t sign, int depth) {
  if (!value->type.isInteger() || value->type.isUnsignedInteger(64) || depth > 8)
    return false;
  if (std::optional<double> number = getConstant(value)) {
    if (std::abs(*number) > INT32_MAX)
      return false;
    form.constant += sign * int64_t(*number);
    return true;
  }
  if (value->is(Ramp))
    return addRampTo(form, value, sign);

  // Narrow and unsigned integers may be meant to wrap around.
  unsigned width = value->type.getIntOrFloatBitWidth();
  if (value->type.isSignedInteger() && width >= 32) {
    if (value->is(Add) || value->is(Sub))
      return addTo(form, value->operands[0], sign, depth + 1) &&
             addTo(form, value->operands[1], value->is(Add) ? sign : -sign, depth + 1);
    if (value->is(Cast) && value->operands[0]->type.isInteger() &&
        (value->operands[0]->type.getIntOrFloatBitWidth() < width ||
         (value->operands[0]->is(Ramp) && value->operands[0]->type.isSignedInteger())))
      return addTo(form, value->operands[0], sign, depth + 1);
  }
  int64_t perBatch = shape.queries * shape.keys;
  if (!g.isConstantAlong(value, shape.batch, perBatch, 1) || dependsOn(value, Source::Scores))
    return false;
  form.terms[g.view(value, IndexMap::first(shape.batch, perBatch, 1))] += sign;
  return true;
}

/// The value of a form without query and key, as i32. Far outside the keys all values act alike.
Scalar MaskFinder::getBound(const LinearForm &form) {
  Type narrow = g.getSignedType(32), wide = g.getSignedType(64);
  if (form.terms.empty())
    return g.constant(narrow, std::clamp(form.constant, -shape.queries, shape.keys));
  if (auto [term, factor] = form.terms.front();
      form.terms.size() == 1 && factor == 1 && form.constant == 0 && term->type == narrow)
    return term;
  Scalar sum = g.constant(wide, form.constant);
  for (auto [term, factor] : form.terms) {
    Scalar value = term->type == wide ? g.clamp(term, -0x1p48, 0x1p48) : g.cast(term, wide);
    sum = g.apply(Add, {sum, factor == 1 ? value : g.apply(Mul, value, factor)});
  }
  return g.cast(g.clamp(sum, -0x1p30, 0x1p30), narrow);
}

bool MaskFinder::setCausal(const LinearForm &offset) {
  Scalar prefix = offset.terms.empty() && offset.constant == 0 ? nullptr : getBound(offset);
  if (masks.causal)
    return masks.prefixOffset == prefix && !masks.causalQueries;
  masks.causal = true;
  prefixOffset = offset;
  if (offset.terms.empty())
    prefixOffset.constant = std::clamp(offset.constant, -shape.queries, shape.keys);
  masks.prefixOffset = prefix;
  return true;
}

/// A form that is positive just where `condition` holds.
std::optional<LinearForm> MaskFinder::readInequality(Scalar condition) {
  bool negated = condition->is(Not);
  Scalar core = negated ? condition->operands[0] : condition;
  LinearForm form{.constant = negated};
  if (!core->is(Less) || !addTo(form, core->operands[1], negated ? -1 : 1) ||
      !addTo(form, core->operands[0], negated ? 1 : -1))
    return std::nullopt;
  form.terms.remove_if([](auto term) { return term.second == 0; });
  return form;
}

/// Keys are hidden before the query plus `form`.
bool MaskFinder::takeCausalWindow(const LinearForm &form) {
  int64_t window = prefixOffset.constant - form.constant + 1;
  if (!masks.causal || masks.causalQueries || !form.hasTermsOf(prefixOffset) || window <= 0 ||
      window + shape.keys + shape.queries > 1 << 29)
    return false;
  masks.causalWindow = masks.causalWindow ? std::min(masks.causalWindow, window) : window;
  return true;
}

/// Keys are hidden where both conditions hold. True if one is a band, and the other counts queries.
bool MaskFinder::takeForFirstQueries(Scalar isAmongFirst, Scalar hidden) {
  std::optional<LinearForm> count = readInequality(isAmongFirst);
  if (masks.causal || !count || count->query != -1 || count->key != 0 || count->terms.empty() ||
      std::max(shape.queries, shape.keys) > rock::AttentionOp::longestWithCausalQueries)
    return false;
  Masks band;
  MaskFinder finder(g, shape, band);
  // A window is relative to the causal edge, which may be found after it.
  Scalar rest = finder.takeCondition(hidden);
  if ((rest && finder.takeCondition(rest)) || !band.causal || band.lastKey || band.causalQueries)
    return false;
  masks.causal = true;
  masks.prefixOffset = band.prefixOffset;
  masks.causalWindow = band.causalWindow;
  masks.causalQueries = getBound(*count);
  return true;
}

/// Keys are hidden where `form` is positive.
bool MaskFinder::takeInequality(const LinearForm &form) {
  if (form.key == 1 && form.query == -1)
    return setCausal(form.negated());
  if (form.key == -1 && form.query == 1)
    return takeCausalWindow(form);
  if (form.query != 0 || form.terms.empty())
    return false;
  if (form.key == 1) {
    if (!masks.lastKey)
      masks.lastKey = getBound(lastKey = form.negated());
    return masks.lastKey == getBound(form.negated());
  }
  int64_t window = lastKey.constant - form.constant;
  if (form.key != -1 || !form.hasTermsOf(lastKey) || window <= 0 || window + shape.keys > 1 << 29)
    return false;
  masks.window = masks.window ? std::min(masks.window, window) : window;
  return true;
}

/// True if `value` is not needed any more. A mask that hides more than a usual causal one, such as
/// a band, still lets the kernel skip the triangle.
bool MaskFinder::takeTriangle(Scalar value, double marker) {
  std::optional<Triangle> triangle = findTriangle(g, value, marker, shape);
  if (!triangle || (!triangle->isExact && triangle->offset != 0 &&
                    triangle->offset != shape.keys - shape.queries))
    return false;
  return setCausal({.constant = triangle->offset}) && triangle->isExact;
}

/// The part of the condition that has to stay, or null.
Scalar MaskFinder::takeCondition(Scalar hidden) {
  bool negated = hidden->is(Not);
  Scalar core = negated ? hidden->operands[0] : hidden;
  if (std::optional<LinearForm> form = readInequality(hidden); form && takeInequality(*form))
    return nullptr;
  if (hidden->is(And) && (takeForFirstQueries(hidden->operands[0], hidden->operands[1]) ||
                          takeForFirstQueries(hidden->operands[1], hidden->operands[0])))
    return nullptr;
  // The limit keeps a condition with much sharing from being walked as a tree.
  if (core->is(negated ? And : Or) && listNodes(core).size() <= 32) {
    auto part = [&](Scalar operand) {
      return takeCondition(negated ? g.apply(Not, operand) : operand);
    };
    Scalar first = part(core->operands[0]), second = part(core->operands[1]);
    if (!first || !second)
      return first ? first : second;
    hidden = g.apply(Or, {first, second});
  }
  // This comes last, since it looks at every score.
  return takeTriangle(hidden, 1) ? nullptr : hidden;
}

Scalar MaskFinder::visitAddend(Scalar value) {
  value = visit(value);
  return takeTriangle(value, -INFINITY) ? g.constant(value->type, 0) : value;
}

Scalar MaskFinder::visitOnce(Scalar value) {
  ArrayRef<Scalar> in = value->operands;
  if (skipFloatConversions(value) != value)
    return g.withOperands(value, visit(in[0]));
  if (value->is(Select) && (isMinusInfinity(in[1]) || isMinusInfinity(in[2]))) {
    bool hidesIfTrue = isMinusInfinity(in[1]);
    Scalar fill = in[hidesIfTrue ? 1 : 2], rest = visit(in[hidesIfTrue ? 2 : 1]);
    Scalar hidden = takeCondition(hidesIfTrue ? in[0] : g.apply(Not, in[0]));
    return hidden ? g.apply(Select, {hidden, fill, rest}) : rest;
  }
  if (value->is(Add)) {
    Scalar lhs = visitAddend(in[0]), rhs = visitAddend(in[1]);
    if (getConstant(lhs) == 0 || getConstant(rhs) == 0)
      return getConstant(lhs) == 0 ? rhs : lhs;
    return g.apply(Add, {lhs, rhs});
  }
  if (value->is(Sub) || ((value->is(Mul) || value->is(Div)) && isPositiveNumber(in[1])))
    return g.withOperands(value, {visit(in[0]), in[1]});
  if (value->is(Mul) && isPositiveNumber(in[0]))
    return g.withOperands(value, {in[0], visit(in[1])});
  return value;
}

Scalar MaskFinder::visit(Scalar value) {
  if (Scalar known = done.lookup(value))
    return known;
  Scalar result = visitOnce(value);
  return done[value] = result;
}

} // namespace

Scalar extractMasks(ScalarGraph &graph, Scalar scores, ScoreShape shape, Masks &masks) {
  MaskFinder finder(graph, shape, masks);
  scores = finder.extract(scores);
  // A window is relative to the last key or the causal edge, which may have been found after it.
  return masks.lastKey || masks.causal ? finder.extract(scores) : scores;
}

} // namespace rocmlir::frontend
