// The inputs of an epilogue or of attention's scores that a copier can bring, such as a bias, a
// residual or a mask.

#pragma once

#include "KernelProblem.h"
#include "lib/Compiler/Common/Paths.h"

namespace rocmlir {

/// Fills in `fusedInputs`. They only decide how much LDS is set aside: an input that is missing
/// here, or whose tile proves to be no box, is loaded by the waves that need it.
void findFusedInputs(mlir::func::FuncOp kernel, const Paths &paths, KernelProblem &problem);

} // namespace rocmlir
