// A quartered product whose two LDS buffers are refilled in parts, so that copies flow all the time
// and each has more than an iteration to arrive. With X0 and X1 the halves of one operand, if
// possible the larger, Y the other, "|" a barrier and "&" stages that are interleaved:
//
//   | read X0(i), Y(i) & copy X0(i+1), X1(i+1) & mma | read X1(i) & copy Y(i+2) & mma
//
// Y stays in registers through both phases.

#pragma once

#include "StageTimes.h"

namespace rocmlir {

/// `reads` are those of X0, Y0, Y1 and X1 for each slice. `mmas` are in the same order as in any
/// quartered product, but run in another. `a` is for X and for all scales, and `b` for Y.
ProductTimes getTwoPhaseTimes(int slices);

/// Scales of several steps are read in the first phase. Their one buffer is refilled in the second,
/// which then needs no barrier of its own.
struct TwoPhaseScaleTimes {
  int lastRead;
  StageTime refill;
};
TwoPhaseScaleTimes getTwoPhaseScaleTimes(int slices);

} // namespace rocmlir
