// Functions with run-time sizes; mlir/Rock/Sizes.h says how their types look.

#pragma once

#include "mlir/Rock/Sizes.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace rocmlir {

/// Works out which `?` of each kernel are the same size, and gives the sizes stand-ins.
mlir::LogicalResult closeShapes(mlir::ModuleOp module);
std::unique_ptr<mlir::Pass> createCloseShapesPass();

/// Makes `function` one of fixed sizes, with these values in place of the stand-ins.
mlir::LogicalResult fixSizes(mlir::func::FuncOp function, llvm::ArrayRef<int64_t> values);

/// A count of elements as a product of the sizes with these numbers.
struct SizeProduct {
  double coefficient = 1;
  llvm::SmallVector<int, 2> sizes;
};

/// Halves the largest limits until no product of stand-ins is above `mostElements`. False if the
/// likely sizes are too large for that.
bool fitLimits(mlir::rock::Sizes &sizes, llvm::ArrayRef<SizeProduct> products,
               int64_t mostElements);

/// What a size is limited to by default. One that is also a stride of rows gets the lower limit, so
/// that a tile spans less than 2 GiB.
constexpr int64_t usualSizeLimit = 1 << 24, usualStrideLimit = 1 << 19;

} // namespace rocmlir
