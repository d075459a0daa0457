#include "LdsHazards.h"

#include "lib/Compiler/Common/Steps.h"
#include "mlir/Rock/TileOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace rocmlir;

/// The loop around `op`, if a recipe's schedule made it.
static scf::ForOp getSteadyLoop(Operation *op) {
  auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
  return loop && isa_and_nonnull<rock::ClusterEndOp>(loop.getBody()->getTerminator()->getPrevNode())
             ? loop
             : nullptr;
}

/// Makes `wait` stand before `op`, which it followed. False if `op` is what it waits for.
static bool moveWaitOver(Operation *op, Hazard::Wait &wait) {
  auto copy = dyn_cast<rock::TileCopyOp>(op);
  if (copy)
    wait = {wait.copies - 1, wait.instructions - int(copy.getInstructions())};
  return wait.copies >= 0;
}

/// Moves the hazard's place to a barrier of this cluster or the last, which then serves for both.
static void joinNearbyBarrier(Hazard &hazard) {
  Hazard::Wait wait = *hazard.wait;
  int clusterEnds = 0;
  Operation *op = hazard.later;
  // Beside asynchronous products, that makes ptxas spill in the fullest attention kernels.
  bool mayMove = op->getBlock()->getOps<rock::TileMmaWaitOp>().empty();
  while ((op = op->getPrevNode()) && !isa<rock::LDSBarrierOp>(op)) {
    clusterEnds += isa<rock::ClusterEndOp>(op);
    if (!mayMove || clusterEnds > 1 || !moveWaitOver(op, wait) ||
        !(isa<rock::ClusterEndOp, rock::TileCopyOp, rock::LdsReadOp>(op) || isPure(op)))
      return;
  }
  if (op)
    hazard = {hazard.earlier, op, hazard.earlierWrites, wait};
}

/// What only the first trip needs goes before the loop.
static void leaveSteadyLoop(Hazard &hazard) {
  scf::ForOp loop = getSteadyLoop(hazard.later);
  if (!loop || hazard.earlier->getBlock() != loop->getBlock() ||
      !hazard.earlier->isBeforeInBlock(loop))
    return;
  if (hazard.wait)
    hazard.wait = Hazard::Wait();
  for (Operation *op = hazard.earlier->getNextNode(); op != loop; op = op->getNextNode())
    if (auto copy = dyn_cast<rock::TileCopyOp>(op); copy && hazard.wait)
      hazard.wait = {hazard.wait->copies + 1,
                     hazard.wait->instructions + int(copy.getInstructions())};
  hazard.later = loop;
}

/// A wait goes before the barrier that publishes its copies to the other waves.
static void placeWait(Hazard hazard) {
  joinNearbyBarrier(hazard);
  if (isa_and_nonnull<rock::AsyncWaitOp>(hazard.later->getPrevNode()))
    hazard.later->getPrevNode()->erase();
  OpBuilder builder(hazard.later);
  rock::AsyncWaitOp::create(builder, hazard.later->getLoc(), hazard.wait->copies,
                            hazard.wait->instructions);
}

std::vector<std::pair<Operation *, Hazard>> rocmlir::resolveHazards(func::FuncOp function) {
  std::vector<std::pair<Operation *, Hazard>> barriers;
  auto resolve = [&](const Hazard &hazard) {
    OpBuilder builder(hazard.later);
    if (hazard.wait)
      placeWait(hazard);
    else
      barriers.emplace_back(rock::LDSBarrierOp::create(builder, hazard.later->getLoc()), hazard);
  };
  // A steady loop's own needs decide where its barriers stand, and not how it is entered.
  auto isInOneLoop = [](Operation *earlier, Operation *later) {
    return earlier->getBlock() == later->getBlock() && getSteadyLoop(later);
  };
  while (std::optional<Hazard> hazard = findFirstHazard(function, isInOneLoop))
    resolve(*hazard);
  // Each pair is tried outside the loop once, so this ends even if that does not help.
  DenseSet<std::tuple<Operation *, Operation *, unsigned>> tried;
  while (std::optional<Hazard> hazard = findFirstHazard(function)) {
    if (tried.insert({hazard->earlier, hazard->later, hazard->wait.has_value()}).second)
      leaveSteadyLoop(*hazard);
    resolve(*hazard);
  }
  // A barrier that a later trip needed can make one from the first trip unnecessary.
  std::erase_if(barriers, [&](const auto &placed) {
    Operation *barrier = placed.first, *next = barrier->getNextNode();
    barrier->remove();
    bool isNeeded = findFirstHazard(function).has_value();
    OpBuilder(next).insert(barrier);
    if (!isNeeded)
      barrier->erase();
    return !isNeeded;
  });
  return barriers;
}

LogicalResult rocmlir::placeSync(func::FuncOp function) {
  resolveHazards(function);
  return success();
}

LogicalResult rocmlir::checkSync(func::FuncOp function) {
  std::optional<Hazard> hazard = findFirstHazard(function);
  if (!hazard)
    return success();
  InFlightDiagnostic error = emitError(hazard->later->getLoc())
                             << hazard->later->getName() << " needs "
                             << (hazard->wait ? "a wait" : "a barrier") << " before it";
  error.attachNote(hazard->earlier->getLoc())
      << "to follow this " << (hazard->earlierWrites ? "write" : "read") << " of LDS";
  return error;
}
