// Lets attention skip the keys that a band or a causal mask hides, and keeps that mask out of
// memory. The mask is judged by its values at each distance, however the model spells it.
//
// A finite mask hides a key only beside one that is far more visible. A query with no such key
// near it, as deep in the padding, spreads its weight over all keys. So the device finds the first
// such query of each sequence, and from there on nothing is skipped.

#pragma once

#include "Import.h"

namespace rocmlir::model {

void skipOutsideBands(ImportedModel &model);

} // namespace rocmlir::model
