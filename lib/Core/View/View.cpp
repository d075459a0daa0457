#include "rocmlir/Core/View.h"

#include "llvm/ADT/STLExtras.h"

using namespace rocmlir;
using llvm::ArrayRef;

View View::identity(ArrayRef<int64_t> shape) {
  View view;
  for (auto [axis, extent] : llvm::enumerate(shape))
    view.coords.push_back(Expr::variable(axis, extent));
  return view;
}

void View::require(const Expr &nonNegative) {
  if (nonNegative.min() >= 0)
    return;
  // Dividing by the common scale makes the elements of an aligned vector share one condition.
  Expr condition = nonNegative.max() < 0 ? -1 : nonNegative.floorDiv(nonNegative.commonScale());
  for (Expr &known : conditions) {
    if (Expr difference = known - condition; difference.isConstant()) {
      if (difference.constant() > 0)
        known = condition;
      return;
    }
  }
  conditions.insert(llvm::lower_bound(conditions, condition), condition);
}

void View::requireWithin(const Expr &value, int64_t extent) {
  require(value);
  requireBelow(value, extent);
}

void View::restrictTo(const View &other) {
  for (const Expr &condition : other.conditions)
    require(condition);
}

View View::at(ArrayRef<Expr> values) const {
  View view;
  for (const Expr &coord : coords)
    view.coords.push_back(coord.substitute(values));
  for (const Expr &condition : conditions)
    view.require(condition.substitute(values));
  return view;
}

View View::then(const View &next) const {
  View view = next.at(coords);
  view.restrictTo(*this);
  return view;
}

View View::flattened(ArrayRef<int64_t> shape) const {
  return {{linearize(coords, shape)}, conditions};
}

Expr rocmlir::linearize(ArrayRef<Expr> coords, ArrayRef<int64_t> shape) {
  Expr index;
  for (auto [coord, extent] : llvm::zip_equal(coords, shape))
    index = extent == 1 ? index : index * extent + coord;
  return index.recombined();
}

std::vector<Expr> rocmlir::delinearize(const Expr &index, ArrayRef<int64_t> shape) {
  std::vector<Expr> coords(shape.size());
  size_t first = llvm::find_if(shape, [](int64_t extent) { return extent != 1; }) - shape.begin();
  Expr rest = index;
  for (size_t axis = shape.size(); axis-- > first;) {
    coords[axis] = axis == first ? rest : rest.mod(shape[axis]);
    rest = rest.floorDiv(shape[axis]);
  }
  return coords;
}

/// The variable of which `atom` is a digit, and the digit's place value.
static std::optional<std::pair<unsigned, int64_t>> asDigit(const Atom &atom) {
  if (atom.kind == Atom::Variable)
    return std::pair(unsigned(atom.number), int64_t(1));
  if (atom.operand.terms().size() != 1)
    return std::nullopt;
  auto digit = asDigit(*atom.operand.terms()[0].atom);
  if (digit && atom.kind == Atom::Quotient)
    digit->second *= atom.number;
  return digit;
}

std::optional<View> rocmlir::invert(const View &view, ArrayRef<int64_t> upper,
                                    ArrayRef<int64_t> lower) {
  View inverse{std::vector<Expr>(upper.size())};
  for (auto [axis, coord] : llvm::enumerate(view.coords)) {
    std::vector<Term> terms = coord.terms();
    llvm::sort(terms,
               [](const Term &a, const Term &b) { return std::abs(a.scale) > std::abs(b.scale); });
    Expr rest = Expr::variable(axis, lower[axis]) - coord.constant();
    for (const auto &[atom, scale] : terms)
      rest = rest - std::min<int64_t>(scale, 0) * atom->max;
    inverse.require(rest);
    for (const auto &[atom, scale] : terms) {
      auto digit = asDigit(*atom);
      if (!digit)
        return std::nullopt;
      Expr value = rest.floorDiv(std::abs(scale));
      inverse.requireBelow(value, atom->max + 1);
      if (scale < 0)
        value = Expr(atom->max) - value;
      inverse.coords[digit->first] = inverse.coords[digit->first] + value * digit->second;
      rest = rest.mod(std::abs(scale));
    }
    inverse.requireBelow(rest, 1);
  }
  for (auto [coord, extent] : llvm::zip_equal(inverse.coords, upper))
    inverse.requireBelow(coord, extent);
  if (inverse.at(view.coords).coords != View::identity(upper).coords)
    return std::nullopt;
  // A point of padding reaches nothing, although its coordinates may lie within `lower`.
  for (const Expr &condition : view.conditions)
    inverse.require(condition.substitute(inverse.coords).recombined());
  return inverse;
}
