// Waves with roles, and the copies of whole boxes. RockRoleOps.td says what each op means.

#pragma once

#include "mlir/Rock/TileOps.h"

#define GET_OP_CLASSES
#include "mlir/Rock/RockRoleOps.h.inc"

namespace mlir::rock {

/// Of one slot of a ring, among its signals.
inline constexpr int64_t signalBytes = 16;
int64_t countSlots(Value signals);

/// On a kernel, for its rock.copier: the `registers` that it leaves to each other thread.
inline constexpr llvm::StringLiteral tradedRegistersAttrName = "rock.traded_registers";
/// On a kernel: how many neighbouring workgroups start together.
inline constexpr llvm::StringLiteral clusterSizeAttrName = "rock.cluster_size";
/// On a kernel whose groups of waves start their products in turn.
inline constexpr llvm::StringLiteral takesTurnsAttrName = "rock.takes_turns";

} // namespace mlir::rock
