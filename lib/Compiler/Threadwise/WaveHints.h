// Hints on instructions that are already in their final order. They change speed, never results.

#pragma once

#include "rocmlir/Core/Target.h"

#include "mlir/IR/Block.h"

namespace rocmlir {

/// LLVM waits for each load where it is first used. One wait here covers all that are old enough.
void mergeLoadWaits(mlir::Block &block, const Chip &chip);

/// A SIMD favours its oldest wave, which reaches each barrier early and leaves the other with no
/// one to fill its stalls. So a wave that nears the barrier gives way.
void yieldBeforeBarriers(mlir::Block &loopBody, const Chip &chip);

} // namespace rocmlir
