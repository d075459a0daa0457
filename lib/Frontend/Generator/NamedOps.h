// The steps of -prologue, -scores and -epilogue. Each becomes one linalg.generic or one view.

#pragma once

#include "KernelBuilder.h"

#include "rocmlir/Support/Result.h"

namespace rocmlir {

/// For help and error messages. `gap` stands between the kinds of step.
std::string listFusionSteps(llvm::StringRef gap = " ");

/// Makes a new input of the kernel, and returns it as the current block can read it.
using OperandMaker = llvm::function_ref<mlir::Value(llvm::ArrayRef<int64_t>, mlir::Type)>;

/// Applies `steps` to a batch of matrices. Only an epilogue may store a value or transpose it.
Result<mlir::Value> applyFusionSteps(KernelBuilder &builder, mlir::Value value,
                                     llvm::ArrayRef<std::string> steps, OperandMaker makeOperand,
                                     bool isEpilogue = false);

/// MLIR's spelling of a type that a user named, or a message. `ocp` says what fp8 and bf8 mean.
Result<std::string> resolveTypeName(llvm::StringRef name, bool ocp);

} // namespace rocmlir
