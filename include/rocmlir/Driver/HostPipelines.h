// The host stages of rocmlir-driver. They touch only functions that are not kernels.

#pragma once

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassManager.h"

namespace rocmlir {

/// Registers every dialect that a user's file may hold, and what the host stages need.
void registerInputDialects(mlir::DialectRegistry &registry);
/// Makes each host pass and pipeline available by its flag.
void registerHostPasses();

/// Bufferises, then turns rock ops into plain loops that share nothing with the compiler.
void buildHostHighlevelPipeline(mlir::OpPassManager &pm);

/// Makes each host function that --clone-harness copied launch the binary of its copy. Of several
/// copies it takes the one for `chip`, or the first if that is empty.
void buildAttachPipeline(mlir::OpPassManager &pm, llvm::StringRef chip);

/// Runs both of the above, adds the prefills that kernels ask for, and lowers to the LLVM dialect
/// in a form that the stock mlir-runner reads.
void buildRunnerPipeline(mlir::OpPassManager &pm, llvm::StringRef chip);

} // namespace rocmlir
