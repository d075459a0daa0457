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
                  i64 = getType("i64"), boolean = getType("i1");
constexpr double largestHalf = 65504;

/// Rejects a shape that is negative or too large for a kernel to index.
int64_t countChecked(const Integers &shape);
/// Of a shape that has been checked, and may hold stand-ins.
int64_t multiplyAll(std::span<const int64_t> lengths);
Integers getRowMajorStrides(const Integers &shape);
/// 0, 1, ... up to `count`.
Integers iota(int64_t count);
/// The elements before an axis and after it.
int64_t countOuter(const Integers &shape, int64_t axis);
int64_t countInner(const Integers &shape, int64_t axis);

/// Row-major. Floats are f32 or f64.
struct Tensor {
  Type type = nullptr;
  Integers shape;
  std::string bytes;
  /// Set if the model holds it in a narrower type than `type`.
  Type declared = nullptr;

  static Tensor zeros(Type type, Integers shape);
  static Tensor fromIntegers(const Integers &values, Integers shape, Type type = i64);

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
  /// Whether every element is within the range of f16.
  bool fitsHalf() const;
  /// The bytes of the f16 values nearest to the elements, which must fit.
  std::string toHalf() const;
};

} // namespace rocmlir::model
