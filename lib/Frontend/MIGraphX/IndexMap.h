// Any chain of reshapes, transposes, slices and broadcasts, as a map from the row-major position in
// the view to the position in its source.
//
// Working on positions makes a reshape the identity, so chains that are spelled differently but
// read the same elements usually compare equal. Equal maps always read the same elements.
//
// Example: the transpose of a 2x3 matrix is the digits (3, stride 1), (2, stride 3). Position 5 has
// digits 2 and 1, so it reads 2 * 1 + 1 * 3 = 5; position 1 reads 0 * 1 + 1 * 3 = 3.

#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/SmallVector.h"

#include <optional>

namespace rocmlir::frontend {

using Shape = llvm::SmallVector<int64_t, 4>;

struct Digit {
  int64_t size;
  int64_t stride;
  bool operator==(const Digit &) const = default;
};
using Digits = llvm::SmallVector<Digit, 4>;

/// offset + the sum of digit times stride, with the slowest digit first.
struct Stage {
  Digits digits;
  int64_t offset = 0;

  bool operator==(const Stage &) const = default;
  int64_t size() const;
  int64_t operator()(int64_t position) const;
  /// The digits of each axis of `shape`, or nothing if a digit cannot be cut where an axis ends.
  std::optional<llvm::SmallVector<Digits>> splitByAxes(llvm::ArrayRef<int64_t> shape) const;
};

class IndexMap {
public:
  IndexMap() = default;
  explicit IndexMap(const Digits &digits, int64_t offset = 0);
  static IndexMap identity(int64_t size) { return IndexMap({{size, 1}}); }
  static IndexMap strided(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<int64_t> strides,
                          int64_t offset = 0);
  /// The view whose axis i is axis `order[i]` of a row-major `shape`.
  static IndexMap transpose(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<int64_t> order);
  /// Views [outer, inner] as [outer, length, inner].
  static IndexMap repeat(int64_t outer, int64_t length, int64_t inner);
  /// Views [outer, length, inner] as [outer, inner], taking index 0 of the middle axis.
  static IndexMap first(int64_t outer, int64_t length, int64_t inner);

  /// Applies this map, then `next`.
  IndexMap then(const IndexMap &next) const;
  /// Exists if the map reaches each of `sourceSize` positions exactly once.
  std::optional<IndexMap> invert(int64_t sourceSize) const;
  /// The same map for a view and a source that both gain a last axis of `length`.
  IndexMap withInnerAxis(int64_t length) const;

  int64_t operator()(int64_t position) const;
  int64_t size() const { return stages.front().size(); }
  /// In the order of application. There are several only where a reshape cuts across strides.
  llvm::ArrayRef<Stage> getStages() const { return stages; }

  bool operator==(const IndexMap &) const = default;
  llvm::hash_code hash() const;

private:
  llvm::SmallVector<Stage, 1> stages;
};

} // namespace rocmlir::frontend
