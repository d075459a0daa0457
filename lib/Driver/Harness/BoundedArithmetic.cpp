#include "BoundedArithmetic.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <cfloat>

using namespace mlir;
using namespace rocmlir;
using namespace rocmlir::host;

/// Each rounding enters the variance with its largest error, so these are over ten deviations.
static constexpr double deviations = 5;
/// Matrix units that truncate give this share of each rounding the same sign.
static constexpr double biasedShare = 1.0 / 8;

double host::getRoundoff(Type type) {
  return std::ldexp(1, -int(cast<FloatType>(type).getFPMantissaWidth()));
}

double host::getSmallestNormal(Type type) {
  return APFloat::getSmallestNormalized(cast<FloatType>(type).getFloatSemantics())
      .convertToDouble();
}

double host::getLargest(Type type) {
  return APFloat::getLargest(cast<FloatType>(type).getFloatSemantics()).convertToDouble();
}

Type BoundedArithmetic::getPackedType(MLIRContext *context) {
  return VectorType::get(6, Float64Type::get(context));
}

Value BoundedArithmetic::pack(Bounded number) {
  auto [worst, variance, drift] = number.narrowing;
  return vector::FromElementsOp::create(
      b, getPackedType(b.getContext()),
      ValueRange{number.value, number.worst, number.variance, worst, variance, drift});
}

Bounded BoundedArithmetic::unpack(Value packed) {
  auto part = [&](int64_t index) -> Value { return vector::ExtractOp::create(b, packed, index); };
  return {part(0), part(1), part(2), {part(3), part(4), part(5)}};
}

Value BoundedArithmetic::real(double value) { return b.constant(b.getF64Type(), value); }
Value BoundedArithmetic::plus(Value x, Value y) { return arith::AddFOp::create(b, x, y); }
Value BoundedArithmetic::minus(Value x, Value y) { return arith::SubFOp::create(b, x, y); }
Value BoundedArithmetic::times(Value x, Value y) { return arith::MulFOp::create(b, x, y); }
Value BoundedArithmetic::size(Value x) { return math::AbsFOp::create(b, x); }

Value BoundedArithmetic::ifBelow(Value x, Value limit, Value then, Value otherwise) {
  Value isBelow = arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, x, limit);
  return arith::SelectOp::create(b, isBelow, then, otherwise);
}

/// Small multiples of 1/16, as the harness's whole numbers and pattern give, are exact in f32 in
/// whatever order they are summed.
Value BoundedArithmetic::unlessWhole(Value result, Value error) {
  Value steps = times(size(result), 16);
  Value ofSmall = ifBelow(math::FloorOp::create(b, steps), steps, error, real(0));
  return ifBelow(steps, real(0x1p21), ofSmall, error);
}

Value BoundedArithmetic::roundTo(Value x, Type type) {
  return b.convert(b.convert(b.convert(x, b.getF32Type()), type), b.getF64Type());
}

Bounded BoundedArithmetic::widen(Bounded number, Value error) {
  number.worst = plus(number.worst, error);
  return number;
}

Bounded BoundedArithmetic::narrow(Bounded number, Value error) {
  number.narrowing.worst = plus(number.narrowing.worst, error);
  number.narrowing.variance = plus(number.narrowing.variance, times(error, error));
  return number;
}

Bounded BoundedArithmetic::exactly(Value scalar) {
  Value zero = real(0);
  return {b.convert(scalar, b.getF64Type()), zero, zero, {zero, zero, zero}};
}

Value BoundedArithmetic::errorInF32(Bounded number) {
  return plus(number.worst, times(math::SqrtOp::create(b, number.variance), deviations));
}

Value BoundedArithmetic::errorOf(Narrowing narrowing) {
  if (!model.narrowingsCancel)
    return narrowing.worst;
  Value spread = times(math::SqrtOp::create(b, narrowing.variance), deviations);
  return arith::MinNumFOp::create(b, narrowing.worst, plus(size(narrowing.drift), spread));
}

Value BoundedArithmetic::errorOf(Bounded number) {
  Value error = plus(errorInF32(number), errorOf(number.narrowing));
  // An infinite error that was multiplied by 0 has become NaN.
  return ifBelow(size(number.value), real(INFINITY),
                 arith::MinNumFOp::create(b, error, real(INFINITY)), real(0));
}

