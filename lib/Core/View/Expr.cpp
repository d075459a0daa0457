#include "rocmlir/Core/Expr.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace rocmlir;
using llvm::divideFloorSigned;

static std::strong_ordering compare(const Atom &a, const Atom &b) {
  if (&a == &b)
    return std::strong_ordering::equal;
  return std::tie(a.kind, a.number, a.operand, a.factor) <=>
         std::tie(b.kind, b.number, b.operand, b.factor);
}

static Expr fromAtom(Atom atom) { return Expr(Term{std::make_shared<Atom>(std::move(atom)), 1}); }

Expr Expr::variable(unsigned id, int64_t extent) {
  return extent <= 1 ? Expr() : fromAtom({Atom::Variable, id, {}, 0, extent - 1});
}

namespace rocmlir {
Expr operator+(const Expr &a, const Expr &b) {
  Expr result(a.offset + b.offset);
  result.sum.reserve(a.sum.size() + b.sum.size());
  auto left = a.sum.begin(), right = b.sum.begin();
  while (left != a.sum.end() && right != b.sum.end()) {
    auto order = compare(*left->atom, *right->atom);
    if (order != 0) {
      result.sum.push_back(order < 0 ? *left++ : *right++);
      continue;
    }
    if (int64_t scale = left->scale + right->scale)
      result.sum.push_back({left->atom, scale});
    ++left, ++right;
  }
  result.sum.insert(result.sum.end(), left, a.sum.end());
  result.sum.insert(result.sum.end(), right, b.sum.end());
  return result;
}
} // namespace rocmlir

Expr Expr::operator*(int64_t factor) const {
  if (factor == 0)
    return {};
  Expr result = *this;
  result.offset *= factor;
  for (Term &term : result.sum)
    term.scale *= factor;
  return result;
}

Expr Expr::times(const Expr &factor) const {
  Expr result = *this * factor.offset + (factor - factor.offset) * offset;
  for (const auto &[left, leftScale] : sum)
    for (const auto &[right, rightScale] : factor.sum) {
      auto [first, second] =
          compare(*left, *right) < 0 ? std::pair(left, right) : std::pair(right, left);
      Atom product{Atom::Product,
                   0,
                   Expr(Term{first, 1}),
                   first->min * second->min,
                   first->max * second->max,
                   Expr(Term{second, 1})};
      result = result + fromAtom(std::move(product)) * (leftScale * rightScale);
    }
  return result;
}

int64_t Expr::min() const {
  int64_t total = offset;
  for (const Term &term : sum)
    total += term.scale * (term.scale > 0 ? term.atom->min : term.atom->max);
  return total;
}

int64_t Expr::max() const {
  int64_t total = offset;
  for (const Term &term : sum)
    total += term.scale * (term.scale > 0 ? term.atom->max : term.atom->min);
  return total;
}

int64_t Expr::commonScale() const {
  int64_t common = 0;
  for (const Term &term : sum)
    common = std::gcd(common, term.scale);
  return common;
}

/// Returns (q, r) with this = divisor * q + r and the least value of r in [0, divisor).
std::pair<Expr, Expr> Expr::splitMultiples(int64_t divisor) const {
  Expr quotient, rest(offset);
  for (const Term &term : sum) {
    if (term.scale % divisor == 0)
      quotient.sum.push_back({term.atom, term.scale / divisor});
    else
      rest.sum.push_back(term);
  }
  quotient.offset = divideFloorSigned(rest.min(), divisor);
  rest.offset -= quotient.offset * divisor;
  return {std::move(quotient), std::move(rest)};
}

/// The largest factor g of `divisor` for which this is g * y + s with s in [0, g).
std::optional<int64_t> Expr::findLowDigit(int64_t divisor) const {
  std::optional<int64_t> best;
  for (const Term &term : sum) {
    int64_t factor = divisor;
    for (const Term &other : sum)
      if (std::abs(other.scale) >= std::abs(term.scale))
        factor = std::gcd(factor, other.scale);
    if (factor > best.value_or(1) && splitMultiples(factor).second.max() < factor)
      best = factor;
  }
  return best;
}

