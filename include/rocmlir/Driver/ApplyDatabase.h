// Gives kernels the perf_configs that a tuning database holds for them.

#pragma once

#include "rocmlir/Driver/Database.h"

#include "mlir/IR/BuiltinOps.h"

namespace rocmlir {

/// `module` is in the form that the highlevel stage leaves. A kernel keeps a perf_config or
/// schedule_version of its own, and keeps the default if no row applies to it; a row that is passed
/// over gives a warning. Returns how many kernels were given a perf_config.
mlir::FailureOr<int> applyTuningDatabase(mlir::ModuleOp module, const TuningDatabase &database);

} // namespace rocmlir
