// A kernel as whole-tensor values. RockGridwiseOps.td says what each op means.

#pragma once

#include "mlir/Rock/GraphOps.h"

#define GET_OP_CLASSES
#include "mlir/Rock/RockGridwiseOps.h.inc"
