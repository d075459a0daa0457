// The schedules that a perf_config can name. Code asks a row what it is like, and never for its
// number. Planner/StageTimes.cpp turns a row into the time of each stage of a loop.

#pragma once

#include "llvm/ADT/ArrayRef.h"

namespace rocmlir {

struct LoopSchedule {
  /// A perf_config's scheduleVersion. A released number never changes its meaning.
  int64_t version;
  /// Whether tiles go from global memory straight into LDS, and not through registers.
  bool isDirect = false;
  /// Whether LDS reads, or the next scores, run ahead of their use.
  bool overlaps = false;
  /// Whether a wave of its own copies the tiles that are boxes, as far ahead as buffers are free.
  bool hasCopier = false;
  /// Of each operand in LDS, before prefetch.
  int64_t buffers = 1;
  /// The parts in which a tile is read from LDS, at most.
  int64_t mostSlices = 4;
  /// Whether the tuning space has it unasked, and with up to how much prefetch.
  bool isOffered = true;
  int64_t mostPrefetch = 1;
  /// Whether rocMLIR's spellings cannot name it.
  bool isOurs = false;

  /// Whether the one buffer is refilled between its last read and the products that follow.
  bool refillsInPlace() const { return overlaps && buffers == 1; }
};

/// The plainest first.
llvm::ArrayRef<LoopSchedule> allSchedules();
/// Null if there is none.
const LoopSchedule *findSchedule(int64_t version);
/// The first row that is like this.
const LoopSchedule *getSchedule(bool isDirect, bool overlaps);

} // namespace rocmlir
