#include "Formats.h"

#include <algorithm>

namespace rocmlir::sim {

SmallFloat::SmallFloat(unsigned exponentBits, unsigned mantissaBits, int bias, Specials specials)
    : exponentBits(exponentBits), mantissaBits(mantissaBits), bias(bias), specials(specials) {
  uint32_t sign = 1u << (bits() - 1), one = 1u << mantissaBits;
  largest = sign - 1 - (specials == Ieee ? one : specials == NanOnly ? 1 : 0);
  for (uint32_t code = 0; code < sign; ++code) {
    int exponent = code >> mantissaBits;
    float value = std::ldexp(float(code % one + (exponent ? one : 0)),
                             std::max(exponent, 1) - bias - int(mantissaBits));
    if (code > largest)
      value = specials == Ieee && code == largest + 1 ? INFINITY : NAN;
    values[code] = value;
    values[code | sign] = -value;
  }
  if (specials == Fnuz)
    values[sign] = NAN;
}

uint32_t SmallFloat::encode(double value, bool saturate) const {
  uint32_t signBit = 1u << (bits() - 1), sign = std::signbit(value) ? signBit : 0;
  uint32_t nan = specials == Fnuz ? signBit : sign | (signBit - 1);
  if (std::isnan(value))
    return nan;
  double magnitude = std::min(std::fabs(value), 1e30);
  int exponent = std::max(int(bitsOf(magnitude) >> 52) - 1023, 1 - bias);
  uint32_t steps = std::nearbyint(std::ldexp(magnitude, int(mantissaBits) - exponent));
  uint32_t code = ((exponent + bias - 1) << mantissaBits) + steps;
  if (code <= largest)
    return specials == Fnuz && !code ? 0 : sign | code;
  if (specials == Finite || (saturate && !std::isinf(value)))
    return sign | largest;
  return specials == Ieee ? sign | (largest + 1) : nan;
}

const SmallFloat &smallFloat(unsigned format, bool fnuz) {
  static const SmallFloat formats[] = {
      {4, 3, 7, SmallFloat::NanOnly}, {5, 2, 15, SmallFloat::Ieee},  {2, 3, 1, SmallFloat::Finite},
      {3, 2, 3, SmallFloat::Finite},  {2, 1, 1, SmallFloat::Finite}, {4, 3, 8, SmallFloat::Fnuz},
      {5, 2, 16, SmallFloat::Fnuz}};
  return formats[fnuz && format < 2 ? format + smallFloatCount : format];
}

} // namespace rocmlir::sim
