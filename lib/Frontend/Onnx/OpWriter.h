// Writes single ops of the migraphx dialect, on row-major values.

#pragma once

#include "Tensor.h"
#include "Windows.h"

#include "mlir/MIGraphX/MIGraphX.h"

namespace rocmlir::model {

struct Operand {
  mlir::Value value;
  Type type;

  Integers shape() const { return mlir::migraphx::getShapedType(value).getShape().vec(); }
};

/// The dialect has no rank 0, so such a shape gets an axis of length 1 throughout.
class OpWriter {
public:
  explicit OpWriter(mlir::MLIRContext &context)
      : builder(mlir::UnknownLoc::get(&context), &context) {}

  mlir::Type getType(const Integers &shape, Type type);
  mlir::NamedAttribute list(llvm::StringRef name, const Integers &values) {
    return {name, builder.getI64ArrayAttr(values)};
  }
  mlir::NamedAttribute number(llvm::StringRef name, int64_t value) {
    return {name, builder.getI64IntegerAttr(value)};
  }

  Operand emit(llvm::StringRef op, const std::vector<Operand> &operands, const Integers &shape,
               Type type, llvm::ArrayRef<mlir::NamedAttribute> attributes = {});
  /// An elementwise op whose result is like its operands.
  Operand apply(llvm::StringRef op, const Operand &left, const Operand &right) {
    return emit(op, {left, right}, left.shape(), left.type);
  }
  /// Of a tensor with one element.
  Operand literal(const Tensor &tensor);
  /// In f32.
  Operand fill(double value, const Integers &shape);
  Operand convert(const Operand &value, Type type);

  Operand reshape(const Operand &value, const Integers &shape);
  Operand broadcast(const Operand &value, const Integers &shape);
  Operand transpose(const Operand &value, const Integers &order);
  Operand swapLastAxes(const Operand &value);
  /// As Op::Swap.
  Operand swapHalves(const Operand &value, int64_t half);

  /// NaN becomes `least`.
  Operand saturate(const Operand &value, const Operand &least, const Operand &most);
  /// The code of `type` that is `steps`, rounded, above `zero`.
  Operand encode(Operand steps, const std::optional<Operand> &zero, Type type);
  /// Takes the source of a Windows node and the right operand of its Dot, and gives that Dot.
  Operand convolve(const Windows &windows, const Operand &data, const Operand &weights, Type type);

protected:
  mlir::ImplicitLocOpBuilder builder;

private:
  mlir::Type getElementType(Type type);
};

} // namespace rocmlir::model
