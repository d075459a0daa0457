// Powers, roots and logarithms of f32 whose exact values are often whole numbers. They are worked
// out in f64 and rounded once, so a result that f32 holds comes out exactly. So are the
// hyperbolic functions, whose formulas would cancel or overflow in f32.

#pragma once

#include "mlir/IR/Builders.h"

namespace rocmlir {

/// With C's rules for signs, zeros and ones. `exponent` is an f32 or an integer.
mlir::Value emitPower(mlir::ImplicitLocOpBuilder &builder, mlir::Value base, mlir::Value exponent);
mlir::Value emitCubeRoot(mlir::ImplicitLocOpBuilder &builder, mlir::Value x);
mlir::Value emitLog10(mlir::ImplicitLocOpBuilder &builder, mlir::Value x);
mlir::Value emitSinh(mlir::ImplicitLocOpBuilder &builder, mlir::Value x);
mlir::Value emitCosh(mlir::ImplicitLocOpBuilder &builder, mlir::Value x);
mlir::Value emitAsinh(mlir::ImplicitLocOpBuilder &builder, mlir::Value x);
mlir::Value emitAcosh(mlir::ImplicitLocOpBuilder &builder, mlir::Value x);
mlir::Value emitAtanh(mlir::ImplicitLocOpBuilder &builder, mlir::Value x);

} // namespace rocmlir
