// A view says which element of a tensor a point stands for, and whether it stands for any.
//
// Reshapes, transposes, broadcasts, slices and padding are all views, and a chain of them is one
// view. Padding a 100-element row by 2 on the left is {coords: [u - 2], conditions: [u - 2, 101 -
// u]}.

#pragma once

#include "rocmlir/Core/Expr.h"

namespace rocmlir {

struct View {
  std::vector<Expr> coords;
  /// The point is valid where every one of these is at least 0. Sorted, with none that always
  /// holds.
  std::vector<Expr> conditions;

  /// Variable i runs over axis i of `shape`.
  static View identity(llvm::ArrayRef<int64_t> shape);

  void require(const Expr &nonNegative);
  void requireBelow(const Expr &value, const Expr &extent) { require(extent - 1 - value); }
  void requireWithin(const Expr &value, int64_t extent);
  /// Adds the conditions of `other`.
  void restrictTo(const View &other);

  /// Follows `next`, whose variable i is this view's coordinate i.
  View then(const View &next) const;
  /// Replaces variable i by values[i].
  View at(llvm::ArrayRef<Expr> values) const;
  /// The same points as row-major offsets into `shape`.
  View flattened(llvm::ArrayRef<int64_t> shape) const;

  auto operator<=>(const View &) const = default;
};

/// The view from `lower` back to `upper`, valid at the points that `view` reaches. Nothing if two
/// points of `view` coincide, or if it is not a rearrangement of the digits of its coordinates.
std::optional<View> invert(const View &view, llvm::ArrayRef<int64_t> upper,
                           llvm::ArrayRef<int64_t> lower);

Expr linearize(llvm::ArrayRef<Expr> coords, llvm::ArrayRef<int64_t> shape);
/// The first digit is not reduced: it overflows exactly where `index` does.
std::vector<Expr> delinearize(const Expr &index, llvm::ArrayRef<int64_t> shape);

} // namespace rocmlir
