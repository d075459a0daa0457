#include "EarlyLoads.h"

#include "lib/Compiler/Planner/Cost.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace rocmlir;

double rocmlir::countSpareRegisters(const KernelProblem &problem, const Plan &plan) {
  const Chip &chip = *problem.chip;
  double registers = estimateRegisters(problem, plan);
  if (plan.hasCopier())
    return double(plan.registerBudget) - registers;
  int64_t waves = plan.threads / chip.waveSize,
          fitting = chip.occupancy(int64_t(registers)) * chip.simdsPerUnit / waves,
          resident = std::min({plan.residentWorkgroups, fitting,
                               llvm::divideCeilSigned(plan.workgroups, problem.computeUnits)}),
          onSimd =
              llvm::divideCeilSigned(std::max<int64_t>(resident, 1) * waves, chip.simdsPerUnit);
  return double(std::min<int64_t>(chip.generalRegisters, chip.registersPerSimd / onSimd)) -
         registers;
}

/// Elements that repeat along an axis are loaded once, and narrow neighbours share a register.
static double countHeld(rock::TileLoadOp load) {
  Digits registers = rock::getLayout(load).registers;
  AffineExpr offset = load.getView().getResult(0);
  double count = 1;
  for (int axis : {0, 1})
    if (offset.isFunctionOfDim(axis))
      count *= double(registers.countAlong(axis));
  SmallVector<Expr> inputs;
  for (int64_t bound : llvm::concat<const int64_t>(load.getType().getShape(), load.getBounds()))
    inputs.push_back(Expr::variable(inputs.size(), bound));
  bool isPaired = load.getType().getElementTypeBitWidth() <= 16 &&
                  findRun(rock::decode(load.getView(), 1, inputs), 1, 2, 2) == 2;
  return count * (isPaired ? 0.5 : std::max(1.0, load.getType().getElementTypeBitWidth() / 32.0));
}

void rocmlir::loadEarly(const RecipeContext &context, Operation *beforeProduct) {
  constexpr double reserve = 16;
  double spare = countSpareRegisters(context.problem, context.plan) - reserve;
  auto isKnownEarly = [&](Value value) {
    Operation *op = value.getDefiningOp();
    return !op || op->getBlock() != beforeProduct->getBlock() ||
           !beforeProduct->isBeforeInBlock(op);
  };
  SmallVector<std::pair<double, Operation *>> movable;
  Operation *product = nullptr;
  DenseSet<Value> written;
  for (Operation *op = beforeProduct->getNextNode(); op; op = op->getNextNode()) {
    if (!product && isa<scf::ForOp>(op))
      product = op;
    op->walk([&](rock::TileStoreOp store) { written.insert(store.getDest()); });
    auto load = dyn_cast<rock::TileLoadOp>(op);
    if (load && !product)
      spare -= countHeld(load);
    else if (load && !written.contains(load.getSource()) &&
             llvm::all_of(load->getOperands(), isKnownEarly))
      movable.emplace_back(countHeld(load), load);
  }
  // A load that stays makes the epilogue wait, so those of the largest buffers, which are the least
  // likely to be in a cache, go first.
  llvm::sort(movable, [](const auto &a, const auto &b) {
    auto sizeOf = [](Operation *load) {
      return rock::getSizeInBytes(cast<rock::TileLoadOp>(load).getSource().getType());
    };
    return sizeOf(a.second) != sizeOf(b.second) ? sizeOf(a.second) > sizeOf(b.second)
                                                : a.second->isBeforeInBlock(b.second);
  });
  for (auto [registers, load] : movable) {
    if (product && registers <= spare) {
      load->moveBefore(product);
      spare -= registers;
    }
  }
}
