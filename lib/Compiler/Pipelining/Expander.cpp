// At step t a stage of lag L runs iteration t - L. A value is known by its iteration, so what the
// steady loop has to carry is whatever an earlier step defined and a later one uses.
//
// If the trip count is unknown, the stages that lead the first to touch a loop-carried value run on
// past the end, repeating the last iteration. They only fetch data, so that is harmless, and it
// lets a loop of one iteration go through the whole prologue.

#include "Expander.h"

#include "LdsHazards.h"
#include "lib/Compiler/Common/BufferUses.h"

#include "lib/Compiler/Common/Views.h"
#include "mlir/Rock/RoleOps.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace rocmlir;

namespace {

class Expander {
public:
  explicit Expander(ScheduledLoop scheduled)
      : s(std::move(scheduled)), loop(s.loop), builder(loop.getLoc(), loop),
        counterType(loop.getInductionVar().getType()) {
    int least = llvm::min_element(s.times, [](auto a, auto b) { return a.lag < b.lag; })->lag;
    for (StageTime &time : s.times)
      maxLag = std::max<int64_t>(maxLag, time.lag -= least);
    findLifetimes();
  }

  LogicalResult run() {
    if (!s.trips && maxLag > committingLag + 1)
      return loop.emitError(
          "cannot pipeline a loop of unknown trip count whose carried values span "
          "more than two iterations");
    for (auto [carried, initial] : llvm::zip_equal(loop.getRegionIterArgs(), loop.getInitArgs()))
      versions[{carried, 0}] = initial;
    int64_t end = s.trips ? runKnownTrips() : runUnknownTrips();
    for (auto [result, carried] : llvm::zip_equal(loop.getResults(), loop.getRegionIterArgs()))
      result.replaceAllUsesWith(versions.at({carried, end}));
    loop.erase();
    return success();
  }

private:
  /// The lags of the stage that defines a value and of the last that uses it.
  struct Lifetime {
    int64_t defined, used;
  };
  using Version = std::pair<Value, int64_t>;

  void findLifetimes() {
    committingLag = maxLag;
    for (auto [stage, time] : llvm::zip_equal(s.stages, s.times))
      for (Value result : stage.getResults())
        lifetimes[result] = {time.lag, time.lag};
    // Past the end a ring gets nothing that could be waited for.
    for (auto [stage, time] : llvm::zip_equal(s.stages, s.times))
      if (!stage.getOps<rock::RingAcquireOp>().empty())
        committingLag = std::min<int64_t>(committingLag, time.lag);
    for (auto [carried, next] :
         llvm::zip_equal(loop.getRegionIterArgs(), loop.getYieldedValues())) {
      int64_t lag = lifetimes[next].defined;
      lifetimes[carried] = {lag - 1, lag};
      committingLag = std::min(committingLag, lag);
    }
    for (auto [stage, time] : llvm::zip_equal(s.stages, s.times))
      visitUsedValuesDefinedAbove(stage.getBody(), stage.getBody(), [&](OpOperand *use) {
        if (auto *found = lifetimes.find(use->get()); found != lifetimes.end())
          found->second.used = std::max<int64_t>(found->second.used, time.lag);
      });
  }

  int64_t runKnownTrips() {
    // The last iterations may need masks, which the steady loop is then free of.
    auto peeled = loop->getAttrOfType<IntegerAttr>("rock.peeled");
    int64_t end = *s.trips - (peeled ? std::max<int64_t>(peeled.getInt(), 0) : 0);
    int64_t rounds = std::max<int64_t>(end - maxLag, 0) / s.unroll, step = 0;
    // One round is no loop, and straight code leaves LLVM fewer values to keep in place.
    if (rounds > (s.marksClusters ? 1 : 0)) {
      for (; step < maxLag; ++step)
        runStep(step, *s.trips);
      runSteadyLoop(constant(maxLag + rounds * s.unroll), step += rounds * s.unroll);
    }
    for (; step < *s.trips + maxLag; ++step)
      runStep(step, *s.trips);
    return *s.trips;
  }