/// The sum or the difference, without a rounding of its own.
Bounded BoundedArithmetic::combine(Bounded x, Bounded y, bool subtracts) {
  auto withSigns = [&](Value p, Value q) { return subtracts ? minus(p, q) : plus(p, q); };
  Narrowing ofX = x.narrowing, ofY = y.narrowing;
  return {withSigns(x.value, y.value),
          plus(x.worst, y.worst),
          plus(x.variance, y.variance),
          {plus(ofX.worst, ofY.worst), plus(ofX.variance, ofY.variance),
           withSigns(ofX.drift, ofY.drift)}};
}

Bounded BoundedArithmetic::add(Bounded x, Bounded y, bool isInSum) {
  Bounded sum = combine(x, y, /*subtracts=*/false);
  Value own = unlessWhole(sum.value, times(plus(size(x.value), size(y.value)), f32Roundoff));
  if (!isInSum || !model.hasRandomTerms)
    return widen(sum, times(own, isInSum ? 1.5 : 2));
  sum.variance = plus(sum.variance, times(own, own));
  return widen(sum, times(own, biasedShare));
}

Bounded BoundedArithmetic::multiply(Bounded x, Bounded y) {
  Narrowing ofX = x.narrowing, ofY = y.narrowing;
  Value sizeX = plus(size(x.value), plus(x.worst, ofX.worst)), sizeY = size(y.value);
  auto worst = [&](Value inX, Value inY) { return plus(times(sizeX, inY), times(sizeY, inX)); };
  auto variance = [&](Value inX, Value inY) {
    return plus(times(times(sizeX, sizeX), inY), times(times(sizeY, sizeY), inX));
  };
  return {times(x.value, y.value),
          worst(x.worst, y.worst),
          variance(x.variance, y.variance),
          {worst(ofX.worst, ofY.worst), variance(ofX.variance, ofY.variance),
           plus(times(ofX.drift, plus(y.value, ofY.drift)), times(x.value, ofY.drift))}};
}

/// Evaluates at the ends of the operands' intervals too. An end outside the domain is passed over.
Bounded BoundedArithmetic::atEnds(ArrayRef<Bounded> operands, Function evaluate) {
  auto each = [&](function_ref<Value(Bounded)> get) { return llvm::map_to_vector(operands, get); };
  auto values = each([](Bounded x) { return x.value; });
  Bounded result = exactly(evaluate(values));
  if (operands.empty())
    return result;
  Value drifted = evaluate(each([&](Bounded x) { return plus(x.value, x.narrowing.drift); }));
  result.narrowing.drift = minus(drifted, result.value);
  auto reach = [&](ArrayRef<Value> errors) {
    Value most = real(0);
    for (unsigned corner = 0; corner < 1u << operands.size(); ++corner) {
      SmallVector<Value> ends;
      for (auto [i, value, error] : llvm::enumerate(values, errors))
        ends.push_back(corner >> i & 1 ? plus(value, error) : minus(value, error));
      most = arith::MaxNumFOp::create(b, most, size(minus(evaluate(ends), result.value)));
    }
    return most;
  };
  Value whole = reach(each([&](Bounded x) { return errorOf(x); }));
  if (!model.narrowingsCancel)
    return widen(result, whole);

  // What narrowing adds to that keeps the largest share of variance that an operand's has.
  result.worst = reach(each([&](Bounded x) { return errorInF32(x); }));
  Value added = ifBelow(result.worst, whole, minus(whole, result.worst), real(0)), share = real(0);
  for (Bounded x : operands) {
    Value error = errorOf(x.narrowing);
    share = arith::MaxNumFOp::create(
        b, share, arith::DivFOp::create(b, x.narrowing.variance, times(error, error)));
  }
  result.narrowing.worst = added;
  result.narrowing.variance = times(times(added, added), share);
  return result;
}

