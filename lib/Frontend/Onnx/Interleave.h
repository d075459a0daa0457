// A GEMM that pairs up its columns stores them fastest if partners are neighbours. Scores do not
// depend on the order of a head's columns, so Q and K can be given that order through their
// weights.

#pragma once

#include "TensorGraph.h"

#include <set>

namespace rocmlir::model {

/// Whether `values` serve only to be multiplied with each other along their last axes.
bool onlyMeetEachOther(const Uses &uses, const std::set<Value> &values);
/// Whether the columns of `value` come from constants alone, and nothing else needs their order.
bool canReorderColumns(const Uses &uses, Value value);

/// Cuts rows into heads, one for each of `chosen`. In the chosen ones, the elements of each two
/// halves of length `half` then take turns.
struct Interleaving {
  int64_t half;
  Integers chosen;

  /// As views of `rows`.
  Value view(TensorGraph &graph, Value rows) const;
  /// By reordering the constants behind a value for which canReorderColumns holds.
  Value applyToConstants(TensorGraph &graph, Value value) const;
};

} // namespace rocmlir::model
