// An axis of a GEMM whose length is no multiple of a wide access.
//
// Its last run is moved back to end with the axis, so that every run is whole and lies in memory.
// With runs of 4, the 12 places of an axis of 10 stand for the elements
//
//   0 1 2 3   4 5 6 7   6 7 8 9
//
// and the second 6 and 7 are repeats, which must be neither summed nor stored.

#pragma once

#include "rocmlir/Core/View.h"

#include "mlir/IR/Value.h"

namespace rocmlir {

struct RaggedAxis {
  /// 1 if nothing moves.
  int64_t run = 1;
  /// As the type shows it.
  int64_t extent = 1;
  /// The axis is the part from `start` on of a line of `length` elements, beyond which it holds
  /// zeros. Variable 0 is the batch.
  Expr start;
  int64_t length = extent;

  /// The summed axis of `a` and `b`, which views may have cut into batches and padded.
  static RaggedAxis ofDepth(mlir::Value a, mlir::Value b);
  /// With runs of `wanted` if the last can and must move, and else as it is.
  RaggedAxis inRunsOf(int64_t wanted) const;

  bool moves() const { return run > 1; }
  /// How many places it takes to reach every element.
  int64_t countPlaces() const;
  /// How many of them have their own element in every batch.
  int64_t countSurePlaces() const;
  /// Takes coordinate `axis` of `point` as a place, and gives the point of its element. Coordinate
  /// 0 is the batch.
  View toElements(View point, int axis) const;
  /// At least 0 unless the element at `place` is a repeat.
  Expr isOwn(const Expr &batch, const Expr &place) const;
};

} // namespace rocmlir
