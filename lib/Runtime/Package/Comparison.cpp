#include "rocmlir/Runtime/Comparison.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <utility>

using namespace rocmlir;

/// The upper quartile, which neither a few outliers nor a half of tiny values can move far.
static double findTypicalMagnitude(std::span<const double> values) {
  std::vector<double> sizes;
  for (double value : values)
    if (std::isfinite(value) && value != 0)
      sizes.push_back(std::fabs(value));
  if (sizes.empty())
    return 1;
  auto quartile = sizes.begin() + std::ssize(sizes) * 3 / 4;
  std::ranges::nth_element(sizes, quartile);
  return *quartile;
}

std::string Comparison::describe() const {
  std::ostringstream text;
  if (wrong)
    text << wrong << " of " << elements << " elements are wrong; " << firstMismatch;
  else if (!isJudged())
    text << "it cannot be judged on these inputs, since rounding, overflow or flushing could "
         << "change " << loose << " of " << elements << " elements by over a tenth";
  else
    text << elements << " elements match, largest error " << std::setprecision(2) << largestError;
  if (passed() && loose)
    text << "; " << loose << " are too sensitive to rounding to be judged closely";
  return text.str();
}

Comparison rocmlir::compare(const ElementType &type, std::span<const double> got,
                            const Expectation &expected, std::span<const double> slack) {
  Comparison result{.elements = int64_t(got.size())};
  std::vector<double> wanted = type.decodeAll(expected.data, got.size());
  double typical = findTypicalMagnitude(wanted);
  for (size_t i = 0; i < got.size(); ++i) {
    double allowed = expected.absolute + (expected.bounds.empty() ? 0 : expected.bounds[i]) +
                     (slack.empty() ? 0 : slack[i]);
    double error = std::fabs(got[i] - wanted[i]);
    if (std::isfinite(wanted[i]))
      allowed += expected.relative * std::fabs(wanted[i]);
    if (std::isfinite(error))
      result.largestError = std::max(result.largestError, error);
    result.loose += std::isinf(allowed) || allowed > std::max(typical, std::fabs(wanted[i])) / 10;
    bool overflows =
        std::isinf(got[i]) && std::copysign(1, got[i]) * wanted[i] + allowed > type.largest();
    bool bothNan = std::isnan(got[i]) && std::isnan(wanted[i]);
    if (got[i] == wanted[i] || error <= allowed || overflows || bothNan || std::isinf(allowed) ||
        result.wrong++)
      continue;
    result.firstMismatch = fail("element ", i, " is ", std::setprecision(8), got[i], ", expected ",
                                wanted[i], " within ", std::setprecision(2), allowed)
                               .message;
  }
  return result;
}

void rocmlir::mergeSplits(const SplitKv &layout, MergedResult &output, MergedResult &lse) {
  output.slack.assign(output.values.size(), 0);
  lse.slack.assign(lse.values.size(), 0);
  int64_t splits = layout.splits, columns = layout.outputOffsets.size() / layout.lseOffsets.size();
  std::vector<double> weights(splits), weightErrors(splits);
  for (size_t row = 0; row < layout.lseOffsets.size() / splits; ++row) {
    const int64_t *lseAt = &layout.lseOffsets[row * splits];
    double largest = -INFINITY, total = 0;
    for (int64_t split = 0; split < splits; ++split)
      largest = std::fmax(largest, lse.values[lseAt[split]]);
    for (int64_t split = 0; split < splits; ++split) {
      double partial = std::exchange(lse.values[lseAt[split]], -INFINITY);
      bool empty = partial == -INFINITY;
      total += weights[split] = empty ? 0 : std::exp(partial - largest);
      double binade = std::exp2(std::floor(std::log2(std::fabs(partial))));
      weightErrors[split] = empty ? 0 : lse.type->unitRoundoff() * binade;
    }
    // Parts whose log-sum-exp has overflowed its type cannot be weighed against each other.
    bool overflows = largest == INFINITY;
    lse.values[lseAt[0]] = overflows ? largest : largest + std::log(total);
    for (int64_t split = 0; split < splits && total != 0 && !overflows; ++split) {
      weights[split] /= total;
      lse.slack[lseAt[0]] += weights[split] * weightErrors[split];
      // From an error of the logarithm to one of the weight, which must stay finite.
      weightErrors[split] = std::expm1(std::min(weightErrors[split], 20.0));
    }

    for (int64_t column = 0; column < columns; ++column) {
      const int64_t *outputAt = &layout.outputOffsets[row * splits * columns + column];
      double merged = 0, slack = 0;
      for (int64_t split = 0; split < splits; ++split) {
        double partial = output.values[outputAt[split * columns]];
        // An empty split must hold 0, so whatever else it holds is left in to be noticed.
        merged +=
            weightErrors[split] == 0 && weights[split] == 0 ? partial : weights[split] * partial;
      }
      for (int64_t split = 0; split < splits; ++split) {
        double partial = std::exchange(output.values[outputAt[split * columns]], 0);
        slack += weights[split] *
                 (weightErrors[split] * (1 + weightErrors[split]) * std::fabs(partial - merged) +
                  output.type->unitRoundoff() * std::fabs(partial));
      }
      output.values[outputAt[0]] = merged;
      output.slack[outputAt[0]] = overflows ? INFINITY : std::isfinite(slack) ? slack : 0;
    }
  }
}
