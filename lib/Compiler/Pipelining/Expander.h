// Rewrites a scheduled loop as a prologue, a steady loop and an epilogue.

#pragma once

#include "mlir/Rock/TileOps.h"
#include "rocmlir/Core/Schedule.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"

namespace rocmlir {

struct ScheduledLoop {
  /// Counts up by 1 from a constant. If its trip count is unknown, that is at least 1.
  mlir::scf::ForOp loop;
  std::optional<int64_t> trips;
  llvm::SmallVector<mlir::rock::StageOp> stages;
  std::vector<StageTime> times;
  std::vector<int> order;
  /// The rock.alloc buffers that need more than one copy.
  llvm::MapVector<mlir::Value, int> copies;
  /// Steps in the steady loop's body. With a multiple of every number of copies, slots are
  /// constant.
  int unroll = 1;
  bool marksClusters = false, keepsStages = false;
};

/// Fails if the trip count is unknown and the stages cannot make do with a single iteration.
mlir::LogicalResult expandLoop(ScheduledLoop scheduled);

} // namespace rocmlir
