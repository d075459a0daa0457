// Reads a marked loop as a scheduling problem, solves that, and expands the loop.

#include "Expander.h"
#include "LdsHazards.h"
#include "Roles.h"
#include "lib/Compiler/Common/BufferUses.h"

#include "lib/Compiler/Common/Steps.h"

#include "mlir/Transforms/RegionUtils.h"

#include <numeric>

using namespace mlir;
using namespace rocmlir;

namespace {

constexpr StringLiteral markerNames[] = {"pipeline", "rock.pipeline"};

std::optional<int64_t> getInterval(Operation *loop) {
  for (StringRef name : markerNames) {
    if (auto marker = loop->getAttrOfType<rock::PipelineAttr>(name))
      return marker.getInterval();
    if (auto marker = loop->getAttrOfType<rock::PrefixedPipelineAttr>(name))
      return marker.getInterval();
  }
  return std::nullopt;
}

bool dependsOnIteration(Value value, scf::ForOp loop) {
  if (loop.isDefinedOutsideOfLoop(value))
    return false;
  if (auto argument = dyn_cast<BlockArgument>(value))
    return argument.getOwner() == loop.getBody();
  Operation *op = value.getDefiningOp();
  return op->getNumRegions() || !isMemoryEffectFree(op) ||
         llvm::any_of(op->getOperands(),
                      [&](Value operand) { return dependsOnIteration(operand, loop); });
}

/// Whether each iteration writes the same part of the buffer before it reads any.
bool startsAfresh(Value buffer, ArrayRef<BufferUse> uses, scf::ForOp loop) {
  if (!buffer.getDefiningOp<rock::AllocOp>() || uses.front().reads ||
      !loop.isDefinedOutsideOfLoop(buffer))
    return false;
  for (const BufferUse &use : uses) {
    if (findRoots(use.memref).size() > 1)
      return false;
    if (!use.writes || isa<rock::TileCopyOp, rock::LdsWriteOp, rock::ThreadwiseReadIntoOp>(use.op))
      continue;
    for (Operation *op = use.op; !isa<rock::StageOp>(op); op = op->getParentOp())
      for (Value operand : op->getOperands())
        if ((operand.getType().isIndex() || isa<scf::IfOp>(op) || operand == use.memref) &&
            dependsOnIteration(operand, loop))
          return false;
  }
  // Contents from before the loop would be in one copy only.
  for (const BufferUse &use : findBufferUses(loop->getParentOfType<func::FuncOp>())) {
    Operation *sibling = loop->getBlock()->findAncestorOpInBlock(*use.op);
    if (use.writes && llvm::is_contained(findRoots(use.memref), buffer) &&
        (!sibling || sibling->isBeforeInBlock(loop)))
      return false;
  }
  return true;
}

class LoopPipeliner {
public:
  LoopPipeliner(scf::ForOp loop, bool keepStages) : loop(loop) {
    scheduled = {.loop = loop,
                 .stages = llvm::to_vector(loop.getOps<rock::StageOp>()),
                 .keepsStages = keepStages};
    if (std::optional<APInt> trips = loop.getStaticTripCount())
      scheduled.trips = trips->getSExtValue();
  }

  LogicalResult run(int64_t interval) {
    if (interval < 1)
      return loop.emitError("the initiation interval must be at least 1");
    if (scheduled.stages.empty())
      return success();
    bool hasTimes = llvm::all_of(
        scheduled.stages, [](rock::StageOp stage) { return stage.getLag() && stage.getCluster(); });
    if ((!scheduled.trips && !hasTimes) || getConstantIntValue(loop.getStep()) != 1)
      return loop.emitError("a pipelined loop needs a constant trip count and a step of 1");
    if (failed(checkBody()))
      return failure();
    describeValues();
    describeBuffers();
    Result<PipelineSchedule> schedule = hasTimes ? solveGivenTimes() : solveFromInterval(interval);
    if (!schedule)
      return loop.emitError("cannot pipeline this loop: ") << schedule.message();

    scheduled.times = problem.stages;
    scheduled.order = schedule->order;
    scheduled.marksClusters = hasTimes;
    for (auto [buffer, copies] : llvm::zip_equal(buffers, schedule->copies))
      if (copies > 1)
        scheduled.copies[buffer] = copies;
    if (hasTimes)
      scheduled.unroll = chooseUnroll(*schedule);
    return expandLoop(std::move(scheduled));
  }

private:
  LogicalResult checkBody() {
    for (Operation &op : llvm::make_early_inc_range(loop.getBody()->without_terminator())) {
      if (isa<rock::LDSBarrierOp>(op))
        op.erase();
      else if (!isa<rock::StageOp>(op) &&
               (!isMemoryEffectFree(&op) || op.getNumRegions() ||
                llvm::any_of(op.getOperands(), [&](Value v) { return producerOf(v); })))
        return op.emitError(
            "outside its stages a pipelined loop can hold only index arithmetic and barriers");
    }
    for (Value next : loop.getYieldedValues())
      if (!next.getDefiningOp<rock::StageOp>())
        return loop.emitError("a pipelined loop can carry only the results of its stages");
    return success();
  }

