// Hopper's accumulators deal each row out to four lanes, a 32-bit register at a time, so a plain
// store of 16-bit results fills half a memory sector. The four lanes first trade registers.

#pragma once

#include "Fragment.h"

#include "rocmlir/Core/Layout.h"

namespace rocmlir {

/// The layout in which each lane holds eight neighbours, if `layout` is dealt out in that way.
std::optional<Layout> transposeQuads(const Layout &layout, int64_t elementBytes);

/// Moves the elements of a tile in `layout` to their places in the transposed layout.
Fragment transposeQuads(mlir::ImplicitLocOpBuilder &builder, Packer &packer, const Layout &layout,
                        const Fragment &tile, mlir::Value threadId);

} // namespace rocmlir
