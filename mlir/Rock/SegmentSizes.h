// An op may gain optional operands at its end, and text that was written or a program that was
// built before it did lists no sizes for them.

#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/ODSSupport.h"
#include "mlir/IR/Operation.h"

namespace mlir::rock {

/// For the generated code that reads properties.
template <size_t Count>
LogicalResult convertFromAttribute(std::array<int32_t, Count> &sizes, Attribute attribute,
                                   function_ref<InFlightDiagnostic()> emitError) {
  auto given = dyn_cast<DenseI32ArrayAttr>(attribute);
  sizes.fill(0);
  return mlir::convertFromAttribute(
      MutableArrayRef<int32_t>(sizes).take_front(given ? given.size() : Count), attribute,
      emitError);
}

template <typename Op>
void setInherentAttrOfGrownOp(Operation *op, StringAttr name, Attribute value) {
  auto &properties = cast<Op>(op).getProperties();
  auto given = dyn_cast_or_null<DenseI32ArrayAttr>(value);
  if (auto &sizes = properties.operandSegmentSizes;
      given && name == Op::getOperandSegmentSizeAttr() && given.size() < std::ssize(sizes)) {
    sizes.fill(0);
    llvm::copy(given.asArrayRef(), sizes.begin());
  } else {
    Op::setInherentAttr(properties, name, value);
  }
}

} // namespace mlir::rock

/// The same for sizes that come among the attributes. It must stand before the op is registered.
#define ROCK_ACCEPT_FEWER_SEGMENTS(Op)                                                             \
  template <>                                                                                      \
  void mlir::RegisteredOperationName::Model<Op>::setInherentAttr(Operation *op, StringAttr name,   \
                                                                 Attribute value) {                \
    rock::setInherentAttrOfGrownOp<Op>(op, name, value);                                           \
  }
