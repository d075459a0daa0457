// Integers that are linear in their own indices, as exporters build from Range to index with.

#pragma once

#include "TensorGraph.h"

namespace rocmlir::model {

struct Ramp {
  /// The first element, and the last. No step is negative.
  Polynomial least, most;
  /// For each axis.
  std::vector<Polynomial> steps;
};

/// Only in a graph with open lengths; in any other a ramp is a constant.
std::optional<Ramp> matchRamp(const Symbols &symbols, Value value, int depth = 16);

} // namespace rocmlir::model
