// Inline f32 forms of the functions that activations use. Library calls would be several times as
// long, for accuracy that a sum over k has already lost.

#include "Powers.h"
#include "SmoothSteps.h"
#include "Vendor.h"

#include "lib/Compiler/Common/Views.h"

#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;
using namespace rocmlir;
using std::numbers::log2e;

namespace {

class MathExpander {
public:
  explicit MathExpander(Emitter &emitter) : emitter(emitter), b(emitter.builder) {}

  /// Null if the op is to be left alone.
  Value expand(Operation *op) {
    Value x = op->getOperand(0);
    return llvm::TypeSwitch<Operation *, Value>(op)
        .Case([&](math::Exp2Op) { return exp2(op, x); })
        .Case([&](math::ExpOp) { return exp2(op, mul(x, real(log2e))); })
        .Case([&](math::Log2Op) { return emitter.log2(x); })
        .Case([&](math::LogOp) { return mul(emitter.log2(x), real(std::numbers::ln2)); })
        .Case([&](math::ErfOp) { return erf(x); })
        .Case([&](math::TanhOp) { return tanh(x); })
        .Case([&](math::RsqrtOp) { return emitter.inverseRoot(x); })
        .Case([&](math::FloorOp) { return LLVM::FFloorOp::create(b, x); })
        .Case([&](math::CeilOp) { return LLVM::FCeilOp::create(b, x); })
        .Case([&](math::PowFOp power) {
          Value product = smallPower(x, power.getRhs());
          return product ? product : emitPower(b, x, power.getRhs());
        })
        .Case([&](math::FPowIOp power) { return emitPower(b, x, power.getRhs()); })
        .Case([&](math::CbrtOp) { return emitCubeRoot(b, x); })
        .Case([&](math::Log10Op) { return emitLog10(b, x); })
        .Case([&](math::ExpM1Op) { return expm1(x); })
        .Case([&](math::SinhOp) { return emitSinh(b, x); })
        .Case([&](math::CoshOp) { return emitCosh(b, x); })
        .Case([&](math::AsinhOp) { return emitAsinh(b, x); })
        .Case([&](math::AcoshOp) { return emitAcosh(b, x); })
        .Case([&](math::AtanhOp) { return emitAtanh(b, x); })
        .Case([&](arith::DivFOp quotient) {
          bool isApproximate =
              bitEnumContainsAny(quotient.getFastmath(), arith::FastMathFlags::afn);
          return isApproximate ? mul(x, emitter.reciprocal(quotient.getRhs())) : Value();
        })
        .Default(Value());
  }

private:
  Value real(double value) { return makeFloat(b, b.getF32Type(), value); }
  Value mul(Value x, Value y) { return arith::MulFOp::create(b, x, y); }
  Value fma(Value x, Value y, Value z) { return LLVM::FMAOp::create(b, x, y, z); }

  /// The instruction gives 0 for a subnormal result. Beside the 1 of a sigmoid that makes no
  /// difference, and a softmax asks for it.
  Value exp2(Operation *op, Value x) {
    auto addsOne = [](Operation *user) {
      return isa<arith::AddFOp>(user) && llvm::any_of(user->getOperands(), [](Value y) {
               return matchPattern(y, m_OneFloat());
             });
    };
    arith::FastMathFlags flags =
        cast<arith::ArithFastMathInterface>(op).getFastMathFlagsAttr().getValue();
    if (bitEnumContainsAny(flags, arith::FastMathFlags::afn) ||
        llvm::all_of(op->getUsers(), addsOne))
      return emitter.exp2(x);
    Value isTiny = arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, x, real(-126));
    auto ifTiny = [&](double tiny, double usual) {
      return arith::SelectOp::create(b, isTiny, real(tiny), real(usual));
    };
    Value lifted = emitter.exp2(arith::AddFOp::create(b, x, ifTiny(32, 0)));
    return mul(lifted, ifTiny(0x1p-32, 1));
  }

  /// Highest coefficient first.
  Value polynomial(Value x, ArrayRef<double> coefficients) {
    Value sum = real(coefficients.front());
    for (double coefficient : coefficients.drop_front())
      sum = fma(sum, x, real(coefficient));
    return sum;
  }

  /// An odd function: its Taylor series near 0, where `far` would cancel, and else `far` of |x|.
  Value odd(Value x, ArrayRef<double> series, function_ref<Value(Value)> far) {
    Value size = LLVM::FAbsOp::create(b, x);
    Value isNear = arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, size, real(0.125));
    return arith::SelectOp::create(b, isNear, mul(x, polynomial(mul(x, x), series)),
                                   LLVM::CopySignOp::create(b, far(size), x));
  }

  /// Abramowitz and Stegun 7.1.26, whose error is below 1.5e-7.
  Value erf(Value x) {
    double slope = 2 * std::numbers::inv_sqrtpi;
    return odd(x, {slope / 10, -slope / 3, slope}, [&](Value size) {
      Value t = emitter.reciprocal(fma(size, real(0.3275911), real(1)));
      Value tail = mul(
          t, polynomial(t, {-1.061405429, 1.453152027, -1.421413741, 0.284496736, -0.254829592}));
      return fma(tail, emitter.exp2(mul(mul(x, x), real(-log2e))), real(1));
    });
  }

  Value tanh(Value x) {
    return odd(x, {2.0 / 15, -1.0 / 3, 1}, [&](Value size) {
      Value growth = arith::AddFOp::create(b, emitter.exp2(mul(size, real(2 * log2e))), real(1));
      return fma(emitter.reciprocal(growth), real(-2), real(1));
    });
  }

  Value expm1(Value x) {
    Value isNear =
        arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, LLVM::FAbsOp::create(b, x), real(0.25));
    Value near = mul(x, polynomial(x, {1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 1.0 / 2, 1}));
    Value growth = emitter.exp2(mul(x, real(log2e)));
    return arith::SelectOp::create(b, isNear, near, arith::SubFOp::create(b, growth, real(1)));
  }

  Value smallPower(Value x, Value exponent) {
    APFloat constant(0.0f);
    if (!matchPattern(exponent, m_ConstantFloat(&constant)) || !constant.isInteger() ||
        constant.convertToFloat() < 1 || constant.convertToFloat() > 8)
      return {};
    Value product = x;
    for (int factors = int(constant.convertToFloat()); factors > 1; --factors)
      product = mul(product, x);
    return product;
  }

  Emitter &emitter;
  ImplicitLocOpBuilder &b;
};

} // namespace

void rocmlir::expandHotMath(Operation *root, Emitter &emitter) {
  expandSmoothSteps(root, emitter);
  root->walk([&](Operation *op) {
    if (op->getNumResults() != 1 || !op->getNumOperands() || !op->getResult(0).getType().isF32())
      return;
    emitter.builder.setInsertionPoint(op);
    emitter.builder.setLoc(op->getLoc());
    if (Value expanded = MathExpander(emitter).expand(op)) {
      op->getResult(0).replaceAllUsesWith(expanded);
      op->erase();
    }
  });
}
