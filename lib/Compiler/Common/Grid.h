// A kernel's grid_size is a number, or an affine map of its i32 arguments in their order:
// `affine_map<()[rows] -> (rows ceildiv 64)>`.

#pragma once

#include "rocmlir/Runtime/Formula.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"

namespace rocmlir {

/// Nothing unless `grid` is such a map, and fits `signature`.
std::optional<Formula> readGridFormula(mlir::Attribute grid, mlir::FunctionType signature);

} // namespace rocmlir
