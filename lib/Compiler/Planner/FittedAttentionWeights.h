// Written by benchmarks/planner; docs/planner.md says how.

#pragma once

#include "Weights.h"

namespace rocmlir {

constexpr RegisterWeights fittedAttentionRegisterWeights{
    .spare = 10.6,
    .perSum = 0.974,
    .perMaskedScore = 0.156,
    .perOperand = 1.42,
    .narrowAtom = 11.2,
    .oddThreads = 21,
    .perOddTransposed = 0.846,
};

constexpr CostWeights fittedAttentionCostWeights{
    .sharpness = 2.39,
    .loadInstructions = 4.03,
    .splitKeysBarriers = 5.05,
    .issueShare = 0.815,
    .siblingShare = 1.1,
    .ldsExposedOverlapped = 0.675,
    .ldsExposedSingleBuffer = 0.584,
    .ldsScale = 0.347,
    .barrierCycles = 205,
    .serialReadCycles = 822,
    .directWindow = 0.749,
    .missLatency = 0.938,
    .missSlowdown = 0.227,
    .memoryScale = 1.62,
    .powerScale = 2.13,
    .partlyDirectScale = 1.06,
    .wideAtomScale = 1.06,
    .attentionEndsScale = 1.31,
    .loneWaveLoss = 0.0859,
    .diagonalCost = 0.469,
    .causalPrefetchCost = 0.0273,
    .registerDoubt = 0.689,
    .pressedRegisters = 0.962,
    .spillMargin = 16.4,
    .spillCost = 0.17,
};

} // namespace rocmlir
