// Inline forms of the functions that other compilers take from libdevice.

#include "Nvidia.h"

#include "rocmlir/Analysis/Views.h"

#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

#include <numbers>

using namespace mlir;
using namespace rocmlir;
using Predicate = arith::CmpFPredicate;

namespace {

/// Builds f32 arithmetic in place of one op.
struct Formula : ImplicitLocOpBuilder {
  Formula(Operation *op, PatternRewriter &rewriter)
      : ImplicitLocOpBuilder(op->getLoc(), rewriter) {}

  Value real(double value) { return makeFloat(*this, getF32Type(), value); }
  template <typename Op, typename... Operands>
  Value op(Operands... operands) {
    return Op::create(*this, operands...);
  }
  Value test(Value x, Predicate predicate, Value y) { return op<arith::CmpFOp>(predicate, x, y); }
  Value choose(Value condition, Value x, Value y) { return op<arith::SelectOp>(condition, x, y); }
  Value scale(Value x, double factor) { return op<arith::MulFOp>(x, real(factor)); }
  Value isWhole(Value x) { return test(op<math::FloorOp>(x), Predicate::OEQ, x); }

  /// With C's rules for signs, zeros and ones, which upstream's expansion lacks.
  Value power(Value x, Value y) {
    Value base = op<math::AbsFOp>(x), infinity = real(INFINITY);
    Value size = op<math::Exp2Op>(op<arith::MulFOp>(y, op<math::Log2Op>(base)));
    size = choose(test(base, Predicate::OEQ, real(1)), choose(test(y, Predicate::ORD, y), base, y),
                  size);
    Value whole = choose(isWhole(scale(y, 0.5)), size, op<math::CopySignOp>(size, x));
    Value isUndefined =
        op<arith::AndIOp>(test(x, Predicate::OLT, real(0)), test(base, Predicate::OLT, infinity));
    Value result = choose(isWhole(y), whole, choose(isUndefined, real(NAN), size));
    Value isOne =
        op<arith::OrIOp>(test(y, Predicate::OEQ, real(0)), test(x, Predicate::OEQ, real(1)));
    return choose(isOne, real(1), result);
  }

  /// The angle of the point (x, y). Upstream's polynomial is good to only 1e-6.
  Value angle(Value y, Value x) {
    Value run = op<math::AbsFOp>(x), rise = op<math::AbsFOp>(y);
    Value slope =
        op<arith::DivFOp>(op<arith::MinimumFOp>(run, rise), op<arith::MaximumFOp>(run, rise));
    // 0 / 0 and infinity / infinity.
    slope = choose(test(run, Predicate::OEQ, rise),
                   op<math::CeilOp>(op<arith::MinimumFOp>(run, real(1))), slope);
    // Halving the angle leaves at most tan(pi / 8), where eight terms of Taylor's series suffice.
    Value secant = op<math::SqrtOp>(op<math::FmaOp>(slope, slope, real(1)));
    Value half = op<arith::DivFOp>(slope, op<arith::AddFOp>(secant, real(1)));
    Value square = op<arith::NegFOp>(op<arith::MulFOp>(half, half)), series = real(2.0 / 17);
    for (int term = 15; term > 0; term -= 2)
      series = op<math::FmaOp>(series, square, real(2.0 / term));
    Value result = op<arith::MulFOp>(half, series);
    result = choose(test(rise, Predicate::OGT, run),
                    op<arith::SubFOp>(real(std::numbers::pi / 2), result), result);
    Value isLeft = test(op<math::CopySignOp>(real(1), x), Predicate::OLT, real(0));
    return op<math::CopySignOp>(
        choose(isLeft, op<arith::SubFOp>(real(std::numbers::pi), result), result), y);
  }

  /// One Newton step makes the approximation as good as an f32.
  Value cubeRoot(Value x) {
    Value size = op<math::AbsFOp>(x),
          guess = op<math::Exp2Op>(scale(op<math::Log2Op>(size), 1.0 / 3));
    Value excess =
        op<arith::SubFOp>(op<arith::DivFOp>(size, op<arith::MulFOp>(guess, guess)), guess);
    Value root = op<math::FmaOp>(excess, real(1.0 / 3), guess);
    return choose(test(root, Predicate::ORD, root), op<math::CopySignOp>(root, x), x);
  }

