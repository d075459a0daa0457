// What a harness does to a single buffer: fill it, print it, and judge it.

#pragma once

#include "rocmlir/Highlevel/Buffers.h"
#include "rocmlir/Host/Harness.h"

#include "mlir/Rock/GraphOps.h"

namespace rocmlir::host {

/// `argument` is the buffer's place among the function's arguments.
void fillBuffer(BufferBuilder &builder, mlir::Value buffer, int64_t argument,
                const FillOptions &options);
/// Repeats `values` over the flat index.
void fillWithCycle(BufferBuilder &builder, mlir::Value buffer, llvm::ArrayRef<double> values);

void printBuffer(BufferBuilder &builder, mlir::Value buffer);

/// Prints one verdict line. `resultType` is the type that the kernel rounded to.
void compareBuffers(BufferBuilder &builder, mlir::Value got, mlir::Value expected,
                    mlir::Type resultType, const VerdictOptions &options);

/// The f32 result of attention with split KV. `out` and `lse` have the shapes of its operands.
mlir::Value mergeSplits(BufferBuilder &builder, mlir::rock::AttentionOp attention, mlir::Value out,
                        mlir::Value lse);

} // namespace rocmlir::host
