// The CPU reference: what a kernel function should compute, and how far a right kernel may stray.
//
// It interprets the function as the user wrote it, in the rock or the migraphx dialect, and shares
// nothing with the compiler but the dialects' syntax. Values are doubles, so integers are exact up
// to 2^53. Each carries a bound on the error that f32 arithmetic and permitted roundings can cause,
// which becomes that element's tolerance; docs/testing.md gives the rules.

#pragma once

#include "rocmlir/Runtime/Package.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rocmlir {

/// One buffer for each argument, then each result, named by its number. Each has its type, its
/// shape, and a range if only some random values make sense, as for a sequence length. Results
/// are outputs. An argument whose earlier contents count has a seed, so that it is not poisoned.
Result<std::vector<PackageBuffer>> describeBuffers(mlir::func::FuncOp function);

/// Evaluates `function` on the contents of the package's buffers, which are those that
/// describeBuffers gave, and sets what every output must then hold. Of the package's one kernel it
/// looks only at the chip and the prefills.
Status addExpectations(mlir::func::FuncOp function, Package &package);

} // namespace rocmlir
