// The part of a value that one workgroup reads through one position.
//
// With w the workgroup's number and r < 16 and k < 384 its own, position (16 w + r, k) has the
// origin (16 w, 0) and the digits (axis 0, stride 1, 16) and (axis 1, stride 1, 384). Whoever reads
// those rows finds that same footprint, however its loops are cut, and so shares their table.

#pragma once

#include "rocmlir/Core/View.h"

#include "llvm/ADT/SmallVector.h"

namespace rocmlir {

/// An element's coordinates. They may lie outside the value where nothing uses the element.
using Position = std::vector<Expr>;

struct Footprint {
  struct Digit {
    size_t axis;
    int64_t stride, extent;
    auto operator<=>(const Digit &) const = default;
  };
  Position origin;
  /// The slowest first.
  std::vector<Digit> digits;

  auto operator<=>(const Footprint &) const = default;
  llvm::SmallVector<int64_t> getExtents() const;
  /// Saturates.
  int64_t size() const;
  Position at(llvm::ArrayRef<Expr> digitValues) const;
};

struct Lookup {
  Footprint footprint;
  /// The digits of the position, which exceed their extents only outside the value.
  std::vector<Expr> digitValues;
};

/// Variables below `firstOwn` are the same in the whole workgroup.
Lookup findFootprint(const Position &position, llvm::ArrayRef<int64_t> shape, unsigned firstOwn);

} // namespace rocmlir
