// The steps from a user's kernel to one thread's instructions, in order. Each is also a pass; see
// docs/architecture.md. A step leaves alone a function that has nothing for it to do.

#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace rocmlir {

/// Turns buffers into a graph of values, and refuses what cannot become one kernel.
mlir::LogicalResult normalize(mlir::func::FuncOp kernel);
/// Cuts a kernel with rock.parts into itself and a merge. With `mayChoose`, also one of fixed sizes
/// that gains by it and names neither parts nor a perf_config.
mlir::LogicalResult splitKernel(mlir::func::FuncOp kernel, bool mayChoose);
/// Settles the perf_config and the launch, and refuses a config that does not apply.
mlir::LogicalResult planKernel(mlir::func::FuncOp kernel);
mlir::LogicalResult lowerGridwiseToBlockwise(mlir::func::FuncOp kernel);
/// Rewrites rocMLIR's hand-written block and thread ops as tile ops and plain loads and stores.
mlir::LogicalResult lowerHandWrittenOps(mlir::func::FuncOp function);
/// Sends conversions and reductions between waves through LDS, and solves each buffer's swizzle.
mlir::LogicalResult assignLds(mlir::func::FuncOp function);
/// Overlaps the iterations of each marked loop. Then places barriers as `placeSync` does.
mlir::LogicalResult pipelineLoops(mlir::func::FuncOp function, bool keepStages);
/// Gives each LDS buffer an offset; buffers that are never alive together share space.
mlir::LogicalResult allocateLds(mlir::func::FuncOp function);
/// Adds the barriers and waits that the LDS accesses need, each as late as it can be.
mlir::LogicalResult placeSync(mlir::func::FuncOp function);
/// Fails, naming both accesses, if a barrier or a wait is missing.
mlir::LogicalResult checkSync(mlir::func::FuncOp function);
mlir::LogicalResult lowerBlockwiseToThreadwise(mlir::func::FuncOp function);
/// Spreads other instructions among the matrix instructions, on chips that keep our order.
mlir::LogicalResult interleave(mlir::func::FuncOp function);
/// Moves each kernel into a gpu.module and turns its calls into launches.
mlir::LogicalResult outlineKernels(mlir::ModuleOp module);

bool usesTiles(mlir::func::FuncOp function);
/// Removes repeated and unused ops.
void cleanUp(mlir::Operation *root);

} // namespace rocmlir
