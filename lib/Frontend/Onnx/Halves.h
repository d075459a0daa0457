// Models spell a rotary embedding by cutting rows into halves, computing on those, and joining the
// results. This gives the same from the whole rows and from a Swap of them, which need no gather.

#pragma once

#include "TensorGraph.h"

namespace rocmlir::model {

/// The concatenation of `parts` along `axis`, or null if they are no such halves. The even and the
/// odd elements of a row count as halves too, if they are joined along a new last axis.
Value joinHalves(TensorGraph &graph, const Values &parts, int64_t axis);

} // namespace rocmlir::model
