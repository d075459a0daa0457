// The floating-point operations of the vector ALU. Approximate instructions, such as v_rcp and
// v_exp, give the correctly rounded value, from which the hardware's differs by up to 1 ulp.

#include "VectorOp.h"

#include <algorithm>
#include <numbers>

namespace rocmlir::sim {
namespace {

/// The first 1216 bits of the fraction of 2 / pi.
constexpr uint64_t twoOverPi[] = {
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};

using U16 = uint16_t;
using I16 = int16_t;
using U32 = uint32_t;
using I32 = int32_t;
using enum VectorOp::Form;

/// The type in which the host computes on T.
template <typename T>
using Host = std::conditional_t<std::is_same_v<T, Half>, float, T>;

template <typename T>
bool isNegative(T value) {
  return bitsOf(value) >> (8 * sizeof(T) - 1);
}

/// Both skip a NaN, and order -0 before +0.
template <typename T>
T smaller(T a, T b) {
  return std::isnan(b) || a < b || (a == b && isNegative(a)) ? a : b;
}
template <typename T>
T larger(T a, T b) {
  return std::isnan(b) || a > b || (a == b && isNegative(b)) ? a : b;
}

template <typename T>
T median(T a, T b, T c) {
  if (std::isunordered(a, b) || std::isnan(c))
    return smaller(smaller(a, b), c);
  return larger(smaller(a, b), smaller(larger(a, b), c));
}

template <typename T>
T unlessNan(T a, T b, T c, T result) {
  return std::isunordered(a, b) || std::isnan(c) ? T(NAN) : result;
}

template <typename T>
bool isInClass(T value, U32 classes) {
  constexpr unsigned bits = 8 * sizeof(T), mantissaBits = bits == 16 ? 10 : bits == 32 ? 23 : 52;
  using Bits = decltype(bitsOf(value));
  constexpr Bits all = Bits(~Bits(0)) >> 1, normal = Bits(1) << mantissaBits;
  constexpr Bits infinity = all - (normal - 1);
  Bits magnitude = bitsOf(value) & all;
  unsigned rank = (magnitude > 0) + (magnitude >= normal) + (magnitude == infinity);
  unsigned bit = magnitude > infinity ? magnitude >> (mantissaBits - 1) & 1
                 : isNegative(value)  ? 5 - rank
                                      : 6 + rank;
  return classes >> bit & 1;
}

template <typename T>
T fraction(T value) {
  constexpr T belowOne = 1 - (sizeof(T) == 2 ? 0x1p-11 : sizeof(T) == 4 ? 0x1p-24 : 0x1p-53);
  T result = Host<T>(value) - std::floor(Host<T>(value));
  return result > belowOne ? belowOne : result;
}

double mantissaOf(double value) {
  int exponent;
  return std::frexp(value, &exponent);
}
I32 exponentOf(double value) {
  return std::isfinite(value) && value != 0 ? std::ilogb(value) + 1 : 0;
}

/// 2^x with no call, so that it vectorises. The series is exact to 1e-11.
ROCMLIR_INLINE float exp2Inline(float x) {
  double bounded = x < -200 ? -200 : x > 200 ? 200 : x;
  double shifted = bounded + 0x1.8p52, rest = (bounded - (shifted - 0x1.8p52)) * std::numbers::ln2;
  double coefficient = 1.0 / 362880, sum = coefficient;
#pragma unroll
  for (int term = 9; term > 0; --term) {
    coefficient *= term;
    sum = sum * rest + coefficient;
  }
  return sum * asDouble((bitsOf(shifted) + 1023) << 52);
}

double turnsToRadians(double turns) { return 2 * std::numbers::pi * std::remainder(turns, 1.0); }

Half towardZero(float value) {
  Half nearest = value;
  return asHalf(bitsOf(nearest) - (std::fabs(float(nearest)) > std::fabs(value)));
}

/// The three steps of a division keep its Newton iteration clear of overflow and subnormals.
template <typename T>
struct Division {
  static constexpr bool single = sizeof(T) == 4;
  static constexpr int step = single ? 64 : 128;
  static int exponent(T value) { return bitsOf(T(std::fabs(value))) >> (single ? 23 : 52); }

