// Matrix products, reductions and softmax, with error bounds.
//
// Adding up worst cases would let a long sum hide a lost term. Roundings are therefore taken as
// independent: a sum's bound is four times the root of its terms' squared bounds, which is about
// seven standard deviations, plus a share of the result for errors that all lean one way.

#pragma once

#include "Numbers.h"

namespace rocmlir::reference {

/// Row-major, batch after batch.
struct Matrices {
  int64_t batch = 0, rows = 0, columns = 0;
  Numbers data;

  std::span<Number> row(int64_t index) { return {&data[index * columns], size_t(columns)}; }
};

struct ProductOptions {
  bool integers = false;
  /// The left side holds softmax weights, so a weight of 0 hides even a NaN.
  bool weights = false;
  /// The unit roundoff with which partial sums meet in memory, if they do.
  double partialSumRoundoff = 0;
};

/// Batch g of `a` meets batch g / (a.batch / b.batch) of `b`.
Matrices multiply(const Matrices &a, const Matrices &b, const ProductOptions &options);

/// Rounds an operand of a matrix unit to its `type`. Softmax `weights` are only allowed for, since
/// a kernel rounds them at another scale.
void prepareOperand(Numbers &operand, const ElementType &type, bool flushesSubnormals,
                    bool weights = false);

/// Replaces a row of scores by its weights and returns its log-sum-exp. If all are minus infinity,
/// the weights are 0. With a `type` the weights are bound for a matrix unit, which gets them
/// before they are divided by their sum.
Number applySoftmax(std::span<Number> row, const ElementType *type = nullptr,
                    bool flushesSubnormals = false);

enum class Reduction { Sum, IntegerSum, Maximum };
Numbers reduce(const Numbers &data, std::span<const int64_t> shape, int64_t axis, Reduction kind,
               double partialSumRoundoff);

} // namespace rocmlir::reference
