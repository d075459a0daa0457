// What the integer arguments of a kernel may hold, for callers that can check them before a launch.

#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace rocmlir {

/// A JSON list with an object for each argument whose range is known; docs/commands.md has the
/// fields. The module needs one kernel, in the rock or the migraphx dialect.
mlir::FailureOr<std::string> listIndexRanges(mlir::ModuleOp module);

} // namespace rocmlir