  int64_t runUnknownTrips() {
    Value trips = builder.createOrFold<arith::SubIOp>(loop.getUpperBound(), loop.getLowerBound());
    lastIteration = add(trips, -1);
    for (int64_t step = 0; step < maxLag; ++step)
      runStep(step, INT64_MAX);
    Value steadySteps = add(trips, committingLag - maxLag);
    Value rest = builder.createOrFold<arith::RemUIOp>(steadySteps, constant(s.unroll));
    Value rounded = builder.createOrFold<arith::SubIOp>(steadySteps, rest);
    runSteadyLoop(add(rounded, maxLag), maxLag);

    // From here on step numbers are relative to `base`.
    base = rounded;
    int64_t step = maxLag;
    for (; step < maxLag + s.unroll - 1; ++step) {
      Value isLeft =
          arith::CmpIOp::create(builder, arith::CmpIPredicate::ugt, rest, constant(step - maxLag));
      SmallVector<Value> before = liveValues(step);
      auto branch = scf::IfOp::create(builder, ValueRange(before).getTypes(), isLeft,
                                      /*withElseRegion=*/true);
      branch->setAttr(uniformAttrName, builder.getUnitAttr());
      builder.setInsertionPointToStart(branch.elseBlock());
      yield(before);
      builder.setInsertionPointToStart(branch.thenBlock());
      runStep(step, INT64_MAX);
      yield(liveValues(step + 1));
      builder.setInsertionPoint(loop);
      setLiveValues(step + 1, branch.getResults());
    }
    base = add(steadySteps, maxLag - step);
    baseKeepsSlots = false;
    int64_t end = step - committingLag;
    for (; step < end + maxLag; ++step)
      runStep(step, end);
    return end;
  }

  /// Runs the steps from `maxLag` up to `end`, and numbers the step after them `next`.
  void runSteadyLoop(Value end, int64_t next) {
    auto steady = scf::ForOp::create(builder, constant(0), add(end, -maxLag), constant(s.unroll),
                                     liveValues(maxLag));
    steady->setAttr(uniformAttrName, builder.getUnitAttr());
    builder.setInsertionPointToStart(steady.getBody());
    base = steady.getInductionVar();
    setLiveValues(maxLag, steady.getRegionIterArgs());
    for (int64_t step = maxLag; step < maxLag + s.unroll; ++step)
      runStep(step, INT64_MAX);
    yield(liveValues(maxLag + s.unroll));
    builder.setInsertionPoint(loop);
    base = nullptr;
    setLiveValues(next, steady.getResults());
  }

  void yield(ValueRange values) {
    if (!values.empty())
      scf::YieldOp::create(builder, values);
  }

  SmallVector<Version> liveVersions(int64_t step) const {
    SmallVector<Version> live;
    for (auto [value, lifetime] : lifetimes)
      for (int64_t iteration = step - lifetime.used; iteration + lifetime.defined < step;
           ++iteration)
        live.emplace_back(value, iteration);
    return live;
  }

  SmallVector<Value> liveValues(int64_t step) const {
    return llvm::map_to_vector(liveVersions(step),
                               [&](Version version) { return versions.at(version); });
  }

  void setLiveValues(int64_t step, ValueRange values) {
    for (auto [version, value] : llvm::zip_equal(liveVersions(step), values))
      versions[version] = value;
  }

  /// Runs the stages whose iteration lies in [0, end).
  void runStep(int64_t step, int64_t end) {
    std::optional<int> cluster;
    for (int stage : s.order) {
      StageTime time = s.times[stage];
      if (step < time.lag || step - time.lag >= end)
        continue;
      if (s.marksClusters && cluster && cluster != time.cluster)
        rock::ClusterEndOp::create(builder);
      cluster = time.cluster;
      runStage(s.stages[stage], step - time.lag, lastIteration && time.lag < committingLag);
    }
    if (s.marksClusters && cluster)
      rock::ClusterEndOp::create(builder);
  }

