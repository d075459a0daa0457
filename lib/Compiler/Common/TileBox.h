// The one test of whether a tile op's view is a box. Who writes the op and who lowers it must
// agree.

#pragma once

#include "mlir/Rock/TileOps.h"
#include "rocmlir/Core/Box.h"

namespace rocmlir {

/// In the box, the variables from 2 on are the view's symbols, which are below `bounds`.
std::optional<Box> findTileBox(mlir::AffineMap view, llvm::ArrayRef<int64_t> bounds,
                               const SharedLayout &shared, int64_t grain);

} // namespace rocmlir