  /// The stage that defines `value`, and how many iterations earlier.
  std::optional<std::pair<int, int>> producerOf(Value value) {
    int distance = 0;
    if (auto argument = dyn_cast<BlockArgument>(value);
        argument && loop.getTiedLoopYieldedValue(argument)) {
      value = loop.getTiedLoopYieldedValue(argument)->get();
      distance = 1;
    }
    auto *stage = llvm::find(scheduled.stages, value.getDefiningOp<rock::StageOp>());
    if (stage == scheduled.stages.end())
      return std::nullopt;
    return std::pair(stage - scheduled.stages.begin(), distance);
  }

  void describeValues() {
    for (auto [user, stage] : llvm::enumerate(scheduled.stages))
      visitUsedValuesDefinedAbove(stage.getBody(), stage.getBody(), [&](OpOperand *use) {
        if (auto producer = producerOf(use->get()))
          problem.values.push_back({producer->first, int(user), producer->second});
      });
  }

  void describeBuffers() {
    llvm::MapVector<Value, std::pair<SharedBuffer, SmallVector<BufferUse>>> found;
    for (auto [number, stage] : llvm::enumerate(scheduled.stages)) {
      for (const BufferUse &use : findBufferUses(stage)) {
        for (Value root : findRoots(use.memref)) {
          auto &[buffer, uses] = found[root];
          uses.push_back(use);
          if (buffer.accesses.empty() || buffer.accesses.back().stage != int(number))
            buffer.accesses.push_back({int(number), false, false});
          buffer.accesses.back().reads |= use.reads;
          buffer.accesses.back().writes |= use.writes;
        }
      }
    }
    for (auto &[root, entry] : found) {
      entry.first.isPrivate = rock::isPrivate(root.getType());
      entry.first.canDuplicate = startsAfresh(root, entry.second, loop);
      buffers.push_back(root);
      problem.buffers.push_back(entry.first);
    }
  }

  Result<PipelineSchedule> solveGivenTimes() {
    for (rock::StageOp stage : scheduled.stages)
      problem.stages.push_back(
          {int(*stage.getLag()), int(*stage.getCluster()), int(stage.getRank())});
    constexpr int deepest = 64;
    if (llvm::any_of(problem.stages,
                     [](StageTime time) { return time.lag < 0 || time.lag > deepest; }))
      return fail("a lag must be from 0 to ", deepest);
    return schedulePipeline(problem);
  }

  /// Raises the interval until the loop is long enough and its dependences allow the overlap.
  Result<PipelineSchedule> solveFromInterval(int64_t interval) {
    int count = scheduled.stages.size();
    for (interval = std::min<int64_t>(interval, count);; ++interval) {
      problem.stages = timesForInterval(count, interval);
      Result<PipelineSchedule> schedule = schedulePipeline(problem);
      if (interval == count || (schedule && problem.stages.back().lag <= *scheduled.trips))
        return schedule;
    }
  }

  /// Enough steps for every buffer, in LDS or in registers, to be back where it started.
  int chooseUnroll(const PipelineSchedule &schedule) const {
    int unroll = 1;
    for (int copies : schedule.copies)
      unroll = std::lcm(unroll, copies);
    for (auto [producer, user, distance] : problem.values) {
      // Registers are needed twice if the next value is made before the last one is used up.
      bool overlaps = llvm::find(schedule.order, producer) < llvm::find(schedule.order, user);
      int steps = problem.stages[user].lag + distance - problem.stages[producer].lag;
      unroll = std::lcm(unroll, std::max(steps + overlaps, 1));
    }
    constexpr int most = 6;
    return unroll <= most ? unroll : 2;
  }

  scf::ForOp loop;
  ScheduledLoop scheduled;
  PipelineProblem problem;
  SmallVector<Value> buffers;
};

void wrapInStage(Operation *barrier, StringRef name) {
  ImplicitLocOpBuilder builder(barrier->getLoc(), barrier);
  auto stage =
      rock::StageOp::create(builder, TypeRange(), builder.getStringAttr(name), nullptr, nullptr);
  builder.createBlock(&stage.getBody());
  barrier->moveBefore(rock::YieldOp::create(builder));
}

void inlineStage(rock::StageOp stage) {
  Block &body = stage.getBody().front();
  stage.replaceAllUsesWith(body.getTerminator()->getOperands());
  stage->getBlock()->getOperations().splice(stage->getIterator(), body.getOperations(),
                                            body.begin(), std::prev(body.end()));
  stage.erase();
}

} // namespace

LogicalResult rocmlir::pipelineLoops(func::FuncOp function, bool keepStages) {
  if (failed(splitRoles(function)))
    return failure();
  SmallVector<scf::ForOp> marked;
  function.walk([&](scf::ForOp loop) {
    if (getInterval(loop))
      marked.push_back(loop);
  });
  for (scf::ForOp loop : marked)
    for (Operation *outer = loop->getParentOp(); outer; outer = outer->getParentOp())
      if (getInterval(outer))
        return loop.emitError("pipelined loops cannot nest");

  bool hadStages = false;
  for (scf::ForOp loop : marked) {
    int64_t interval = *getInterval(loop);
    for (StringRef name : markerNames)
      loop->removeAttr(name);
    hadStages |= !loop.getOps<rock::StageOp>().empty();
    if (failed(LoopPipeliner(loop, keepStages).run(interval)))
      return failure();
  }
  if (!keepStages)
    function.walk(inlineStage);
  if (hadStages)
    for (auto [barrier, hazard] : resolveHazards(function))
      if (keepStages)
        wrapInStage(barrier, hazard.earlierWrites ? "__fwd_barrier__" : "__bwd_barrier__");
  return success();
}
