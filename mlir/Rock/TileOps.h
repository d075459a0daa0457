// One workgroup's program. RockTileOps.td says what each op means.

#pragma once

#include "mlir/Rock/Encodings.h"
#include "mlir/Rock/GraphOps.h"

#define GET_OP_CLASSES
#include "mlir/Rock/RockTileOps.h.inc"

namespace mlir::rock {
/// For an op with a tile's view, and that many operands and bounds for its symbols.
LogicalResult verifyTileView(Operation *op, AffineMap view, size_t symbols, size_t bounds);
} // namespace mlir::rock
