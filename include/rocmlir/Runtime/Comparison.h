// Judges a result buffer. Every element is checked on its own, so one wrong value or NaN fails.

#pragma once

#include "rocmlir/Runtime/ElementTypes.h"

namespace rocmlir {

/// Element i passes if |got - expected| <= absolute + relative * |expected| + bounds[i]. An
/// expected NaN must be met by a NaN, and nothing else may be one unless its bound is infinite.
/// Infinity passes where the allowed range reaches past the end of the type.
struct Expectation {
  /// The whole buffer, in its own element type.
  std::string data;
  double absolute = 0;
  double relative = 0;
  /// Empty, or one for each element.
  std::vector<float> bounds;
};

struct Comparison {
  int64_t elements = 0;
  int64_t wrong = 0;
  /// Elements allowed an error above a tenth of both their own and the buffer's typical
  /// magnitude. Lying within that says little.
  int64_t loose = 0;
  /// Among finite values.
  double largestError = 0;
  /// The first wrong element, such as "element 7 is nan, expected 1.5 within 0.001".
  std::string firstMismatch;

  /// A few loose elements lie next to any tie or pole. More mean that the buffer is unchecked.
  bool isJudged() const { return loose * 100 <= elements; }
  bool passed() const { return wrong == 0 && isJudged(); }
  std::string describe() const;
};

/// `slack` is empty, or a further allowance for each element.
Comparison compare(const ElementType &type, std::span<const double> got,
                   const Expectation &expected, std::span<const double> slack = {});

/// Where attention with split KV has put its partial results. How keys are shared among the splits
/// depends on the kernel's tile, so only the merged result can be judged. It is expected in split
/// 0, with the other splits empty: output 0 and log-sum-exp minus infinity.
struct SplitKv {
  /// Which buffers.
  int64_t output = 0;
  int64_t lse = 0;
  int64_t splits = 0;
  /// The element of `output` at each [row][split][column], and of `lse` at each [row][split].
  std::vector<int64_t> outputOffsets;
  std::vector<int64_t> lseOffsets;
};

struct MergedResult {
  const ElementType *type;
  std::vector<double> values;
  /// Set by mergeSplits: how far the rounding of the partial results can move each value.
  std::vector<double> slack;
};

/// Rewrites both results into the expected form. A NaN in any split reaches the merged value.
void mergeSplits(const SplitKv &layout, MergedResult &output, MergedResult &lse);

} // namespace rocmlir
