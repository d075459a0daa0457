// A softmax is the same whatever is added to a whole row, so a model's own care against overflow
// need not be computed.

#pragma once

#include "Masks.h"

namespace rocmlir::frontend {

/// `scores` without the addends that come from a reduction and are the same for all keys of a row.
Scalar dropRowShifts(ScalarGraph &graph, Scalar scores, ScoreShape shape);

} // namespace rocmlir::frontend
