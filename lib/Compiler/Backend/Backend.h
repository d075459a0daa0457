// From one thread's instructions to a binary.

#pragma once

#include "rocmlir/Compiler/BinaryFormat.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace rocmlir {

void registerBackendDialects(mlir::DialectRegistry &registry);

/// Lowers a kernel's module to the LLVM dialect and its vendor's. Does nothing the second time.
mlir::LogicalResult lowerToLLVM(mlir::gpu::GPUModuleOp module);

/// Replaces a lowered module by a gpu.binary.
mlir::LogicalResult emitBinary(mlir::gpu::GPUModuleOp module, unsigned optLevel,
                               BinaryFormat format);

/// Whether `module` is one that outlineKernels made.
bool isKernelModule(mlir::gpu::GPUModuleOp module);

} // namespace rocmlir
