#include "ComputeTypes.h"

#include "lib/Compiler/Common/SmallFloats.h"
#include "lib/Compiler/Common/Views.h"
#include "mlir/Rock/ThreadOps.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace rocmlir;

bool rocmlir::isSmallFloat(Type type) {
  return type.isFloat() && type.getIntOrFloatBitWidth() <= 8;
}

Type rocmlir::storageType(Type declared) {
  return isSmallFloat(declared) ? IntegerType::get(declared.getContext(), 8) : declared;
}

Type rocmlir::computeType(Type declared) {
  return declared.isFloat() && declared.getIntOrFloatBitWidth() < 32
             ? Float32Type::get(declared.getContext())
             : declared;
}

Value rocmlir::toComputeType(ImplicitLocOpBuilder &builder, Value value, Type declared) {
  if (isSmallFloat(declared) && getElementTypeOrSelf(value).isInteger())
    return rock::WidenOp::create(builder, withElement(value.getType(), builder.getF32Type()), value,
                                 cast<FloatType>(declared));
  return convertElements(builder, value, computeType(declared));
}

Value rocmlir::toStorageType(ImplicitLocOpBuilder &builder, Value value, Type declared) {
  if (isSmallFloat(declared) && getElementTypeOrSelf(value).isFloat())
    return encodeSmallFloat(builder, convertElements(builder, value, builder.getF32Type()),
                            cast<FloatType>(declared));
  return convertElements(builder, value, storageType(declared));
}

Value rocmlir::roundToOddF32(ImplicitLocOpBuilder &builder, Value value) {
  Value nearest = convertElements(builder, value, builder.getF32Type());
  Value size = math::AbsFOp::create(builder, value);
  Value rounded =
      math::AbsFOp::create(builder, convertElements(builder, nearest, builder.getF64Type()));
  Type integers = withElement(value.getType(), builder.getI32Type());
  auto oneIf = [&](arith::CmpFPredicate predicate) -> Value {
    return arith::ExtUIOp::create(builder, integers,
                                  arith::CmpFOp::create(builder, predicate, rounded, size));
  };
  Value bits = arith::BitcastOp::create(builder, integers, nearest);
  bits = arith::SubIOp::create(builder, bits, oneIf(arith::CmpFPredicate::OGT));
  bits = arith::OrIOp::create(builder, bits, oneIf(arith::CmpFPredicate::ONE));
  return arith::BitcastOp::create(builder, nearest.getType(), bits);
}
