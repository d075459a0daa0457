// Writes one workgroup's program for a planned kernel.

#pragma once

#include "lib/Compiler/Common/Paths.h"
#include "lib/Compiler/Planner/Plan.h"

namespace rocmlir {

/// Adds the program at the end of the kernel and leaves the graph that it computes in place. Its
/// loops are sequential and hold no barriers.
void buildWorkgroupProgram(mlir::func::FuncOp kernel, const Paths &paths,
                           const KernelProblem &problem, const Plan &plan);

} // namespace rocmlir
