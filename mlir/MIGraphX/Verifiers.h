// The checks that the generated operation classes call.

#pragma once

#include "mlir/MIGraphX/MIGraphX.h"

namespace mlir::migraphx::detail {

enum class Domain { Any, Float, Integer };

/// Every operand and the result pass `verifyShapedType`. All other checks begin with this one.
LogicalResult verifyLengths(Operation *op);
/// Every operand stretches to the result's lengths.
LogicalResult verifyStretch(Operation *op);
/// They also have the result's element type, which lies in `domain`.
LogicalResult verifyElementwise(Operation *op, Domain domain);
LogicalResult verifyReduction(Operation *op, ArrayAttr axes);
LogicalResult verifyConvolution(Operation *op);

LogicalResult verifyOp(BitCastOp op);
LogicalResult verifyOp(BroadcastOp op);
LogicalResult verifyOp(ConcatOp op);
LogicalResult verifyOp(DequantizeLinearOp op);
LogicalResult verifyOp(DotOp op);
LogicalResult verifyOp(GatherOp op);
LogicalResult verifyOp(MultiBroadcastOp op);
LogicalResult verifyOp(PadOp op);
LogicalResult verifyOp(QuantizeLinearOp op);
LogicalResult verifyOp(ReshapeOp op);
LogicalResult verifyOp(ReverseOp op);
LogicalResult verifyOp(SliceOp op);
LogicalResult verifyOp(SoftmaxOp op);
LogicalResult verifyOp(StepOp op);
LogicalResult verifyOp(TransposeOp op);
LogicalResult verifyOp(UnpackOp op);
LogicalResult verifyOp(WhereOp op);

} // namespace mlir::migraphx::detail
