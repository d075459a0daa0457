// The meaning of scalar ops. An integer is held as its signed value, and i1 as 0 or 1.

#include "Interpreter.h"
#include "NarrowResults.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>

using namespace mlir;
using namespace rocmlir;
using namespace rocmlir::reference;

namespace {

using enum Accuracy;

struct FloatRow {
  StringRef name;
  Accuracy accuracy;
  double (*evaluate)(double a, double b, double c);
};

#define OF(expression) [](auto a, auto b, auto c) -> decltype(a) { return expression; }

double keepNan(double a, double b, double otherwise) {
  return std::isnan(a) || std::isnan(b) ? a + b : otherwise;
}

const FloatRow floatRows[] = {
    {"addf", Rounded, OF(a + b)},
    {"subf", Rounded, OF(a - b)},
    {"mulf", Rounded, OF(a * b)},
    {"fma", Rounded, OF(std::fma(a, b, c))},
    {"divf", Relative, OF(a / b)},
    {"remf", Rounded, OF(std::fmod(a, b))},
    {"negf", Exact, OF(-a)},
    {"absf", Exact, OF(std::fabs(a))},
    {"copysign", Exact, OF(std::copysign(a, b))},
    {"maximumf", Exact, OF(keepNan(a, b, std::max(a, b)))},
    {"minimumf", Exact, OF(keepNan(a, b, std::min(a, b)))},
    {"maxnumf", Exact, OF(std::fmax(a, b))},
    {"minnumf", Exact, OF(std::fmin(a, b))},
    {"clampf", Exact, OF(keepNan(b, c, std::min(std::max(a, b), c)))},
    {"select", Exact, OF(a != 0 ? b : c)},
    {"ceil", Exact, OF(std::ceil(a))},
    {"floor", Exact, OF(std::floor(a))},
    {"trunc", Exact, OF(std::trunc(a))},
    {"round", Exact, OF(std::round(a))},
    {"roundeven", Exact, OF(std::nearbyint(a))},
    {"isnan", Exact, OF(std::isnan(a))},
    {"isinf", Exact, OF(std::isinf(a))},
    {"isfinite", Exact, OF(std::isfinite(a))},
    {"exp", Relative, OF(std::exp(a))},
    {"exp2", Relative, OF(std::exp2(a))},
    {"sqrt", Relative, OF(std::sqrt(a))},
    {"cbrt", Relative, OF(std::cbrt(a))},
    {"rsqrt", Relative, OF(1 / std::sqrt(a))},
    {"recip", Relative, OF(1 / a)},
    {"powf", Relative, OF(std::pow(a, b))},
    {"fpowi", Relative, OF(std::pow(a, b))},
    {"sigmoid", Absolute, OF(1 / (1 + std::exp(-a)))},
    {"expm1", Absolute, OF(std::expm1(a))},
    {"log", Absolute, OF(std::log(a))},
    {"log2", Absolute, OF(std::log2(a))},
    {"log10", Absolute, OF(std::log10(a))},
    {"log1p", Absolute, OF(std::log1p(a))},
    {"erf", Absolute, OF(std::erf(a))},
    {"erfc", Absolute, OF(std::erfc(a))},
    {"sin", Absolute, OF(std::sin(a))},
    {"cos", Absolute, OF(std::cos(a))},
    {"tan", Absolute, OF(std::tan(a))},
    {"asin", Absolute, OF(std::asin(a))},
    {"acos", Absolute, OF(std::acos(a))},
    {"atan", Absolute, OF(std::atan(a))},
    {"atan2", Absolute, OF(std::atan2(a, b))},
    {"sinh", Absolute, OF(std::sinh(a))},
    {"cosh", Absolute, OF(std::cosh(a))},
    {"tanh", Absolute, OF(std::tanh(a))},
    {"asinh", Absolute, OF(std::asinh(a))},
    {"acosh", Absolute, OF(std::acosh(a))},
    {"atanh", Absolute, OF(std::atanh(a))},
};

/// Wide enough that no row overflows.
using Wide = __int128;

struct IntegerRow {
  StringRef name;
  bool readsUnsigned;
  Wide (*evaluate)(Wide a, Wide b, Wide c);
};

Wide divideDown(Wide a, Wide b) { return b ? a / b - (a % b != 0 && (a < 0) != (b < 0)) : 0; }

const IntegerRow integerRows[] = {
    {"addi", false, OF(a + b)},
    {"subi", false, OF(a - b)},
    {"muli", false, OF(a * b)},
    {"absi", false, OF(a < 0 ? -a : a)},
    {"divsi", false, OF(b ? a / b : 0)},
    {"divui", true, OF(b ? a / b : 0)},
    {"floordivsi", false, OF(divideDown(a, b))},
    {"ceildivsi", false, OF(-divideDown(-a, b))},
    {"ceildivui", true, OF(-divideDown(-a, b))},
    {"remsi", false, OF(b ? a % b : 0)},
    {"remui", true, OF(b ? a % b : 0)},
    {"maxsi", false, OF(std::max(a, b))},
    {"maxui", true, OF(std::max(a, b))},
    {"minsi", false, OF(std::min(a, b))},
    {"minui", true, OF(std::min(a, b))},
    {"andi", false, OF(a & b)},
    {"ori", false, OF(a | b)},
    {"xori", false, OF(a ^ b)},
    {"shli", false, OF(a << (b & 63))},
    {"shrsi", false, OF(a >> (b & 63))},
    {"shrui", true, OF(a >> (b & 63))},
    {"extsi", false, OF(a)},
    {"extui", true, OF(a)},
    {"trunci", false, OF(a)},
    {"index_cast", false, OF(a)},
    {"index_castui", true, OF(a)},
};

#undef OF

int getBits(Type type) { return type.isIndex() ? 64 : type.getIntOrFloatBitWidth(); }

Wide readInteger(double value, int bits, bool isUnsigned) {
  uint64_t top = uint64_t(toInteger(value)) << (64 - bits);
  return isUnsigned ? Wide(top >> (64 - bits)) : Wide(int64_t(top) >> (64 - bits));
}

/// `predicate` ends in eq, ne, lt, le, gt or ge.
bool holds(StringRef predicate, double a, double b) {
  char relation = predicate.end()[-2], last = predicate.back();
  if (a == b)
    return relation == 'e' || (relation != 'n' && last == 'e');
  return relation == 'n' || relation == (a < b ? 'l' : 'g');
}

ScalarFunction getFloatComparison(arith::CmpFPredicate predicate) {
  using enum arith::CmpFPredicate;
  return {[predicate, name = stringifyCmpFPredicate(predicate)](double a, double b, double) {
    if (predicate == AlwaysTrue || predicate == AlwaysFalse)
      return predicate == AlwaysTrue;
    if (std::isnan(a) || std::isnan(b))
      return name.front() == 'u';
    return predicate == ORD || (predicate != UNO && holds(name, a, b));
  }};
}

Result<ScalarFunction> getCast(Operation *op, StringRef name) {
  Type source = op->getOperand(0).getType(), target = op->getResult(0).getType();
  Result<const ElementType *> from = getElementType(source), to = getElementType(target);
  int sourceBits = getBits(source), targetBits = getBits(target);
  if (name == "fptosi" || name == "fptoui")
    return ScalarFunction{
        [=](double x, double, double) { return wrapInteger(toInteger(x), targetBits); }};
  if (name == "extf")
    return ScalarFunction{[](double x, double, double) { return x; }};
  if (!to || (name == "bitcast" && !from))
    return refuse(op);
  if (name == "bitcast")
    return ScalarFunction{
        [from = *from, to = *to](double x, double, double) { return to->decode(from->encode(x)); }};
  ScalarFunction conversion = makeFloatConversion(**to);
  if (name != "truncf")
    conversion.evaluate = [=, convert = conversion.evaluate](double x, double, double) {
      return convert(double(readInteger(x, sourceBits, name == "uitofp")), 0, 0);
    };
  return conversion;
}

} // namespace

