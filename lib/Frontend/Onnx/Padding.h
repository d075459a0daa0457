// Leaves padding out of a model: stored values hold only each sequence's tokens up to its last one
// whose mask is not 0, one sequence after another. A sequence whose mask has no 1 keeps them all.
//
// A value may be stored so if nothing can tell. That is traced back from the outputs: a dropped
// token's value is not needed where a selection by the mask discards it, where it is multiplied by
// a mask of 0, or where the mask adds -10000 or less to it before a softmax.

#pragma once

#include "Import.h"
#include "Partition.h"

namespace rocmlir::model {

struct Packing {
  /// The input, of batch by length.
  Value mask;
  /// Symbols. `tokens` is at most the product of the other two.
  int sequences, length, tokens;
  /// Where each sequence starts, and where the last ends.
  Value offsets;
  std::set<Value> packed;
};

/// Makes the outputs that have a row for each token zero where the mask is 0.
void zeroMaskedRows(ImportedModel &model);

/// Finds a mask by which padding can be left out. Null if none.
Value findPackingMask(ImportedModel &model);

/// As `partition`, but it also stores what has to be so that a product with the mask is 0.
Partition partitionForPacking(TensorGraph &graph, Values roots, Value mask);

/// For a model that is cut in that way.
Packing pack(TensorGraph &graph, Value mask, const Values &roots, const Partition &cut);

} // namespace rocmlir::model
