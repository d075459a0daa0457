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
    .sharpness = 2.02,
    .partialLinePower = 0.976,
    .loadInstructions = 5.55,
    .issueShare = 1.44,
    .exposedQuartered = 1.12,
    .siblingShare = 0.262,
    .ldsExposedOverlapped = 0.0964,
    .ldsExposedSingleBuffer = 0.683,
    .ldsScale = 1.08,
    .barrierCycles = 104,
    .directWindow = 0.613,
    .missLatency = 0.424,
    .missSlowdown = 0.196,
    .powerScale = 1.86,
    .partlyDirectScale = 1.09,
    .wideAtomScale = 1.03,
    .sumCycles = 26,
    .storeCost = 1.6,
    .mergeCycles = 13000,
    .mergeBytesScale = 2.86,
    .loneWaveLoss = 0.264,
    .registerDoubt = 0.0736,
    .pressedRegisters = 1.05,
    .spillMargin = 17,
    .spillCost = 0.122,
};

constexpr RegisterWeights fittedAttentionRegisterWeights{
    .spare = 9.35,
    .perMaskedScore = 0.202,
    .perOperand = 1.45,
    .narrowAtom = 8.06,
    .oddThreads = 33.6,
};

constexpr CostWeights fittedAttentionCostWeights{
    .sharpness = 2.21,
    .loadInstructions = 5.33,
    .issueShare = 1.63,
    .ldsExposedSingleBuffer = 0.613,
    .ldsScale = 1.02,
    .barrierCycles = 88,
    .serialReadCycles = 700,
    .directWindow = 0.566,
    .missLatency = 0.607,
    .missSlowdown = 0.276,
    .memoryScale = 1.3,
    .powerScale = 1.07,
    .partlyDirectScale = 1.07,
    .wideAtomScale = 1.09,
    .startCycles = 3690,
    .sumCycles = 53.8,
    .storeCost = 3.82,
    .mergeCycles = 9830,
    .mergeBytesScale = 2.58,
    .diagonalCost = 0.874,
    .causalPrefetchCost = 0.0483,
    .registerDoubt = 0.0751,
    .pressedRegisters = 1.15,
    .spillMargin = 21.3,
    .spillCost = 0.0457,
};

} // namespace rocmlir
