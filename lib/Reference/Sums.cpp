#include "Sums.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>

using namespace rocmlir;
using namespace rocmlir::reference;

namespace {

using Doubles = std::vector<double>;

/// The linear term is for errors that lean one way: a matrix unit truncates as it accumulates.
/// Other sums are spread over many threads, so that no run of additions is long.
double getSummationRoundoff(int64_t terms, bool isProduct) {
  constexpr int64_t longestRun = 8192;
  return f32Roundoff *
         (4 + 4 * std::sqrt(terms) + double(isProduct ? terms : std::min(terms, longestRun)) / 8);
}

void addScaled(double *__restrict sums, const double *__restrict terms, double scale,
               int64_t count) {
#pragma clang loop vectorize(enable) interleave_count(4)
  for (int64_t i = 0; i < count; ++i)
    sums[i] += scale * terms[i];
}

bool isOrdinary(Number number) { return std::isfinite(number.value) && !number.isUnknown(); }

double valueOf(Number x) { return x.value; }
double errorOf(Number x) { return x.error; }
double sizeOf(Number x) { return std::fabs(x.value) + x.error; }
double squaredError(Number x) { return x.error * x.error; }
double squaredSize(Number x) { return sizeOf(x) * sizeOf(x); }

/// One m x k matrix times one k x n matrix.
class Product {
public:
  Product(const Number *a, const Number *b, int64_t m, int64_t n, int64_t k,
          const ProductOptions &options)
      : a(a), b(b), m(m), n(n), k(k), options(options) {}

  void appendTo(Numbers &results) const {
    Doubles values = sum(valueOf, valueOf), errors(m * n);
    Doubles squares = options.integers ? Doubles(m * n) : sum(squaredSize, squaredSize);
    addInheritedErrors(errors, true);
    addInheritedErrors(errors, false);

    std::vector<bool> isOddRow(m), isOddColumn(n);
    for (int64_t i = 0; i < m * k; ++i)
      isOddRow[i / k] = isOddRow[i / k] || !isOrdinary(a[i]);
    for (int64_t i = 0; i < k * n; ++i)
      isOddColumn[i % n] = isOddColumn[i % n] || !isOrdinary(b[i]) || sizeOf(b[i]) * k > FLT_MAX;

    // In a coarse sum each term is cut off 13 bits below the largest.
    double roundoff = getSummationRoundoff(k, !options.isReduction) +
                      0x1p-13 * double(std::min(k, options.coarseTerms));
    for (int64_t i = 0; i < m * n; ++i) {
      Number result{values[i], errors[i]};
      double length = std::sqrt(squares[i]);
      if (length > 0)
        result.error += roundoff * (length + std::fabs(result.value)) + k * smallestF32;
      if (isOddRow[i / n] || isOddColumn[i % n] || length * std::sqrt(k) > FLT_MAX)
        result = addOddTerms(result, i / n, i % n);
      results.push_back(result);
    }
  }

private:
  using Part = double (*)(Number);

  /// The product of the given parts of the ordinary entries. It goes through `b` in blocks that
  /// stay in the cache.
  Doubles sum(Part ofA, Part ofB, const Doubles &factors = {}) const {
    constexpr int64_t blockRows = 64, blockColumns = 256;
    auto take = [](Part part, Number number) { return isOrdinary(number) ? part(number) : 0; };
    Doubles sums(m * n), block(std::min(k, blockRows) * std::min(n, blockColumns));
    for (int64_t left = 0; left < n; left += blockColumns)
      for (int64_t top = 0; top < k; top += blockRows) {
        int64_t width = std::min(blockColumns, n - left), height = std::min(blockRows, k - top);
        for (int64_t row = 0; row < height; ++row)
          for (int64_t column = 0; column < width; ++column)
            block[row * width + column] = take(ofB, b[(top + row) * n + left + column]) *
                                          (factors.empty() ? 1 : factors[top + row]);
        for (int64_t i = 0; i < m; ++i)
          for (int64_t row = 0; row < height; ++row)
            if (double scale = take(ofA, a[i * k + top + row]); scale != 0)
              addScaled(&sums[i * n + left], &block[row * width], scale, width);
      }
    return sums;
  }

  /// How often each row of `b` occurs. The weights of a repeated key all round the same way.
  Doubles countRepeats() const {
    std::map<Doubles, double> counts;
    std::vector<const double *> ofRow;
    for (int64_t row = 0; row < k; ++row) {
      Doubles values;
      for (Number number : std::span(b + row * n, n))
        values.push_back(isOrdinary(number) ? number.value : 0);
      ofRow.push_back(&++counts[values]);
    }
    Doubles repeats;
    for (const double *count : ofRow)
      repeats.push_back(*count);
    return repeats;
  }

