// Chooses the tile that a workgroup takes, and the values that it keeps in LDS.

#pragma once

#include "Footprint.h"

#include "lib/Compiler/Common/Views.h"
#include "mlir/Rock/GraphOps.h"
#include "rocmlir/Core/Target.h"

#include <set>

namespace rocmlir {

inline constexpr int64_t loopThreads = 256, mostLoopWorkgroups = UINT32_MAX / loopThreads;
/// A value without a table is written out once for each use, and its operands likewise.
inline constexpr int64_t mostLoopOps = 1 << 16;

using TableKey = std::pair<mlir::Operation *, Footprint>;

/// For outputs of one shape. Variable i numbers the workgroup's tile along axis i.
struct LoopPlan {
  llvm::SmallVector<int64_t> tile, tiles;
  std::set<TableKey> tables;
  int64_t ldsBytes = 0, ops = 0;
  /// Roughly the instructions of one thread.
  double steps = 0;

  Footprint getTile() const;
};

/// `outputs` have one shape, and only plain reductions behind them.
LoopPlan planLoops(llvm::ArrayRef<mlir::rock::OutputOp> outputs, const Chip &chip);

/// An odd multiple of 16, so that rock-allocate-lds leaves no gaps between tables.
int64_t countTableBytes(mlir::Value value, const Footprint &footprint);
/// The elements along its axis that an index can reach.
int64_t countGatherable(mlir::rock::GatherOp op);

} // namespace rocmlir
