#include "mlir/Rock/ThreadOps.h"

#include "mlir/IR/Builders.h"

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
