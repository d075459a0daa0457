#include "Hazards.h"

#include "mlir/Rock/TileOps.h"
#include "rocmlir/Transforms/Passes.h"

using namespace mlir;
using namespace rocmlir;

/// A wait goes before the barrier that publishes its copies to the other waves.
static void placeWait(const Hazard &hazard) {
  Operation *next = hazard.later;
  if (isa_and_nonnull<rock::LDSBarrierOp>(next->getPrevNode()))
    next = next->getPrevNode();
  if (isa_and_nonnull<rock::AsyncWaitOp>(next->getPrevNode()))
    next->getPrevNode()->erase();
  OpBuilder builder(next);
  rock::AsyncWaitOp::create(builder, next->getLoc(), hazard.wait->copies,
                            hazard.wait->instructions);
}

std::vector<std::pair<Operation *, Hazard>> rocmlir::resolveHazards(func::FuncOp function) {
  std::vector<std::pair<Operation *, Hazard>> barriers;
  while (std::optional<Hazard> hazard = findFirstHazard(function)) {
    OpBuilder builder(hazard->later);
    if (hazard->wait)
      placeWait(*hazard);
    else
      barriers.emplace_back(rock::LDSBarrierOp::create(builder, hazard->later->getLoc()), *hazard);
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
