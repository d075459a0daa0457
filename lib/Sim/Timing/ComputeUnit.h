// Times the waves of one compute unit, cycle by cycle, from their traces.

#pragma once

#include "Caches.h"
#include "Constants.h"

namespace rocmlir::sim {

/// What a wave spends its time on. The first five include waiting for the unit to be free.
enum class Cause : uint8_t {
  Mfma,
  Valu,
  Scalar,
  LdsIssue,
  VmemIssue,
  LdsWait,
  VmemWait,
  ScalarWait,
  Barrier,
  Nop,
  Branch
};
constexpr const char *causeNames[] = {"mfma",       "valu",     "scalar",    "lds-issue",
                                      "vmem-issue", "lds-wait", "vmem-wait", "scalar-wait",
                                      "barrier",    "nop",      "branch"};
constexpr unsigned causeCount = std::size(causeNames);

struct TimedWorkgroup {
  uint64_t id;
  const std::vector<Trace> *traces;
  /// How many compute units like this one share the chiplet's bandwidth while it runs.
  double crowding;
};

struct CuSetup {
  const Program *program;
  const ChipTiming *timing;
  std::span<const CacheOutcome> outcomes;
  /// They start in order, whenever one of the slots is free.
  std::span<const TimedWorkgroup> workgroups;
  unsigned slots;
  /// The hot loop's instructions, both ends included.
  uint32_t loopFirst, loopLast;
  bool recordSpans;
  /// Of the misses, those that wait for memory and not only for the last-level cache.
  double coldShare;
  double megahertz = 0;
  /// What lies behind one chiplet's L2.
  double missBytesPerCycle = 0;
};

struct CuResult {
  struct Span {
    uint64_t workgroup, start, end;
    uint32_t slot, wave, simd, pc;
    Cause cause;
  };
  /// When workgroups ended, in rising order.
  std::vector<uint64_t> endings;
  /// Summed over waves.
  uint64_t cycles[causeCount] = {}, loopCycles[causeCount] = {};
  /// Summed over SIMDs: the matrix pipe's work in the loop, and the time with a wave in the loop.
  uint64_t loopMfmaCycles = 0, loopSimdCycles = 0;
  std::vector<Span> spans;
};

CuResult timeComputeUnit(const CuSetup &setup);

} // namespace rocmlir::sim
