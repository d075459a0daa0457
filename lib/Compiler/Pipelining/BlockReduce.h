// The reduction of a tile's rows across the threads of a workgroup, through LDS.
//
// Partial results go to LDS as NR rows of R values, with no padding. `rthreads` threads then share
// each row: thread j reduces the R / rthreads values from column j R / rthreads on, and leaves its
// result in the first of them. Last, every thread that wants a row combines its rthreads results.

#pragma once

#include "lib/Compiler/Blockwise/TileBuilder.h"

namespace rocmlir {

/// The largest divisor of `partials` that is at most `threads` / `rows`, and at least 1.
int64_t countReducingThreads(int64_t threads, int64_t rows, int64_t partials);

/// `partials` is NR x R, and `buffer` has room for it. Returns the NR x 1 result in each layout.
llvm::SmallVector<mlir::Value> reduceThroughLds(TileBuilder &builder, mlir::Value partials,
                                                mlir::rock::ReduceMethod method, mlir::Value buffer,
                                                int64_t threads, llvm::ArrayRef<Layout> layouts);

} // namespace rocmlir
