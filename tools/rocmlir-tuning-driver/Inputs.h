// The kernels to tune, each in the form that the highlevel stage leaves. Failures are printed.

#pragma once

#include "rocmlir/ToolSupport/Tool.h"

namespace rocmlir {

/// For input that names no target of its own. Empty and 0 mean not given.
struct TargetFlags {
  std::string arch;
  int64_t computeUnits = 0, chiplets = 0;
};

using Modules = std::vector<mlir::OwningOpRef<mlir::ModuleOp>>;

/// A rock or migraphx file.
mlir::FailureOr<Modules> readKernelFile(ModuleReader &reader, const std::string &path,
                                        const TargetFlags &target);

/// One problem a line, as a tuning key or as rocmlir-gen spells it. Every line is checked before
/// any is tuned.
mlir::FailureOr<Modules> readProblemList(mlir::MLIRContext &context, const std::string &path,
                                         const TargetFlags &target);

} // namespace rocmlir
