// Sums over runs of neighbouring columns of a GEMM. A tile that holds whole runs stores each sum
// once, so nothing is added in memory.

#pragma once

#include "lib/Compiler/Common/Paths.h"
#include "rocmlir/Core/Layout.h"

namespace rocmlir {

/// The length of the runs that all reduced outputs are over, or 0 if there is no such output.
/// Nothing if they are reduced in another way, or to 16 bits.
std::optional<int64_t> findColumnRun(mlir::func::FuncOp kernel, const Paths &paths);

/// The same registers, with each run of `run` columns seen as a row. Nothing if the runs do not
/// line up with the layout's digits.
std::optional<Layout> withRunsAsRows(const Layout &layout, int64_t run);

} // namespace rocmlir
