// Arithmetic on values that carry an error bound.
//
// `value` is the exact result, and a right kernel holds something within `error` of it. A scalar
// function is also evaluated at the ends of its operands' intervals. So relu(-3 +- 0.1) is exactly
// 0, and a quantized value may differ by one step only if it lies next to a tie.

#pragma once

#include "rocmlir/Runtime/ElementTypes.h"

#include <cmath>
#include <functional>

namespace rocmlir::reference {

struct Number {
  double value = 0;
  double error = 0;

  /// A right kernel may hold anything, even NaN, as after a sum that may have overflowed.
  static Number unknown(double value) { return {value, INFINITY}; }
  bool isUnknown() const { return std::isinf(error); }
  /// By a conversion, which fused code may leave out. It then holds a number as large as `error`.
  bool isOverflowed() const { return std::isinf(value) && error > 0; }
};
using Numbers = std::vector<Number>;

inline constexpr double f32Roundoff = 0x1p-24;
/// GPUs may flush results below this to zero.
inline constexpr double smallestF32 = 0x1p-126;

enum class Accuracy {
  Exact,
  /// One or two f32 roundings.
  Rounded,
  /// A few f32 roundings, more for a result far from 1, as when it comes from exp2.
  Relative,
  /// The same, and as much again of 1, as when a result near 0 is a difference.
  Absolute,
  /// Exact, but the kernel may round the result to its type.
  Converted
};

struct ScalarFunction {
  /// Operands that it lacks are 0.
  std::function<double(double, double, double)> evaluate;
  Accuracy accuracy = Accuracy::Exact;
  /// For Accuracy::Converted.
  const ElementType *type = nullptr;

  Number operator()(Number a, Number b = {}, Number c = {}) const;
};

/// To a float type. f16 and bf16 are left unrounded, as fused code may leave them; narrower types
/// are rounded and saturate.
ScalarFunction makeFloatConversion(const ElementType &type);

/// Widens the bound by what rounding to `type` can change.
Number allowRounding(Number number, const ElementType &type);

/// The low bits of an integer. One bit is always read as 0 or 1.
double wrapInteger(int64_t value, int bits, bool isSigned = true);
/// Saturates, and takes NaN to 0.
int64_t toInteger(double value);

/// Positions in a dense array, in the row-major order of a view. A negative one lies outside it.
using Offsets = std::vector<int64_t>;
inline constexpr int64_t outside = -(int64_t(1) << 56);

/// result[i, j, ...] = terms[0][i] + terms[1][j] + ...
Offsets sumOverAxes(std::span<const Offsets> terms, int64_t base = 0);
Offsets makeStridedOffsets(std::span<const int64_t> shape, std::span<const int64_t> strides,
                           int64_t base = 0);
std::vector<int64_t> getRowMajorStrides(std::span<const int64_t> shape);
/// Gives 0 outside.
Numbers select(const Numbers &source, const Offsets &offsets);

} // namespace rocmlir::reference