  /// What the errors of one side do to the sums.
  void addInheritedErrors(Doubles &errors, bool ofA) const {
    if (std::ranges::all_of(ofA ? std::span(a, m * k) : std::span(b, k * n),
                            [](Number number) { return number.error == 0; }))
      return;
    auto weigh = [&](Part own, Part other, const Doubles &factors = {}) {
      return ofA ? sum(own, other, factors) : sum(other, own, factors);
    };
    Doubles squares =
        weigh(squaredError, squaredSize, options.weights ? countRepeats() : Doubles());
    Doubles leaning = weigh(errorOf, valueOf), worst = weigh(errorOf, sizeOf);
    for (size_t i = 0; i < errors.size(); ++i)
      errors[i] += std::min(worst[i], 4 * std::sqrt(squares[i]) + std::fabs(leaning[i]));
  }

  /// Joins the terms that are not finite to the sum of the others, and checks for overflow.
  Number addOddTerms(Number result, int64_t row, int64_t column) const {
    double reach = 0, special = 0;
    bool isUnknown = false;
    for (int64_t i = 0; i < k; ++i) {
      Number x = a[row * k + i], y = b[i * n + column];
      if (isOrdinary(x) && isOrdinary(y)) {
        // Weights are divided by their sum only afterwards, and may each be 1 until then.
        reach += (options.weights ? 1 : sizeOf(x)) * sizeOf(y);
        continue;
      }
      // A kernel may skip a hidden key, or round a small weight to zero.
      auto mayVanish = [&](Number z) {
        return (z.error > 0 && z.error >= std::fabs(z.value)) ||
               (z.value != 0 && std::fabs(z.value) < options.smallestKept);
      };
      if (x.isUnknown() || y.isUnknown() || x.isOverflowed() || y.isOverflowed() ||
          (options.weights && x.value == 0) || (std::isinf(y.value) && mayVanish(x)) ||
          (std::isinf(x.value) && mayVanish(y)))
        isUnknown = true;
      else
        special += x.value * y.value;
    }
    if (std::isnan(special))
      return {special};
    if (isUnknown || reach > FLT_MAX)
      return Number::unknown(result.value + special);
    return special == 0 ? result : Number{special};
  }

  const Number *a, *b;
  int64_t m, n, k;
  const ProductOptions &options;
};

/// Skips NaN.
Number findMaximum(const Number *first, int64_t count, int64_t stride) {
  double largest = -INFINITY, highest = -INFINITY;
  bool isUnknown = false;
  for (int64_t i = 0; i < count; ++i) {
    Number number = first[i * stride];
    largest = std::fmax(largest, number.value);
    highest = std::fmax(highest, number.value + number.error);
    isUnknown |= number.isUnknown();
  }
  return isUnknown ? Number::unknown(largest)
                   : Number{largest, highest > largest ? highest - largest : 0};
}

/// What a row's weights and log-sum-exp all are, if its scores leave no numbers to work with.
std::optional<Number> findLostRow(std::span<const Number> row, Number largest) {
  auto isSurely = [&](auto test) {
    return std::ranges::any_of(
        row, [&](Number x) { return !x.isUnknown() && !x.isOverflowed() && test(x.value); });
  };
  if (isSurely([](double x) { return std::isnan(x) || x == INFINITY; }))
    return Number{NAN};
  if (largest.value != -INFINITY ? sizeOf(largest) > FLT_MAX : largest.isUnknown())
    return Number::unknown(NAN);
  return std::nullopt;
}

} // namespace

Matrices reference::multiply(const Matrices &a, const Matrices &b, ProductOptions options) {
  options.smallestKept = std::max(a.smallestKept, b.smallestKept);
  options.coarseTerms = std::min(a.coarseTerms, b.coarseTerms);
  int64_t m = a.rows, k = a.columns, n = b.columns;
  Matrices product{a.batch, m, n};
  product.data.reserve(a.batch * m * n);
  for (int64_t g = 0; g < a.batch; ++g)
    Product(&a.data[g * m * k], &b.data[g / (a.batch / b.batch) * k * n], m, n, k, options)
        .appendTo(product.data);
  return product;
}

void reference::applyScales(Numbers &operand, const Numbers &scales) {
  ScalarFunction times{[](double x, double scale, double) { return x * scale; }, Accuracy::Rounded};
  // An infinite scale gives NaN if it meets each term, and infinity if it meets their sum.
  for (size_t i = 0; i < operand.size(); ++i)
    operand[i] = std::isinf(scales[i].value) ? Number::unknown(scales[i].value)
                                             : times(operand[i], scales[i]);
}

