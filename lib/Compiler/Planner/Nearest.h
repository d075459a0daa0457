// A perf_config that was tuned for rocMLIR's kernels may not apply to ours, which have other
// instructions and other buffers. It then stands for the most similar one that does.

#pragma once

#include "Plan.h"

namespace rocmlir {

/// None if `asked` makes no sense for this problem, whoever compiles it.
std::optional<PerfConfig> findNearest(const KernelProblem &problem, const PerfConfig &asked);

/// Such as "schedule 1 for 2, depth 32 for 64".
std::string describeChanges(const PerfConfig &asked, const PerfConfig &nearest);

} // namespace rocmlir
