// The table of samples, with each sample planned by today's planner.

#pragma once

#include "lib/Compiler/Planner/Plan.h"

namespace rocmlir {

struct Sample {
  Plan plan;
  double nanoseconds = 0;
  /// Those that LLVM spilled included.
  int64_t registers = 0;
  bool spills = false;
  double estimatedRegisters = 0;
};

struct SampledProblem {
  std::string flags;
  bool isHeldOut, isFavoured;
  KernelProblem problem;
  std::vector<Sample> samples;
  /// Of the fastest sample.
  double best = 0;
};

/// Leaves out samples that could not be a default, since they split K.
Result<std::vector<SampledProblem>> readSamples(mlir::MLIRContext &context,
                                                const std::string &path);

} // namespace rocmlir
