// What the planner cannot derive from a chip's table. The values here are reasoned. The fit starts
// from them and writes FittedWeights.h; see docs/planner.md.

#pragma once

namespace rocmlir {

struct CostWeights {
  /// The norm in which demands combine: the busiest resource rules, but others get in its way.
  double sharpness = 4;
  /// Traffic grows by this power of the share of a cache line that a tile's row leaves unused.
  double partialLinePower = 0.9;
  /// Copies into panels that are narrower than a cache line cost this power of the ratio more.
  double narrowPanelPower = 0.5;
  /// The issue slots of one load that goes through registers, with its address and its wait.
  double loadInstructions = 1;
  /// How many barriers' time the waves of attention lose if they split the keys.
  double splitKeysBarriers = 6;
  /// How much of the other instructions' issue time a SIMD's vector unit loses.
  double issueShare = 0;
  /// How much of all other work a quartered loop adds to the time of its matrix instructions.
  double exposedQuartered = 0.2;
  /// How much longer that work takes for each further wave of the workgroup on the SIMD.
  double siblingShare = 0;
  /// The share of LDS time for which a workgroup's waves all wait, with two buffers and with one.
  double ldsExposedOverlapped = 0.2;
  double ldsExposedSingleBuffer = 0.2;
  /// A factor on the time of the LDS as a resource that all workgroups share.
  double ldsScale = 1;
  /// Cycles that a workgroup loses at a barrier.
  double barrierCycles = 50;
  /// Cycles for which a serial loop waits for its first read from LDS.
  double serialReadCycles = 150;
  /// The share of an overlapped iteration in which a direct copy has to arrive.
  double directWindow = 0.8;
  /// How much longer a load takes if it misses L2, and how much longer it then holds its L1 lines.
  double missLatency = 0;
  double missSlowdown = 0;
  /// A factor on the time of the bytes that miss L2 in the whole launch.
  double memoryScale = 0;
  /// A factor on what power costs.
  double powerScale = 1;
  /// Factors on an iteration: where only one operand is copied directly, and with a matrix
  /// instruction of 32 rows or more.
  double partlyDirectScale = 1;
  double wideAtomScale = 1;
  /// And where all operands are copied directly, and in a serial loop.
  double directScale = 1;
  double serialScale = 1;
  /// Before the loop come the arguments and the addresses, and this many waits for a load.
  double startCycles = 500;
  double startLatencies = 1.5;
  /// After it, the cycles for which a wave rounds a sum, and a stored byte's time over a loaded
  /// one's.
  double sumCycles = 8;
  double storeCost = 1.5;
  /// What each fused instruction adds to the former, and each line or matrix of an epilogue that
  /// the copier could have brought, but does not.
  double fusedOpCycles = 0;
  double loadedLineCycles = 0;
  double loadedMatrixCycles = 0;
  /// A merge's launch and latencies, and a factor on the time of its bytes.
  double mergeCycles = 9000;
  double mergeBytesScale = 1;
  /// A factor on what attention does before and after its loop, where it also normalises.
  double attentionEndsScale = 1;
  /// What an iteration loses to stalls if its wave has the SIMD to itself.
  double loneWaveLoss = 0;
  /// Under a causal mask: the rounds by which the last head starts before its turn, and what
  /// masking adds to an iteration on the diagonal.
  double causalHeadStart = 0.3;
  double diagonalCost = 0;
  /// And what each step of prefetch adds to every iteration under that mask.
  double causalPrefetchCost = 0;
  /// How far the registers may be from their estimate, and the share of it that LLVM needs when it
  /// is pressed.
  double registerDoubt = 0;
  double pressedRegisters = 1;
  /// Each `spillMargin` registers past the budget add `spillCost` to a factor on the time.
  double spillMargin = 2;
  double spillCost = 0.5;

  // A loop with a copier has no barriers and issues no loads, so it has terms of its own.
  /// As sharpness, partialLinePower and ldsScale, and factors on its traffic and its vector work.
  double copierSharpness = 4;
  double boxLinePower = 0.9;
  double copierLdsScale = 1;
  double copierTrafficScale = 1;
  double copierVectorScale = 1;
  /// Cycles that a wave waits in each iteration, and that the copier needs for a cache line.
  double copierStepCycles = 100;
  double boxLineCycles = 2;
  /// A factor on the time from a free buffer to a full one.
  double refillScale = 1;
  /// Cycles before a workgroup's first product, and before each further tile's.
  double copierStartCycles = 1500;
  double nextTileCycles = 400;
  /// As sumCycles and storeCost, and what each fused instruction adds to the former.
  double sentSumCycles = 4;
  double sendCost = 1;
  double epilogueOpCycles = 1;
  /// The share of a tile's ends that the other workgroups of its compute unit can hide.
  double endsHidden = 0.7;
  /// What a workgroup that stays waits for its next queries, if they have only one buffer.
  double lateQueriesCycles = 1000;
  /// Traffic falls by this power of the workgroups that share a copy.
  double sharingPower = 0.7;
  /// The cycles in which a compute unit takes in a byte, and what a shared byte adds.
  double byteCycles = 0.0125;
  double sharedByteCycles = 0.01;
  /// What a cluster adds to the start, and what each further workgroup adds as a share of every
  /// iteration.
  double clusterStartCycles = 400;
  double clusterStepCost = 0.01;
  /// A factor on the traffic of clusters. Those with neighbouring tiles do not run side by side, so
  /// their requests to L2 are not joined.
  double clusterTrafficScale = 1.5;
  /// A factor on the whole, against the other schedules.
  double copierScale = 1;
};

/// Registers for each one of a RegisterUse, and for what that does not count.
struct RegisterWeights {
  double spare = 20;
  double perSum = 1;
  double perMaskedScore = 0;
  double perOperand = 1;
  double narrowAtom = 0;
  double oddThreads = 0;
  double perTransposed = 0;
  double perOddTransposed = 0;
  double perDequantized = 0;
  double perScale = 0;
  /// With asynchronous products, beside the counted ones.
  double asyncSpare = 0;
  double perAsyncScore = 1;
  double perAsyncLoad = 1;
  double perAsyncSum = 1;
  /// Where each step has short sums of its own, ptxas keeps those of several steps.
  double perShortSum = 0;
};

/// Of one vendor's GEMMs, or of its attention, whose loop is bound by other things.
struct FittedWeights {
  RegisterWeights registers;
  CostWeights costs;
};

} // namespace rocmlir
