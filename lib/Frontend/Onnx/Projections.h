// Merges the products of one value with several weights, such as Q, K and V, into one GEMM.

#pragma once

#include "Import.h"

namespace rocmlir::model {

/// Biases, and the scales and limits of a quantised model, join the merged product.
void mergeProjections(ImportedModel &model);

} // namespace rocmlir::model
