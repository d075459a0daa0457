#include "Bounds.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <algorithm>
#include <cfloat>

using namespace rocmlir;
using namespace rocmlir::reference;

static double getOwnError(Accuracy accuracy, Number result) {
  double size = std::fabs(result.value);
  if (accuracy == Accuracy::Rounded)
    return result.error == 0 && float(size) == size ? 0 : 2 * f32Roundoff * size + smallestF32;
  double doublings = size == 0 ? 0 : std::abs(std::ilogb(size));
  return f32Roundoff * ((8 + 2 * doublings) * size + (accuracy == Accuracy::Absolute ? 8 : 0)) +
         smallestF32;
}

static double overflowF32(double x) { return std::fabs(x) > FLT_MAX ? x * INFINITY : x; }
static bool mayOverflow(Number x) {
  return x.error > 0 && std::isfinite(x.value) && std::fabs(x.value) + x.error > FLT_MAX;
}

/// The outer end of an interval that leaves the range of f32 is infinite.
static double getEnd(Number x, bool isUpper) {
  if (x.error == 0)
    return x.value;
  if (x.isUnknown())
    return isUpper ? INFINITY : -INFINITY;
  if (x.isOverflowed())
    return isUpper ? x.value : std::copysign(x.error, x.value);
  double end = x.value + (isUpper ? x.error : -x.error);
  return isUpper == (end > 0) ? overflowF32(end) : end;
}

Number ScalarFunction::operator()(Number a, Number b, Number c) const {
  Number result{evaluate(a.value, b.value, c.value)};
  unsigned uncertain = (a.error > 0) | (b.error > 0) << 1 | (c.error > 0) << 2;
  auto isSame = [&](double other) {
    return other == result.value || (std::isnan(other) && std::isnan(result.value));
  };
  if (a.isUnknown() || b.isUnknown() || c.isUnknown()) {
    auto orNan = [](Number x) { return x.isUnknown() ? NAN : x.value; };
    if (!isSame(evaluate(orNan(a), orNan(b), orNan(c))))
      return Number::unknown(result.value);
  }
  for (unsigned corner = 0; uncertain && corner <= uncertain; ++corner) {
    if (corner & ~uncertain)
      continue;
    double other = evaluate(getEnd(a, corner & 1), getEnd(b, corner & 2), getEnd(c, corner & 4));
    if (isSame(other) || (std::isinf(other) && other == overflowF32(result.value)))
      continue;
    // An end outside the function's domain is passed over, but not the NaN of an overflow.
    if (!std::isnan(other) || mayOverflow(a) || mayOverflow(b) || mayOverflow(c)) {
      double change = std::fabs(other - result.value);
      result.error = std::isnan(change) ? INFINITY : std::max(result.error, change);
    }
  }
  if (accuracy == Accuracy::Converted && std::isinf(result.value) && result.error == 0)
    return {result.value, std::isinf(a.value) ? a.error : std::fabs(a.value)};
  if (accuracy == Accuracy::Converted)
    return allowRounding(result, *type);
  if (accuracy != Accuracy::Exact && std::isfinite(result.value))
    result.error += getOwnError(accuracy, result);
  return result;
}

ScalarFunction reference::makeFloatConversion(const ElementType &type) {
  double largest = type.largest();
  if (type.bits < 16)
    return {[&type, largest](double x, double, double) {
      return type.round(std::clamp(x, -largest, largest));
    }};
  return {[&type, largest](double x, double, double) {
            return std::fabs(x) > largest ? type.round(x) : x;
          },
          Accuracy::Converted, &type};
}

Number reference::allowRounding(Number number, const ElementType &type) {
  if (!type.isFloat() || !std::isfinite(number.value) ||
      (number.error == 0 && type.round(number.value) == number.value))
    return number;
  double size = std::max(std::fabs(number.value) + number.error, type.smallestNormal());
  return {number.value, number.error + type.unitRoundoff() * size};
}

double reference::wrapInteger(int64_t value, int bits, bool isSigned) {
  uint64_t top = uint64_t(value) << (64 - bits);
  return isSigned && bits > 1 ? double(int64_t(top) >> (64 - bits)) : double(top >> (64 - bits));
}

int64_t reference::toInteger(double value) {
  return std::isnan(value) ? 0 : value >= 0x1p63 ? INT64_MAX : int64_t(std::max(value, -0x1p63));
}

Offsets reference::sumOverAxes(std::span<const Offsets> terms, int64_t base) {
  Offsets sums = {base};
  for (const Offsets &axis : terms) {
    Offsets longer;
    longer.reserve(sums.size() * axis.size());
    for (int64_t outer : sums)
      for (int64_t inner : axis)
        longer.push_back(outer + inner);
    sums = std::move(longer);
  }
  return sums;
}

Offsets reference::makeStridedOffsets(std::span<const int64_t> shape,
                                      std::span<const int64_t> strides, int64_t base) {
  std::vector<Offsets> terms(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis)
    for (int64_t i = 0; i < shape[axis]; ++i)
      terms[axis].push_back(i * strides[axis]);
  return sumOverAxes(terms, base);
}

std::vector<int64_t> reference::getRowMajorStrides(std::span<const int64_t> shape) {
  return llvm::ArrayRef<int64_t>(mlir::computeStrides({shape.data(), shape.size()})).vec();
}

Numbers reference::select(const Numbers &source, const Offsets &offsets) {
  Numbers selected(offsets.size());
  for (size_t i = 0; i < offsets.size(); ++i)
    if (offsets[i] >= 0)
      selected[i] = source[offsets[i]];
  return selected;
}
