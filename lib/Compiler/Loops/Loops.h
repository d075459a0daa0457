// The general way to a kernel, for the graphs that no recipe takes. It is one launch with no
// workspace, no prefill and no matrix instruction.
//
// Each workgroup takes a tile of a result, and a thread computes an element by following the graph
// backwards, with a loop for each sum. What a workgroup needs many times, such as its rows of
// scores and their maxima, it computes once into a table in LDS. A value that has no room there is
// computed anew wherever it is needed, so tables change the time and never the result.

#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rocmlir {

/// Replaces the graph of values in `kernel` by one thread's program, and sets the launch.
mlir::LogicalResult lowerToLoops(mlir::func::FuncOp kernel, llvm::StringRef reason);

} // namespace rocmlir
