// Waves that split each tile of keys, and meet only after the loop.
//
// In between, a share's rows count as queries of their own: m queries with s shares of n keys are a
// stacked tile of s m by n / s, whose rows stay in their waves. That is another name for the same
// registers. With one share, everything here returns what it is given.

#pragma once

#include "TileBuilder.h"
#include "lib/Compiler/Planner/Plan.h"

namespace rocmlir {

class KeyShares {
public:
  KeyShares(const Chip &chip, const Plan &plan);

  bool areSeveral() const { return count > 1; }
  const Layout &stackedScores() const { return stacked; }
  mlir::Value stackScores(TileBuilder &builder, mlir::Value scores) const;
  mlir::Value unstackScores(TileBuilder &builder, mlir::Value scores) const;
  /// Reads each wave's own keys of the values, by `read`, as an operand of layout `operand`.
  mlir::Value readValues(TileBuilder &builder, const Layout &operand,
                         llvm::function_ref<mlir::Value(const Layout &)> read) const;

  /// Gives each row of a stacked column what all shares of its query hold together.
  mlir::Value combine(TileBuilder &builder, mlir::Value column,
                      mlir::rock::ReduceMethod method) const;
  /// Of a stacked column on which the shares agree.
  mlir::Value unstackColumn(TileBuilder &builder, mlir::Value column) const;
  /// The sum of the shares of a stacked tile, with runs of `run` columns in a thread.
  mlir::Value addUp(TileBuilder &builder, mlir::Value tile, int64_t run) const;

private:
  /// Turns the digits that number the shares into those of `axis` from `stride` on.
  Layout placeShares(const Layout &layout, int axis, int64_t stride) const;

  int64_t count, lanes, queries, threads;
  Layout real, stacked;
};

} // namespace rocmlir
