// A problem whose `dynamic` sizes are given at run time.

#pragma once

#include "rocmlir/Frontend/Problem.h"

#include "mlir/Rock/Sizes.h"

#include <map>

namespace rocmlir {

struct OpenProblem {
  /// With stand-ins in place of those sizes.
  Problem problem;
  mlir::rock::Sizes sizes;
  /// The digits of each length whose run-time part is not its outermost, as that of two halves.
  std::map<int64_t, llvm::SmallVector<int64_t>> digits;
};

/// `likely` is resolved.
Result<OpenProblem> openSizes(const Problem &likely);

} // namespace rocmlir