void reference::clearUnseenValues(const Matrices &weights, Matrices &values) {
  std::vector<bool> isSeen(values.batch * values.rows);
  int64_t perBatch = std::ssize(weights.data) / values.batch;
  for (int64_t i = 0; i < std::ssize(weights.data); ++i)
    if (weights.data[i].value != 0)
      isSeen[i / perBatch * values.rows + i % weights.columns] = true;
  for (int64_t key = 0; key < std::ssize(isSeen); ++key)
    for (Number &value : values.row(key))
      if (!isSeen[key] && !isOrdinary(value))
        value = {};
}

void reference::prepareOperand(Matrices &operand, const ElementType &type, const MatrixUnit &unit,
                               bool weights) {
  if (type.bits == 8 && type.isFloat())
    operand.coarseTerms = unit.coarseTerms;
  if (type.bits < 16)
    return;
  ScalarFunction round{[&](double x, double, double) { return type.round(x); }};
  double largest = type.largest(), roundoff = type.unitRoundoff();
  if (unit.flushesSubnormals && type.bits == 16)
    operand.smallestKept = type.smallestNormal();
  for (Number &number : operand.data) {
    // Where the rounding can be foreseen, repeating it adds no error at all.
    bool foreseen = !weights && 4 * number.error <= roundoff * std::fabs(number.value);
    number = foreseen || sizeOf(number) > largest ? round(number) : allowRounding(number, type);
    double size = std::fabs(number.value);
    if (unit.flushesSubnormals && type.bits == 16 &&
        (size < smallestF32 || unit.givenSubnormals.contains(size)))
      number.error += size;
  }
}

Number reference::applySoftmax(std::span<Number> row, const ElementType *type) {
  Number largest = findMaximum(row.data(), std::ssize(row), 1);
  if (std::optional<Number> lost = findLostRow(row, largest)) {
    std::ranges::fill(row, *lost);
    return *lost;
  }
  if (largest.value == -INFINITY) {
    std::ranges::fill(row, Number{});
    return largest;
  }
  // Each score becomes its distance from the largest.
  Number *top = &*std::ranges::find(row, largest.value, &Number::value);
  for (Number &score : row) {
    score.value -= largest.value;
    score.error =
        score.value == -INFINITY
            ? 0
            : score.error + f32Roundoff * (8 + 4 * std::fabs(largest.value) - 4 * score.value);
  }
  auto getGrowth = [](Number x) { return std::exp(x.value + x.error) - std::exp(x.value); };
  auto getLargestShare = [leeway = top->error](Number x) {
    return std::exp(std::min(0.0, x.value + x.error + leeway));
  };
  double total = 0, drift = 0, others = 0;
  for (Number &score : row) {
    total += std::exp(score.value);
    drift += getGrowth(score);
    others += &score == top ? 0 : getLargestShare(score);
  }
  drift /= total;
  // A first-order bound fails for large errors, and is needlessly wide if one score stands alone.
  bool isFirstOrder = drift < std::min(others, 0.25);
  double roundoff = getSummationRoundoff(std::ssize(row), false) + 8 * f32Roundoff;
  double lse = largest.value + std::log(total);
  double lseError = isFirstOrder ? drift : largest.error + top->error + std::log1p(others);
  for (Number &score : row) {
    bool isHidden = score.value == -INFINITY;
    double weight = std::exp(score.value);
    double error = isFirstOrder    ? getGrowth(score) + weight * drift
                   : &score == top ? std::min(others, 1.0) * total
                                   : getLargestShare(score) * total;
    score = {weight, isHidden ? 0 : error + weight * roundoff + smallestF32};
    if (type)
      score = allowRounding(score, *type);
    score = {score.value / total, score.error / total};
  }
  return {lse, lseError + roundoff + 4 * f32Roundoff * std::fabs(lse)};
}

Numbers reference::reduce(const Numbers &data, std::span<const int64_t> shape, int64_t axis,
                          Reduction kind) {
  int64_t count = shape[axis], stride = getRowMajorStrides(shape)[axis];
  Numbers results, ones(count, {1});
  ProductOptions options{.integers = kind == Reduction::IntegerSum, .isReduction = true};
  if (kind != Reduction::Maximum && stride == 1) {
    Product(data.data(), ones.data(), std::ssize(data) / count, 1, count, options)
        .appendTo(results);
    return results;
  }
  for (size_t first = 0; first < data.size(); first += count * stride) {
    if (kind != Reduction::Maximum)
      Product(ones.data(), &data[first], 1, stride, count, options).appendTo(results);
    else
      for (int64_t i = 0; i < stride; ++i)
        results.push_back(findMaximum(&data[first + i], count, stride));
  }
  return results;
}
