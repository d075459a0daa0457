// Written by benchmarks/planner; docs/planner.md says how.

#pragma once

#include "Weights.h"

namespace rocmlir {

constexpr RegisterWeights fittedRegisterWeights{
    .spare = 25.9,
    .perSum = 1.22,
    .perMaskedScore = 0.153,
    .perOperand = 0.72,
    .narrowAtom = 14,
    .oddThreads = 31.4,
    .perTransposed = 0.402,
    .perOddTransposed = 3.77,
    .perDequantized = 3.09,
    .perScale = 8.93,
};

constexpr CostWeights fittedCostWeights{
    .sharpness = 2.07,
    .partialLinePower = 1.11,
    .loadInstructions = 4.85,
    .splitKeysBarriers = 9.73,
    .issueShare = 3.15,
    .exposedQuartered = 2.31,
    .siblingShare = 0.306,
    .ldsExposedOverlapped = 0.0762,
    .ldsExposedSingleBuffer = 0.816,
    .ldsScale = 0.721,
    .barrierCycles = 121,
    .serialReadCycles = 985,
    .directWindow = 0.61,
    .missLatency = 1.11,
    .missSlowdown = 1.43,
    .memoryScale = 0.903,
    .powerScale = 1.88,
    .partlyDirectScale = 1.05,
    .wideAtomScale = 1.12,
    .attentionEndsScale = 1.73,
    .loneWaveLoss = 0.406,
    .causalHeadStart = 0.605,
    .diagonalCost = 0.567,
    .causalPrefetchCost = 0.0404,
    .registerDoubt = 0.15,
    .pressedRegisters = 1.03,
    .spillMargin = 35.2,
    .spillCost = 0.182,
};

} // namespace rocmlir
