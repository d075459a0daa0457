// Matrix units multiply signed bytes. A product with unsigned ones is exactly a sum of a few such
// terms, so the summed axis is repeated once for each.

#pragma once

#include "ScalarGraph.h"

namespace rocmlir::frontend {

/// An operand of a product, seen as [outer, depth, inner].
struct Factor {
  Scalar &value;
  int64_t outer, inner;
};

/// Makes both factors signed if they are bytes. Returns their new depth.
int64_t makeBytesSigned(ScalarGraph &graph, Factor left, Factor right, int64_t depth);

} // namespace rocmlir::frontend
