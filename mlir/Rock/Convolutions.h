// Between rock.conv or rock.conv_bwd_data and its geometry.

#pragma once

#include "mlir/Rock/GraphOps.h"
#include "rocmlir/Core/Convolution.h"

#include "mlir/IR/Builders.h"

namespace mlir::rock {

inline bool isConvolution(Operation *op) { return isa<ConvOp, ConvBwdDataOp>(op); }

/// Reports what is wrong with the op's attributes and shapes; a verified op has nothing. Its
/// operands stand in the order of Convolution::Operand. The batch may be dynamic.
FailureOr<rocmlir::Convolution> readConvolution(Operation *op);

/// On memrefs of the stored shapes.
Operation *createConvolution(OpBuilder &builder, Location loc,
                             const rocmlir::Convolution &convolution, ValueRange operands);

} // namespace mlir::rock
