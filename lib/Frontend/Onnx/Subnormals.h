// Finds the values whose subnormals matter once they are stored in f16. gfx90a's matrix unit reads
// those as zero unless a kernel takes care, which costs time that ordinary activations need not
// pay.

#pragma once

#include "Bounds.h"
#include "Partition.h"

namespace rocmlir::model {

/// The computed values that may be small throughout, or in most of a row.
std::set<Value> findTiny(const Uses &uses, const Partition &cut, Bounds &bounds);

/// Whether the elements that are subnormal in f16 add up to more than the rounding of the others.
bool dependsOnSubnormals(const Tensor &tensor);

} // namespace rocmlir::model
