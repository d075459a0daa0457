#pragma once

#include "rocmlir/Core/Target.h"

#include "mlir/IR/Operation.h"

namespace rocmlir {

/// Unpacks and rounds narrow numbers a dword or a pair at a time. Results do not change.
void selectAmdConversions(mlir::Operation *root, const Chip &chip);

} // namespace rocmlir
