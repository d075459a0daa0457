// Turns one compute unit's timing into what a person reads: the hot loop, shares and the timeline.

#pragma once

#include "ComputeUnit.h"

namespace rocmlir::sim {

/// How often the timed waves ran each instruction, and what its LDS conflicts cost them.
struct Profile {
  Profile(const Program &program, std::span<const TimedWorkgroup> workgroups);

  std::span<const Instruction> code;
  std::vector<double> executions, conflictCycles;
  /// The innermost loop with the most matrix work; empty if `loopFirst` is past `loopLast`.
  uint32_t loopFirst = 1, loopLast = 0;

  std::optional<HotLoop> describeLoop(const CuResult &result) const;
};

std::map<std::string, double> sharesOf(const uint64_t (&cycles)[causeCount]);

/// In the Trace Event format, with a process for each SIMD and a thread for each wave.
std::string formatTimeline(const CuResult &result, double megahertz);

} // namespace rocmlir::sim
