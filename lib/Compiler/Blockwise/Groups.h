// Shares a grouped GEMM out among workgroups, whose number is fixed before the sizes are known.
//
// Each group is cut into tiles of its own, and the tiles are numbered group after group. Every wave
// sums up the sizes for itself, a few in each lane, and so finds the tile that has its workgroup's
// number. Rows that no group has come last, as one more group. Workgroups beyond those do nothing.

#pragma once

#include "Recipe.h"

namespace rocmlir {

/// What one workgroup of a GEMM computes.
struct GemmTile {
  /// `matrixB` is the batch of B.
  Expr batch, matrixB, split, firstRow, firstColumn;
  /// How many of the tile's rows belong to its group, if there are groups.
  std::optional<Expr> rows;
};

struct GroupedTile {
  GemmTile tile;
  /// The number of groups for rows that are in none.
  Expr group;
  /// Each an i1: whether the workgroup has rows at all, and whether those are in a group.
  mlir::Value hasRows, hasGroup;
};

/// Workgroups walk down `bandHeight` tiles of a group before they move right.
GroupedTile locateGroupedTile(TileBuilder &builder, const RecipeContext &context, mlir::Value sizes,
                              int64_t bandHeight);

} // namespace rocmlir
