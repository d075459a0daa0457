// Compiles, checks and times a spread of kernels and a small encoder on one device. Each step is a
// process of its own, so one that crashes or hangs stops no other.

#pragma once

#include "rocmlir/Runtime/Device.h"

namespace rocmlir {

struct SelfTestCase {
  std::string name;
  /// For rocmlir-gen, with the perf_config once it is known. Empty for the encoder.
  std::string flags;
  /// "passed", "timed" for one that is too large to check, "failed", or "skipped" for lack of time.
  std::string status;
  /// 0 if there is none. `measured` is only ever from a real GPU.
  double measured = 0, estimated = 0;
  /// Names no path of the machine.
  std::string error;
};

/// `progress` gets each case as it ends, with its number and how many there are.
Result<std::vector<SelfTestCase>>
runSelfTest(const DeviceProperties &device,
            const std::function<void(const SelfTestCase &, size_t, size_t)> &progress);

} // namespace rocmlir
