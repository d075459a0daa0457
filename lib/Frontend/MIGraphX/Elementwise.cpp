// MIGraphX's elementwise operators in terms of the graph's scalar operations.

#include "Import.h"

#include "mlir/MIGraphX/MIGraphX.h"

#include "llvm/ADT/StringSwitch.h"

#include <cmath>

using namespace mlir;

namespace rocmlir::frontend {
namespace {

using enum Opcode;

/// The operators that are one scalar operation as they stand.
constexpr std::pair<StringLiteral, Opcode> directOperators[] = {{"add", Add},
                                                                {"bitwise_and", And},
                                                                {"ceil", Ceil},
                                                                {"cos", Cos},
                                                                {"erf", Erf},
                                                                {"exp", Exp},
                                                                {"floor", Floor},
                                                                {"log", Log},
                                                                {"log2", Log2},
                                                                {"max", Max},
                                                                {"min", Min},
                                                                {"mul", Mul},
                                                                {"sin", Sin},
                                                                {"rsqrt", Rsqrt},
                                                                {"sqrt", Sqrt},
                                                                {"nearbyint", RoundEven},
                                                                {"sub", Sub},
                                                                {"tanh", Tanh},
                                                                {"acos", Acos},
                                                                {"acosh", Acosh},
                                                                {"asin", Asin},
                                                                {"asinh", Asinh},
                                                                {"atan", Atan},
                                                                {"atanh", Atanh},
                                                                {"cosh", Cosh},
                                                                {"sinh", Sinh},
                                                                {"max_number", MaxNumber},
                                                                {"min_number", MinNumber}};

class Operators {
public:
  Operators(ScalarGraph &graph, Type type) : g(graph), type(type) {}
  Scalar build(Operation *op, ArrayRef<Scalar> in);

private:
  Scalar number(double value) { return g.constant(type, value); }
  Scalar isNegative(Scalar x) { return g.apply(Less, x, 0); }
  Scalar negate(Scalar x) {
    return type.isFloat() ? g.apply(Neg, x) : g.apply(Sub, {number(0), x});
  }
  Scalar absolute(Scalar x);
  Scalar divide(Opcode opcode, Scalar x, Scalar y);
  Scalar modulo(Scalar x, Scalar y);
  Scalar power(Scalar base, Scalar exponent);
  Scalar integerPower(Scalar base, Scalar exponent);
  Scalar rectify(Scalar x, double alpha, bool isExponential);
  Scalar quantize(ArrayRef<Scalar> in);
  Scalar dequantize(ArrayRef<Scalar> in);
  Scalar predicate(StringRef name, ArrayRef<Scalar> in);

