#include "Counters.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <numeric>

using namespace mlir;
using namespace rocmlir;

std::optional<Progression> rocmlir::findProgression(Value value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return Progression{*constant, 0};
  if (auto sum = value.getDefiningOp<arith::AddIOp>()) {
    std::optional<Progression> counter = findProgression(sum.getLhs());
    std::optional<int64_t> addend = getConstantIntValue(sum.getRhs());
    if (!counter || !addend)
      return std::nullopt;
    return Progression{counter->last + *addend, counter->step};
  }
  // This gives the loop for a carried value too.
  scf::ForOp loop = scf::getForInductionVarOwner(value);
  if (!loop || loop.getInductionVar() != value)
    return std::nullopt;
  std::optional<int64_t> first = getConstantIntValue(loop.getLowerBound()),
                         end = getConstantIntValue(loop.getUpperBound()),
                         step = getConstantIntValue(loop.getStep());
  if (!first || !end || !step || *end <= *first || *step < 1)
    return std::nullopt;
  return Progression{*first + (*end - 1 - *first) / *step * *step, *step};
}

static std::optional<bool> findOutcome(Value condition) {
  auto test = condition.getDefiningOp<arith::CmpIOp>();
  auto remainder = test && test.getPredicate() == arith::CmpIPredicate::eq
                       ? test.getLhs().getDefiningOp<arith::RemUIOp>()
                       : nullptr;
  if (!remainder)
    return std::nullopt;
  std::optional<Progression> counter = findProgression(remainder.getLhs());
  std::optional<int64_t> divisor = getConstantIntValue(remainder.getRhs()),
                         wanted = getConstantIntValue(test.getRhs());
  if (!counter || !wanted || divisor.value_or(0) < 1 || !llvm::isPowerOf2_64(*divisor) ||
      *wanted < 0 || *wanted >= *divisor)
    return std::nullopt;
  int64_t common = std::gcd(counter->step, *divisor);
  if ((counter->last - *wanted) % common)
    return false;
  return common == *divisor ? std::optional(true) : std::nullopt;
}

void rocmlir::settleBranchesOnCounters(func::FuncOp function) {
  function.walk([](scf::IfOp branch) {
    std::optional<bool> outcome = findOutcome(branch.getCondition());
    if (!outcome)
      return;
    if (Block *taken = *outcome ? branch.thenBlock() : branch.elseBlock()) {
      branch.replaceAllUsesWith(taken->getTerminator()->getOperands());
      branch->getBlock()->getOperations().splice(branch->getIterator(), taken->getOperations(),
                                                 taken->begin(), std::prev(taken->end()));
    }
    branch.erase();
  });
}
