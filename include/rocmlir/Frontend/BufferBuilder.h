// Builds elementwise work on memrefs, in the form that the highlevel stage leaves.

#pragma once

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

namespace rocmlir {

inline llvm::ArrayRef<int64_t> getShape(mlir::Value buffer) {
  return mlir::cast<mlir::ShapedType>(buffer.getType()).getShape();
}
inline mlir::Type getElementType(mlir::Value buffer) {
  return mlir::cast<mlir::ShapedType>(buffer.getType()).getElementType();
}

class BufferBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  /// Gets one element of each input. This builder then inserts into the body.
  using ElementFunction = llvm::function_ref<mlir::Value(mlir::ValueRange)>;

  /// A float, integer or index.
  mlir::Value constant(mlir::Type type, double value);
  mlir::Value index(int64_t value);
  /// Between any integer, index and float types. Integers other than i1 are signed.
  mlir::Value convert(mlir::Value scalar, mlir::Type type);

  mlir::Value alloc(llvm::ArrayRef<int64_t> shape, mlir::Type elementType);
  /// A linalg.generic over buffers of one shape. The result is converted to the output's type.
  void map(mlir::ValueRange inputs, mlir::Value output, ElementFunction element);
  /// The same into a new buffer.
  mlir::Value mapToNew(mlir::ValueRange inputs, mlir::Type elementType, ElementFunction element);
  void convertInto(mlir::Value input, mlir::Value output);
  mlir::Value convertToNew(mlir::Value input, mlir::Type elementType);
  void fill(mlir::Value output, double value);

  mlir::Value reshape(mlir::Value buffer, llvm::ArrayRef<int64_t> shape);
  mlir::Value broadcast(mlir::Value buffer, llvm::ArrayRef<int64_t> shape);
  mlir::Value repeat(mlir::Value buffer, int64_t axis, int64_t count);
  /// Swaps the last two dimensions if `transposed`.
  mlir::Value transposeIf(bool transposed, mlir::Value buffer);
};

} // namespace rocmlir
