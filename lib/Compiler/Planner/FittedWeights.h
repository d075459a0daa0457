// Written by benchmarks/planner; docs/planner.md says how.

#pragma once

#include "Weights.h"

namespace rocmlir {

constexpr RegisterWeights fittedGemmRegisterWeights{
    .spare = 30.7,
    .perSum = 1.17,
    .perOperand = 0.464,
    .narrowAtom = 10.9,
    .perTransposed = 0.235,
    .perOddTransposed = 1.18,
    .perDequantized = 2.57,
    .perScale = 9.84,
};

constexpr CostWeights fittedGemmCostWeights{
    .sharpness = 2.07,
    .partialLinePower = 0.979,
    .loadInstructions = 6.9,
    .issueShare = 1.43,
    .exposedQuartered = 1.3,
    .siblingShare = 0.242,
    .ldsExposedSingleBuffer = 0.843,
    .ldsScale = 1.14,
    .barrierCycles = 79.8,
    .serialReadCycles = 65.5,
    .directWindow = 0.646,
    .missLatency = 0.526,
    .missSlowdown = 0.197,
    .powerScale = 1.87,
    .partlyDirectScale = 1.12,
    .wideAtomScale = 1.03,
    .directScale = 1.07,
    .serialScale = 1.04,
    .startCycles = 738,
    .startLatencies = 2.97,
    .sumCycles = 19.4,
    .storeCost = 1.6,
    .mergeCycles = 13400,
    .mergeBytesScale = 3,
    .loneWaveLoss = 0.286,
    .registerDoubt = 0.0731,
    .pressedRegisters = 1.06,
    .spillMargin = 20.2,
    .spillCost = 0.132,
};

constexpr RegisterWeights fittedAttentionRegisterWeights{
    .spare = 9.35,
    .perMaskedScore = 0.202,
    .perOperand = 1.45,
    .narrowAtom = 8.06,
    .oddThreads = 33.6,
};

constexpr CostWeights fittedAttentionCostWeights{
    .sharpness = 2.89,
    .loadInstructions = 4.14,
    .issueShare = 1.99,
    .ldsExposedSingleBuffer = 0.659,
    .ldsScale = 1.04,
    .barrierCycles = 72.8,
    .directWindow = 0.558,
    .missLatency = 0.701,
    .missSlowdown = 0.378,
    .memoryScale = 1.19,
    .powerScale = 1.13,
    .partlyDirectScale = 1.07,
    .wideAtomScale = 1.09,
    .directScale = 0.995,
    .serialScale = 1.12,
    .startCycles = 609,
    .startLatencies = 11.4,
    .sumCycles = 67.4,
    .storeCost = 4.34,
    .mergeCycles = 8730,
    .mergeBytesScale = 2.34,
    .attentionEndsScale = 0.821,
    .causalHeadStart = 0.628,
    .diagonalCost = 0.822,
    .causalPrefetchCost = 0.049,
    .registerDoubt = 0.0492,
    .pressedRegisters = 1.21,
    .spillMargin = 29.6,
    .spillCost = 0.0516,
};

} // namespace rocmlir
