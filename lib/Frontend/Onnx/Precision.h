// Chooses what is stored and multiplied in 16 bits: what the model declares so and, on request,
// weights and activations. An activation is narrowed to f16 unchecked only if it provably fits.
// Otherwise it stays f32, unless a product needs it in f16; then one more kernel looks for an
// overflow. bf16 has the range of f32, and needs none of that.

#pragma once

#include "Partition.h"

namespace rocmlir::model {

struct Formats {
  /// The element type of every input and stored value.
  std::map<Value, Type> buffers;
  /// For products whose operands have 16 bits, and gathers whose constant tables have: that type.
  std::map<Value, Type> narrowOperands;
  /// For some stored values, what is computed and stored in their place. For one that may overflow
  /// it is 65504 only after an overflow: infinity could be the model's own.
  std::map<Value, Value> storedAs;
  /// The further values that a value's kernel stores: sums over runs of its columns.
  std::map<Value, Values> runSums;
  /// Values whose subnormals must count wherever they are stored in f16.
  std::set<Value> mayBeTiny;
  /// For values whose rows have an open length and are padded in memory: the stride of a row.
  std::map<Value, int64_t> rowStrides;

  Type getOperandType(Value node) const {
    return narrowOperands.contains(node) ? narrowOperands.at(node) : node->type;
  }
};

/// Completes `formats`, which has the buffers of the inputs and roots. Returns the checks, by the
/// input or stored value that each reads. A check is zero unless there was an overflow. `asked` is
/// f16, bf16, or f32 for what the model declares.
std::multimap<Value, Value> chooseFormats(TensorGraph &graph, const Values &roots,
                                          const Partition &cut, Type asked, Formats &formats);

} // namespace rocmlir::model
