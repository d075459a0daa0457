// The rock dialect with its enums and attributes, but none of its ops.

#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"

#include "mlir/Rock/RockDialect.h.inc"
#include "mlir/Rock/RockEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "mlir/Rock/RockAttrs.h.inc"
