// The reductions of inputs that a GEMM's epilogue needs for each row. The threads of a workgroup
// share them out, and then exchange the results.

#pragma once

#include "Recipe.h"

namespace rocmlir {

/// For the product's `tile` at `position`. What `early` builds comes before the product. Moves
/// `loads`, the builder of the epilogue's loads, ahead of the barriers that this adds to `late`.
void provideRowReductions(TileBuilder &early, TileBuilder &loads, TileBuilder &late,
                          const RecipeContext &context, mlir::Value tile, const View &position,
                          Materializer &epilogue);

} // namespace rocmlir
