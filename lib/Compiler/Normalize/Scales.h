// The operands of products with scales. Where they can, scales stay apart, so that the operands
// keep their narrow type.

#pragma once

#include "rocmlir/Core/Target.h"

#include "mlir/IR/Builders.h"

namespace rocmlir {

/// Batches of matrices of one shape, with the summed axis last, and the types that they stand for.
struct ScaledMatrices {
  mlir::Value values, scales;
  mlir::Type valueType, scaleType;
};

/// The two operands as rock.scaled. Nothing if the chip, the scales' blocks or the perf_config of
/// `product` do not allow it; the scales must then be multiplied in first.
std::optional<std::array<mlir::Value, 2>>
keepScalesApart(mlir::ImplicitLocOpBuilder &builder, const Chip &chip, mlir::Operation *product,
                const ScaledMatrices &a, const ScaledMatrices &b);

struct WidenedMatrices {
  mlir::Value values;
  /// The type in which they are to be multiplied.
  mlir::Type type;
  /// See scaleBiasAttrName.
  double bias;
};

WidenedMatrices multiplyScalesIn(mlir::ImplicitLocOpBuilder &builder,
                                 const ScaledMatrices &matrices);

} // namespace rocmlir
