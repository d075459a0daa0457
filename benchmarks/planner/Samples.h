// The table of samples, with each sample planned by today's planner.

#pragma once

#include "lib/Compiler/Planner/Parts.h"

namespace rocmlir {

struct Sample {
  /// Of the first launch. Samples with as many parts share it.
  std::shared_ptr<const KernelProblem> problem;
  Plan plan;
  int64_t parts = 1;
  double nanoseconds = 0;
  /// Those that LLVM spilled included.
  int64_t registers = 0;
  bool spills = false;
  double estimatedRegisters = 0;
};

struct SampledProblem {
  std::string flags;
  bool isHeldOut;
  KernelProblem problem;
  PartsPlanner parts;
  std::vector<Sample> samples;
  /// Of the fastest sample.
  double best = 0;
};

/// Leaves out samples that could not be a default, since they add atomically.
Result<std::vector<SampledProblem>> readSamples(mlir::MLIRContext &context,
                                                const std::string &path);

} // namespace rocmlir
