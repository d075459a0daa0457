#include "Interpreter.h"

#include "mlir/MIGraphX/MIGraphX.h"
#include "mlir/Rock/KernelAttrs.h"

using namespace mlir;
using namespace rocmlir;
using namespace rocmlir::reference;

void Storage::write(int64_t offset, Number number) {
  // An addend such as a bias may join a sum early, and be rounded again with each later term.
  if (type && type->isFloat() && number.error > 0 && std::isfinite(number.value))
    number.error += 6 * f32Roundoff * std::fabs(number.value);
  if (type && type->bits >= 16)
    number = allowRounding(number, *type);
  if (type)
    written[offset] = true;
  data[offset] = number;
}

Result<const ElementType *> reference::getElementType(Type type) {
  if (auto shaped = dyn_cast<migraphx::MIXRShapedType>(type))
    type = shaped.getElementType();
  else if (auto memref = dyn_cast<ShapedType>(type))
    type = memref.getElementType();
  std::string name;
  llvm::raw_string_ostream(name) << type;
  return ElementType::get(type.isIndex() ? "i64" : name);
}

Result<Numbers> reference::readConstant(Attribute attribute) {
  auto read = [](Attribute scalar) {
    if (auto real = dyn_cast<FloatAttr>(scalar))
      // LLVM converts the NaN of E8M0 to infinity.
      return Number{real.getValue().isNaN() ? NAN : real.getValueAsDouble()};
    auto integer = cast<IntegerAttr>(scalar);
    bool isSigned = !integer.getType().isUnsignedInteger() && !integer.getType().isInteger(1);
    return Number{integer.getValue().roundToDouble(isSigned)};
  };
  if (isa_and_nonnull<FloatAttr, IntegerAttr>(attribute))
    return Numbers{read(attribute)};
  auto dense = dyn_cast_or_null<DenseIntOrFPElementsAttr>(attribute);
  if (!dense || dense.empty() || !dense.getElementType().isIntOrIndexOrFloat())
    return fail("the CPU reference needs constants to be numbers or dense<...> arrays of them");
  Numbers numbers;
  for (Attribute element : dense.getValues<Attribute>()) {
    numbers.push_back(read(element));
    if (dense.isSplat())
      break;
  }
  return numbers;
}

func::FuncOp reference::findKernel(func::CallOp call) {
  auto callee = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(call, call.getCalleeAttr());
  bool isLaunch = callee && !callee.isDeclaration() && rock::isKernel(callee) &&
                  !rock::isKernel(call->getParentOfType<func::FuncOp>());
  return isLaunch ? callee : nullptr;
}

Failure reference::refuse(Operation *op) {
  return fail("the CPU reference cannot evaluate this use of '", op->getName().getStringRef().str(),
              "'");
}
