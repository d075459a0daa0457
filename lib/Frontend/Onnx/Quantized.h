// Values that stand for (codes - zero) * scale, and products of such codes.

#pragma once

#include "Import.h"

namespace rocmlir::model {

/// The name of a "quantize" whose second operand is the reciprocal of the scale.
constexpr std::string_view roughQuantize = "quantize by a product";

/// `scale` and `zero` are f32, and broadcast to the codes.
struct Quantized {
  Value codes, scale, zero;
};

/// Sees through views, and through a Concat of constants. The codes have 8 bits.
std::optional<Quantized> matchQuantized(TensorGraph &graph, Value value);

/// Unsigned bytes as signed ones that are 128 less, and the other way round. Matrix units take
/// signed ones, so those are what is stored.
Value toSigned(TensorGraph &graph, Value bytes);
Value toUnsigned(TensorGraph &graph, Value bytes);
/// The same values with signed codes.
Quantized withSignedCodes(TensorGraph &graph, const Quantized &quantized);

/// The exact product of two matrices of bytes less their zeros, in i32. The zero of `left` is the
/// same along a row, and that of `right` down a column. The scales play no part.
Value multiplyBytes(ImportedModel &model, const Quantized &left, const Quantized &right);

/// Constant weights as a kernel reads them. Their last axis is cut into blocks that share a scale
/// and a zero.
struct BlockedWeights : Quantized {
  /// Of the codes. It has 4 bits if they all fit that.
  Type storedType;
};
std::optional<BlockedWeights> findBlockedWeights(TensorGraph &graph, Value weights);

} // namespace rocmlir::model
