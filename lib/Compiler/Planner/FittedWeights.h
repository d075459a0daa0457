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
    .sharpness = 1.97,
    .partialLinePower = 1.06,
    .loadInstructions = 6.05,
    .splitKeysBarriers = 10,
    .issueShare = 2.13,
    .exposedQuartered = 1.67,
    .siblingShare = 0.286,
    .ldsExposedOverlapped = 0.0806,
    .ldsExposedSingleBuffer = 0.628,
    .ldsScale = 0.721,
    .barrierCycles = 90.6,
    .serialReadCycles = 561,
    .directWindow = 0.691,
    .missLatency = 0.696,
    .missSlowdown = 0.764,
    .memoryScale = 1.38,
    .powerScale = 1.92,
    .partlyDirectScale = 1.07,
    .wideAtomScale = 1.06,
    .attentionEndsScale = 1.47,
    .loneWaveLoss = 0.231,
    .causalHeadStart = 0.608,
    .diagonalCost = 0.536,
    .causalPrefetchCost = 0.0415,
    .registerDoubt = 0.046,
    .pressedRegisters = 1.09,
    .spillMargin = 25.8,
    .spillCost = 0.0955,
};

} // namespace rocmlir
