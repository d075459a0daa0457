// The kernels to tune, each in the form that the highlevel stage leaves. Failures are printed.

#pragma once

#include "rocmlir/Driver/TargetFlags.h"
#include "rocmlir/Driver/Tool.h"

namespace rocmlir {

using Modules = std::vector<mlir::OwningOpRef<mlir::ModuleOp>>;

/// A rock or migraphx file.
mlir::FailureOr<Modules> readKernelFile(ModuleReader &reader, const std::string &path,
                                        const TargetFlags &target);

/// One problem a line, as a tuning key or as rocmlir-gen spells it. Every line is checked before
/// any is tuned.
mlir::FailureOr<Modules> readProblemList(mlir::MLIRContext &context, const std::string &path,
                                         const TargetFlags &target);

} // namespace rocmlir
