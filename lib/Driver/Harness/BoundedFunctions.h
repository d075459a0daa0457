// Turns copies of the function under test into ones that compute with bounded numbers.

#pragma once

#include "BoundedArithmetic.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rocmlir::host {

/// A function whose floats are bounded numbers. Its last argument is an f64 from -1 to 1: how far
/// to lean, within a number's bound, where the number decides a comparison or an integer.
struct BoundedFunction {
  mlir::func::FuncOp function;
  RoundingModel model;
  /// Whether leaning changes anything.
  bool hasDecisions = false;
};

/// `copies` are host functions: the first, and all that it calls. If one has an op that cannot
/// carry bounds, there is a warning and no result.
std::optional<BoundedFunction> makeBounded(llvm::ArrayRef<mlir::func::FuncOp> copies,
                                           bool hasRandomData);

} // namespace rocmlir::host
