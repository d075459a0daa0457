// Written by benchmarks/planner; docs/planner.md says how.

#pragma once

#include "Weights.h"

namespace rocmlir {

constexpr RegisterWeights fittedRegisterWeights{
    .spare = 26.7,
    .perSum = 1.28,
    .perScore = 1.04,
    .perOperand = 0.692,
    .narrowAtom = 15.5,
    .oddThreads = 24.4,
    .perTransposed = 0.435,
    .perOddTransposed = 3.65,
    .perDequantized = 2.97,
    .perScale = 7.97,
};

constexpr CostWeights fittedCostWeights{
    .partialLinePower = 0.941,
    .loadInstructions = 6.99,
    .splitKeysBarriers = 5,
    .issueShare = 1.91,
    .exposedQuartered = 1.54,
    .siblingShare = 0.216,
    .ldsExposedOverlapped = 0.0849,
    .ldsExposedSingleBuffer = 0.531,
    .ldsScale = 0.878,
    .barrierCycles = 103,
    .serialReadCycles = 345,
    .missLatency = 0.961,
    .missSlowdown = 0.982,
    .missScale = 0.471,
    .memoryScale = 0.448,
    .powerScale = 1.47,
    .partlyDirectScale = 1.13,
    .wideAtomScale = 1.11,
    .loneWaveLoss = 0.317,
    .causalHeadStart = 0.767,
    .diagonalCost = 0.685,
    .registerDoubt = 0.239,
    .pressedRegisters = 1.06,
    .spillMargin = 8.54,
    .spillCost = 0.0669,
};

} // namespace rocmlir
