// The body of an elementwise linalg.generic.

#pragma once

#include "ScalarGraph.h"

#include "rocmlir/Frontend/MigraphxToRock.h"

#include "mlir/IR/Builders.h"

namespace rocmlir::frontend {

/// Rock's buffers and MLIR's arithmetic have no signs.
mlir::Type getSignlessType(mlir::Type type);

/// The type that arithmetic on `type` is written in. Kernels widen f16 and bf16 by themselves; a
/// reference on the host has to say so.
mlir::Type getComputeType(mlir::Type type, FunctionKind kind);

/// Spells out saturation, and makes a softmax give zeros for a row of minus infinity.
Scalar legalize(ScalarGraph &graph, Scalar value);

/// Computes a legalized `value` as `resultType` at the current index of `shape`. `scalars` holds a
/// value for each of its Read nodes.
mlir::Value emitScalars(mlir::OpBuilder &builder, mlir::Location loc, Scalar value,
                        llvm::DenseMap<Scalar, mlir::Value> scalars, llvm::ArrayRef<int64_t> shape,
                        mlir::Type resultType, FunctionKind kind);

} // namespace rocmlir::frontend
