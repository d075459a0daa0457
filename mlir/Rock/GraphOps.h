// The rock ops that users write. RockGraphOps.td says what each one means.

#pragma once

#include "mlir/Rock/RockDialect.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

namespace mlir::rock {

/// The logical extents of a matrix operand, however it is stored.
struct MatrixShape {
  int64_t batch, rows, columns;
};

/// `matrix` has rank 2, which counts as one batch, or rank 3.
MatrixShape getMatrixShape(Value matrix, bool transposed);

struct GemmSizes {
  int64_t g, m, n, k;
};

/// (g x m x k) * (k x n), then * (n x o). In attention g counts query heads of all batches, m
/// queries and n keys, and k and o are the two head sizes.
struct TwoGemmSizes {
  int64_t g, m, n, k, o;
};

namespace detail {
Block *getBlockUnlessTrivial(Region &region);
} // namespace detail

} // namespace mlir::rock

#define GET_OP_CLASSES
#include "mlir/Rock/RockGraphOps.h.inc"
