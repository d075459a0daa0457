// Prepares a GEMM whose fused ops combine its columns two by two, as a gated activation does.

#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rocmlir {

/// If the partners are not neighbours, renumbers the columns of B so that they are, and undoes that
/// by a view of the result. No data moves, and one thread then holds both columns of a pair.
void makePairedColumnsNeighbours(mlir::func::FuncOp kernel);

} // namespace rocmlir
