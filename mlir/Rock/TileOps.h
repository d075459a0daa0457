// One workgroup's program. RockTileOps.td says what each op means.

#pragma once

#include "mlir/Rock/Encodings.h"
#include "mlir/Rock/GraphOps.h"

#define GET_OP_CLASSES
#include "mlir/Rock/RockTileOps.h.inc"
