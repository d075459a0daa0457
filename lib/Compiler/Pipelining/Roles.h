// Gives a kernel's rock.ring_fill ops to a wave of their own.
//
// The copier's program is the part of the kernel that those ops need. It is not pipelined, since it
// runs as far ahead as the rings allow. The rest acquires a slot before the first op that reads it,
// and releases it after the last, and the pipeliner then moves both with their stages.

#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rocmlir {

mlir::LogicalResult splitRoles(mlir::func::FuncOp function);

} // namespace rocmlir
