// Powers, roots and logarithms of f32 whose exact values are often whole numbers. They are worked
// out in f64 and rounded once, so a result that f32 holds comes out exactly.

#pragma once

#include "mlir/IR/Builders.h"

namespace rocmlir {

/// With C's rules for signs, zeros and ones. `exponent` is an f32 or an integer.
mlir::Value emitPower(mlir::ImplicitLocOpBuilder &builder, mlir::Value base, mlir::Value exponent);
mlir::Value emitCubeRoot(mlir::ImplicitLocOpBuilder &builder, mlir::Value x);
mlir::Value emitLog10(mlir::ImplicitLocOpBuilder &builder, mlir::Value x);

} // namespace rocmlir