ScalarFunction reference::roundIfNarrow(ScalarFunction function, const ElementType &resultType) {
  if (!resultType.isFloat() || resultType.bits > 8)
    return function;
  return {[evaluate = std::move(function.evaluate),
           round = makeFloatConversion(resultType).evaluate](double a, double b, double c) {
    return round(evaluate(a, b, c), 0, 0);
  }};
}

std::optional<ScalarFunction> reference::findFloatFunction(StringRef name) {
  for (const FloatRow &row : floatRows)
    if (row.name == name)
      return ScalarFunction{row.evaluate, row.accuracy};
  return std::nullopt;
}

Result<ScalarFunction> reference::getScalarFunction(Operation *op) {
  StringRef dialect = op->getName().getDialectNamespace(), name = op->getName().stripDialect();
  auto isScalar = [](Type type) { return type.isIntOrIndexOrFloat() && getBits(type) <= 64; };
  if ((dialect != "arith" && dialect != "math") || op->getNumResults() != 1 ||
      op->getNumOperands() == 0 || !llvm::all_of(op->getOperandTypes(), isScalar) ||
      !isScalar(op->getResult(0).getType()))
    return refuse(op);
  if (std::optional<ScalarFunction> function = findFloatFunction(name)) {
    Result<const ElementType *> type = getElementType(op->getResult(0).getType());
    return type ? roundIfNarrow(*function, **type) : *function;
  }
  if (auto comparison = dyn_cast<arith::CmpFOp>(op))
    return getFloatComparison(comparison.getPredicate());

  int bits = getBits(op->getOperand(0).getType()), resultBits = getBits(op->getResult(0).getType());
  if (auto comparison = dyn_cast<arith::CmpIOp>(op)) {
    StringRef predicate = stringifyCmpIPredicate(comparison.getPredicate());
    return ScalarFunction{[=](double a, double b, double) {
      bool isUnsigned = predicate.front() == 'u';
      return holds(predicate, double(readInteger(a, bits, isUnsigned)),
                   double(readInteger(b, bits, isUnsigned)));
    }};
  }
  for (const IntegerRow &row : integerRows)
    if (row.name == name)
      return ScalarFunction{[=](double a, double b, double) {
        return wrapInteger(int64_t(row.evaluate(readInteger(a, bits, row.readsUnsigned),
                                                readInteger(b, bits, row.readsUnsigned), 0)),
                           resultBits);
      }};
  if (isa<arith::ExtFOp, arith::TruncFOp, arith::SIToFPOp, arith::UIToFPOp, arith::FPToSIOp,
          arith::FPToUIOp, arith::BitcastOp>(op))
    return getCast(op, name);
  return refuse(op);
}
