// Cuts a graph into kernels by choosing the values that are stored in memory. A kernel computes one
// stored value from earlier ones, inputs and constants, and is one of:
//   - a GEMM or an attention whose matrices are views of memory, with the pointwise ops after it,
//     which in a GEMM may pair up its columns;
//   - pointwise ops, gathers, and reductions that all run along the same rows.
// Only views and a few cheap values, such as a band's mask, are computed by more than one kernel.

#pragma once

#include "TensorGraph.h"

#include <set>

namespace rocmlir::model {

struct Partition {
  /// In an order that they can run in.
  Values stored;
  /// Those that are activations, which may be stored in 16 bits. Masks, scores and statistics are
  /// not.
  std::set<Value> activations;
  /// For the second product of each attention, the first.
  std::map<Value, Value> attentions;
};

/// Each root is stored. None may be an input or a constant.
Partition partition(const Values &roots);

} // namespace rocmlir::model
