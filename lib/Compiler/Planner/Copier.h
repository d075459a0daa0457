// What a schedule with a copier adds to a plan: how the registers and the LDS are shared out, and
// whether workgroups stay for further tiles.

#pragma once

#include "Plan.h"

namespace rocmlir {

/// Whether the tuning space should have such schedules.
bool suitsCopier(const KernelProblem &problem);
/// For a workgroup of `threads` that compute.
Status checkCopier(const KernelProblem &problem, int64_t threads);
/// The last step of such a plan.
Status planCopier(const KernelProblem &problem, Plan &plan);

/// How a tile of a result lies in LDS on its way out: one panel of it at a time. Nothing if its
/// rows are too short for that.
std::optional<SharedLayout> findSentPanel(const CopyAtom &atom, Point tile, int bits);
/// The buffers for such panels that fit in `ldsBytes`, and that the panels go round evenly.
int64_t countSendBuffers(const SharedLayout &panel, Point tile, int bits, int64_t ldsBytes);

/// The ring for a tile of a fused input, if boxes can fill one.
std::optional<Staging> stageInput(const CopyAtom &atom, Point tile, int bits, int64_t slots);
/// A GEMM has a whole tile's time to fill such a ring, and attention only a step's.
int64_t countInputSlots(const PerfConfig &config);

} // namespace rocmlir
