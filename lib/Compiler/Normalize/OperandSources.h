// How an operand of a product lies in memory, read off the views and fused ops before it.

#pragma once

#include "mlir/Rock/GraphOps.h"

namespace rocmlir {

struct OperandSources {
  /// The numbers in the largest buffer that is read; at least 1.
  int64_t elements = 1;
  /// Their type, if it has at most 8 bits and is not the operand's own.
  mlir::Type narrowType;
  /// The elements of the largest other buffer of floats.
  int64_t scales = 1;
  /// The gather that reads the most, or null.
  mlir::rock::GatherOp gather;
};

OperandSources traceOperand(mlir::Value operand);

} // namespace rocmlir
