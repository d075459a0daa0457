// The number formats of the hardware, bit for bit.

#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace rocmlir::sim {

using Half = _Float16;

inline uint16_t bitsOf(Half value) { return std::bit_cast<uint16_t>(value); }
inline uint32_t bitsOf(float value) { return std::bit_cast<uint32_t>(value); }
inline uint64_t bitsOf(double value) { return std::bit_cast<uint64_t>(value); }
inline Half asHalf(uint32_t bits) { return std::bit_cast<Half>(uint16_t(bits)); }
inline float asFloat(uint32_t bits) { return std::bit_cast<float>(bits); }
inline double asDouble(uint64_t bits) { return std::bit_cast<double>(bits); }

inline float fromBf16(uint32_t bits) { return asFloat(bits << 16); }
/// Rounds to nearest even and keeps NaN.
inline uint32_t toBf16(float value) {
  uint32_t bits = bitsOf(value);
  return value != value ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/// A subnormal becomes a zero of the same sign.
inline float flushed(float value) {
  uint32_t bits = bitsOf(value);
  return asFloat(bits & 0x7f800000 ? bits : bits & 0x80000000);
}

inline int32_t signExtend(uint32_t value, unsigned bits) {
  return int32_t(value << (32 - bits)) >> (32 - bits);
}
inline uint32_t lowBits(unsigned count) { return uint32_t((1ull << count) - 1); }

inline uint32_t reverseBits(uint32_t value) {
  value = (value & 0x55555555) << 1 | (value >> 1 & 0x55555555);
  value = (value & 0x33333333) << 2 | (value >> 2 & 0x33333333);
  return __builtin_bswap32((value & 0x0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f));
}

/// A float of 8 bits or fewer.
class SmallFloat {
public:
  enum Specials { Ieee, NanOnly, Fnuz, Finite };
  SmallFloat(unsigned exponentBits, unsigned mantissaBits, int bias, Specials specials);

  unsigned bits() const { return 1 + exponentBits + mantissaBits; }
  float decode(uint32_t code) const { return values[code & 255]; }
  /// Rounds to nearest even. Formats with no NaN always saturate.
  uint32_t encode(double value, bool saturate) const;

private:
  unsigned exponentBits, mantissaBits;
  int bias;
  Specials specials;
  uint32_t largest;
  float values[256] = {};
};

/// By the format numbers of the f8f6f4 MFMAs: e4m3, e5m2, e2m3, e3m2, e2m1. `fnuz` picks the 8-bit
/// formats of gfx942.
const SmallFloat &smallFloat(unsigned format, bool fnuz);
constexpr unsigned smallFloatCount = 5;

/// The value of an E8M0 scale.
inline double scaleOf(uint32_t code) {
  return code == 255 ? NAN : asDouble(uint64_t(code + 1023 - 127) << 52);
}

} // namespace rocmlir::sim
