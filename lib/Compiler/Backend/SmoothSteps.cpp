#include "SmoothSteps.h"

#include "lib/Compiler/Common/Views.h"

#include "mlir/IR/Iterators.h"

#include <numbers>

using namespace mlir;
using namespace rocmlir;

namespace {

/// `x` times a positive `factor`. A null `x` stands for 1.
struct Scaled {
  Value x;
  double factor = 1;
};

/// A factor that can move without causing an overflow that matters.
std::optional<double> getModerate(Value value) {
  APFloat constant(0.0f);
  if (!matchPattern(value, m_ConstantFloat(&constant)))
    return std::nullopt;
  double size = constant.convertToDouble();
  return size > 0x1p-8 && size < 0x1p8 ? std::optional(size) : std::nullopt;
}

Scaled peelFactor(Value value) {
  if (std::optional<double> factor = getModerate(value))
    return {nullptr, *factor};
  if (auto quotient = value.getDefiningOp<arith::DivFOp>())
    if (std::optional<double> divisor = getModerate(quotient.getRhs()))
      return {quotient.getLhs(), 1 / *divisor};
  if (auto product = value.getDefiningOp<arith::MulFOp>())
    for (unsigned side : {0, 1})
      if (std::optional<double> factor = getModerate(product->getOperand(side)))
        return {product->getOperand(1 - side), *factor};
  return {value};
}

/// `last` computes `times` times the step at `z`.
struct Step {
  Operation *last;
  bool isErf;
  Scaled z, times;

  bool isGelu() const { return isErf && times.x == z.x && times.factor == 1; }
};

/// Takes in the products that follow, as far as they have the half that cancels the sum's 2.
void absorbHalf(Step &step) {
  Step longer = step;
  while (longer.times.factor != 1) {
    Operation *next = longer.last->hasOneUse() ? *longer.last->user_begin() : nullptr;
    if (!isa_and_nonnull<arith::MulFOp>(next))
      return;
    Scaled other = peelFactor(next->getOperand(next->getOperand(0) == longer.last->getResult(0)));
    if ((other.x && longer.times.x) || (other.factor != 1 && other.factor != 0.5))
      return;
    longer.last = next;
    longer.times = {other.x ? other.x : longer.times.x, longer.times.factor * other.factor};
  }
  step = longer;
  // The half may also have come first.
  Operation *next = step.last->hasOneUse() ? *step.last->user_begin() : nullptr;
  if (!step.times.x && isa_and_nonnull<arith::MulFOp>(next) &&
      llvm::is_contained(next->getOperands(), step.z.x))
    step = {next, step.isErf, step.z, {step.z.x}};
}

std::optional<Step> findStep(arith::AddFOp sum) {
  bool oneIsFirst = matchPattern(sum.getLhs(), m_OneFloat());
  Operation *function = sum->getOperand(oneIsFirst).getDefiningOp();
  if (!sum.getType().isF32() || !isa_and_nonnull<math::ErfOp, math::TanhOp>(function) ||
      !matchPattern(sum->getOperand(!oneIsFirst), m_OneFloat()))
    return std::nullopt;
  Step step{sum, isa<math::ErfOp>(function), peelFactor(function->getOperand(0)), {nullptr, 2}};
  if (!step.z.x)
    return std::nullopt;
  absorbHalf(step);
  return step;
}

class StepExpander {
public:
  explicit StepExpander(Emitter &emitter) : emitter(emitter), b(emitter.builder) {}

  void expand(const Step &step) {
    b.setInsertionPoint(step.last);
    b.setLoc(step.last->getLoc());
    Value result = step.isGelu() ? gelu(step.z) : step.isErf ? erfStep(step.z) : tanhStep(step.z);
    if (step.times.factor != 1)
      result = mul(result, real(step.times.factor));
    if (step.times.x && !step.isGelu())
      result = mul(result, step.times.x);
    step.last->getResult(0).replaceAllUsesWith(result);
  }

private:
  Value real(double value) { return makeFloat(b, b.getF32Type(), value); }
  Value mul(Value x, Value y) { return arith::MulFOp::create(b, x, y); }
  Value fma(Value x, Value y, Value z) { return LLVM::FMAOp::create(b, x, y, z); }

  /// erf(`size` * `factor`), for a size that is not negative. Its distance from 1 is a power of two
  /// of a polynomial, which was fitted for the least largest error: 6.4e-7, with the roundings. The
  /// polynomial falls for ever, so large sizes need no care.
  Value erf(Value size, double factor) {
    const double coefficients[] = {-1.62789625, -0.91846079, -0.148762552, 0.0296627757,
                                   -0.00296213922};
    Value sum;
    for (int power = std::size(coefficients); power > 0; --power) {
      Value term = real(coefficients[power - 1] * std::pow(factor, power));
      sum = sum ? fma(sum, size, term) : term;
    }
    return arith::SubFOp::create(b, real(1), emitter.exp2(mul(sum, size)));
  }

  /// A bias is halved once for all that share it, and the rest while it is added.
  Value halve(Value x) {
    if (auto sum = x.getDefiningOp<arith::AddFOp>())
      for (unsigned side : {0, 1})
        if (!sum->getOperand(side).hasOneUse())
          return fma(sum->getOperand(1 - side), real(0.5), mul(sum->getOperand(side), real(0.5)));
    return mul(x, real(0.5));
  }

  Value gelu(Scaled z) {
    Value half = halve(z.x), size = LLVM::FAbsOp::create(b, half);
    return fma(size, erf(size, 2 * z.factor), half);
  }

  Value erfStep(Scaled z) {
    Value odd = LLVM::CopySignOp::create(b, erf(LLVM::FAbsOp::create(b, z.x), z.factor), z.x);
    return fma(odd, real(0.5), real(0.5));
  }

  Value tanhStep(Scaled z) {
    Value decay = emitter.exp2(mul(z.x, real(-2 * std::numbers::log2e * z.factor)));
    return emitter.reciprocal(arith::AddFOp::create(b, decay, real(1)));
  }

  Emitter &emitter;
  ImplicitLocOpBuilder &b;
};

} // namespace

void rocmlir::expandSmoothSteps(Operation *root, Emitter &emitter) {
  bool isChanged = false;
  root->walk([&](arith::AddFOp sum) {
    if (std::optional<Step> step = findStep(sum)) {
      StepExpander(emitter).expand(*step);
      isChanged = true;
    }
  });
  if (!isChanged)
    return;
  root->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isa<arith::AddFOp, arith::MulFOp, arith::DivFOp, math::ErfOp, math::TanhOp>(op) &&
        op->use_empty())
      op->erase();
  });
}
