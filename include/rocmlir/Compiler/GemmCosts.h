// What the planner expects of a GEMM, for a graph compiler that decides what to fuse into it.

#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace rocmlir {

/// In cycles, at the likely sizes.
struct GemmCosts {
  /// What it loses if its sum cannot be split.
  double ofStayingWhole;
  /// Of one more launch, and of that launch reading and writing the result in 16 bits.
  double ofLaunch, ofPass;
};

/// `module` is as Queries.h takes it.
mlir::FailureOr<GemmCosts> estimateGemm(mlir::ModuleOp module);

} // namespace rocmlir
