// Rewrites the buffer ops of a kernel as a graph of tensor values.

#pragma once

#include "Memory.h"

#include "rocmlir/Core/Convolution.h"
#include "rocmlir/Core/Target.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace rocmlir {

class Raiser {
public:
  Raiser(mlir::ImplicitLocOpBuilder &builder, const Chip &chip)
      : memory(builder), builder(builder), chip(chip) {}

  /// Emits the values for the ops of `block`, which stay where they are.
  mlir::LogicalResult raise(mlir::Block &block);

  Memory memory;

private:
  mlir::LogicalResult raise(mlir::Operation *op);
  mlir::LogicalResult raiseView(mlir::Operation *op);
  mlir::LogicalResult raise(mlir::rock::GatherOp op);
  mlir::LogicalResult raise(mlir::rock::RowGroupsOp op);
  mlir::LogicalResult raise(mlir::rock::ReduceOp op);

  // Elementwise.cpp
  mlir::LogicalResult raise(mlir::linalg::LinalgOp op);

  // Products.cpp
  struct Operand {
    mlir::Value tensor;
    mlir::Type declared;
  };
  mlir::LogicalResult raise(mlir::rock::GemmOp op);
  mlir::LogicalResult raise(mlir::rock::AttentionOp op);
  mlir::LogicalResult raise(mlir::rock::GemmElementwiseGemmOp op);
  mlir::LogicalResult raiseConvolution(mlir::Operation *op);
  mlir::Value sumTaps(const Convolution &convolution, Operand data, Operand filter);
  /// As a batch of matrices, its last two axes exchanged if `swap`.
  Operand readMatrices(mlir::Value memref, bool swap);
  mlir::LogicalResult writeMatrices(mlir::Value tensor, mlir::Value memref, bool swap,
                                    mlir::rock::StoreMethod method);
  mlir::LogicalResult writeSums(mlir::Value sums, mlir::Value memref, const Reindexing &through,
                                mlir::rock::StoreMethod method = mlir::rock::StoreMethod::Set);
  /// Widens operands for which the chip has no instruction.
  void matchAtom(Operand &a, Operand &b, bool useMatrixUnit);
  mlir::rock::GridwiseAttentionOp createTwoProducts(Operand queries, Operand keys, Operand values,
                                                    int64_t splits, mlir::Block *scores,
                                                    mlir::ValueRange otherIns);

  mlir::ImplicitLocOpBuilder &builder;
  const Chip &chip;
};

/// The problem of a root op as tuning keys spell it.
std::string spellProblem(mlir::Operation *product);

} // namespace rocmlir
