// The rewrites behind the host stages, and the pieces that the harness shares with them.

#pragma once

#include "rocmlir/Core/Convolution.h"
#include "rocmlir/Frontend/BufferBuilder.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace rocmlir::host {

/// On a kernel in a nested module: the host function that it is a copy of.
inline constexpr llvm::StringLiteral originalFunctionAttrName = "original_func";

/// Replaces the rock ops of `function` that compute by linalg ops and loops.
void lowerComputeOps(mlir::func::FuncOp function);
/// Loops that convolve `operands`, which all hold f64 or all i64.
void convolve(BufferBuilder &builder, const Convolution &convolution, mlir::ValueRange operands);
/// Replaces its rock views by copies through them.
mlir::LogicalResult lowerViews(mlir::func::FuncOp function);
/// Does both to every function that is not a kernel.
mlir::LogicalResult lowerRockOps(mlir::ModuleOp module);

/// Computes floats of under 16 bits in f32, converting through libconv-validation-wrappers.so.
mlir::LogicalResult emulateNarrowFloats(mlir::ModuleOp module);

mlir::LogicalResult attachBinaries(mlir::ModuleOp module, llvm::StringRef chip);
/// Adds prefills ahead of launches, and strips binaries of what stock tools cannot parse.
mlir::LogicalResult prepareLaunches(mlir::ModuleOp module);

/// Copies `buffers` to the device, lets `launch` use the copies, and copies them all back.
void runOnDevice(BufferBuilder &builder, mlir::ValueRange buffers,
                 llvm::function_ref<void(mlir::ValueRange)> launch);

/// Whether anything may write `buffer`, through views and calls too.
bool isWritten(mlir::Value buffer);
/// Whether a product or an elementwise op may read `buffer`, through views and calls too.
bool isRead(mlir::Value buffer);

/// Calls a function of a support library, declaring it on first use. `result` may be null.
mlir::Value callLibrary(BufferBuilder &builder, llvm::StringRef name, mlir::Type result,
                        mlir::ValueRange arguments);

/// On floats or on integers.
mlir::Value multiplyAdd(mlir::OpBuilder &builder, mlir::Location loc, mlir::Value x, mlir::Value y,
                        mlir::Value sum);

/// Loops over all of `shape`; `builder` inserts into the innermost body meanwhile.
void forEachIndex(BufferBuilder &builder, llvm::ArrayRef<int64_t> shape,
                  llvm::function_ref<void(mlir::ValueRange)> body);

} // namespace rocmlir::host
