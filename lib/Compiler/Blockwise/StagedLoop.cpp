#include "StagedLoop.h"

#include "mlir/Rock/ThreadOps.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace rocmlir;

static scf::ForOp createLoop(TileBuilder &builder, Value steps, ValueRange initial) {
  return scf::ForOp::create(builder, builder.scalar(0), steps, builder.scalar(1), initial,
                            [](OpBuilder &body, Location loc, Value, ValueRange carried) {
                              scf::YieldOp::create(body, loc, carried);
                            });
}

StagedLoop::StagedLoop(TileBuilder &builder, Value steps, ValueRange initial, bool pipelined)
    : loop(createLoop(builder, steps, initial)), top(builder.in(loop.getBody())),
      pipelined(pipelined) {
  if (pipelined)
    loop->setAttr("pipeline", rock::PipelineAttr::get(builder.getContext(), 1));
}

TileBuilder &StagedLoop::stage(const Twine &name, StageTime time) {
  if (!pipelined)
    return top;
  TileBuilder end = top.in(loop.getBody());
  auto op = rock::StageOp::create(
      end, TypeRange(), end.getStringAttr(name), end.getI32IntegerAttr(time.lag),
      end.getI32IntegerAttr(time.cluster), end.getI32IntegerAttr(time.rank));
  if (stages.empty())
    top.setInsertionPoint(op);
  return stages.emplace_back(top.in(&op.getBody().emplaceBlock()));
}

void StagedLoop::peel(int64_t steps) {
  if (steps)
    loop->setAttr("rock.peeled", top.getI64IntegerAttr(steps));
}

/// Makes the values that are used outside `stage` its results.
static void seal(rock::StageOp stage) {
  Block &body = stage.getBody().front();
  auto isOutside = [&](OpOperand &use) { return !stage->isAncestor(use.getOwner()); };
  SmallVector<Value> escaping;
  for (Operation &op : body)
    for (Value result : op.getResults())
      if (llvm::any_of(result.getUses(), isOutside))
        escaping.push_back(result);
  OpBuilder builder(stage);
  auto sealed = rock::StageOp::create(builder, stage.getLoc(), ValueRange(escaping).getTypes(),
                                      ValueRange(), stage.getProperties());
  for (auto [inner, result] : llvm::zip_equal(escaping, sealed.getResults()))
    inner.replaceUsesWithIf(result, isOutside);
  builder.setInsertionPointToEnd(&body);
  rock::YieldOp::create(builder, stage.getLoc(), escaping);
  sealed.getBody().takeBody(stage.getBody());
  stage.erase();
}

static void hoistIfInvariant(Operation *stage, scf::ForOp loop) {
  SetVector<Value> used;
  getUsedValuesDefinedAbove(stage->getRegions(), used);
  if (!llvm::all_of(used, [&](Value value) { return loop.isDefinedOutsideOfLoop(value); }))
    return;
  loop->getBlock()->getOperations().splice(loop->getIterator(),
                                           stage->getRegion(0).front().getOperations());
  stage->erase();
}

ValueRange StagedLoop::finish(ValueRange next) {
  loop.getBody()->getTerminator()->setOperands(llvm::to_vector(llvm::concat<Value>(next, held)));
  for (Operation *stage : indexStages)
    hoistIfInvariant(stage, loop);
  // A stage may have been put one iteration ahead of the table's first.
  auto all = llvm::to_vector(loop.getOps<rock::StageOp>());
  bool isAhead = llvm::any_of(all, [](rock::StageOp stage) { return int(*stage.getLag()) < 0; });
  for (rock::StageOp stage : all) {
    stage.setLag(*stage.getLag() + isAhead);
    seal(stage);
  }
  return loop.getResults().take_front(next.size());
}

TileBuilder StagedLoop::beforeLoop() const {
  TileBuilder before = top;
  before.setInsertionPoint(loop);
  return before;
}

Value StagedLoop::carry(Value initial) {
  TileBuilder before = beforeLoop();
  auto longer = scf::ForOp::create(
      before, loop.getLowerBound(), loop.getUpperBound(), loop.getStep(),
      llvm::to_vector(llvm::concat<Value>(loop.getInitArgs(), ValueRange(initial))));
  longer->setDiscardableAttrs(loop->getDiscardableAttrDictionary());
  longer.getRegion().takeBody(loop.getRegion());
  std::exchange(loop, longer).erase();
  return loop.getBody()->addArgument(initial.getType(), initial.getLoc());
}

