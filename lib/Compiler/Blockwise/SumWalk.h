// Runs a recipe over all the tiles that a sum has; Tuning/WholeSums.h says when and why.

#pragma once

#include "Recipe.h"

namespace rocmlir {

/// Takes `tile`, which holds the product's result `root` at `position`.
using ResultSink = llvm::function_ref<void(TileBuilder &builder, mlir::Value root, mlir::Value tile,
                                           const View &position)>;

/// Computes the tile that starts at the given batch, row and column.
using TileRecipe =
    llvm::function_ref<void(TileBuilder &builder, llvm::ArrayRef<Expr> start, ResultSink sink)>;

/// The whole program of a workgroup, for a problem that has `wholeSums`.
void buildWholeSums(TileBuilder &builder, const RecipeContext &context, TileRecipe recipe);

} // namespace rocmlir
