// How the element types that users declare are held and computed in.
//
// Arithmetic on floats narrower than f32 runs in f32. A value of a 16-bit float type may stay f32
// until it is stored or multiplied, so it is rounded once. Floats of 8 bits or fewer are held as
// bytes and converted exactly, so no later pass meets a value of their types.

#pragma once

#include "mlir/IR/Builders.h"

namespace rocmlir {

bool isSmallFloat(mlir::Type type);
/// The type in which memory and matrix instructions hold `declared`.
mlir::Type storageType(mlir::Type declared);
/// The type in which arithmetic on `declared` runs.
mlir::Type computeType(mlir::Type declared);

/// `value` is a tensor that stands for elements of type `declared`, in either of those types.
mlir::Value toComputeType(mlir::ImplicitLocOpBuilder &builder, mlir::Value value,
                          mlir::Type declared);
/// Rounds to nearest even. Small floats saturate.
mlir::Value toStorageType(mlir::ImplicitLocOpBuilder &builder, mlir::Value value,
                          mlir::Type declared);
/// From f64. An inexact result is odd, so that rounding it further gives what one rounding would.
mlir::Value roundToOddF32(mlir::ImplicitLocOpBuilder &builder, mlir::Value value);

} // namespace rocmlir
