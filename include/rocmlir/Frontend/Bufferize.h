// The highlevel stage for rock input: from tensors to the buffers that compiling starts from.

#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace rocmlir {

/// Registers the dialects of rock files in either form, and makes TOSA a named error.
void registerBufferizeDialects(mlir::DialectRegistry &registry);
/// Makes `rock-bufferize` and `rock-bufferize-pipeline` available by their flags.
void registerBufferizePasses();

/// Rewrites every function that holds tensors or returns memrefs, in nested modules too: tensors
/// become memrefs and results become trailing arguments. Other functions are left as they are.
mlir::LogicalResult bufferize(mlir::ModuleOp module);
void buildBufferizePipeline(mlir::OpPassManager &pm);

} // namespace rocmlir
