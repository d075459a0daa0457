// Runs all the workgroups of a launch on the host's threads.
//
// They start in order. One that waits for memory to change is set aside while others run, as many
// as the chip holds at once. If only such workgroups are left, the first is reported as endless.

#pragma once

#include "Workgroup.h"

namespace rocmlir::sim {

struct Schedule {
  /// 0 is one for each core.
  unsigned threads;
  /// Starts a workgroup on a runner. Called from any thread.
  std::function<Runner::Outcome(Runner &, uint64_t)> start;
  std::function<void(uint64_t done, uint64_t total)> progress;
};

struct LaunchResult {
  Counts counts;
  /// The earliest workgroup's for each instruction and kind, in the order of the code.
  std::vector<Finding> findings;
  bool isComplete = false;
};

Result<LaunchResult> runWorkgroups(const Dispatch &dispatch, const Schedule &schedule);

} // namespace rocmlir::sim
