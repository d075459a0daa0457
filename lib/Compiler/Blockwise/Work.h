// The one source of work for all recipes: which tiles a workgroup computes, and what becomes of
// their results. A workgroup has one tile of a fixed grid (Work.cpp), of a grid of run-time
// sizes (SizedWork.cpp) or of a group (Groups.cpp), or all the tiles of some sums (SumWalk.cpp).

#pragma once

#include "Recipe.h"

namespace rocmlir {

/// Writes the whole program of a workgroup. Its loops are sequential and hold no barriers.
void forEachWork(TileBuilder &builder, const RecipeContext &context, TileRecipe recipe);

// What the sources share.

/// A number for this workgroup such that neighbouring numbers run on one chiplet, and so share its
/// cache. Hardware deals workgroups out to the chiplets in turn. In a persistent grid this opens
/// the loop over the numbers that the workgroup stands for, and leaves `builder` inside it.
Expr getChipletLocalId(TileBuilder &builder, const RecipeContext &context);

/// The same number where each of `heads` has `tiles` workgroups, of which the first take longest.
/// The heads of the last rounds take turns, so that all their long tiles start before any short
/// one, and a compute unit that had a long tile gets a short one. Earlier heads keep their tiles
/// together for the sake of the cache.
mlir::Value orderLongestFirst(TileBuilder &builder, const RecipeContext &context, mlir::Value heads,
                              mlir::Value tiles);

/// The digits of `id` in `shape`, each as a symbol of its own.
std::vector<Expr> splitId(TileBuilder &builder, const Expr &id, llvm::ArrayRef<int64_t> shape);

/// Tells the builder the kernel's run-time sizes.
void readSizes(TileBuilder &builder, const RecipeContext &context);
/// Ends a workgroup that has no tile.
Work locateSizedWork(TileBuilder &builder, const RecipeContext &context, int64_t bandHeight);

struct GroupedWork {
  Work work;
  /// An i1: whether the workgroup has rows at all.
  mlir::Value hasRows;
};
/// Workgroups walk down `bandHeight` tiles of a group before they move right.
GroupedWork locateGroupedWork(TileBuilder &builder, const RecipeContext &context,
                              int64_t bandHeight);

/// For a problem that has `wholeSums`; Planner/WholeSums.h says when and why.
void walkWholeSums(TileBuilder &builder, const RecipeContext &context, TileRecipe recipe);

} // namespace rocmlir
