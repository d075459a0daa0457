// The element types of kernel arguments, and exact conversions between their bytes and doubles.
// Buffers are little-endian strings of bytes; 4-bit elements lie two to a byte, the low one first.

#pragma once

#include "rocmlir/Support/Result.h"

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace rocmlir {

struct ElementType {
  enum class Kind { Signed, Unsigned, Float };
  /// What a float format does with its top exponent and with negative zero.
  enum class Specials {
    Ieee,
    /// No infinity; all ones is NaN.
    FiniteWithNan,
    /// No infinity; negative zero is the only NaN.
    UnsignedZero,
    /// Every code is a number.
    None,
    /// A bare exponent, with no sign and no zero; all ones is NaN.
    PowerOfTwo
  };

  /// MLIR's spelling.
  std::string_view name;
  /// NumPy's, such as "f2". Empty if NumPy has no such type.
  std::string_view numpyName;
  Kind kind;
  /// In memory, so 8 for i1.
  int bits;
  int mantissaBits = 0;
  int bias = 0;
  Specials specials = Specials::None;

  /// Takes MLIR's spelling. "i8" and "si8" are both signed.
  static Result<const ElementType *> get(std::string_view name);
  static std::span<const ElementType> all();

  bool isFloat() const { return kind == Kind::Float; }
  int64_t countBytes(int64_t elements) const { return (elements * bits + 7) / 8; }
  /// The finite range.
  double lowest() const;
  double largest() const;
  double smallestNormal() const;
  /// The largest relative error of rounding; 0 for integers.
  double unitRoundoff() const;

  double decode(uint64_t code) const;
  /// Rounds to nearest, ties to even. Types with no infinity saturate; those with no NaN turn it
  /// into 0.
  uint64_t encode(double value) const;
  double round(double value) const { return decode(encode(value)); }

  double load(std::string_view buffer, int64_t index) const;
  void store(std::string &buffer, int64_t index, double value) const;
  std::vector<double> decodeAll(std::string_view buffer, int64_t elements) const;
  std::string encodeAll(std::span<const double> values) const;
};

/// -1 if a length is negative or no memory could hold that many.
int64_t countElements(std::span<const int64_t> shape);
/// Such as "2x3x4", or "scalar".
std::string formatShape(std::span<const int64_t> shape);

/// Both ends count.
struct NumberRange {
  double low = 0;
  double high = 0;
};

/// Uniform values, the same on every machine. Without a range, floats lie in [-1, 1] (wider for
/// 4-bit floats and scales), 8-bit integers take every value, and wider ones stay within 100 of 0.
std::string makeRandomBuffer(const ElementType &type, int64_t elements, uint64_t seed,
                             const NumberRange *range = nullptr);
/// NaNs, or for a type that has none a value that is unlikely as a result.
std::string makePoisonBuffer(const ElementType &type, int64_t elements);

} // namespace rocmlir
