// Values known at compile time, and the error that ends a compilation.

#pragma once

#include "rocmlir/Runtime/ElementTypes.h"

#include <cstring>
#include <stdexcept>

namespace rocmlir::model {

/// A fault in the user's model. Nearly every step of importing an operator can meet one, so it is
/// thrown; planModel turns it into a Result, and it never passes through LLVM or leaves the
/// library.
struct ModelError : std::runtime_error {
  using runtime_error::runtime_error;
};

template <typename... Parts>
[[noreturn]] void reject(const Parts &...parts) {
  throw ModelError(fail(parts...).message);
}

template <typename... Parts>
std::string concatenate(const Parts &...parts) {
  return fail(parts...).message;
}

using Integers = std::vector<int64_t>;
using Type = const ElementType *;

/// From MLIR's spelling.
Type getType(std::string_view name);
inline const Type f64 = getType("f64"), f32 = getType("f32"), f16 = getType("f16"),
                  bf16 = getType("bf16"), i64 = getType("i64"), i32 = getType("i32"),
                  i8 = getType("i8"), ui8 = getType("ui8"), boolean = getType("i1");
constexpr double largestHalf = 65504;

/// How the graph holds values of a declared type.
inline Type getComputeType(Type declared) {
  if (declared->bits == 4)
    return declared->kind == ElementType::Kind::Signed ? i8 : ui8;
  return declared == f16 || declared == bf16 ? f32 : declared;
}

/// Rejects a shape that is negative, or has 2^`bits` elements or more. Memory holds fewer than
/// 2^31.
int64_t countChecked(const Integers &shape, int bits = 31);
/// Of a shape that has been checked, and may hold stand-ins.
int64_t multiplyAll(std::span<const int64_t> lengths);
Integers getRowMajorStrides(const Integers &shape);
/// 0, 1, ... up to `count`.
Integers iota(int64_t count);
/// The elements before an axis and after it.
int64_t countOuter(const Integers &shape, int64_t axis);
int64_t countInner(const Integers &shape, int64_t axis);

/// Row-major. Floats of 16 bits are held as f32, and integers of 4 bits as bytes.
struct Tensor {
  Type type = nullptr;
  Integers shape;
  std::string bytes;
  /// Set if the model holds it in a narrower type than `type`.
  Type declared = nullptr;

  static Tensor zeros(Type type, Integers shape);
  static Tensor fromIntegers(const Integers &values, Integers shape, Type type = i64);
  /// Of bytes, from integers of `bits` bits each that lie in `packed` from the low bits on.
  static Tensor unpack(std::string_view packed, int bits, Type type, Integers shape);

  int64_t width() const { return type->bits / 8; }
  int64_t size() const { return std::ssize(bytes) / width(); }

  /// Floats are truncated, and saturate.
  int64_t getInteger(int64_t index) const;
  double getReal(int64_t index) const;
  /// Integers wrap.
  void setInteger(int64_t index, int64_t value);
  void setReal(int64_t index, double value);
  Integers toIntegers() const;

  /// The elements at `offset` plus the sum of index times stride.
  Tensor select(const Integers &lengths, const Integers &strides, int64_t offset = 0) const;
  bool isUniformAlong(int64_t axis) const;
  /// Of the finite elements, which must be f32.
  double getLargestMagnitude() const;
  bool isFinite() const;
  /// Whether every element is within the range of f16.
  bool fitsHalf() const;
  /// The bytes of the nearest elements of `narrow`: its own type, a float of 16 bits or an integer
  /// of 4. They must fit, but bf16 may round to infinity.
  std::string encodeAs(Type narrow) const;
};

} // namespace rocmlir::model
