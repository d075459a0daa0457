// For ops with operandSegmentSizes. MLIR checks that the sizes add up, but not that a required
// operand has the size 1, and its accessor would then read past the operands.

#pragma once

#include "mlir/IR/Operation.h"

namespace mlir {

/// `segments` are positions in the op's list of operands, as its definition has them.
template <typename Op>
LogicalResult verifyRequiredOperands(Op op, ArrayRef<unsigned> segments) {
  for (unsigned segment : segments)
    if (size_t size = op.getODSOperands(segment).size(); size != 1)
      return op.emitOpError() << "needs the size 1 at position " << segment
                              << " of operandSegmentSizes, not " << size;
  return success();
}

} // namespace mlir
