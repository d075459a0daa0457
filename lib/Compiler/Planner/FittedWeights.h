// Written by benchmarks/planner; docs/planner.md says how.

#pragma once

#include "Weights.h"

namespace rocmlir {

constexpr RegisterWeights fittedGemmRegisterWeights{
    .spare = 30.7,
    .perSum = 1.17,
    .perOperand = 0.464,
    .narrowAtom = 10.9,
    .perTransposed = 0.234,
    .perOddTransposed = 1.21,
    .perDequantized = 2.57,
    .perScale = 9.84,
};

constexpr CostWeights fittedGemmCostWeights{
    .sharpness = 2.02,
    .partialLinePower = 0.992,
    .loadInstructions = 5.58,
    .issueShare = 1.42,
    .exposedQuartered = 1.01,
    .siblingShare = 0.285,
    .ldsExposedOverlapped = 0.0881,
    .ldsExposedSingleBuffer = 0.603,
    .ldsScale = 1.08,
    .barrierCycles = 122,
    .serialReadCycles = 70.3,
    .directWindow = 0.607,
    .missLatency = 0.432,
    .missSlowdown = 0.21,
    .powerScale = 1.88,
    .partlyDirectScale = 1.09,
    .wideAtomScale = 1.03,
    .startLatencies = 3.15,
    .sumCycles = 25,
    .storeCost = 1.42,
    .mergeCycles = 13000,
    .mergeBytesScale = 2.88,
    .loneWaveLoss = 0.246,
    .registerDoubt = 0.0559,
    .pressedRegisters = 1.05,
    .spillMargin = 21.9,
    .spillCost = 0.146,
};

constexpr RegisterWeights fittedAttentionRegisterWeights{
    .spare = 11.9,
    .perOperand = 1.44,
    .narrowAtom = 8.02,
    .oddThreads = 35.3,
    .perTransposed = 0.136,
};

constexpr CostWeights fittedAttentionCostWeights{
    .sharpness = 2.5,
    .loadInstructions = 3.65,
    .splitKeysBarriers = 3.72,
    .issueShare = 1.37,
    .ldsExposedOverlapped = 0.256,
    .ldsExposedSingleBuffer = 0.596,
    .barrierCycles = 89,
    .serialReadCycles = 591,
    .directWindow = 0.596,
    .missLatency = 0.559,
    .memoryScale = 1.21,
    .powerScale = 0.985,
    .partlyDirectScale = 1.09,
    .wideAtomScale = 1.03,
    .startCycles = 634,
    .startLatencies = 10.9,
    .sumCycles = 36,
    .storeCost = 6.5,
    .mergeCycles = 8980,
    .attentionEndsScale = 0.881,
    .diagonalCost = 0.613,
    .causalPrefetchCost = 0.0344,
    .registerDoubt = 0.1,
    .pressedRegisters = 1.12,
    .spillMargin = 32.6,
    .spillCost = 0.0581,
};

} // namespace rocmlir
