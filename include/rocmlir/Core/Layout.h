// Where each element of a two-dimensional tile lives among a workgroup's registers.
//
// The register number and the thread number are each written as digits, lowest first. A digit adds
// its value times a stride to one tile coordinate, or to none, and then the threads that differ
// only in it hold copies. The accumulator of a 16x16 MFMA, by (size, axis, stride):
//
//   registers  (4, column, 1)
//   threads    (16, row, 1) (4, column, 4)
//
// so register 2 of thread 37 = 5 + 2 * 16 holds row 5, column 2 + 2 * 4 = 10. Digits have any
// radix, so 96 and 192 need no rounding up. XOR is needed only in LDS; see SharedLayout.h.

#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <array>
#include <cstdint>
#include <optional>

namespace rocmlir {

using Point = std::array<int64_t, 2>;
inline Point operator+(Point a, Point b) { return {a[0] + b[0], a[1] + b[1]}; }

struct Digit {
  static constexpr int noAxis = -1;
  int64_t size;
  int axis = noAxis;
  int64_t stride = 0;
  bool operator==(const Digit &) const = default;
};

/// A number system whose digits all have prime size, so that equal ones compare equal.
class Digits {
public:
  Digits() = default;
  Digits(std::initializer_list<Digit> digits);
  void append(Digit digit);

  int64_t count() const;
  /// How many values the digits on `axis` take together.
  int64_t countAlong(int axis) const;
  /// Numbers past `count()` wrap around.
  Point at(int64_t number) const;
  /// The same digits with neighbours joined where they continue each other.
  llvm::SmallVector<Digit> joined() const;
  llvm::ArrayRef<Digit> primes() const { return list; }
  bool operator==(const Digits &) const = default;

private:
  llvm::SmallVector<Digit, 10> list;
};

struct Layout {
  Digits registers, threads;

  Point at(int64_t reg, int64_t thread) const { return registers.at(reg) + threads.at(thread); }
  /// One more than the largest coordinates.
  Point shape() const;
  /// Holds the line that results from reducing `axis`: threads along it hold copies.
  Layout withoutAxis(int axis) const;
  /// Holds the partial results when each thread reduces its own registers along `axis`, together
  /// with the threads that differ from it below `lanes`. The remaining threads are numbered
  /// densely.
  Layout partialAlong(int axis, int64_t lanes) const;
  bool operator==(const Layout &) const = default;
};

/// For each register of `to`, which starts at `firstColumn`, the register of `from` in the same
/// thread that holds its element; an axis of extent 1 in `from` stretches. Nothing if elements
/// would have to change threads.
std::optional<llvm::SmallVector<int>> findRenaming(const Layout &from, const Layout &to,
                                                   int64_t firstColumn = 0);

/// For each bit of a lane's number in `from`, its place in `to`. Nothing unless the layouts differ
/// only in the order of those bits.
std::optional<llvm::SmallVector<int>> findLaneOrder(const Layout &from, const Layout &to,
                                                    int64_t lanes);
/// `layout` with the bits of a lane's number reordered, so that neighbours lie along `axis`.
Layout withNeighboursAlong(const Layout &layout, int axis, int64_t lanes);

/// How a workgroup should cover a tile that it moves to or from global memory.
struct CopyShape {
  /// The axis along which memory is contiguous.
  int axis = 1;
  /// A thread's block: `vector` elements along that axis by `across` along the other.
  int64_t vector = 1, across = 1;
  /// Threads that sit side by side along `axis` before the other axis is used; 0 for all that fit.
  int64_t neighbours = 0;

  /// With the block shrunk to what the extents allow.
  CopyShape fitTo(Point shape, int64_t threads) const;
};
/// Threads hold copies only if the tile is too small.
Layout makeCopyLayout(Point shape, int64_t threads, CopyShape copy);

llvm::SmallVector<int64_t> primeFactors(int64_t number);
inline int64_t powerOfTwoPart(int64_t number) { return number & -number; }

} // namespace rocmlir
