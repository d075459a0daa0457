// One thread's instructions. RockThreadOps.td says what each op means.

#pragma once

#include "mlir/Rock/RockDialect.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#define GET_OP_CLASSES
#include "mlir/Rock/RockThreadOps.h.inc"

namespace mlir::rock {
/// On an scf.if among a loop's products, which stay on their sides of it.
inline constexpr llvm::StringLiteral interludeAttrName = "rock.interlude";
} // namespace mlir::rock
