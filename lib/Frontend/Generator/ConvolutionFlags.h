// How flags and tuning keys spell a convolution.

#pragma once

#include "rocmlir/Core/Convolution.h"
#include "rocmlir/Frontend/Problem.h"

namespace rocmlir {

inline bool isConvolution(const Problem &problem) { return problem.operation.starts_with("conv"); }

void addConvolutionFlags(FlagSet &flags, Problem &problem);

/// A key such as `convfp16 -F 1 -n 8 ...` as flags. Other words come back as they are.
Result<std::vector<std::string>> translateConvolutionKey(llvm::ArrayRef<std::string> words);

/// Checks the flags of the geometry, and joins them.
Result<Convolution> describeConvolution(const Problem &problem);

} // namespace rocmlir
