// Finds the masks of an attention that let the kernel skip keys. Taking one out never changes which
// scores are minus infinity; whatever is not matched exactly stays in the expression.

#pragma once

#include "ScalarGraph.h"

namespace rocmlir::frontend {

/// Scores are [batch, queries, keys], where `batch` counts heads too.
struct ScoreShape {
  int64_t batch, queries, keys;
  int64_t rows() const { return batch * queries; }
};

/// As on rock.attention. Expressions are i32 with one position per batch entry, or null.
struct Masks {
  bool causal = false;
  Scalar prefixOffset = nullptr;
  int64_t causalWindow = 0;
  Scalar causalQueries = nullptr;
  Scalar lastKey = nullptr;
  int64_t window = 0;
};

/// Returns `scores` without the masks that it records in `masks`.
Scalar extractMasks(ScalarGraph &graph, Scalar scores, ScoreShape shape, Masks &masks);

/// A constant tensor that holds some marker at every key j > query + `offset`.
struct Triangle {
  int64_t offset;
  /// Whether all other elements are 0.
  bool isExact;
};

/// The largest such triangle that leaves the diagonal visible, judged by evaluating `value`.
/// Nothing if there is none, or if `value` is not known at compile time.
std::optional<Triangle> findTriangle(ScalarGraph &graph, Scalar value, double marker,
                                     ScoreShape shape);

} // namespace rocmlir::frontend
