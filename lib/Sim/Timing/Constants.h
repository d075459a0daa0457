// Every constant of the cycle model. docs/cycle-model.md gives the source or the fit of each.
// Times are shader cycles unless their name says otherwise.

#pragma once

#include "lib/Sim/Code/Chip.h"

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
  /// Round trips of a load. A miss is timed under load, and the others idle.
  double l1Latency, l2Latency, missLatency;

  /// Power holds the clock at peak / (1 + load). The load of a matrix pipe that is always busy, and
  /// of each byte a cycle that a compute unit takes from L2.
  double matrixLoad, trafficLoad;
};

/// By generation, from CDNA 2.
constexpr ChipTiming chipTimings[] = {
    {4, false, -1, 64, 16 << 10, 8 << 20, 0, 2400, 1.37, 1.37, 125, 250, 680, 0.15, 0.003},
    {4, true, 0, 64, 32 << 10, 4 << 20, 256 << 20, 1640, 8.5, 4.2, 118, 213, 540, 0.556, 0.024},
    {8, true, 12, 128, 32 << 10, 4 << 20, 256 << 20, 1640, 8.5, 5.33, 118, 213, 710, 0.39, 0.007},
};

inline const ChipTiming &timingOf(const Chip &chip) { return chipTimings[chip.generation - 2]; }

constexpr unsigned simdsPerCu = 4;
/// A SIMD gets a turn to issue this often.
constexpr unsigned issuePeriod = 4;
constexpr unsigned takenBranchCycles = 16, barrierCycles = 16, workgroupStartCycles = 200;
constexpr unsigned scalarLoadLatency = 200, ldsLatency = 48;
/// How long a wave still waits after an LDS store, as a share of its data's time in the port.
constexpr double ldsStoreRelease = 0.75;
constexpr unsigned ldsQueueDepth = 8, vmemQueueDepth = 12;
constexpr double l1BytesPerCycle = 64, l2ToCuBytesPerCycle = 64;
/// How much longer the L2 takes over an atomic than over a store.
constexpr double atomicCost = 4;
/// The power of a 32x32 MFMA over that of a 16x16 one.
constexpr double wideMfmaLoad = 1.5;
constexpr double launchMicroseconds = 3;

} // namespace rocmlir::sim
