#include "TileBox.h"

using namespace mlir;
using namespace rocmlir;

std::optional<Box> rocmlir::findTileBox(AffineMap view, ArrayRef<int64_t> bounds,
                                        const SharedLayout &shared, int64_t grain) {
  SmallVector<Expr> inputs;
  for (int64_t extent : llvm::concat<const int64_t>(shared.shape, bounds))
    inputs.push_back(Expr::variable(inputs.size(), extent));
  View flat = rock::decode(view, 1, inputs);
  int along = shared.contiguousAxis;
  return shared.shape[1 - along] == 1 ? findLine(flat, along, grain)
                                      : findBox(flat, 1 - along, along, grain);
}
