// Finds LDS accesses that different waves could make in the wrong order.
//
// The function is run abstractly: loops go round until every buffer has been through all its slots,
// and an access is the bytes of the allocation that it touches, so reused space needs no rule of
// its own. An access stays pending until a barrier. A direct copy is in flight until a wait covers
// it, and pending from then on. Wherever the slot or the trip count is unknown, more is assumed.

#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rocmlir {

/// On an scf.for or scf.if that all threads of a workgroup run alike, so that it may hold barriers.
inline constexpr llvm::StringLiteral uniformAttrName = "rock.uniform";

struct Hazard {
  mlir::Operation *earlier, *later;
  bool earlierWrites;
  /// If the earlier access is a copy in flight: what may stay in flight behind it.
  struct Wait {
    int copies = 0, instructions = 0;
  };
  std::optional<Wait> wait;
};

/// The first for which `counts(earlier, later)`, if that is given.
std::optional<Hazard>
findFirstHazard(mlir::func::FuncOp function,
                llvm::function_ref<bool(mlir::Operation *, mlir::Operation *)> counts = nullptr);

/// Adds barriers and waits until no hazard is left. Returns the barriers with their hazards.
std::vector<std::pair<mlir::Operation *, Hazard>> resolveHazards(mlir::func::FuncOp function);

} // namespace rocmlir
