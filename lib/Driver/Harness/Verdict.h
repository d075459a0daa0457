// How a harness judges a result buffer.

#pragma once

#include "BoundedFunctions.h"

#include "rocmlir/Driver/Harness.h"

#include "mlir/Rock/GraphOps.h"

namespace rocmlir::host {

/// Two buffers of one shape: numbers, and how far each may be off.
struct Estimate {
  mlir::Value values, errors;
  /// Null, or the numbers of a kernel that rounds only what it feeds to a product.
  mlir::Value drifted = nullptr;
};

/// A new buffer for a bounded function. The rounding of what an output holds counts if the kernel
/// `addsToIt`, since it rounds what it adds apart from that.
mlir::Value toBoundedBuffer(BufferBuilder &builder, mlir::Value buffer, const RoundingModel &model,
                            bool addsToIt);
/// From such a buffer, whose elements were of `type`, to new ones of f64.
Estimate readBoundedBuffer(BufferBuilder &builder, mlir::Value buffer, mlir::Type type,
                           const RoundingModel &model, bool addsToIt);
/// What a buffer stood for before it was rounded to its type.
Estimate undoRounding(BufferBuilder &builder, mlir::Value buffer);

/// The results of attention with split KV, in f32. The operands have the shapes of the op's.
struct MergedSplits {
  Estimate out, lse;
};
MergedSplits mergeSplits(BufferBuilder &builder, mlir::rock::AttentionOp attention, Estimate out,
                         Estimate lse);

/// The least and the greatest that each element of a right result may be. It starts out empty.
class AllowedRange {
public:
  AllowedRange(BufferBuilder &builder, llvm::ArrayRef<int64_t> shape);
  /// `slack` is null, or what each element is known to have lost on its way here.
  void include(Estimate estimate, mlir::Value slack = nullptr);
  /// A buffer of i8: whether each element equals the reference or lies in the range. If over a
  /// hundredth of the ranges are too wide to mean anything, it must also be near a right value.
  mlir::Value judge(mlir::Value got, mlir::Value expected);

private:
  struct Ends {
    mlir::Value lowest, highest;
  };
  /// A buffer of i8: whether each element is further off than any bound may excuse.
  mlir::Value findFarOff(mlir::Value got, mlir::Value expected);

  BufferBuilder &b;
  /// Of the estimates with their errors, and of the right values alone.
  Ends allowed, exact;
};

/// An i1: whether any element differs from the reference.
mlir::Value anyDiffers(BufferBuilder &builder, mlir::Value got, mlir::Value expected);

/// Prints one verdict line. `resultType` is the type that the kernel rounded to. `isAllowed` is
/// from AllowedRange::judge, or null to judge by thresholds alone.
void compareBuffers(BufferBuilder &builder, mlir::Value got, mlir::Value expected,
                    mlir::Value isAllowed, mlir::Type resultType, const VerdictOptions &options);

} // namespace rocmlir::host
