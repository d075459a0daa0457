// The inputs of the region between two products.

#pragma once

#include "mlir/IR/Block.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Operation.h"

namespace mlir::rock {

/// Empty if `op` does not have the attribute.
inline ArrayRef<int64_t> getFirstGemmIndices(Operation *op) {
  auto indices = op->getAttrOfType<DenseI64ArrayAttr>("firstGemmIndices");
  return indices ? indices.asArrayRef() : ArrayRef<int64_t>();
}

struct RegionInputs {
  BlockArgument product;
  /// One for each of otherIns.
  SmallVector<BlockArgument> others;
};

inline RegionInputs getRegionInputs(Block &block) {
  ArrayRef<int64_t> indices = getFirstGemmIndices(block.getParentOp());
  RegionInputs inputs{block.getArgument(indices.empty() ? 0 : indices.front()),
                      llvm::to_vector(block.getArguments().drop_back())};
  llvm::erase(inputs.others, inputs.product);
  return inputs;
}

} // namespace mlir::rock
