// The points of a kernel with run-time sizes as the planner sees them: with variables in place of
// the values that a workgroup will have, and with the ranges that those will have.

#pragma once

#include "lib/Compiler/Common/RealLengths.h"
#include "rocmlir/Core/Layout.h"

namespace rocmlir {

/// The longest side of a product's tile under run-time sizes.
constexpr int64_t longestSizedTile = 512;

class SampledPoints {
public:
  explicit SampledPoints(const mlir::rock::Sizes &sizes);

  /// Any place of an axis of `extent`. Variable `id` runs along its inner part.
  Expr cover(unsigned id, int64_t extent, const SizedAxis &axis, int64_t step = 1);
  /// Any point of a batch of matrices, in every steps[0]th row and steps[1]th column, and whether
  /// it exists. The batch may be that of `axes` times or over a number.
  View cover(llvm::ArrayRef<int64_t> shape, const std::array<SizedAxis, 3> &axes,
             Point steps = {1, 1});
  /// The real offset. Variables `rows` and `rows` + 1 run over a tile.
  View place(mlir::Value buffer, const View &flat, unsigned rows);

  /// Whether an element of a tile has had to look up its own sequence.
  bool gathersSequences = false;

private:
  RealLengths lengths;
  unsigned nextDigit;
};

/// How far apart the elements of one tile can lie.
int64_t measureTile(const Expr &offset, unsigned rows);

} // namespace rocmlir
