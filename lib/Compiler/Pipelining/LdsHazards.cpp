#include "LdsHazards.h"

#include "lib/Compiler/Common/BufferUses.h"
#include "mlir/Rock/RoleOps.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <numeric>

using namespace mlir;
using namespace rocmlir;

namespace {

struct Access {
  Operation *op;
  rock::AllocOp buffer;
  bool writes;
  /// For a copy in flight: whether its place in the queue is known.
  bool isOrdered = true;

  bool conflictsWith(Access other) {
    // Two writes to one buffer with no read between them come from the same threads.
    if (buffer == other.buffer)
      return writes != other.writes;
    if ((!writes && !other.writes) || !buffer.getOffset() || !other.buffer.getOffset())
      return false;
    int64_t distance = int64_t(*other.buffer.getOffset()) - int64_t(*buffer.getOffset());
    return distance < rock::getSizeInBytes(buffer.getType()) &&
           -distance < rock::getSizeInBytes(other.buffer.getType());
  }
  bool operator==(const Access &) const = default;
};

struct State {
  SmallVector<Access> pending, inFlight;

  void addPending(const Access &access) {
    if (!llvm::is_contained(pending, access))
      pending.push_back(access);
  }

  /// Becomes what is known when control may come from here or from `other`.
  void merge(const State &other) {
    for (const Access &access : other.pending)
      addPending(access);
    if (inFlight == other.inFlight)
      return;
    // With their order lost, copies need not be counted, and nested loops would multiply them.
    SmallVector<Access> either;
    for (Access copy : llvm::concat<const Access>(inFlight, other.inFlight)) {
      copy.isOrdered = false;
      if (!llvm::is_contained(either, copy))
        either.push_back(copy);
    }
    inFlight = std::move(either);
  }
};

bool isBarrier(Operation *op) {
  return isa<rock::LDSBarrierOp, rock::WorkgroupBarrierOp, gpu::BarrierOp>(op);
}

class AbstractRun {
public:
  function_ref<bool(Operation *, Operation *)> counts;
  std::optional<Hazard> hazard;

  void run(Block &block, State &state) {
    for (Operation &op : block) {
      if (hazard)
        return;
      // A ring's signals order the copier with the other waves, and a wave's sends are its own.
      if (isa<rock::CopierOp, rock::SendWaitOp>(op))
        continue;
      if (isBarrier(&op))
        state.pending.clear();
      else if (auto wait = dyn_cast<rock::AsyncWaitOp>(op))
        complete(state, wait.getCopies());
      else if (isa<func::ReturnOp>(op) && !state.inFlight.empty() &&
               isFirst(state.inFlight.back().op, &op))
        hazard = {state.inFlight.back().op, &op, true, Hazard::Wait()};
      else if (auto loop = dyn_cast<scf::ForOp>(op); loop && isUniform(loop))
        runLoop(loop, state);
      else if (auto branch = dyn_cast<scf::IfOp>(op); branch && isUniform(branch))
        runBranch(branch, state);
      else if (auto stage = dyn_cast<rock::StageOp>(op); stage && holdsBarrier(stage))
        run(stage.getBody().front(), state);
      else
        access(&op, state);
    }
  }

private:
  bool isFirst(Operation *earlier, Operation *later) const {
    return !hazard && (!counts || counts(earlier, later));
  }

  static bool holdsBarrier(Operation *op) {
    return op->walk([](Operation *inner) { return WalkResult(failure(isBarrier(inner))); })
        .wasInterrupted();
  }

  static bool isUniform(Operation *op) {
    auto loop = dyn_cast<scf::ForOp>(op);
    // Tile ops are the work of a whole workgroup, so whatever holds one must be uniform too.
    return op->hasAttr(uniformAttrName) || (loop && loop.getStaticTripCount()) ||
           holdsBarrier(op) || llvm::any_of(findBufferUses(op), [](const BufferUse &use) {
             return isa<rock::LdsReadOp, rock::LdsWriteOp, rock::TileCopyOp, rock::TileMmaAsyncOp>(
                 use.op);
           });
  }

