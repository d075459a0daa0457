// Moves rotary embeddings, x * cosines + Swap(x) * sines, from behind the views that cut Q and K
// out of a projection to before them. The projection's GEMM then applies them in its epilogue.

#pragma once

#include "Import.h"

namespace rocmlir::model {

/// `asked` is as for chooseFormats.
void rotateInProjections(ImportedModel &model, Type asked);

} // namespace rocmlir::model
