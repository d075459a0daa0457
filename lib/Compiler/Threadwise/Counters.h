// What the bounds and the unrolling of an expanded loop tell about each copy of its body.

#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rocmlir {

/// The values that end with `last` and lie `step` apart, which is 0 if there is only one.
struct Progression {
  int64_t last, step;
};

/// Of a constant, or of a loop's counter plus constants.
std::optional<Progression> findProgression(mlir::Value value);

/// Removes the branches on `counter % n == c` whose way is the same in every iteration.
void settleBranchesOnCounters(mlir::func::FuncOp function);

} // namespace rocmlir
