#include "mlir/Rock/ThreadOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::rock;

#define GET_OP_CLASSES
#include "mlir/Rock/RockThreadOps.cpp.inc"

void RockDialect::registerThreadOps() {
  addOperations<
#define GET_OP_LIST
#include "mlir/Rock/RockThreadOps.cpp.inc"
      >();
}

LogicalResult WidenOp::verify() {
  if (!getElementTypeOrSelf(getBits()).isInteger(8) || !getElementTypeOrSelf(getType()).isF32() ||
      getFormat().getIntOrFloatBitWidth() > 8 || isa<VectorType>(getType()))
    return emitOpError("needs a format of at most 8 bits, i8 bits and an f32 result");
  return success();
}

LogicalResult ScaledOp::verify() {
  for (Operation *user : (*this)->getUsers())
    if (user->getName().getStringRef() != "rock.gridwise_gemm")
      return emitOpError("can only be an operand of rock.gridwise_gemm");
  return success();
}
