// A product with scales is fast because it multiplies them into its operands, or into each other.
// Either can overflow although no term of the sum does. That leaves an infinity or NaN in the sums,
// and a wave that finds one computes its sums again, term by term in f64.

#pragma once

#include "StagedLoop.h"

#include "mlir/Rock/GridwiseOps.h"

namespace rocmlir {

/// The result of `op` from the `sums` of its loop, which ran over `steps` tiles of `a` and `b` from
/// `first` on. Without such scales, that is `sums`.
mlir::Value finishScaledSums(TileBuilder &builder, const Plan &plan, mlir::rock::GridwiseGemmOp op,
                             const ProductOperand &a, const ProductOperand &b, const Expr &first,
                             const Expr &steps, mlir::Value sums);

} // namespace rocmlir