  /// sin(x + quarters * pi / 2). The argument is reduced in f64, which is exact enough up to 2^27.
  Value sine(Value x, int quarters) {
    auto wide = [&](double value) { return makeFloat(*this, getF64Type(), value); };
    Value halfTurns = op<math::FmaOp>(op<arith::ExtFOp>(getF64Type(), x),
                                      wide(std::numbers::inv_pi), wide(quarters / 2.0));
    Value whole = op<math::RoundEvenOp>(halfTurns), half = op<arith::MulFOp>(whole, wide(0.5));
    Value rest = op<arith::MulFOp>(op<arith::SubFOp>(halfTurns, whole), wide(std::numbers::pi));
    rest = op<arith::TruncFOp>(getF32Type(), rest);
    Value square = op<arith::MulFOp>(rest, rest), series = real(1);
    for (int term = 12; term > 0; term -= 2)
      series = op<math::FmaOp>(scale(square, -1.0 / (term * (term + 1))), series, real(1));
    Value result = op<arith::MulFOp>(rest, series);
    return choose(test(op<math::RoundEvenOp>(half), Predicate::OEQ, half), result,
                  op<arith::NegFOp>(result));
  }
};

template <typename Op, typename Build>
void addFormula(RewritePatternSet &patterns, Build) {
  patterns.add(+[](Op op, PatternRewriter &rewriter) {
    Formula formula(op, rewriter);
    Value result = op.getType().isF32() ? Build()(formula, op) : Value();
    if (result)
      rewriter.replaceOp(op, result);
    return success(bool(result));
  });
}

/// Whether expandHotMath multiplies it out.
bool isSmallPower(math::PowFOp op) {
  APFloat exponent(0.0f);
  return matchPattern(op.getRhs(), m_ConstantFloat(&exponent)) && exponent.isInteger() &&
         exponent.convertToDouble() >= 1 && exponent.convertToDouble() <= 8;
}

/// Whether an instruction or expandHotMath stands for the op.
bool isAvailable(Operation *op) {
  using namespace math;
  if (isa<AbsFOp, AbsIOp, CeilOp, CopySignOp, CountLeadingZerosOp, CountTrailingZerosOp, CtPopOp,
          FloorOp, FmaOp, IsFiniteOp, IsInfOp, IsNaNOp, IsNormalOp, RoundEvenOp, RoundOp, RsqrtOp,
          SqrtOp, TruncOp>(op))
    return true;
  return isa<ErfOp, Exp2Op, ExpOp, Log2Op, LogOp, PowFOp, TanhOp>(op) &&
         op->getResult(0).getType().isF32();
}

} // namespace

LogicalResult rocmlir::expandLibraryMath(Operation *root) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (isa_and_nonnull<math::MathDialect>(op->getDialect()) &&
        (!isAvailable(op) || isa<math::PowFOp>(op)))
      ops.push_back(op);
  });
  if (ops.empty())
    return success();

  RewritePatternSet patterns(root->getContext());
  addFormula<math::PowFOp>(patterns, [](Formula &f, math::PowFOp op) {
    return isSmallPower(op) ? Value() : f.power(op.getLhs(), op.getRhs());
  });
  addFormula<math::FPowIOp>(patterns, [](Formula &f, math::FPowIOp op) {
    return f.power(op.getLhs(), f.op<arith::SIToFPOp>(f.getF32Type(), op.getRhs()));
  });
  addFormula<math::SinOp>(patterns,
                          [](Formula &f, math::SinOp op) { return f.sine(op.getOperand(), 0); });
  addFormula<math::CosOp>(patterns,
                          [](Formula &f, math::CosOp op) { return f.sine(op.getOperand(), 1); });
  addFormula<math::AtanOp>(
      patterns, [](Formula &f, math::AtanOp op) { return f.angle(op.getOperand(), f.real(1)); });
  addFormula<math::Atan2Op>(
      patterns, [](Formula &f, math::Atan2Op op) { return f.angle(op.getLhs(), op.getRhs()); });
  addFormula<math::CbrtOp>(patterns,
                           [](Formula &f, math::CbrtOp op) { return f.cubeRoot(op.getOperand()); });
  addFormula<math::Log10Op>(patterns, [](Formula &f, math::Log10Op op) {
    return f.scale(f.op<math::Log2Op>(op.getOperand()), std::log10(2.0));
  });
  math::populateExpansionPatterns(patterns,
                                  {"tan", "sinh", "cosh", "asinh", "acosh", "atanh", "clampf"});
  populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
    return llvm::is_contained({"acos", "asin", "erfc", "expm1", "log1p"}, name.split('.').second);
  });
  (void)applyOpPatternsGreedily(
      ops, std::move(patterns),
      GreedyRewriteConfig().setStrictness(GreedyRewriteStrictness::ExistingAndNewOps));

  return failure(root->walk([](Operation *op) {
                       if (!isa_and_nonnull<math::MathDialect>(op->getDialect()) || isAvailable(op))
                         return WalkResult::advance();
                       return WalkResult(emitError(op->getLoc())
                                         << op->getName() << " on " << op->getResult(0).getType()
                                         << " is not available on NVIDIA GPUs");
                     })
                     .wasInterrupted());
}
