// The cycle model's entry point.

#pragma once

#include "lib/Sim/Run/Wave.h"

namespace rocmlir::sim {

struct Estimate {
  Timing timing;
  /// Scaled up from the sample.
  Counts counts;
  std::vector<Finding> findings;
};

Result<Estimate> estimateLaunch(const Dispatch &dispatch, const Options &options);

} // namespace rocmlir::sim
