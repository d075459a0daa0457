// How flags and tuning keys spell a convolution.

#pragma once

#include "rocmlir/Core/Convolution.h"
#include "rocmlir/Frontend/Problem.h"

namespace rocmlir {

inline bool isConvolution(const Problem &problem) { return problem.operation.starts_with("conv"); }

void addConvolutionFlags(FlagSet &flags, Problem &problem);

/// Checks the flags of the geometry, and joins them.
Result<Convolution> describeConvolution(const Problem &problem);

} // namespace rocmlir
