// Chooses what is stored and multiplied in f16: what the model declares so and, on request, weights
// and activations. An activation is narrowed unchecked only if it provably fits. Otherwise it stays
// f32, unless a product needs it in f16; then one more kernel looks for an overflow.

#pragma once

#include "Partition.h"

namespace rocmlir::model {

struct Formats {
  /// The element type of every input and stored value.
  std::map<Value, Type> buffers;
  /// The products whose operands are f16, and the gathers whose constant tables are.
  std::set<Value> readingHalves;
  /// For some stored values, what is computed and stored in their place. For one that may overflow
  /// it is 65504 only after an overflow: infinity could be the model's own.
  std::map<Value, Value> storedAs;
  /// The further values that a value's kernel stores: sums over runs of its columns.
  std::map<Value, Values> runSums;
  /// Values whose subnormals must count wherever they are stored in f16.
  std::set<Value> mayBeTiny;
  /// For values whose rows have an open length and are padded in memory: the stride of a row.
  std::map<Value, int64_t> rowStrides;

  Type getOperandType(Value node) const { return readingHalves.contains(node) ? f16 : node->type; }
};

/// Completes `formats`, which has the buffers of the inputs and roots. Returns the checks, by the
/// input or stored value that each reads. A check is zero unless there was an overflow.
std::multimap<Value, Value> chooseFormats(TensorGraph &graph, const Values &roots,
                                          const Partition &cut, bool fp16, Formats &formats);

} // namespace rocmlir::model