  std::optional<int64_t> evaluate(Value value) {
    if (auto known = counters.find(value); known != counters.end())
      return known->second;
    if (auto sum = value.getDefiningOp<arith::AddIOp>()) {
      std::optional<int64_t> left = evaluate(sum.getLhs()), right = evaluate(sum.getRhs());
      return left && right ? std::optional(*left + *right) : std::nullopt;
    }
    return getConstantIntValue(value);
  }

  static void complete(State &state, size_t stillInFlight) {
    // If the newest copies are known, all the others are done, in whatever order they began.
    bool knowsNewest = llvm::all_of(ArrayRef(state.inFlight).take_back(stillInFlight),
                                    [](const Access &copy) { return copy.isOrdered; });
    while (state.inFlight.size() > stillInFlight &&
           (knowsNewest || state.inFlight.front().isOrdered)) {
      state.addPending(state.inFlight.front());
      state.inFlight.erase(state.inFlight.begin());
    }
  }

  void runLoop(scf::ForOp loop, State &state) {
    int64_t period = 1;
    loop.walk([&](rock::ExtractMultiBufferOp choice) {
      period = std::lcm<int64_t>(period, choice.getBuffers().size());
    });
    // Long enough for the deepest queue of copies to repeat, and ending on the last trip's slots.
    int64_t trips = period * 4;
    std::optional<APInt> known = loop.getStaticTripCount();
    if (known)
      trips = std::min<int64_t>(known->getLimitedValue(INT_MAX), trips + known->urem(period));
    std::optional<int64_t> first = evaluate(loop.getLowerBound()), step = evaluate(loop.getStep());
    State exits = state;
    for (int64_t trip = 0; trip < trips; ++trip) {
      if (first && step)
        counters[loop.getInductionVar()] = *first + trip * *step;
      run(*loop.getBody(), state);
      exits.merge(state);
    }
    if (!known)
      state = exits;
  }

  void runBranch(scf::IfOp branch, State &state) {
    State otherwise = state;
    run(*branch.thenBlock(), state);
    if (branch.elseBlock())
      run(*branch.elseBlock(), otherwise);
    state.merge(otherwise);
  }

  void access(Operation *op, State &state) {
    SmallVector<Access> accesses;
    for (const BufferUse &use : findBufferUses(op)) {
      if (!rock::isLds(use.memref.getType()))
        continue;
      for (Value root : findRoots(use.memref, [&](Value index) { return evaluate(index); }))
        for (bool writes : {false, true})
          if (auto buffer = root.getDefiningOp<rock::AllocOp>();
              buffer && (writes ? use.writes : use.reads))
            accesses.push_back({op, buffer, writes});
    }
    for (Access next : accesses) {
      Hazard::Wait behind;
      for (Access copy : llvm::reverse(state.inFlight)) {
        if (copy.conflictsWith(next) && isFirst(copy.op, op))
          hazard = {copy.op, op, true, copy.isOrdered ? behind : Hazard::Wait()};
        ++behind.copies;
        behind.instructions += cast<rock::TileCopyOp>(copy.op).getInstructions();
      }
    }
    for (Access next : accesses)
      for (Access earlier : state.pending)
        if (earlier.conflictsWith(next) && isFirst(earlier.op, op))
          hazard = {earlier.op, op, earlier.writes};
    for (Access next : accesses) {
      next.isOrdered = accesses.size() == 1;
      if (isa<rock::TileCopyOp>(op))
        state.inFlight.push_back(next);
      else
        state.addPending(next);
    }
  }

  DenseMap<Value, int64_t> counters;
};

} // namespace

std::optional<Hazard>
rocmlir::findFirstHazard(func::FuncOp function,
                         function_ref<bool(Operation *, Operation *)> counts) {
  AbstractRun run;
  run.counts = counts;
  State state;
  if (!function.isDeclaration())
    run.run(function.front(), state);
  return run.hazard;
}
