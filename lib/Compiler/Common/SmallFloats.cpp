#include "SmallFloats.h"

#include "Views.h"
#include "rocmlir/Support/Floats.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace rocmlir;

namespace {

class SmallFloatCodec {
public:
  SmallFloatCodec(ImplicitLocOpBuilder &builder, Type shaped, FloatType format)
      : b(builder), ints(withElement(shaped, b.getI32Type())),
        floats(withElement(shaped, b.getF32Type())), semantics(format.getFloatSemantics()),
        mantissaBits(APFloat::semanticsPrecision(semantics) - 1),
        minExponent(APFloat::semanticsMinExponent(semantics)),
        signBit(APFloat::semanticsHasSignedRepr(semantics) ? 1 << (format.getWidth() - 1) : 256),
        width(format.getWidth()) {}

  Value decode(Value bytes) {
    Value bits = arith::ExtUIOp::create(b, ints, bytes);
    Value magnitude = op<arith::AndIOp>(bits, signBit - 1);
    Value shifted = op<arith::ShLIOp>(magnitude, 23 - mantissaBits);
    Value value;
    if (APFloat::semanticsHasZero(semantics)) {
      // The bits now form an f32, subnormal or not, that only has the wrong bias.
      value =
          arith::MulFOp::create(b, cast(floats, shifted), real(std::ldexp(1.0, 126 + minExponent)));
      Value sign = op<arith::ShLIOp>(op<arith::AndIOp>(bits, signBit), 32 - width);
      value = cast(floats, arith::OrIOp::create(b, cast(ints, value), sign));
    } else {
      value = cast(floats, op<arith::MaxUIOp>(shifted, 1 << 22));
    }
    for (unsigned pattern = 0; pattern < 1u << width; ++pattern)
      if (APFloat special(semantics, APInt(width, pattern)); !special.isFinite())
        value = arith::SelectOp::create(
            b, arith::CmpIOp::create(b, arith::CmpIPredicate::eq, bits, integer(pattern)),
            real(toDouble(special)), value);
    return value;
  }

  Value encode(Value value) {
    Value magnitude = arith::MinNumFOp::create(
        b, math::AbsFOp::create(b, value), real(APFloat::getLargest(semantics).convertToDouble()));
    bool isScale = !APFloat::semanticsHasZero(semantics);
    Value bits = isScale ? encodePowerOfTwo(magnitude) : encodeSigned(value, magnitude);
    // A format without NaN gives 0 for it, as integers do.
    uint64_t nan = APFloat::semanticsHasNaN(semantics)
                       ? APFloat::getNaN(semantics).bitcastToAPInt().getZExtValue()
                       : 0;
    bits = select(isScale ? arith::CmpFPredicate::ULT : arith::CmpFPredicate::UNO, value, real(0),
                  integer(nan), bits);
    return convertElements(b, bits, b.getI8Type());
  }

private:
  /// With no mantissa there is no even neighbour, and a tie goes up.
  Value encodePowerOfTwo(Value magnitude) {
    Value exponent = op<arith::ShRUIOp>(op<arith::AddIOp>(cast(ints, magnitude), 1 << 22), 23);
    // The least power is a subnormal f32, so the tie above it lies elsewhere.
    return select(arith::CmpFPredicate::OLT, magnitude, real(std::ldexp(1.5, minExponent)),
                  integer(0), exponent);
  }

  Value encodeSigned(Value value, Value magnitude) {
    int dropped = 23 - mantissaBits;
    Value bits = cast(ints, magnitude);
    Value odd = op<arith::AndIOp>(op<arith::ShRUIOp>(bits, dropped), 1);
    Value rounded =
        arith::AddIOp::create(b, op<arith::AddIOp>(bits, (1 << (dropped - 1)) - 1), odd);
    Value normal = op<arith::SubIOp>(op<arith::ShRUIOp>(rounded, dropped), (126 + minExponent)
                                                                               << mantissaBits);
    Value steps =
        arith::MulFOp::create(b, magnitude, real(std::ldexp(1.0, mantissaBits - minExponent)));
    Value subnormal = arith::FPToSIOp::create(b, ints, math::RoundEvenOp::create(b, steps));
    bits = select(arith::CmpFPredicate::OLT, magnitude, real(std::ldexp(1.0, minExponent)),
                  subnormal, normal);
    Value sign = op<arith::AndIOp>(op<arith::ShRUIOp>(cast(ints, value), 32 - width), signBit);
    if (APFloat(semantics, APInt(width, signBit)).isNaN())
      sign = arith::MulIOp::create(b, sign, op<arith::MinUIOp>(bits, 1));
    return arith::OrIOp::create(b, bits, sign);
  }

  Value integer(int64_t value) { return makeInteger(b, ints, value); }
  Value real(double value) { return makeFloat(b, floats, value); }
  Value cast(Type type, Value value) { return arith::BitcastOp::create(b, type, value); }
  template <typename Op>
  Value op(Value left, int64_t right) {
    return Op::create(b, left, integer(right));
  }
  Value select(arith::CmpFPredicate predicate, Value left, Value right, Value then,
               Value otherwise) {
    return arith::SelectOp::create(b, arith::CmpFOp::create(b, predicate, left, right), then,
                                   otherwise);
  }

  ImplicitLocOpBuilder &b;
  Type ints, floats;
  const llvm::fltSemantics &semantics;
  int mantissaBits, minExponent, signBit;
  unsigned width;
};

} // namespace

Value rocmlir::decodeSmallFloat(ImplicitLocOpBuilder &builder, Value bytes, FloatType format) {
  return SmallFloatCodec(builder, bytes.getType(), format).decode(bytes);
}

Value rocmlir::encodeSmallFloat(ImplicitLocOpBuilder &builder, Value value, FloatType format) {
  return SmallFloatCodec(builder, value.getType(), format).encode(value);
}