  ScalarGraph &g;
  /// Of the result.
  Type type;
};

Scalar Operators::absolute(Scalar x) {
  return type.isFloat() ? g.apply(Abs, x) : g.apply(Select, {isNegative(x), negate(x), x});
}

/// Padded lanes divide by zero, which for integers is undefined behaviour; they divide by 1.
Scalar Operators::divide(Opcode opcode, Scalar x, Scalar y) {
  if (type.isInteger() && getConstant(y).value_or(0) == 0)
    y = g.apply(Select, {g.apply(Equal, y, 0), number(1), y});
  return g.apply(opcode, {x, y});
}

Scalar Operators::modulo(Scalar x, Scalar y) {
  Scalar rest = divide(Rem, x, y);
  Scalar signsDiffer = g.apply(Xor, {isNegative(rest), isNegative(y)});
  return g.apply(Select,
                 {g.apply(And, {signsDiffer, g.isNonZero(rest)}), g.apply(Add, {rest, y}), rest});
}

Scalar Operators::power(Scalar base, Scalar exponent) {
  double count = getConstant(exponent).value_or(-1);
  if (count < 0 || count > 16 || count != std::floor(count))
    return type.isFloat() ? g.apply(Pow, {base, exponent}) : integerPower(base, exponent);
  Scalar result = nullptr;
  for (int bits = count; bits != 0; bits /= 2, base = g.apply(Mul, {base, base}))
    if (bits % 2 != 0)
      result = result ? g.apply(Mul, {result, base}) : base;
  return result ? result : number(1);
}

/// Only bases 0, 1 and -1 survive an exponent outside 0 to 63, and then only its parity counts.
Scalar Operators::integerPower(Scalar base, Scalar exponent) {
  Scalar bits = g.apply(Select, {g.apply(Less, {number(63), exponent}),
                                 g.apply(Or, g.apply(And, exponent, 1), 2), exponent});
  Scalar result = number(1), square = base;
  for (int bit = 1; bit < 64; bit *= 2, square = g.apply(Mul, {square, square}))
    result = g.apply(
        Select, {g.isNonZero(g.apply(And, bits, bit)), g.apply(Mul, {result, square}), result});
  Scalar isFraction =
      g.apply(And, {isNegative(exponent), g.apply(Not, g.apply(Equal, absolute(base), 1))});
  return g.apply(Select, {isFraction, number(0), result});
}

/// `alpha` is not rounded to a narrower type than f32.
Scalar Operators::rectify(Scalar x, double alpha, bool isExponential) {
  Type real =
      type.isInteger() || type.isF64() ? Float64Type::get(type.getContext()) : g.getF32Type();
  Scalar wide = g.cast(x, real);
  Scalar low = g.apply(Mul, isExponential ? g.apply(ExpM1, wide) : wide, float(alpha));
  low = type.isInteger() ? g.convert(low, type) : g.cast(low, type);
  return g.apply(Select, {g.apply(Less, {number(0), x}), x, low});
}

Scalar Operators::quantize(ArrayRef<Scalar> in) {
  Type real = in[1]->type.isF64() ? in[1]->type : g.getF32Type();
  Scalar value = g.apply(Div, {g.cast(in[0], real), g.cast(in[1], real)});
  if (type.isInteger())
    value = g.apply(RoundEven, value);
  if (in.size() == 3)
    value = g.apply(Add, {value, g.cast(in[2], real)});
  return g.convert(value, type);
}

Scalar Operators::dequantize(ArrayRef<Scalar> in) {
  Type real = type.isF64() ? type : g.getF32Type();
  Scalar value = in[0];
  if (in.size() == 3 && getConstant(in[2]) != 0) {
    bool exactAsReal = value->type.isFloat() || value->type.getIntOrFloatBitWidth() <= 16;
    Type wide = exactAsReal ? real : g.getSignedType(64);
    value = g.apply(Sub, {g.cast(value, wide), g.cast(in[2], wide)});
  }
  return g.cast(g.apply(Mul, {g.cast(value, real), g.cast(in[1], real)}), type);
}

/// The operators that give 1 or 0, as i1.
Scalar Operators::predicate(StringRef name, ArrayRef<Scalar> in) {
  if (name == "equal" || name == "less")
    return g.apply(name == "less" ? Less : Equal, in);
  if (name == "greater")
    return g.apply(Less, {in[1], in[0]});
  if (name == "not")
    return g.apply(Not, g.isNonZero(in[0]));
  if (name == "isnan")
    return g.apply(Not, g.apply(Equal, {in[0], in[0]}));
  if (name == "isinf")
    return g.apply(Equal, g.cast(absolute(in[0]), type.isF64() ? type : g.getF32Type()), INFINITY);
  if (!name.consume_front("logical_"))
    return nullptr;
  return g.apply(StringSwitch<Opcode>(name).Case("and", And).Case("or", Or).Default(Xor),
                 {g.isNonZero(in[0]), g.isNonZero(in[1])});
}

Scalar Operators::build(Operation *op, ArrayRef<Scalar> in) {
  StringRef name = op->getName().stripDialect();
  for (auto [spelling, opcode] : directOperators)
    if (name == spelling)
      return g.apply(opcode, in);
  if (Scalar truth = predicate(name, in))
    return g.cast(truth, type);

  using namespace migraphx;
  Scalar x = in[0];
  return TypeSwitch<Operation *, Scalar>(op)
      .Case([&](AbsOp) { return absolute(x); })
      .Case([&](NegOp) { return negate(x); })
      .Case([&](ReluOp) { return g.apply(Max, x, 0); })
      .Case([&](EluOp elu) { return rectify(x, elu.getAlpha().value_or(1), true); })
      .Case([&](LeakyReluOp relu) { return rectify(x, relu.getAlpha().value_or(0.01), false); })
      .Case([&](RecipOp) { return g.apply(Div, {number(1), x}); })
      .Case([&](TanOp) { return g.apply(Div, {g.apply(Sin, x), g.apply(Cos, x)}); })
      .Case([&](DivOp) { return divide(Div, x, in[1]); })
      .Case([&](FmodOp) { return divide(Rem, x, in[1]); })
      .Case([&](ModOp) { return modulo(x, in[1]); })
      .Case([&](PowOp) { return power(x, in[1]); })
      .Case([&](SqDiffOp) { return power(g.apply(Sub, in), number(2)); })
      .Case([&](PreluOp) { return g.apply(Select, {isNegative(x), g.apply(Mul, in), x}); })
      .Case([&](ClipOp) { return g.apply(Min, {g.apply(Max, {x, in[1]}), in[2]}); })
      .Case([&](WhereOp) { return g.apply(Select, {g.isNonZero(x), in[1], in[2]}); })
      .Case([&](QuantizeLinearOp) { return quantize(in); })
      .Case([&](DequantizeLinearOp) { return dequantize(in); })
      .Case([&](SigmoidOp) {
        return g.apply(Div, {number(1), g.apply(Add, g.apply(Exp, negate(x)), 1)});
      })
      .Case([&](SignOp) {
        Scalar isPositive = g.apply(Less, {number(0), x});
        Scalar sign = g.apply(Sub, {g.cast(isPositive, type), g.cast(isNegative(x), type)});
        return type.isFloat() ? g.apply(Select, {g.apply(Equal, {x, x}), sign, x}) : sign;
      })
      .Case([&](ConvertOp) {
        auto code = op->getAttrOfType<IntegerAttr>("target_type");
        if (code && code.getValue().isZero())
          return g.cast(g.isNonZero(x), type);
        auto saturate = op->getAttrOfType<BoolAttr>("saturate");
        bool overflows = saturate && !saturate.getValue() && type.isFloat();
        return overflows ? g.cast(x, type) : g.convert(x, type);
      })
      .Default([](Operation *) { return nullptr; });
}

} // namespace

Scalar importElementwise(ScalarGraph &graph, Operation *op, ArrayRef<Scalar> operands) {
  Type type = getElementType(op->getResult(0).getType()), f32 = graph.getF32Type();
  if (isa<migraphx::BitCastOp, migraphx::LayoutOp>(op))
    return graph.bitCast(operands[0], type);
  if (!isNarrowFloat(type) || isa<migraphx::ConvertOp, migraphx::QuantizeLinearOp>(op))
    return Operators(graph, type).build(op, operands);
  // An operator on such floats rounds its result, and nothing on the way there.
  auto widened = llvm::map_to_vector(operands, [&](Scalar operand) {
    return isNarrowFloat(operand->type) ? graph.cast(operand, f32) : operand;
  });
  Scalar result = Operators(graph, f32).build(op, widened);
  return result ? graph.cast(result, type) : nullptr;
}

} // namespace rocmlir::frontend