Expr Expr::floorDiv(int64_t divisor) const {
  auto [quotient, rest] = splitMultiples(divisor);
  if (rest.max() < divisor)
    return quotient;
  if (std::optional<int64_t> digit = rest.findLowDigit(divisor))
    return quotient + rest.splitMultiples(*digit).first.floorDiv(divisor / *digit);
  if (rest.sum.size() == 1 && rest.sum[0].scale == 1 && rest.offset == 0) {
    const Atom &atom = *rest.sum[0].atom;
    if (atom.kind == Atom::Quotient)
      return quotient + atom.operand.floorDiv(atom.number * divisor);
    if (atom.kind == Atom::Remainder && atom.number % divisor == 0)
      return quotient + atom.operand.floorDiv(divisor).mod(atom.number / divisor);
  }
  return quotient + fromAtom({Atom::Quotient, divisor, rest, 0, rest.max() / divisor});
}

Expr Expr::mod(int64_t divisor) const {
  Expr rest = splitMultiples(divisor).second;
  if (rest.max() < divisor)
    return rest;
  if (std::optional<int64_t> digit = rest.findLowDigit(divisor)) {
    auto [high, low] = rest.splitMultiples(*digit);
    return high.mod(divisor / *digit) * *digit + low;
  }
  for (const Term &term : rest.sum)
    if (term.atom->kind == Atom::Remainder && term.atom->number % divisor == 0)
      return (rest - Expr(term) + term.atom->operand * term.scale).mod(divisor);
  return fromAtom({Atom::Remainder, divisor, rest, 0, divisor - 1});
}

Expr Expr::recombined() const {
  for (const Term &low : sum) {
    if (low.atom->kind != Atom::Remainder)
      continue;
    const Expr &whole = low.atom->operand;
    Expr high = whole.floorDiv(low.atom->number) * (low.atom->number * low.scale);
    Expr others = *this - Expr(low) - high;
    if (others.sum.size() + 1 + high.sum.size() == sum.size())
      return (others + whole * low.scale).recombined();
  }
  return *this;
}

static bool atomUses(const Atom &atom, Expr::VariableTest test) {
  return atom.kind == Atom::Variable ? test(atom.number)
                                     : atom.operand.uses(test) || atom.factor.uses(test);
}

bool Expr::uses(VariableTest test) const {
  return llvm::any_of(sum, [&](const Term &term) { return atomUses(*term.atom, test); });
}

bool Expr::uses(unsigned id) const {
  return uses([&](unsigned other) { return other == id; });
}

Expr Expr::termsUsing(VariableTest test) const {
  Expr result;
  llvm::copy_if(sum, std::back_inserter(result.sum),
                [&](const Term &term) { return atomUses(*term.atom, test); });
  return result;
}

void Expr::forEachVariable(llvm::function_ref<void(const Atom &)> visit) const {
  for (const Term &term : sum) {
    if (term.atom->kind == Atom::Variable)
      visit(*term.atom);
    term.atom->operand.forEachVariable(visit);
    term.atom->factor.forEachVariable(visit);
  }
}

Expr Expr::substitute(llvm::function_ref<Expr(const Atom &)> replace) const {
  Expr result(offset);
  for (const auto &[atom, scale] : sum) {
    Expr value = atom->kind == Atom::Variable ? replace(*atom) : atom->operand.substitute(replace);
    if (atom->kind == Atom::Quotient)
      value = value.floorDiv(atom->number);
    else if (atom->kind == Atom::Remainder)
      value = value.mod(atom->number);
    else if (atom->kind == Atom::Product)
      value = value.times(atom->factor.substitute(replace));
    result = result + value * scale;
  }
  return result.recombined();
}

Expr Expr::substitute(llvm::ArrayRef<Expr> values) const {
  return substitute([&](const Atom &variable) {
    return size_t(variable.number) < values.size() ? values[variable.number] : fromAtom(variable);
  });
}

std::strong_ordering Expr::operator<=>(const Expr &other) const {
  for (auto [a, b] : llvm::zip(sum, other.sum)) {
    if (auto order = compare(*a.atom, *b.atom); order != 0)
      return order;
    if (a.scale != b.scale)
      return a.scale <=> b.scale;
  }
  return std::pair(sum.size(), offset) <=> std::pair(other.sum.size(), other.offset);
}
