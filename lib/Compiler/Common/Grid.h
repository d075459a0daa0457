// A kernel's grid_size is a number, or an affine map of its i32 arguments in their order:
// `affine_map<()[rows] -> (rows ceildiv 64)>`.

#pragma once

#include "rocmlir/Runtime/Formula.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"

namespace rocmlir {

/// Nothing unless `grid` is such a map, and fits `signature`.
std::optional<Formula> readGridFormula(mlir::Attribute grid, mlir::FunctionType signature);

/// `expr` with the argument at positions[i] for symbol i. Nothing if it divides by less than 1.
std::optional<Formula> makeFormula(mlir::AffineExpr expr, llvm::ArrayRef<int64_t> positions);

} // namespace rocmlir
