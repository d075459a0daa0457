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
    .sharpness = 2.14,
    .partialLinePower = 0.942,
    .loadInstructions = 6.18,
    .splitKeysBarriers = 8.64,
    .issueShare = 1.79,
    .exposedQuartered = 1.46,
    .siblingShare = 0.351,
    .ldsExposedOverlapped = 0.093,
    .ldsExposedSingleBuffer = 0.57,
    .ldsScale = 0.6,
    .barrierCycles = 81.7,
    .serialReadCycles = 188,
    .missLatency = 0.531,
    .missSlowdown = 0.64,
    .missScale = 0.525,
    .memoryScale = 0.779,
    .powerScale = 1.7,
    .partlyDirectScale = 1.11,
    .wideAtomScale = 1.06,
    .loneWaveLoss = 0.232,
    .causalHeadStart = 0.689,
    .diagonalCost = 0.528,
    .registerDoubt = 0.126,
    .pressedRegisters = 1.07,
    .spillMargin = 14.4,
    .spillCost = 0.0637,
};

} // namespace rocmlir
