// How a kernel without a product sees its values as rows.

#pragma once

#include "lib/Compiler/Common/Paths.h"

namespace rocmlir {

/// How to see `value` as rows, so that every reduction behind it
/// gives one number a row. Nothing if no axis will do.
struct RowMapping {
  int64_t rows, columns;
  /// The value's axis that the columns run along; -1 if it has one element a row.
  int axis;

  View positionIn(llvm::ArrayRef<int64_t> shape, const Expr &row, const Expr &column) const;
};
std::optional<RowMapping> mapToRows(mlir::Value value);

/// Calls `visit` with each reduction behind `value` and the position of its source, whose reduced
/// coordinate is variable 1. False if a reduction's result changes with variable 1.
bool forEachReduction(mlir::Value value, const View &position,
                      llvm::function_ref<void(mlir::rock::GridwiseReduceOp, const View &)> visit);

} // namespace rocmlir
