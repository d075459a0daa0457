// Which keys a tile of queries can see. Masks are conditions on coordinates; bounding them over
// the tile gives the key tiles to visit and tells which of those need masking at all.

#pragma once

#include "TileBuilder.h"

namespace rocmlir {

class KeyRange {
public:
  KeyRange(int64_t keys, int64_t keysPerTile) : keys(keys), keysPerTile(keysPerTile) {}

  /// The limits may depend on tile coordinate 0, the query.
  void hideAfter(const Expr &last) { lasts.push_back(last); }
  void hideBefore(const Expr &first) { firsts.push_back(first); }

  /// No query that exists sees past the last key, so scores need no mask for that.
  void trustLimits() { limitsHideEnd = true; }

  /// Returns the number of tiles that share `split` of `splits` visits. It is at least 1, since a
  /// pipelined loop needs that; a tile that should not be visited is masked whole.
  mlir::Value countSteps(TileBuilder &builder, const Expr &split, int64_t splits);
  /// The tile of step `step`.
  Expr tileAt(TileBuilder &builder, mlir::Value step) const;

  /// The conditions under which the key at tile coordinate 1 of `tile` is visible.
  View visible(const Expr &tile) const;
  /// Those of them that do not depend on the query, and that the key is not before every query's
  /// window, for a tile whose keys run along `keyAxis`.
  View visibleToSome(const Expr &tile, int keyAxis) const;
  /// Whether some point of the tile is hidden, as an i1; null if none ever is.
  mlir::Value needsMask(TileBuilder &builder, const Expr &tile) const;

private:
  Expr keyIn(const Expr &tile) const {
    return tile * keysPerTile + Symbols::coordinate(1, keysPerTile);
  }
  int64_t tiles() const { return llvm::divideCeil(keys, keysPerTile); }

  int64_t keys, keysPerTile;
  std::vector<Expr> lasts, firsts;
  bool limitsHideEnd = false;
  mlir::Value firstTile;
  /// Negative if this split has no tile.
  std::optional<Expr> hasTiles;
};

} // namespace rocmlir
