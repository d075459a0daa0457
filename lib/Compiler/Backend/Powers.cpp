#include "Powers.h"

#include "lib/Compiler/Common/Views.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <bit>
#include <numbers>

using namespace mlir;
using namespace rocmlir;
using enum arith::CmpFPredicate;

namespace {

constexpr int64_t mantissaBits = 52, exponentBias = 1023;

/// Builds f64 arithmetic from ops that no vendor turns into library calls.
struct WideFormula {
  ImplicitLocOpBuilder &b;

  template <typename Op, typename... Operands>
  Value op(Operands... operands) {
    return Op::create(b, operands...);
  }
  Value real(double value) { return makeFloat(b, b.getF64Type(), value); }
  Value integer(int64_t value) { return makeInteger(b, b.getI64Type(), value); }
  Value bitsOf(Value x) { return op<arith::BitcastOp>(b.getI64Type(), x); }
  Value fromBits(Value bits) { return op<arith::BitcastOp>(b.getF64Type(), bits); }
  Value widen(Value x) {
    return x.getType().isFloat() ? op<arith::ExtFOp>(b.getF64Type(), x)
                                 : op<arith::SIToFPOp>(b.getF64Type(), x);
  }
  Value narrow(Value x) { return op<arith::TruncFOp>(b.getF32Type(), x); }
  Value test(Value x, arith::CmpFPredicate predicate, double y) {
    return op<arith::CmpFOp>(predicate, x, real(y));
  }
  Value choose(Value condition, Value x, Value y) { return op<arith::SelectOp>(condition, x, y); }
  Value plus(Value x, double term) { return op<arith::AddFOp>(x, real(term)); }
  Value times(Value x, double factor) { return op<arith::MulFOp>(x, real(factor)); }
  Value isWhole(Value x) { return op<arith::CmpFOp>(OEQ, op<LLVM::FFloorOp>(x), x); }

  /// Good to 2^-44. The mantissa m is taken from sqrt(1/2) to sqrt(2), where ln m is twice the
  /// series of atanh((m - 1) / (m + 1)).
  Value log2(Value x) {
    Value offset =
        op<arith::SubIOp>(bitsOf(x), integer(std::bit_cast<int64_t>(std::numbers::sqrt2 / 2)));
    Value exponent = op<arith::ShRSIOp>(offset, integer(mantissaBits));
    Value mantissa =
        fromBits(op<arith::SubIOp>(bitsOf(x), op<arith::ShLIOp>(exponent, integer(mantissaBits))));
    Value ratio = op<arith::DivFOp>(plus(mantissa, -1), plus(mantissa, 1));
    Value square = op<arith::MulFOp>(ratio, ratio), series = real(2 * std::numbers::log2e / 15);
    for (int term = 13; term > 0; term -= 2)
      series = op<LLVM::FMAOp>(series, square, real(2 * std::numbers::log2e / term));
    Value result =
        op<LLVM::FMAOp>(series, ratio, widen(op<arith::TruncIOp>(b.getI32Type(), exponent)));
    result = choose(test(x, OEQ, INFINITY), x, choose(test(x, OGT, 0), result, real(NAN)));
    return choose(test(x, OEQ, 0), real(-INFINITY), result);
  }

  /// Good to 2^-36 in the range of f32, and stays outside that range beyond it.
  Value exp2(Value x) {
    constexpr double limit = 200, shifter = 0x1.8p52;
    x = choose(test(x, OGT, limit), real(limit), choose(test(x, OLT, -limit), real(-limit), x));
    // The sum has the nearest whole number in its low bits.
    Value shifted = plus(x, shifter), rest = op<arith::SubFOp>(x, plus(shifted, -shifter));
    SmallVector<double> taylor{1};
    for (int term = 1; term < 10; ++term)
      taylor.push_back(taylor.back() * std::numbers::ln2 / term);
    Value series = real(taylor.pop_back_val());
    for (double coefficient : llvm::reverse(taylor))
      series = op<LLVM::FMAOp>(series, rest, real(coefficient));
    Value exponent = op<arith::AddIOp>(bitsOf(shifted), integer(exponentBias));
    return op<arith::MulFOp>(series, fromBits(op<arith::ShLIOp>(exponent, integer(mantissaBits))));
  }

