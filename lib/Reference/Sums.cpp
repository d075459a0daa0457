#include "Sums.h"

#include <algorithm>
#include <cmath>

using namespace rocmlir;
using namespace rocmlir::reference;

namespace {

/// Of the finite entries of a row or column.
struct Norms {
  double values = 0, errors = 0, largest = 0;

  static Norms of(const Number *first, int64_t count, int64_t stride) {
    Norms norms;
    for (int64_t i = 0; i < count; ++i)
      if (auto [value, error] = first[i * stride]; std::isfinite(value)) {
        norms.values += value * value;
        norms.errors += error * error;
        norms.largest = std::max(norms.largest, std::fabs(value) + error);
      }
    return {std::sqrt(norms.values), std::sqrt(norms.errors), norms.largest};
  }
};

/// What the errors of `a` do to the inner product `result`.
double getInheritedError(Norms a, Norms b, double result) {
  if (a.errors == 0 || b.largest == 0)
    return 0;
  double likely = a.errors * (4 * b.largest + (a.values ? std::fabs(result) / a.values : 0));
  return std::min(likely, a.errors * (b.values + b.errors));
}

/// `roundoff` is relative to the size that partial sums reach.
Number boundInnerProduct(double result, Norms a, Norms b, double roundoff) {
  if (!std::isfinite(result))
    return {result};
  double size = std::min(a.values * b.largest, a.largest * b.values) + std::fabs(result);
  return {result, getInheritedError(a, b, result) + getInheritedError(b, a, result) +
                      (roundoff ? roundoff * size : 0)};
}

/// The linear term is for matrix units that truncate as they accumulate.
double getSummationRoundoff(int64_t terms) {
  return f32Roundoff * (4 + 4 * std::sqrt(terms) + double(terms) / 8);
}

void addScaled(double *__restrict sums, const double *__restrict terms, double scale,
               int64_t count) {
#pragma clang loop vectorize(enable) interleave_count(4)
  for (int64_t i = 0; i < count; ++i)
    sums[i] += scale * terms[i];
}

/// Goes through `b` in blocks that stay in the cache.
std::vector<double> multiplyValues(const Number *a, const Number *b, int64_t m, int64_t n,
                                   int64_t k, bool skipZeros) {
  constexpr int64_t blockRows = 64, blockColumns = 256;
  std::vector<double> sums(m * n), block(blockRows * blockColumns);
  for (int64_t left = 0; left < n; left += blockColumns)
    for (int64_t top = 0; top < k; top += blockRows) {
      int64_t width = std::min(blockColumns, n - left), height = std::min(blockRows, k - top);
      for (int64_t row = 0; row < height; ++row)
        for (int64_t column = 0; column < width; ++column)
          block[row * width + column] = b[(top + row) * n + left + column].value;
      for (int64_t i = 0; i < m; ++i)
        for (int64_t row = 0; row < height; ++row)
          if (double scale = a[i * k + top + row].value; scale != 0 || !skipZeros)
            addScaled(&sums[i * n + left], &block[row * width], scale, width);
    }
  return sums;
}

Number findMaximum(const Number *first, int64_t count, int64_t stride) {
  double largest = -INFINITY, highest = -INFINITY;
  for (int64_t i = 0; i < count; ++i) {
    auto [value, error] = first[i * stride];
    if (std::isnan(value))
      return {value};
    largest = std::max(largest, value);
    highest = std::fmax(highest, value + error);
  }
  return {largest, highest > largest ? highest - largest : 0};
}

} // namespace

Matrices reference::multiply(const Matrices &a, const Matrices &b, const ProductOptions &options) {
  int64_t m = a.rows, k = a.columns, n = b.columns;
  double roundoff = options.integers ? 0 : getSummationRoundoff(k) + 6 * options.partialSumRoundoff;
  Matrices product{a.batch, m, n};
  product.data.reserve(a.batch * m * n);
  std::vector<Norms> columns(n);
  for (int64_t g = 0; g < a.batch; ++g) {
    const Number *left = &a.data[g * m * k], *right = &b.data[g / (a.batch / b.batch) * k * n];
    std::vector<double> sums = multiplyValues(left, right, m, n, k, options.weights);
    for (int64_t j = 0; j < n; ++j)
      columns[j] = Norms::of(right + j, k, n);
    for (int64_t i = 0; i < m; ++i) {
      Norms row = Norms::of(left + i * k, k, 1);
      for (int64_t j = 0; j < n; ++j)
        product.data.push_back(boundInnerProduct(sums[i * n + j], row, columns[j], roundoff));
    }
  }
  return product;
}

void reference::prepareOperand(Numbers &operand, const ElementType &type, bool flushesSubnormals,
                               bool weights) {
  if (type.bits < 16)
    return;
  ScalarFunction round{[&](double x, double, double) { return type.round(x); }};
  double flushedBelow = flushesSubnormals ? type.smallestNormal() : 0;
  for (Number &number : operand) {
    // Where the rounding can be foreseen, repeating it adds no error at all.
    bool foreseen = !weights && 4 * number.error <= type.unitRoundoff() * std::fabs(number.value);
    number = foreseen ? round(number) : allowRounding(number, type);
    if (std::fabs(number.value) - number.error < flushedBelow)
      number.error += std::fabs(number.value);
  }
}

Number reference::applySoftmax(std::span<Number> row, const ElementType *type,
                               bool flushesSubnormals) {
  double largest = findMaximum(row.data(), row.size(), 1).value;
  if (largest == -INFINITY) {
    std::ranges::fill(row, Number{});
    return {largest};
  }
  double total = 0, totalError = 0;
  for (Number &score : row) {
    double shifted = score.value - largest, weight = std::exp(shifted);
    double error = score.error + f32Roundoff * (8 + 4 * std::fabs(largest) - 4 * shifted);
    score = {weight, shifted == -INFINITY ? 0 : std::exp(std::min(shifted + error, 1.0)) - weight};
    total += score.value;
    totalError += score.error;
  }
  double drift = totalError / total + getSummationRoundoff(row.size());
  double flushedBelow = type && flushesSubnormals ? type->smallestNormal() : 0;
  for (Number &weight : row) {
    if (type)
      weight = allowRounding(weight, *type);
    double flushed = weight.value - weight.error < flushedBelow ? weight.value : 0;
    weight = {weight.value / total, (weight.error + flushed + weight.value * drift) / total};
  }
  double lse = largest + std::log(total);
  return {lse, drift + f32Roundoff * (8 + 4 * std::fabs(lse))};
}

Numbers reference::reduce(const Numbers &data, std::span<const int64_t> shape, int64_t axis,
                          Reduction kind, double partialSumRoundoff) {
  int64_t count = shape[axis], stride = getRowMajorStrides(shape)[axis];
  double roundoff = getSummationRoundoff(count) + (2 + std::sqrt(count)) * partialSumRoundoff;
  Norms ones{std::sqrt(count), 0, 1};
  Numbers results(data.size() / count);
  for (size_t i = 0; i < results.size(); ++i) {
    const Number *first = &data[i / stride * count * stride + i % stride];
    double sum = 0;
    for (int64_t j = 0; j < count; ++j)
      sum += first[j * stride].value;
    results[i] = kind == Reduction::Maximum
                     ? findMaximum(first, count, stride)
                     : boundInnerProduct(sum, Norms::of(first, count, stride), ones,
                                         kind == Reduction::Sum ? roundoff : 0);
  }
  return results;
}
