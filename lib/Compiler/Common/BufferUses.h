// Which allocations an op reads and writes, seen through views.

#pragma once

#include "mlir/Rock/TileOps.h"

namespace rocmlir {

struct BufferUse {
  /// The innermost op that has the effect, and its operand.
  mlir::Operation *op;
  mlir::Value memref;
  bool reads, writes;
};

/// The uses by `op` and by the ops inside it.
llvm::SmallVector<BufferUse> findBufferUses(mlir::Operation *op);

/// The allocations or arguments that `memref` may be a view of. `indexOf` gives the value of a
/// rock.extract_multibuffer's index where it is known.
llvm::SmallVector<mlir::Value>
findRoots(mlir::Value memref,
          llvm::function_ref<std::optional<int64_t>(mlir::Value)> indexOf = nullptr);

} // namespace rocmlir
