// Between the layout and view algebra and the types and attributes that hold it in the IR.

#pragma once

#include "mlir/Rock/RockDialect.h"
#include "rocmlir/Core/SharedLayout.h"
#include "rocmlir/Core/View.h"

#include "mlir/IR/AffineMap.h"
#include "mlir/IR/BuiltinTypes.h"

namespace mlir::rock {

bool isTile(Type type);
RankedTensorType getTileType(const rocmlir::Layout &layout, Type element);
rocmlir::Layout getLayout(Type tile);
inline rocmlir::Layout getLayout(Value tile) { return getLayout(tile.getType()); }

SharedLayoutAttr encode(MLIRContext *context, const rocmlir::SharedLayout &shared);
rocmlir::SharedLayout decode(SharedLayoutAttr attr);

/// The first `dims` variables become the map's dimensions and the next `symbols` its symbols.
AffineMap encode(MLIRContext *context, const rocmlir::View &view, unsigned dims,
                 unsigned symbols = 0);
/// The view at `inputs`, one for each dimension and symbol. The first `coords` results are
/// coordinates and the others conditions. The map must pass `isLinearWithDivisions`.
rocmlir::View decode(AffineMap map, unsigned coords, ArrayRef<rocmlir::Expr> inputs);
/// Whether `map` multiplies only by constants and symbols, and divides only by positive constants.
bool isLinearWithDivisions(AffineMap map);

bool isLds(Type memref);
bool isPrivate(Type memref);
/// Elements of fewer than 8 bits are packed, except that i1 takes a byte.
int64_t getSizeInBytes(ShapedType type);

} // namespace mlir::rock
