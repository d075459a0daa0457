// Written by benchmarks/planner; docs/planner.md says how.

#pragma once

#include "Weights.h"

namespace rocmlir {

constexpr RegisterWeights fittedAttentionRegisterWeights{
    .perSum = 0.944,
    .perMaskedScore = 0.211,
    .perOperand = 1.45,
    .narrowAtom = 16.5,
    .oddThreads = 20.3,
    .perOddTransposed = 1.4,
};

constexpr CostWeights fittedAttentionCostWeights{
    .sharpness = 1.56,
    .loadInstructions = 7.44,
    .issueShare = 0.602,
    .siblingShare = 0.931,
    .ldsExposedOverlapped = 0.505,
    .ldsExposedSingleBuffer = 0.543,
    .ldsScale = 0.229,
    .barrierCycles = 121,
    .serialReadCycles = 565,
    .directWindow = 0.829,
    .missLatency = 1.39,
    .missSlowdown = 0.261,
    .memoryScale = 1.98,
    .powerScale = 2.24,
    .partlyDirectScale = 1.14,
    .wideAtomScale = 1.08,
    .attentionEndsScale = 1.58,
    .loneWaveLoss = 0.122,
    .diagonalCost = 0.768,
    .causalPrefetchCost = 0.0381,
    .registerDoubt = 0.0928,
    .pressedRegisters = 0.936,
    .spillMargin = 14.7,
    .spillCost = 0.105,
};

} // namespace rocmlir
