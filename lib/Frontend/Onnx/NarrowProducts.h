// Turns a graph that quantises and dequantises into one that multiplies in 8 bits.
//
// A value that is quantised only to be dequantised again saves nothing by being rounded. Between
// two products it keeps just its limits, which may stand for a ReLU. So attention runs in f16.

#pragma once

#include "Import.h"

namespace rocmlir::model {

void useNarrowProducts(ImportedModel &model);

} // namespace rocmlir::model
