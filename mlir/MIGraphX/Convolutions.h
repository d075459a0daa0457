// The geometry of MIGraphX's three convolutions.

#pragma once

#include "mlir/MIGraphX/MIGraphX.h"
#include "rocmlir/Core/Convolution.h"

namespace mlir::migraphx {

inline bool isConvolution(Operation *op) {
  return isa<ConvolutionOp, QuantConvolutionOp, BackwardsDataConvolutionOp>(op);
}

/// Reports what is wrong with the op's attributes and operands; a verified op has nothing. The
/// orders are those of the types' strides.
FailureOr<rocmlir::Convolution> readConvolution(Operation *op);

} // namespace mlir::migraphx
