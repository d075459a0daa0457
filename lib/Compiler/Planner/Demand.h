// What one iteration of one workgroup asks of each resource, counted from its plan.

#pragma once

#include "Plan.h"
#include "Weights.h"

namespace rocmlir {

struct Demand {
  /// Cycles of one wave on its SIMD's units.
  double matrix = 0, vector = 0;
  /// The matrix instructions that it issues, and those that reach memory or LDS.
  double matrixCount = 0, memoryCount = 0;
  /// Cycles of the compute unit's LDS.
  double lds = 0;
  /// The operands' bytes, and the traffic from L2 that they and the bias cause.
  double operandBytes = 0, biasBytes = 0, traffic = 0;
  /// The cache lines that a copier asks for.
  double boxLines = 0;
  /// Those of the operands' bytes that a cluster shares.
  double sharedBytes = 0;
  double barriers = 0;
  bool stagesInRegisters = false;
};

Demand countDemand(const KernelProblem &problem, const Plan &plan, const CostWeights &weights);

} // namespace rocmlir
