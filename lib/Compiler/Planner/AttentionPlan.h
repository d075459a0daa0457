// What follows from a plan of attention, for its recipe and for the estimates.

#pragma once

#include "Plan.h"

namespace rocmlir {

/// As planAttention, but with padding and with shares of the keys, which take more room to be
/// faster.
Status planRoomyAttention(const KernelProblem &problem, Plan &plan);

/// Into how many shares the waves split each tile of keys, if each share has a softmax and an
/// output of its own until the loop ends; else 1. The second product has the rows of all shares.
inline int64_t countKeyShares(const Plan &plan) {
  return plan.products.size() > 1 ? plan.products.back().tiling.m / plan.config.m : 1;
}

/// Whether folded heads take turns from row to row, so that a tile spans little of a mask's
/// diagonal. Otherwise one head's queries follow each other.
bool interleavesHeads(const KernelProblem &problem);

/// Whether tiles differ in length, and the grid is ordered for that; see orderLongestFirst.
bool startsLongTilesFirst(const KernelProblem &problem, const Plan &plan);

/// Under a causal mask, rows that a ragged length leaves idle cost least in the second tile, which
/// is short. So all tiles but the first move up, and each then sees this many fewer tiles of keys.
int64_t countKeyTilesSaved(const KernelProblem &problem, const Plan &plan);

/// Whether the softmax's sums are best made by a product with ones, which spares the vector unit.
bool prefersSumsByProduct(const KernelProblem &problem, const Plan &plan);

/// Whether the LDS leaves each wave a SIMD of its own. LLVM then keeps what exceeds a wave's usual
/// registers in the other half, and not in memory.
bool hasSimdToItself(const Chip &chip, const Plan &plan);

/// Whether the tiles leave so few registers that operands must be read from LDS just before use.
bool isShortOfRegisters(const KernelProblem &problem, const Plan &plan);

} // namespace rocmlir
