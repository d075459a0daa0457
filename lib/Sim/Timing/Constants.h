// Every constant of the cycle model. docs/cycle-model.md gives the source or the fit of each.
// Times are shader cycles unless their name says otherwise.

#pragma once

#include "lib/Sim/Code/Chip.h"

#include "rocmlir/Support/Result.h"

#include <map>

namespace rocmlir::sim {

struct ChipTiming {
  /// How long an MFMA keeps the SIMD's vector ALU from other work.
  unsigned mfmaBlocksValu;
  bool singleMfmaBlocksValu;
  /// Packed f32 arithmetic waits for the matrix pipe, and then this much more; -1 if it overlaps.
  int packedAfterMfma;
  /// Each way, for a pair of SIMDs.
  double ldsPortBytesPerCycle;

  unsigned l1Bytes, l2Bytes;
  uint64_t lastLevelBytes;
  /// For a whole chiplet.
  double l2BytesPerCycle;
  double lastLevelTerabytesPerSecond, memoryTerabytesPerSecond;
  /// Round trips of a load.
  double l1Latency, l2Latency;
  /// What lies behind L2 has clocks of its own. A miss takes this much longer than a hit, one that
  /// goes on to memory longer again, and longer still if memory is always busy.
  double missNanoseconds, memoryNanoseconds, queueNanoseconds;

  /// Power holds the clock at peak / (1 + load). The load of a matrix pipe that is always busy, and
  /// of each byte a cycle that a compute unit takes from L2.
  double matrixLoad, trafficLoad;

  // These are fitted on gfx950, and taken to hold for all.

  /// A launch's first access to cold data also misses in address translation.
  double translationNanoseconds = 220;
  /// How much longer a line takes to leave L2 than to enter it.
  double writeCost = 1.35;
  /// Compute units do not ask at the same instant, so each may run this far ahead of its share.
  double burstBytes = 4096;
  double workgroupStartCycles = 480, launchMicroseconds = 3;
};

/// A chip's constants, but for those that `overrides` names.
Result<ChipTiming> timingOf(const Chip &chip, const std::map<std::string, double> &overrides);

constexpr unsigned simdsPerCu = 4;
/// A SIMD gets a turn to issue this often.
constexpr unsigned issuePeriod = 4;
constexpr unsigned takenBranchCycles = 16, barrierCycles = 16;
constexpr unsigned scalarLoadLatency = 200, ldsLatency = 48;
/// How long a wave still waits after an LDS store, as a share of its data's time in the port.
constexpr double ldsStoreRelease = 0.75;
constexpr unsigned ldsQueueDepth = 8, vmemQueueDepth = 12;
constexpr double l1BytesPerCycle = 64, l2ToCuBytesPerCycle = 64;
/// How much longer the L2 takes over an atomic than over a store.
constexpr double atomicCost = 4;
/// The power of a 32x32 MFMA over that of a 16x16 one.
constexpr double wideMfmaLoad = 1.5;
/// Memory's queues reflect its traffic over about this long.
constexpr double queueWindowCycles = 2000;

} // namespace rocmlir::sim
