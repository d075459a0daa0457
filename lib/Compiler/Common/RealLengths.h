// From the lengths and offsets that a kernel's types show, in which stand-ins take the place of
// run-time sizes, to the real ones. With no such sizes they are the same.

#pragma once

#include "mlir/Rock/Sizes.h"
#include "rocmlir/Core/View.h"

namespace rocmlir {

/// An axis that work is shared out along. Only one digit with a run-time length can be cut into
/// tiles, so workgroups take each value of the digits outside it.
struct SizedAxis {
  /// The lengths of those, the outermost first. Each is fixed or a prime.
  llvm::SmallVector<int64_t, 2> outer;
  /// The length of the rest. If it is not fixed, the first few of its places exist.
  int64_t inner = 1;
};

/// Where a packed sequence starts, and how many tokens it has.
struct Sequence {
  Expr start, length;
};

struct RealLengths {
  mlir::rock::Sizes sizes;
  /// What the prime of each size stands for.
  llvm::SmallVector<Expr> values;

  Expr of(int64_t length) const;
  /// Adds that `coord` exists in the inner part of `axis`, unless that is fixed.
  void limit(View &view, const Expr &coord, const SizedAxis &axis) const;

  /// The layout in the units of a flat offset, which are bytes for elements of 4 bits.
  std::optional<mlir::rock::BufferLayout> getLayout(mlir::Value buffer) const;
  /// The real offset of `flat`, valid only where that element exists. `known` are conditions that
  /// hold anyway.
  View place(mlir::Value buffer, const View &flat,
             llvm::function_ref<Sequence(const Expr &number)> findSequence,
             llvm::ArrayRef<Expr> known = {}) const;
};

} // namespace rocmlir
