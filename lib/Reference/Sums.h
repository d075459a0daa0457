// Matrix products, reductions and softmax, with error bounds.
//
// Adding up worst cases would let a long sum hide a lost term. Roundings are therefore taken as
// independent: a sum's bound is four times the root of its terms' squared bounds, which is about
// seven standard deviations, plus what they come to if they all lean one way.

#pragma once

#include "Bounds.h"

#include <optional>
#include <set>

namespace rocmlir::reference {

/// Row-major, batch after batch.
struct Matrices {
  int64_t batch = 0, rows = 0, columns = 0;
  Numbers data;
  /// Smaller numbers may be read as 0, and so give NaN where they meet an infinity.
  double smallestKept = 0;
  /// Products of two such operands are summed with few bits, for up to this many terms at a time.
  int64_t coarseTerms = 0;

  std::span<Number> row(int64_t index) { return {&data[index * columns], size_t(columns)}; }
};

struct ProductOptions {
  bool integers = false;
  /// The left side holds softmax weights, so a weight of 0 may hide even a NaN.
  bool weights = false;
  /// One side is all ones.
  bool isReduction = false;
  /// `multiply` takes these from its operands.
  double smallestKept = 0;
  int64_t coarseTerms = 0;
};

/// A chip's matrix unit may read the subnormal 16-bit floats that the user gave as 0. Those that
/// the kernel computes must count.
struct MatrixUnit {
  bool flushesSubnormals = false;
  /// Their magnitudes.
  std::set<double> givenSubnormals;
  /// Of 8-bit floats; see Matrices.
  int64_t coarseTerms = 0;
};

/// Batch g of `a` meets batch g / (a.batch / b.batch) of `b`.
Matrices multiply(const Matrices &a, const Matrices &b, ProductOptions options);

void applyScales(Numbers &operand, const Numbers &scales);

/// Zeroes the values of each key that no row of `weights` sees, as in the stale part of a cache.
void clearUnseenValues(const Matrices &weights, Matrices &values);

/// Rounds an operand of a matrix unit to its `type`. Softmax `weights` are only allowed for, since
/// a kernel rounds them at another scale.
void prepareOperand(Matrices &operand, const ElementType &type, const MatrixUnit &unit,
                    bool weights = false);

/// Replaces a row of scores by its weights and returns its log-sum-exp. If all are minus infinity,
/// the weights are 0. With a `type` the weights are bound for a matrix unit, which gets them
/// before they are divided by their sum.
Number applySoftmax(std::span<Number> row, const ElementType *type = nullptr);

enum class Reduction { Sum, IntegerSum, Maximum };
Numbers reduce(const Numbers &data, std::span<const int64_t> shape, int64_t axis, Reduction kind);

} // namespace rocmlir::reference
