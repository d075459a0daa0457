#include "Footprint.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;
using namespace rocmlir;

SmallVector<int64_t> Footprint::getExtents() const {
  return map_to_vector(digits, [](Digit digit) { return digit.extent; });
}

int64_t Footprint::size() const {
  constexpr uint64_t most = uint64_t(1) << 48;
  uint64_t count = 1;
  for (Digit digit : digits)
    count = std::min(most, SaturatingMultiply<uint64_t>(count, digit.extent));
  return int64_t(count);
}

Position Footprint::at(ArrayRef<Expr> digitValues) const {
  Position position = origin;
  for (auto [digit, value] : zip_equal(digits, digitValues))
    position[digit.axis] = position[digit.axis] + value * digit.stride;
  return position;
}

Lookup rocmlir::findFootprint(const Position &position, ArrayRef<int64_t> shape,
                              unsigned firstOwn) {
  Lookup found;
  for (auto [axis, coord] : enumerate(position)) {
    Expr own = coord.termsUsing([&](unsigned id) { return id >= firstOwn; }), origin = coord - own;
    SmallVector<Term> terms(own.terms());
    llvm::sort(terms,
               [](const Term &a, const Term &b) { return std::abs(a.scale) < std::abs(b.scale); });
    SmallVector<Footprint::Digit> digits;
    SmallVector<Expr> values;
    for (const auto &[atom, scale] : terms) {
      Expr term(Term{atom, 1}), value = scale > 0 ? term - atom->min : atom->max - term;
      origin = origin + scale * (scale > 0 ? atom->min : atom->max);
      // A term that continues or overlaps the digit below it lengthens that digit.
      int64_t stride = std::abs(scale);
      if (digits.empty() || stride % digits.back().stride ||
          stride / digits.back().stride > digits.back().extent) {
        digits.push_back({axis, stride, 1});
        values.emplace_back();
      }
      int64_t steps = stride / digits.back().stride;
      digits.back().extent += (atom->max - atom->min) * steps;
      values.back() = values.back() + value * steps;
    }
    if (!digits.empty())
      digits.back().extent = std::clamp<int64_t>(
          (shape[axis] - 1 - origin.min()) / digits.back().stride + 1, 1, digits.back().extent);
    found.footprint.origin.push_back(origin);
    append_range(found.footprint.digits, reverse(digits));
    append_range(found.digitValues, reverse(values));
  }
  return found;
}
