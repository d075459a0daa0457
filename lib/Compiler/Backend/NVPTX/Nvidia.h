// The parts of the NVIDIA back end.

#pragma once

#include "lib/Compiler/Backend/Vendor.h"

namespace rocmlir {

std::unique_ptr<Emitter> makeNvidiaEmitter(mlir::gpu::GPUModuleOp module, const Chip &chip,
                                           const mlir::LLVMTypeConverter &types);

/// Rewrites the math that PTX has no instruction for into arithmetic and what expandHotMath knows,
/// so that no kernel needs NVIDIA's device library. Reports what it cannot rewrite.
mlir::LogicalResult expandLibraryMath(mlir::Operation *root);

} // namespace rocmlir
