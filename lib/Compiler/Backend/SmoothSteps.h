// A GELU has 1 + erf(z) or 1 + tanh(z), which is twice a smooth step from 0 to 1. That sum has no
// precision to keep near z = 0, so the step takes less than half of the function's instructions.

#pragma once

#include "Vendor.h"

namespace rocmlir {

/// Replaces each such sum of f32, together with the constant factors around it.
void expandSmoothSteps(mlir::Operation *root, Emitter &emitter);

} // namespace rocmlir