/// `isInProduct` is for the loops of a product or a reduction, which the reference runs in f64.
Bounded BoundedArithmetic::computeInF32(Operation *op, ArrayRef<Bounded> x, bool isInProduct,
                                        Function evaluate) {
  if (isa<arith::AddFOp>(op))
    return add(x[0], x[1], isInProduct);
  if (isa<arith::SubFOp>(op)) {
    // A softmax scales both before it subtracts, so even whole numbers are rounded.
    return widen(combine(x[0], x[1], /*subtracts=*/true),
                 times(plus(size(x[0].value), size(x[1].value)), 3 * f32Roundoff));
  }
  if (isa<arith::MulFOp>(op)) {
    Bounded product = multiply(x[0], x[1]);
    if (isInProduct)
      return product;
    Value own = plus(times(size(product.value), 2 * f32Roundoff), real(FLT_MIN));
    return widen(product, unlessWhole(product.value, own));
  }

  Bounded result = atEnds(x, evaluate);
  Value magnitude = size(result.value);
  if (isa<arith::DivFOp>(op)) {
    // The divisor may be next to 0. The bound stays finite, since it may also be a huge
    // exponential.
    result.worst = ifBelow(errorOf(x[1]), size(x[1].value), result.worst,
                           plus(result.worst, times(magnitude, 0x1p20)));
    result = widen(result, plus(times(magnitude, 4 * f32Roundoff), real(FLT_MIN)));
    if (!isInProduct)
      return result;
    // This is a softmax's weight, which is rounded before it is divided.
    Value least =
        arith::DivFOp::create(b, real(getSmallestNormal(model.weightType)), size(x[1].value));
    double roundoff = getRoundoff(model.weightType);
    // Weights that are nearly equal may all be rounded the same way.
    result.narrowing.drift = plus(result.narrowing.drift, times(result.value, roundoff));
    return narrow(widen(result, times(least, roundoff)), times(magnitude, roundoff));
  }
  if (!isa<math::MathDialect>(op->getDialect()) ||
      isa<math::AbsFOp, math::CopySignOp, math::FloorOp, math::CeilOp, math::RoundOp,
          math::RoundEvenOp, math::TruncOp>(op))
    return result;
  // Kernels get these from exp2 and log2, and some as a difference from 1.
  Value doublings =
      size(math::Log2Op::create(b, arith::MaxNumFOp::create(b, magnitude, real(FLT_MIN))));
  Value roundings = times(magnitude, plus(times(doublings, 3), real(16)));
  if (!isa<math::ExpOp, math::Exp2Op, math::SqrtOp, math::RsqrtOp, math::PowFOp>(op))
    roundings = plus(roundings, real(16));
  return widen(result, plus(times(roundings, f32Roundoff), real(FLT_MIN)));
}

Bounded BoundedArithmetic::compute(Operation *op, ArrayRef<Bounded> operands, Type type,
                                   Function evaluate) {
  Bounded result = computeInF32(op, operands, type.isF64(), evaluate);
  bool isExact = isa<arith::NegFOp, math::AbsFOp, arith::MaximumFOp, arith::MinimumFOp,
                     arith::MaxNumFOp, arith::MinNumFOp>(op);
  return isExact || (type.isF32() && !operands.empty()) ? result
                                                        : convert(result, b.getF64Type(), type);
}

Bounded BoundedArithmetic::convert(Bounded number, Type from, Type to) {
  if ((from.isF16() || from.isBF16()) && to.isF64())
    number.narrowing.drift =
        minus(roundTo(plus(number.value, number.narrowing.drift), from), number.value);
  // Some matrix units take an f16 subnormal for 0.
  if (from.isF16() && to.isF64())
    return widen(number, ifBelow(size(number.value), real(getSmallestNormal(from)),
                                 size(number.value), real(0)));
  if (to.isF64() || (to.isF32() && !from.isF64()))
    return number;
  if (to.getIntOrFloatBitWidth() < 16)
    return atEnds(number, [&](ValueRange x) { return roundTo(x[0], to); });

  // A kernel may round here or not, so the value stays as it is.
  Value error = errorOf(number);
  Value largest = times(
      arith::MaxNumFOp::create(b, plus(size(number.value), error), real(getSmallestNormal(to))),
      getRoundoff(to));
  Value known = plus(size(minus(roundTo(number.value, to), number.value)), error);
  Value own = model.mayHaveSoftmax ? largest : arith::MinNumFOp::create(b, known, largest);
  return to.isF32() ? widen(number, own) : narrow(number, own);
}
