// Makes rock.transform views of memrefs and tensors, with steps and affine maps that agree.
// A function that would make an identity view returns its source.

#pragma once

#include "mlir/Rock/RockDialect.h"

#include "mlir/IR/Builders.h"

namespace mlir::rock {

/// A step whose dimensions are named after their positions.
TransformAttr makeTransformStep(MLIRContext *context, TransformKind kind, ArrayRef<int64_t> params,
                                ArrayRef<int64_t> upperDims, ArrayRef<int64_t> lowerDims);

/// A map whose affine form is derived from `steps`.
TransformMapAttr makeTransformMap(MLIRContext *context, ArrayRef<TransformAttr> steps,
                                  ArrayRef<int64_t> upperBounds, ArrayRef<int64_t> lowerBounds);

/// The same elements in row-major order.
Value reshapeView(OpBuilder &builder, Location loc, Value source, ArrayRef<int64_t> shape);

/// Dimension i of the view is dimension permutation[i] of the source.
Value transposeView(OpBuilder &builder, Location loc, Value source, ArrayRef<int64_t> permutation);

/// NumPy's rule: shapes are aligned at their ends, and extents of 1 and missing dimensions repeat.
Value broadcastView(OpBuilder &builder, Location loc, Value source, ArrayRef<int64_t> shape);

/// view[i] = source[offsets + i * steps]. Steps are positive, and 1 if there are none.
Value sliceView(OpBuilder &builder, Location loc, Value source, ArrayRef<int64_t> offsets,
                ArrayRef<int64_t> sizes, ArrayRef<int64_t> steps = {});

/// Zeros before and after each dimension.
Value padView(OpBuilder &builder, Location loc, Value source, ArrayRef<int64_t> before,
              ArrayRef<int64_t> after);

/// view[i] = flat[sum(i * strides)] for a source of rank 1. Strides may be 0 or leave gaps.
Value stridedView(OpBuilder &builder, Location loc, Value flat, ArrayRef<int64_t> shape,
                  ArrayRef<int64_t> strides);

/// Each index along `axis` stands `count` times in a row: view[i] = source[i / count].
Value repeatView(OpBuilder &builder, Location loc, Value source, int64_t axis, int64_t count);

} // namespace mlir::rock
