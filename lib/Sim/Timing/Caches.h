// How often each instruction misses, from the addresses of the workgroups that share a chiplet.

#pragma once

#include "Constants.h"
#include "lib/Sim/Run/Wave.h"

namespace rocmlir::sim {

struct CacheOutcome {
  /// Cache lines touched, those that missed L1, and those that missed L2 too.
  double lines = 0, l1Misses = 0, l2Misses = 0;
  /// Executions, and those that waited for memory, on their own miss or on another CU's.
  double executions = 0, slowExecutions = 0;

  /// An instruction that the sample did not reach is taken to miss.
  double l1MissShare() const { return lines ? l1Misses / lines : 1; }
  double l2MissShare() const { return lines ? l2Misses / lines : 1; }
  double slowShare() const { return lines ? slowExecutions / executions : 1; }
};

/// A workgroup's turn on a compute unit. Time counts the instructions of one wave.
struct Placement {
  uint64_t workgroup;
  unsigned computeUnit;
  double start, end;
};

/// Replays the workgroups side by side, from cold caches. Returns an outcome for each instruction.
std::vector<CacheOutcome> replayCaches(const Program &program, const ChipTiming &timing,
                                       std::span<const Placement> placements,
                                       std::span<const std::vector<Trace>> traces);

} // namespace rocmlir::sim
