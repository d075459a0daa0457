// Leaves a graph with one kind of op that combines elements.

#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rocmlir {

/// Spells out products and attention as views, elementwise ops and reductions. A long reduction
/// becomes one of shorter ones, which threads can share and which round less.
mlir::LogicalResult expandToPlainReductions(mlir::func::FuncOp kernel);

} // namespace rocmlir
