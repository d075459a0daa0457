// The graph that turns a workspace of parts back into a product's results.

#pragma once

#include "lib/Compiler/Common/Views.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rocmlir {

/// How the parts lie in the workspace: row-major, as batch by parts by rows by `pitch`.
struct PartsLayout {
  int64_t batch, parts, rows, columns;
  /// In attention each row is followed by its two terms; see rock.gridwise_attention.
  bool hasTerms;

  int64_t firstTerm() const { return llvm::alignTo(columns, 4); }
  int64_t pitch() const { return hasTerms ? firstTerm() + 4 : columns; }
  /// `matrix` is the batch times `parts`, plus the part.
  Expr locate(const Expr &matrix, const Expr &row, const Expr &column) const {
    return (matrix * rows + row) * pitch() + column;
  }
};

/// Replaces the product of `kernel`, which then is a kernel of rows with the same outputs. One
/// thread adds all the parts of an element, unless it `spreadsParts` over several.
void mergeInsteadOfMultiplying(mlir::func::FuncOp kernel, mlir::Value workspace,
                               const PartsLayout &layout, bool spreadsParts);

} // namespace rocmlir
