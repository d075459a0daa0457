// Inline forms of the functions that other compilers take from libdevice.

#include "Nvidia.h"

#include "lib/Compiler/Common/Views.h"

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

  /// sqrt(1 - x^2), with one rounding under the root.
  Value otherLeg(Value x) {
    return op<math::SqrtOp>(op<math::FmaOp>(op<arith::NegFOp>(x), x, real(1)));
  }

  /// sin(x + quarters * pi / 2). 1 / pi is cut into pieces of 28 bits, whose products with an f32
  /// are exact in f64. So whole half turns can be taken away one piece at a time, at any size.
  Value sine(Value x, int quarters) {
    constexpr double pieces[] = {0x517cc1bp-28,  0x727220ap-56,  0x94fe13ap-84, 0xbe8fa9ap-112,
                                 0x6ee06dbp-140, 0x14acc9ep-168, 0x21c820fp-196};
    auto wide = [&](double value) { return makeFloat(*this, getF64Type(), value); };
    Value angle = op<arith::ExtFOp>(getF64Type(), x), whole = wide(0), rest = wide(quarters / 2.0);
    for (double piece : pieces) {
      Value halfTurns = op<arith::MulFOp>(angle, wide(piece));
      Value turns = op<math::RoundEvenOp>(op<arith::MulFOp>(halfTurns, wide(0.5)));
      rest = op<arith::AddFOp>(rest, op<math::FmaOp>(turns, wide(-2), halfTurns));
      Value more = op<math::RoundEvenOp>(rest);
      whole = op<arith::AddFOp>(whole, more);
      rest = op<arith::SubFOp>(rest, more);
    }
    Value half = op<arith::MulFOp>(whole, wide(0.5));
    rest = op<arith::MulFOp>(rest, wide(std::numbers::pi));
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

/// Whether an instruction or expandHotMath stands for the op.
bool isAvailable(Operation *op) {
  using namespace math;
  if (isa<AbsFOp, AbsIOp, CeilOp, CopySignOp, CountLeadingZerosOp, CountTrailingZerosOp, CtPopOp,
          FloorOp, FmaOp, IsFiniteOp, IsInfOp, IsNaNOp, IsNormalOp, RoundEvenOp, RoundOp, RsqrtOp,
          SqrtOp, TruncOp>(op))
    return true;
  return isa<AcoshOp, AsinhOp, AtanhOp, CbrtOp, CoshOp, ErfOp, Exp2Op, ExpM1Op, ExpOp, FPowIOp,
             Log10Op, Log2Op, LogOp, PowFOp, SinhOp, TanhOp>(op) &&
         op->getResult(0).getType().isF32();
}

} // namespace

LogicalResult rocmlir::expandLibraryMath(Operation *root) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (isa_and_nonnull<math::MathDialect>(op->getDialect()) && !isAvailable(op))
      ops.push_back(op);
  });
  if (ops.empty())
    return success();

  RewritePatternSet patterns(root->getContext());
  addFormula<math::SinOp>(patterns,
                          [](Formula &f, math::SinOp op) { return f.sine(op.getOperand(), 0); });
  addFormula<math::CosOp>(patterns,
                          [](Formula &f, math::CosOp op) { return f.sine(op.getOperand(), 1); });
  addFormula<math::AtanOp>(
      patterns, [](Formula &f, math::AtanOp op) { return f.angle(op.getOperand(), f.real(1)); });
  addFormula<math::Atan2Op>(
      patterns, [](Formula &f, math::Atan2Op op) { return f.angle(op.getLhs(), op.getRhs()); });
  addFormula<math::AsinOp>(patterns, [](Formula &f, math::AsinOp op) {
    return f.angle(op.getOperand(), f.otherLeg(op.getOperand()));
  });
  addFormula<math::AcosOp>(patterns, [](Formula &f, math::AcosOp op) {
    return f.angle(f.otherLeg(op.getOperand()), op.getOperand());
  });
  math::populateExpansionPatterns(patterns, {"tan", "clampf"});
  populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
    return llvm::is_contained({"erfc", "log1p"}, name.split('.').second);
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