  void runStage(rock::StageOp stage, int64_t iteration, bool mayOverrun) {
    IRMapping mapping;
    visitUsedValuesDefinedAbove(stage.getBody(), stage.getBody(), [&](OpOperand *use) {
      provide(use->get(), iteration, mayOverrun, mapping);
    });
    Block &body = stage.getBody().front();
    if (s.keepsStages) {
      builder.clone(*stage, mapping);
    } else {
      for (Operation &op : body.without_terminator())
        builder.clone(op, mapping);
      for (auto [result, inner] :
           llvm::zip_equal(stage.getResults(), body.getTerminator()->getOperands()))
        mapping.map(result, mapping.lookupOrDefault(inner));
    }
    for (Value result : stage.getResults())
      versions[{result, iteration}] = mapping.lookup(result);
    for (auto [carried, next] : llvm::zip_equal(loop.getRegionIterArgs(), loop.getYieldedValues()))
      if (next.getDefiningOp() == stage)
        versions[{carried, iteration + 1}] = mapping.lookup(next);
  }

  /// Maps `value`, which a stage uses from outside, to what it is in `iteration`.
  void provide(Value value, int64_t iteration, bool mayOverrun, IRMapping &mapping) {
    if (mapping.contains(value))
      return;
    if (lifetimes.contains(value)) {
      mapping.map(value, versions.at({value, iteration}));
    } else if (value == loop.getInductionVar()) {
      Value number = add(base, iteration);
      if (mayOverrun)
        number = builder.createOrFold<arith::MinSIOp>(number, lastIteration);
      mapping.map(value, builder.createOrFold<arith::AddIOp>(number, loop.getLowerBound()));
    } else if (!loop.isDefinedOutsideOfLoop(value)) {
      for (Value operand : value.getDefiningOp()->getOperands())
        provide(operand, iteration, mayOverrun, mapping);
      builder.clone(*value.getDefiningOp(), mapping);
    } else if (isa<MemRefType>(value.getType()) && s.copies.contains(findRoots(value).front())) {
      mapping.map(value, chooseSlot(value, iteration));
    }
  }

  Value chooseSlot(Value memref, int64_t iteration) {
    SmallVector<Value> slots = copiesOf(memref);
    int64_t count = slots.size();
    // The last iteration uses the original, which code after the loop may read.
    int64_t slot = llvm::mod(iteration - (s.trips ? *s.trips - 1 : 0), count);
    if (!base || (baseKeepsSlots && s.unroll % count == 0))
      return slots[slot];
    return rock::ExtractMultiBufferOp::create(builder, memref.getType(), slots, add(base, slot));
  }

  /// `memref` and the same view of each further copy of its buffer.
  SmallVector<Value> copiesOf(Value memref) {
    if (duplicates.contains(memref))
      return duplicates[memref];
    Operation *op = memref.getDefiningOp();
    auto view = dyn_cast<ViewLikeOpInterface>(op);
    SmallVector<Value> sources =
        view ? copiesOf(view.getViewSource()) : SmallVector<Value>(s.copies[memref]);
    OpBuilder beside(op->getContext());
    beside.setInsertionPointAfter(op);
    SmallVector<Value> all{memref};
    for (Value source : llvm::drop_begin(sources)) {
      IRMapping mapping;
      if (view)
        mapping.map(view.getViewSource(), source);
      all.push_back(beside.clone(*op, mapping)->getResult(0));
    }
    return duplicates[memref] = all;
  }

  Value constant(int64_t value) { return makeInteger(builder, counterType, value); }
  Value add(Value value, int64_t offset) {
    return value ? builder.createOrFold<arith::AddIOp>(value, constant(offset)) : constant(offset);
  }

  ScheduledLoop s;
  scf::ForOp loop;
  ImplicitLocOpBuilder builder;
  Type counterType;
  int64_t maxLag = 0, committingLag = 0;
  llvm::MapVector<Value, Lifetime> lifetimes;
  DenseMap<Version, Value> versions;
  DenseMap<Value, SmallVector<Value>> duplicates;
  /// What to add to a step's number at run time, and whether that is a multiple of `unroll`.
  Value base;
  bool baseKeepsSlots = true;
  /// Set if the trip count is unknown.
  Value lastIteration;
};

} // namespace

LogicalResult rocmlir::expandLoop(ScheduledLoop scheduled) {
  return Expander(std::move(scheduled)).run();
}
