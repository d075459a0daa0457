// Writes one workgroup's program for a planned kernel.

#pragma once

#include "rocmlir/Analysis/Graph.h"
#include "rocmlir/Tuning/Plan.h"

namespace rocmlir {

/// The size of the grid. For a grouped GEMM it is the most that any sizes need, and so more than
/// the plan's own count of the workgroups that are likely to have rows.
int64_t countWorkgroups(const KernelProblem &problem, const Plan &plan);

/// Adds the program at the end of the kernel and leaves the graph that it computes in place. Its
/// loops are sequential and hold no barriers.
void buildWorkgroupProgram(mlir::func::FuncOp kernel, const Paths &paths,
                           const KernelProblem &problem, const Plan &plan);

} // namespace rocmlir
