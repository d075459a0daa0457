// Written by benchmarks/planner; docs/planner.md says how.

#pragma once

#include "Weights.h"

namespace rocmlir {

constexpr RegisterWeights fittedRegisterWeights{
    .spare = 30.3,
    .perSum = 1.2,
    .perScore = 1.03,
    .perLoad = 0.979,
    .perOperand = 0.711,
    .narrowAtom = 13.6,
    .oddThreads = 24.8,
    .perTransposed = 0.519,
    .perOddTransposed = 4.26,
    .perDequantized = 2.88,
    .perScale = 7.73,
};

constexpr CostWeights fittedCostWeights{
    .sharpness = 2.54,
    .partialLinePower = 1.11,
    .loadInstructions = 5.75,
    .biasTraffic = 1.35,
    .dequantizeScale = 0.733,
    .issueShare = 1.7,
    .exposedSerial = 1.27,
    .attentionExposed = 1.47,
    .siblingShare = 0.46,
    .ldsExposedOverlapped = 0.101,
    .ldsExposedSingleBuffer = 0.328,
    .barrierCycles = 140,
    .singleBufferLoadWindow = 0.679,
    .missLatency = 0.613,
    .missSlowdown = 0.49,
    .missScale = 0.54,
    .memoryScale = 0.351,
    .powerScale = 1.48,
    .partlyDirectScale = 1.12,
    .wideAtomScale = 1.12,
    .oddWavesScale = 1.04,
    .loneWaveLoss = 0.124,
    .storeCost = 1.08,
    .causalHeadStart = 0.645,
    .diagonalCost = 1.11,
    .registerDoubt = 0.0872,
    .pressedRegisters = 0.804,
};

} // namespace rocmlir
