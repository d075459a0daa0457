// The first sieve of the search for a default, which needs no plan.

#pragma once

#include "rocmlir/Tuning/Plan.h"

namespace rocmlir {

/// The cycles of a GEMM with this tile if nothing but its arithmetic and its traffic counted.
double estimateTile(const KernelProblem &problem, int64_t m, int64_t n, int64_t splitK);

} // namespace rocmlir
