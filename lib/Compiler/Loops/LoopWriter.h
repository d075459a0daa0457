// Writes one thread's program from a graph and its plan.

#pragma once

#include "LoopPlan.h"

namespace rocmlir {

/// Computes and stores the tile of `outputs` that has the number `workgroup`, an i32.
void writeLoops(mlir::ImplicitLocOpBuilder builder, llvm::ArrayRef<mlir::rock::OutputOp> outputs,
                const LoopPlan &plan, const Chip &chip, mlir::Value workgroup);

} // namespace rocmlir