SmallVector<Value> StagedLoop::stageAtOnce(ArrayRef<DeepTile> tiles, const StagingTimes &times,
                                           int64_t threads) {
  int64_t count = tiles[0].staging->stepsAtOnce, steps = *getConstantIntValue(loop.getUpperBound());
  auto buffers = llvm::map_to_vector(
      tiles, [&](auto &tile) { return beforeLoop().allocateLds(tile.staging->bytes()); });
  auto load = [&](TileBuilder &at, const Expr &first) {
    return llvm::map_to_vector(tiles, [&](const DeepTile &tile) {
      Layout layout = makeCopyLayout(tile.staging->shape, threads, tile.staging->copy);
      return Materializer(at).getZeroPadded(tile.value, tile.positionFrom(first), layout);
    });
  };
  auto write = [&](TileBuilder at, ValueRange loaded) {
    for (auto [tile, value, buffer] : llvm::zip_equal(tiles, loaded, buffers))
      rock::LdsWriteOp::create(at, value, buffer,
                               rock::encode(at.getContext(), tile.staging->sharedLayout()));
  };
  TileBuilder before = beforeLoop();
  SmallVector<Value> loaded = load(before, 0);
  for (Value &tile : loaded)
    tile = carry(tile);

  Value place = arith::RemUIOp::create(top, step(), top.scalar(count));
  Value isFirst = arith::CmpIOp::create(top, arith::CmpIPredicate::eq, place, top.scalar(0));
  auto openBranch = [&](StringRef name, StageTime time, TypeRange results) {
    auto branch = scf::IfOp::create(stage(name, time), results, isFirst, !results.empty());
    branch->setAttr(rock::interludeAttrName, top.getUnitAttr());
    return branch;
  };
  bool isOneBranch = times.write.cluster == times.load.cluster;
  if (!isOneBranch)
    write(top.in(openBranch("write at once", times.write, {}).thenBlock()), loaded);
  scf::IfOp branch = openBranch("load at once", times.load, ValueRange(loaded).getTypes());
  TileBuilder then = top.in(branch.thenBlock()), otherwise = top.in(branch.elseBlock());
  if (isOneBranch)
    write(then, loaded);
  Expr next = (top.symbol(step(), steps).floorDiv(count) + 1) * count;
  scf::YieldOp::create(then, steps > count ? load(then, next) : loaded);
  scf::YieldOp::create(otherwise, loaded);
  llvm::append_range(held, branch.getResults());
  return buffers;
}

Value StagedLoop::stageOperand(StringRef name, Value value, const View &position,
                               const Staging &staging, const StagingTimes &times, int64_t threads) {
  SharedLayout shared = staging.sharedLayout();
  if (staging.slots) {
    Read read = findReads(value, position).front();
    if (Value ring =
            stage("fill " + name, times.copy).fillRing(read.input.getBuffer(), read.view, staging))
      return ring;
  }
  Value buffer = beforeLoop().allocateLds(staging.bytes());
  if (staging.directVector) {
    Read read = findReads(value, position).front();
    stage("copy " + name, times.copy)
        .copy(read.input.getBuffer(), read.view, buffer, shared, staging.directVector,
              shared.elements() / staging.directVector / threads);
    return buffer;
  }
  TileBuilder *indices = nullptr;
  if (pipelined && isGathered(value)) {
    indices =
        &stage("index " + name, {times.load.lag - 1, times.load.cluster, times.load.rank - 1});
    indexStages.push_back(indices->getBlock()->getParentOp());
  }
  TileBuilder &load = stage("load " + name, times.load),
              &write = stage("write " + name, times.write);
  Materializer operand(load, write);
  if (indices)
    operand.loadIndicesIn(*indices);
  Value tile =
      operand.getZeroPadded(value, position, makeCopyLayout(staging.shape, threads, staging.copy));
  rock::LdsWriteOp::create(write, tile, buffer, rock::encode(write.getContext(), shared));
  return buffer;
}

Value rocmlir::readSlice(TileBuilder &builder, Value buffer, const Staging &staging,
                         const Layout &layout, Type element, int64_t slice, int64_t part,
                         Value step) {
  auto read = rock::LdsReadOp::create(builder, rock::getTileType(layout, element), buffer,
                                      rock::encode(builder.getContext(), staging.sharedLayout()),
                                      slice * layout.shape()[1]);
  if (staging.stepsAtOnce > 1) {
    read.getShareMutable().assign(step);
    read->setAttr(read.sharesName, builder.getI64IntegerAttr(staging.stepsAtOnce));
  }
  if (part)
    read->setAttr(read.firstRowName, builder.getI64IntegerAttr(part * layout.shape()[0]));
  return read;
}

rock::TileMmaAsyncOp rocmlir::startProduct(TileBuilder &builder, const ProductPlan &product,
                                           Value a, Value b, Value sum) {
  auto layoutOf = [&](const Staging &staging) {
    return rock::encode(builder.getContext(), staging.sharedLayout());
  };
  return rock::TileMmaAsyncOp::create(
      builder, sum.getType(), builder.getI1Type(), a, b, sum, product.atom->name(),
      isa<MemRefType>(a.getType()) ? layoutOf(product.a) : nullptr, layoutOf(product.b));
}

Value rocmlir::awaitProduct(TileBuilder &builder, rock::TileMmaAsyncOp started, Value tile) {
  SmallVector<Value> buffers;
  if (started)
    llvm::copy_if(started->getOperands(), std::back_inserter(buffers),
                  [](Value operand) { return isa<MemRefType>(operand.getType()); });
  return rock::TileMmaWaitOp::create(builder, tile ? tile.getType() : Type(),
                                     started ? started.getToken() : Value(), tile, buffers)
      .getResult();
}
