// Exact conversions of floats of 8 bits or fewer by integer arithmetic, for any chip. Values are
// scalars or tensors; the small floats are held in i8.

#pragma once

#include "mlir/IR/Builders.h"

namespace rocmlir {

mlir::Value decodeSmallFloat(mlir::ImplicitLocOpBuilder &builder, mlir::Value bytes,
                             mlir::FloatType format);
/// From f32. Rounds to nearest even, and saturates.
mlir::Value encodeSmallFloat(mlir::ImplicitLocOpBuilder &builder, mlir::Value value,
                             mlir::FloatType format);

} // namespace rocmlir
