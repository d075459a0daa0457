// What the cost function cannot derive from a chip's table. docs/tuning.md says how it was found.

#pragma once

namespace rocmlir {

/// The values given here are reasoned, and serve chips that order their instructions themselves.
struct CostWeights {
  /// The norm in which demands combine: the busiest resource rules, but others get in its way.
  double sharpness = 4;
  /// Traffic grows by this power of the share of a cache line that a tile's row leaves unused.
  double partialLinePower = 0.9;
  /// What a direct copy of single dwords adds to the cost of its bytes.
  double narrowCopyCost = 0;
  /// Instructions for each global access of a thread, and for the loop itself.
  double stagedInstructions = 2;
  double directInstructions = 2;
  double loopInstructions = 10;
  /// Vector instructions for each score, and for each row of scores and each output of a thread.
  double scoreInstructions = 3;
  double rowInstructions = 12;
  double rescaleInstructions = 0.1;
  /// How much of the other instructions' issue time a SIMD's vector unit loses.
  double issueShare = 0;
  /// The share of all else that a wave cannot hide behind its own matrix instructions.
  double exposedOverlapped = 0.2;
  double exposedQuartered = 0.2;
  double exposedSerial = 1;
  /// The share of LDS time for which a workgroup's waves all wait.
  double ldsExposedOverlapped = 0.2;
  double ldsExposedQuartered = 0.2;
  double ldsExposedSerial = 0.6;
  double ldsExposedSingleBuffer = 0.2;
  /// Cycles that a workgroup loses at a barrier, that a compute unit loses, and a slice's LDS
  /// reads.
  double barrierCycles = 50;
  double sharedBarrierCycles = 10;
  double serialReadCycles = 150;
  /// How much of an iteration a load has to arrive in, by schedule.
  double serialLoadWindow = 0.7;
  double directLoadWindow = 0.8;
  double stagedLoadWindow = 1;
  double singleBufferLoadWindow = 1;
  /// How much one more iteration of prefetch widens that.
  double prefetchWindow = 0.7;
  /// How much longer a load takes if it is the first of its line.
  double missLatency = 0;
  /// Factors on what the chip's table says of its LDS, its cache, its memory and its power.
  double ldsScale = 1;
  double cacheScale = 1;
  double memoryScale = 0;
  double powerScale = 1;
  /// Factors on an iteration: with direct copies, with those of only one operand, with a 32x32
  /// matrix instruction, and with a tile that the threads cannot copy in whole accesses.
  double directScale = 1;
  double partlyDirectScale = 1;
  double wideAtomScale = 1;
  double unevenCopyScale = 1;
  /// Before the loop: fixed cycles, latencies, and the share of each further tile's transfer.
  double startCycles = 500;
  double startLatencies = 1.5;
  double fillShare = 0.5;
  /// Iterations that filling and draining an overlapped attention loop add.
  double drainSteps = 0.3;
  /// After it: the cost of a stored byte over a loaded one, and cycles for each output of a thread.
  double storeCost = 1.5;
  double outputCycles = 8;
  /// The bytes of a stored row at which half of the store bandwidth is lost.
  double narrowStoreBytes = 32;
  /// The factor on queries and results if they lie in the registers of a 32x32 instruction.
  double wideAtomAccess = 1;
  /// Workgroups that share a unit drift apart, and then hide this much of each other's start and
  /// end.
  double driftHiding = 0.4;
  /// The share of an unfilled last round's idle places that workgroups of earlier rounds make up
  /// for.
  double roundOverlap = 0;
  /// Under a causal mask, the share of the longest workgroup that the last round leaves idle.
  double causalTail = 0.3;
  /// What masking adds to an iteration on the diagonal.
  double diagonalCost = 0;
  /// The registers that a kernel usually takes, over their cautious estimate.
  double usualRegisters = 1;
};

constexpr CostWeights reasonedWeights;

// Fitted to the cycle model.
constexpr CostWeights fittedGemmWeights{
    .sharpness = 6.57,
    .partialLinePower = 1.06,
    .narrowCopyCost = 0.289,
    .stagedInstructions = 11.9,
    .directInstructions = 2.12,
    .loopInstructions = 60.3,
    .issueShare = 0.447,
    .exposedOverlapped = 0.0636,
    .exposedQuartered = 0.25,
    .exposedSerial = 0.998,
    .ldsExposedOverlapped = 0.0539,
    .ldsExposedQuartered = 0.076,
    .ldsExposedSerial = 0.181,
    .ldsExposedSingleBuffer = 0.29,
    .barrierCycles = 19.2,
    .sharedBarrierCycles = 6.22,
    .serialReadCycles = 172,
    .serialLoadWindow = 0.877,
    .directLoadWindow = 0.93,
    .stagedLoadWindow = 1.21,
    .singleBufferLoadWindow = 0.951,
    .prefetchWindow = 0.523,
    .missLatency = 0.36,
    .ldsScale = 1.09,
    .cacheScale = 0.924,
    .memoryScale = 1.01,
    .powerScale = 0.869,
    .directScale = 0.959,
    .partlyDirectScale = 1.04,
    .wideAtomScale = 1.02,
    .unevenCopyScale = 1.04,
    .startCycles = 324,
    .startLatencies = 0.849,
    .fillShare = 0.48,
    .storeCost = 0.731,
    .outputCycles = 7.68,
    .narrowStoreBytes = 19.2,
    .wideAtomAccess = 1.59,
    .driftHiding = 0.215,
    .roundOverlap = 0.174,
    .usualRegisters = 0.793,
};
constexpr CostWeights fittedAttentionWeights{
    .sharpness = 8.48,
    .narrowCopyCost = 0.152,
    .stagedInstructions = 9.41,
    .directInstructions = 3.74,
    .loopInstructions = 7.28,
    .scoreInstructions = 5.13,
    .rowInstructions = 3.61,
    .rescaleInstructions = 0.339,
    .issueShare = 1.11,
    .exposedOverlapped = 0.111,
    .exposedSerial = 1.45,
    .ldsExposedOverlapped = 0.0666,
    .ldsExposedSerial = 0.628,
    .ldsExposedSingleBuffer = 0.313,
    .barrierCycles = 62.8,
    .sharedBarrierCycles = 26.7,
    .serialReadCycles = 80.5,
    .serialLoadWindow = 0.639,
    .directLoadWindow = 0.671,
    .stagedLoadWindow = 1.72,
    .singleBufferLoadWindow = 1.71,
    .prefetchWindow = 1.06,
    .missLatency = 2.22,
    .ldsScale = 0.528,
    .cacheScale = 0.759,
    .memoryScale = 1.01,
    .powerScale = 0.808,
    .directScale = 0.953,
    .partlyDirectScale = 1.1,
    .wideAtomScale = 0.942,
    .unevenCopyScale = 1.09,
    .startCycles = 484,
    .startLatencies = 1.33,
    .fillShare = 0.19,
    .drainSteps = 0.0605,
    .storeCost = 1.4,
    .outputCycles = 7.84,
    .narrowStoreBytes = 63.4,
    .wideAtomAccess = 1.85,
    .driftHiding = 0.174,
    .roundOverlap = 0.212,
    .causalTail = 0.21,
    .diagonalCost = 0.534,
    .usualRegisters = 0.98,
};

} // namespace rocmlir