  static Flagged<T> scale(T value, T denominator, T numerator) {
    constexpr T normal = std::numeric_limits<T>::min();
    if (numerator == 0 || denominator == 0)
      return {NAN, false};
    auto scaledIf = [&](T which, int by) { return value == which ? std::ldexp(value, by) : value; };
    bool tinyInverse = std::fabs(1 / denominator) < normal;
    bool tinyQuotient = std::fabs(numerator / denominator) < normal;
    if (exponent(numerator) - exponent(denominator) >= (single ? 96 : 768))
      return {scaledIf(denominator, step), true};
    if (exponent(denominator) == 0)
      return {std::ldexp(value, step), false};
    if (tinyInverse)
      return {scaledIf(tinyQuotient ? denominator : value, -step), tinyQuotient};
    if (tinyQuotient)
      return {scaledIf(numerator, step), true};
    return {exponent(numerator) <= (single ? 23 : 53) ? std::ldexp(value, step) : value, false};
  }

  ROCMLIR_INLINE static T fma(T a, T b, T c, bool scaled) {
    return scaled ? scaledFma(a, b, c) : std::fma(a, b, c);
  }

  /// Rare and slow, so it must stay out of the vector loop.
  [[gnu::noinline]] static T scaledFma(T a, T b, T c) {
    return std::ldexp(std::fmal(a, b, c), std::fabs(c) >= 1 ? step : -step);
  }
};

template <typename T>
T fixQuotient(T quotient, T denominator, T numerator) {
  Host<T> n = numerator, d = denominator, q = quotient;
  // The iteration breaks down only where the quotient overflows or vanishes.
  if (!std::isfinite(n) || !std::isfinite(d) || n == 0 || d == 0 || n / d == 0)
    return n / d;
  return std::copysign(std::isfinite(q) ? q : Host<T>(INFINITY), n / d);
}

/// 53 bits of 2 / pi, chosen for the range reduction of `value`.
double reductionBits(double value, U32 segment) {
  int exponent = bitsOf(value) >> 52 & 2047;
  int shift = (segment & 31) * 53 + std::max(exponent - 1077, 0);
  uint64_t bits = 0;
  for (int bit = shift; bit < shift + 53; ++bit)
    bits = bits << 1 | (bit < 1201 && twoOverPi[bit / 64] >> (63 - bit % 64) & 1);
  return std::ldexp(double(bits), -53 - shift + (exponent >= 1968 ? 128 : 0));
}

/// What f16, f32 and f64 have in common.
template <typename T>
void addCommon(std::vector<VectorOp> &ops, std::array<std::string_view, 14> names) {
  using H = Host<T>;
  using Exponent = std::conditional_t<sizeof(T) == 2, I16, I32>;
  // clang-format off
  ops.insert(ops.end(), {
    op(names[0], [](T a, T b) { return T(H(a) + H(b)); }),
    op(names[1], [](T a, T b) { return T(H(a) * H(b)); }),
    op(names[2], [](T a, T b) { return T(smaller<H>(a, b)); }),
    op(names[3], [](T a, T b) { return T(larger<H>(a, b)); }),
    op(names[4], [](T a) { return T(std::floor(H(a))); }),
    op(names[5], [](T a) { return T(std::ceil(H(a))); }),
    op(names[6], [](T a) { return T(std::trunc(H(a))); }),
    op(names[7], [](T a) { return T(std::nearbyint(H(a))); }),
    op(names[8], [](T a) { return fraction(a); }),
    op(names[9], [](T a, Exponent b) { return T(std::ldexp(H(a), b)); }),
    op(names[10], [](T a) { return T(mantissaOf(a)); }),
    op(names[11], [](T a, T b, T c) { return fixQuotient(a, b, c); }, KeepsHalf),
    op(names[12], [](T a, U32 b) { return isInClass(a, b); }),
    compareOp<T>(names[13]),
  });
  // clang-format on
}

/// What only f16 and f32 have.
template <typename T>
void addNarrow(std::vector<VectorOp> &ops, std::array<std::string_view, 13> names) {
  // clang-format off
  ops.insert(ops.end(), {
    op(names[0], [](T a, T b) { return T(float(a) - float(b)); }),
    op(names[1], [](T a, T b, T c) { return T(smaller<float>(smaller<float>(a, b), c)); }, KeepsHalf),
    op(names[2], [](T a, T b, T c) { return T(larger<float>(larger<float>(a, b), c)); }, KeepsHalf),
    op(names[3], [](T a, T b, T c) { return T(median<float>(a, b, c)); }, KeepsHalf),
    op(names[4], [](T a, T b, T c) {
      return T(unlessNan<float>(a, b, c, smaller<float>(smaller<float>(a, b), c))); }),
    op(names[5], [](T a, T b, T c) {
      return T(unlessNan<float>(a, b, c, larger<float>(larger<float>(a, b), c))); }),
    op(names[6], [](T a) { return T(flushed(1 / flushed(a))); }, Approximate),
    op(names[7], [](T a) { return T(std::sqrt(flushed(a))); }, Approximate),
    op(names[8], [](T a) { return T(float(1 / std::sqrt(double(flushed(a))))); }, Approximate),
    op(names[9], [](T a) { return T(flushed(exp2Inline(a))); }, Approximate),
    op(names[10], [](T a) { return T(std::log2(flushed(a))); }, Approximate),
    op(names[11], [](T a) { return T(std::sin(turnsToRadians(a))); }, Approximate),
    op(names[12], [](T a) { return T(std::cos(turnsToRadians(a))); }, Approximate),
  });
  // clang-format on
}

std::vector<VectorOp> makeOps() {
  auto fma16 = [](Half a, Half b, Half c) { return Half(double(a) * double(b) + double(c)); };
  auto fma32 = [](float a, float b, float c) { return std::fma(a, b, c); };
  auto fma64 = [](double a, double b, double c) { return std::fma(a, b, c); };
  auto fmaToHalf = [](float a, float b, float c) { return Half(std::fma(a, b, c)); };
  auto mad16 = [](Half a, Half b, Half c) {
    return Half(float(Half(float(a) * float(b))) + float(c));
  };
  auto mad32 = [](float a, float b, float c) {
    return flushed(flushed(flushed(a) * flushed(b)) + flushed(c));
  };
  auto dotF16 = [](Half a, Half b, float c, Half d, Half e) {
    return float(double(a) * double(b) + double(d) * double(e) + c);
  };
  auto dotBf16 = [](Bf16 a, Bf16 b, float c, Bf16 d, Bf16 e) {
    auto wide = [](Bf16 bits) { return double(fromBf16(U32(bits))); };
    return float(wide(a) * wide(b) + wide(d) * wide(e) + c);
  };
  // clang-format off
  std::vector<VectorOp> ops = {
    op("fma_f16", fma16, KeepsHalf),
    op("fma_legacy_f16", fma16),
    op("fmac_f16", fma16, Accumulates),
    op("fma_f32", fma32),
    op("fmac_f32", fma32, Accumulates),
    op("fmaak_f32", fma32),
    op("fmamk_f32", fma32),
    op("fma_mix_f32", fma32),
    op("fma_mixlo_f16", fmaToHalf, KeepsHalf),
    op("fma_mixhi_f16", fmaToHalf, KeepsHalf),
    op("fma_f64", fma64),
    op("fmac_f64", fma64, Accumulates),
    op("mad_f16", mad16, KeepsHalf),
    op("mad_legacy_f16", mad16),
    op("mac_f16", mad16, Accumulates),
    op("madak_f16", mad16),
    op("madmk_f16", mad16),
    op("mad_f32", mad32),
    op("mac_f32", mad32, Accumulates),
    op("madak_f32", mad32),
    op("madmk_f32", mad32),
    op("mul_legacy_f32", [](float a, float b) { return a == 0 || b == 0 ? 0 : a * b; }),
    op("dot2_f32_f16", dotF16, Dot),
    op("dot2c_f32_f16", dotF16, Dot | Accumulates),
    op("dot2_f32_bf16", dotBf16, Dot),
    op("dot2c_f32_bf16", dotBf16, Dot | Accumulates),

    op("rcp_iflag_f32", [](float a) { return flushed(1 / flushed(a)); }, Approximate),
    op("rcp_f64", [](double a) { return 1 / a; }, Approximate),
    op("sqrt_f64", [](double a) { return std::sqrt(a); }, Approximate),
    op("rsq_f64", [](double a) { return 1 / std::sqrt(a); }, Approximate),
    op("trig_preop_f64", [](double a, U32 b) { return reductionBits(a, b); }, Slow),
    op("div_scale_f32", [](float a, float b, float c) { return Division<float>::scale(a, b, c); }),
    op("div_scale_f64", [](double a, double b, double c) {
      return Division<double>::scale(a, b, c); }),
    op("div_fmas_f32", [](float a, float b, float c, bool d) {
      return Division<float>::fma(a, b, c, d); }, TakesVcc),
    op("div_fmas_f64", [](double a, double b, double c, bool d) {
      return Division<double>::fma(a, b, c, d); }, TakesVcc),
    op("div_fixup_legacy_f16", [](Half a, Half b, Half c) { return fixQuotient(a, b, c); }),
    op("frexp_exp_i16_f16", [](Half a) { return I16(exponentOf(a)); }),
    op("frexp_exp_i32_f32", [](float a) { return exponentOf(a); }),
    op("frexp_exp_i32_f64", [](double a) { return exponentOf(a); }),

    op("cvt_f16_f32", [](float a) { return Half(a); }),
    op("cvt_f32_f16", [](Half a) { return float(a); }),
    op("cvt_f32_bf16", [](Bf16 a) { return fromBf16(U32(a)); }),
    op("cvt_f32_f64", [](double a) { return float(a); }),
    op("cvt_f64_f32", [](float a) { return double(a); }),
    op("cvt_f16_i16", [](I16 a) { return Half(float(a)); }),
    op("cvt_f16_u16", [](U16 a) { return Half(float(a)); }),
    op("cvt_f32_i32", [](I32 a) { return float(a); }),
    op("cvt_f32_u32", [](U32 a) { return float(a); }),
    op("cvt_f64_i32", [](I32 a) { return double(a); }),
    op("cvt_f64_u32", [](U32 a) { return double(a); }),
    op("cvt_f32_ubyte0", [](U32 a) { return float(a & 255); }),
    op("cvt_f32_ubyte1", [](U32 a) { return float(a >> 8 & 255); }),
    op("cvt_f32_ubyte2", [](U32 a) { return float(a >> 16 & 255); }),
    op("cvt_f32_ubyte3", [](U32 a) { return float(a >> 24); }),
    op("cvt_off_f32_i4", [](U32 a) { return float(signExtend(a, 4)) / 16; }),
    op("cvt_i16_f16", [](Half a) { return saturated<I16>(float(a)); }),
    op("cvt_u16_f16", [](Half a) { return saturated<U16>(float(a)); }),
    op("cvt_i32_f32", [](float a) { return saturated<I32>(a); }),
    op("cvt_u32_f32", [](float a) { return saturated<U32>(a); }),
    op("cvt_i32_f64", [](double a) { return saturated<I32>(a); }),
    op("cvt_u32_f64", [](double a) { return saturated<U32>(a); }),
    op("cvt_flr_i32_f32", [](float a) { return saturated<I32>(std::floor(a)); }),
    op("cvt_rpi_i32_f32", [](float a) { return saturated<I32>(std::floor(a + 0.5f)); }),
    op("pack_b32_f16", [](Half a, Half b) { return packHalves(bitsOf(a), bitsOf(b)); }),
    op("cvt_pk_f16_f32", [](float a, float b) {
      return packHalves(bitsOf(Half(a)), bitsOf(Half(b))); }),
    op("cvt_pk_bf16_f32", [](float a, float b) { return packHalves(toBf16(a), toBf16(b)); }),
    op("cvt_pkrtz_f16_f32", [](float a, float b) {
      return packHalves(bitsOf(towardZero(a)), bitsOf(towardZero(b))); }),
    op("cvt_pk_u8_f32", [](float a, U32 b, U32 c) {
      U32 shift = b % 4 * 8;
      return (c & ~(255u << shift)) | U32(saturated<uint8_t>(std::nearbyint(a))) << shift; }),
  };
  // clang-format on
#define COMMON(t)                                                                                  \
  {                                                                                                \
      "add_" t,        "mul_" t,       "min_" t,       "max_" t,   "floor_" t,                     \
      "ceil_" t,       "trunc_" t,     "rndne_" t,     "fract_" t, "ldexp_" t,                     \
      "frexp_mant_" t, "div_fixup_" t, "cmp_class_" t, "cmp_" t}
#define NARROW(t)                                                                                  \
  {"sub_" t,  "min3_" t, "max3_" t, "med3_" t, "minimum3_" t, "maximum3_" t, "rcp_" t,             \
   "sqrt_" t, "rsq_" t,  "exp_" t,  "log_" t,  "sin_" t,      "cos_" t}
  addCommon<Half>(ops, COMMON("f16"));
  addCommon<float>(ops, COMMON("f32"));
  addCommon<double>(ops, COMMON("f64"));
  addNarrow<Half>(ops, NARROW("f16"));
  addNarrow<float>(ops, NARROW("f32"));
  return ops;
}

} // namespace

std::span<const VectorOp> floatOps() {
  static const std::vector<VectorOp> ops = makeOps();
  return ops;
}

} // namespace rocmlir::sim