  Value log(Value x) { return times(log2(x), std::numbers::ln2); }
  /// (exp(x) + sign exp(-x)) / 2
  Value hyperbola(Value x, double sign) {
    Value growth = exp2(times(x, std::numbers::log2e));
    return times(op<arith::AddFOp>(growth, op<arith::DivFOp>(real(sign), growth)), 0.5);
  }
  /// log(x + sqrt(x^2 + term))
  Value area(Value x, double term) {
    return log(op<arith::AddFOp>(x, op<LLVM::SqrtOp>(op<LLVM::FMAOp>(x, x, real(term)))));
  }
  /// An odd function of an f32: x + cubic x^3 near 0, where `far` of |x| would cancel.
  Value odd(Value x, double cubic, function_ref<Value(Value)> far) {
    Value size = op<LLVM::FAbsOp>(widen(x));
    Value near = op<arith::MulFOp>(size, plus(times(op<arith::MulFOp>(size, size), cubic), 1));
    return op<LLVM::CopySignOp>(narrow(choose(test(size, OLT, 0x1p-7), near, far(size))), x);
  }

  Value power(Value x, Value y) {
    Value base = op<LLVM::FAbsOp>(x), size = exp2(op<arith::MulFOp>(y, log2(base)));
    size = choose(op<arith::AndIOp>(test(base, OEQ, 1), test(y, ORD, 0)), base, size);
    Value whole = choose(isWhole(times(y, 0.5)), size, op<LLVM::CopySignOp>(size, x));
    Value isUndefined = op<arith::AndIOp>(test(x, OLT, 0), test(base, OLT, INFINITY));
    Value result = choose(isWhole(y), whole, choose(isUndefined, real(NAN), size));
    return choose(op<arith::OrIOp>(test(y, OEQ, 0), test(x, OEQ, 1)), real(1), result);
  }
};

} // namespace

Value rocmlir::emitPower(ImplicitLocOpBuilder &builder, Value base, Value exponent) {
  WideFormula f{builder};
  Value x = f.widen(base);
  return f.narrow(f.power(x, f.widen(exponent)));
}

Value rocmlir::emitCubeRoot(ImplicitLocOpBuilder &builder, Value x) {
  WideFormula f{builder};
  Value size = f.exp2(f.times(f.log2(f.op<LLVM::FAbsOp>(f.widen(x))), 1.0 / 3));
  return f.op<LLVM::CopySignOp>(f.narrow(size), x);
}

Value rocmlir::emitLog10(ImplicitLocOpBuilder &builder, Value x) {
  WideFormula f{builder};
  return f.narrow(f.times(f.log2(f.widen(x)), std::numbers::ln2 / std::numbers::ln10));
}

Value rocmlir::emitSinh(ImplicitLocOpBuilder &builder, Value x) {
  WideFormula f{builder};
  return f.odd(x, 1.0 / 6, [&](Value size) { return f.hyperbola(size, -1); });
}

Value rocmlir::emitCosh(ImplicitLocOpBuilder &builder, Value x) {
  WideFormula f{builder};
  return f.narrow(f.hyperbola(f.widen(x), 1));
}

Value rocmlir::emitAsinh(ImplicitLocOpBuilder &builder, Value x) {
  WideFormula f{builder};
  return f.odd(x, -1.0 / 6, [&](Value size) { return f.area(size, 1); });
}

Value rocmlir::emitAcosh(ImplicitLocOpBuilder &builder, Value x) {
  WideFormula f{builder};
  Value wide = f.widen(x), result = f.area(wide, -1);
  return f.narrow(f.choose(f.test(wide, OLT, 1), f.real(NAN), result));
}

Value rocmlir::emitAtanh(ImplicitLocOpBuilder &builder, Value x) {
  WideFormula f{builder};
  return f.odd(x, 1.0 / 3, [&](Value size) {
    Value above = f.plus(size, 1);
    return f.times(f.log(f.op<arith::DivFOp>(above, f.op<arith::SubFOp>(f.real(1), size))), 0.5);
  });
}
