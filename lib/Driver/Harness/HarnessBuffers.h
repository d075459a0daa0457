// What a harness does to a single buffer: fill it and print it.

#pragma once

#include "rocmlir/Driver/Harness.h"
#include "rocmlir/Frontend/BufferBuilder.h"

namespace rocmlir::host {

/// `argument` is the buffer's place among the function's arguments.
void fillBuffer(BufferBuilder &builder, mlir::Value buffer, int64_t argument,
                const FillOptions &options);
/// Repeats `values` over the flat index.
void fillWithCycle(BufferBuilder &builder, mlir::Value buffer, llvm::ArrayRef<double> values);

void printBuffer(BufferBuilder &builder, mlir::Value buffer);

} // namespace rocmlir::host
