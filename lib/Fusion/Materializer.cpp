#include "rocmlir/Fusion/Materializer.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace rocmlir;

void Materializer::bind(const Paths &allPaths, Value value, Value tile, const View &position) {
  paths = &allPaths;
  root = value;
  rootTile = tile;
  rootPosition = position;
}

const Path *Materializer::pathTo(Value value) const {
  if (!paths)
    return nullptr;
  const auto *found = paths->find(value);
  return found != paths->end() && found->second.root == root ? &found->second : nullptr;
}

Value Materializer::get(Value value, const View &position, const Layout &layout) {
  return lookup(value, position, layout).value;
}

Value Materializer::getZeroPadded(Value value, const View &position, const Layout &layout) {
  Tile tile = lookup(value, position, layout);
  return tile.isZeroPadded
             ? tile.value
             : math.where(position.conditions, tile.value, math.zeros(tile.value.getType()));
}

Value Materializer::getBound(Value value) { return get(value, {}, rock::getLayout(rootTile)); }

Materializer::Tile Materializer::lookup(Value value, const View &requested, const Layout &layout) {
  const Path *path = pathTo(value);
  View position = path ? rootPosition.then(path->view) : requested;
  std::tuple key(value.getAsOpaquePointer(),
                 rock::getTileType(layout, math.getI1Type()).getAsOpaquePointer(), position);
  if (auto found = known.find(key); found != known.end())
    return found->second;
  Tile tile = compute(value, position, layout);
  return known[key] = tile;
}

Materializer::Tile Materializer::compute(Value value, const View &position, const Layout &layout) {
  if (value == root)
    return {rootTile};
  Operation *op = value.getDefiningOp();
  RankedTensorType type = rock::getTileType(layout, getElementTypeOrSelf(value));
  // Views and reductions of the product's result change only where its elements are stored.
  if (pathTo(value) && isa<rock::ReindexOp, rock::GridwiseReduceOp>(op))
    return {getBound(op->getOperand(0))};
  if (auto input = dyn_cast<rock::InputOp>(op))
    return {loads.load(input.getBuffer(), position, type), true};
  if (auto reindex = dyn_cast<rock::ReindexOp>(op)) {
    View source = sourcePosition(reindex, position);
    if (source.conditions == position.conditions)
      return lookup(reindex.getSource(), source, layout);
    return {getZeroPadded(reindex.getSource(), source, layout), true};
  }
  if (auto iota = dyn_cast<rock::IotaOp>(op))
    return {math.index(position.coords[iota.getAxis()], layout)};
  if (auto gather = dyn_cast<rock::GatherOp>(op))
    return computeGather(gather, position, layout);
  if (auto reduce = dyn_cast<rock::GridwiseReduceOp>(op))
    return computeReduction(reduce, position, layout);
  if (SplatElementsAttr splat; matchPattern(value, m_Constant(&splat)))
    return {arith::ConstantOp::create(math, splat.resizeSplat(type))};
  return computeElementwise(op, position, layout);
}

Materializer::Tile Materializer::computeElementwise(Operation *op, const View &position,
                                                    const Layout &layout) {
  bool addsToShare =
      firstShare && isa<arith::AddFOp, arith::SubFOp>(op) && pathTo(op->getResult(0));
  bool keepsZero = isa<arith::ExtFOp, arith::TruncFOp, arith::ExtSIOp, arith::SIToFPOp>(op);
  SmallVector<Value> operands;
  for (Value operand : op->getOperands()) {
    Tile tile = lookup(operand, position, layout);
    keepsZero &= tile.isZeroPadded;
    if (addsToShare && !pathTo(operand))
      tile.value = math.where(*firstShare, tile.value, math.zeros(tile.value.getType()));
    operands.push_back(tile.value);
  }
  Operation *tiled = math.clone(*op);
  tiled->setOperands(operands);
  Value result = tiled->getResult(0);
  result.setType(rock::getTileType(layout, getElementTypeOrSelf(result)));
  return {result, keepsZero};
}

Materializer::Tile Materializer::computeGather(rock::GatherOp op, View position,
                                               const Layout &layout) {
  int64_t extent = shapeOf(op.getSource())[op.getAxisIndex()];
  Value index = Materializer(loads).get(op.getIndices(), position, layout);
  index = arith::MaxSIOp::create(loads, index, loads.zeros(index.getType()));
  index = arith::MinSIOp::create(loads, index, makeInteger(loads, index.getType(), extent - 1));
  position.coords[op.getAxisIndex()] =
      loads.symbol(convertElements(loads, index, loads.getI32Type()), extent);
  return lookup(op.getSource(), position, layout);
}

Materializer::Tile Materializer::computeReduction(rock::GridwiseReduceOp op, const View &position,
                                                  const Layout &layout) {
  const Layout &rows = *reductionLayout;
  int64_t extent = shapeOf(op.getSource())[op.getAxis()], width = rows.shape()[1];
  Value identity = makeIdentity(math, op.getMethod(),
                                rock::getTileType(rows, getElementTypeOrSelf(op.getType())));
  auto getColumns = [&](Materializer &materializer, const Expr &first) {
    View source{position.coords};
    for (const Expr &condition : position.conditions)
      if (!condition.uses(1u))
        source.require(condition);
    Expr column = first + Symbols::coordinate(1, width);
    source.coords[op.getAxis()] = column;
    source.requireBelow(column, extent);
    Value tile = materializer.get(op.getSource(), source, rows);
    return extent % width ? materializer.math.where(extent - 1 - column, tile, identity) : tile;
  };

  Value columns;
  if (int64_t steps = llvm::divideCeil(extent, width); steps == 1) {
    columns = getColumns(*this, 0);
  } else {
    auto loop =
        scf::ForOp::create(math, math.scalar(0), math.scalar(steps), math.scalar(1), identity);
    TileBuilder body = math.in(loop.getBody());
    Materializer inner(body);
    inner.allowReductions(rows);
    Value next = getColumns(inner, body.symbol(loop.getInductionVar(), steps) * width);
    scf::YieldOp::create(body, combine(body, op.getMethod(), loop.getRegionIterArg(0), next));
    columns = loop.getResult(0);
  }
  return {math.convert(math.reduce(columns, op.getMethod(), 1), layout)};
}

void Materializer::store(rock::OutputOp output, const View &position, const Layout &layout,
                         int64_t ldsBytes) {
  Value tile = get(output.getValue(), position, layout);
  View dest = rock::decode(output.getView(), 1, position.coords);
  dest.restrictTo(position);
  rock::StoreMethod method = firstShare ? rock::StoreMethod::AtomicAdd : output.getMethod();

  if (const Path *path = pathTo(output.getValue()); path && path->share) {
    method = path->share == rock::ReduceMethod::Sum ? rock::StoreMethod::AtomicAdd
                                                    : rock::StoreMethod::AtomicMax;
    // Elements that go to one address are combined here, in full precision, and not in memory.
    Type stored = getElementTypeOrSelf(tile);
    if (auto rounding = tile.getDefiningOp<arith::TruncFOp>())
      tile = rounding.getIn();
    tile = math.where(dest.conditions, tile, makeIdentity(math, *path->share, tile.getType()));
    for (unsigned axis : {1, 0}) {
      auto mixesAxes = [&](const Expr &condition) {
        return condition.uses(0u) && condition.uses(1u);
      };
      if (dest.coords[0].uses(axis) || llvm::any_of(dest.conditions, mixesAxes))
        continue;
      std::erase_if(dest.conditions, [&](const Expr &condition) { return condition.uses(axis); });
      tile = math.reduce(tile, *path->share, axis);
    }
    tile = convertElements(math, tile, stored);
  } else if (auto type = cast<ShapedType>(tile.getType());
             rock::getSizeInBytes(type) <= ldsBytes &&
             llvm::none_of(output.getBuffer().getUsers(), llvm::IsaPred<rock::InputOp>)) {
    tile = math.convert(tile, makeCopyLayout(layout.shape(), layout.threads.count(),
                                             {.vector = 128 / type.getElementTypeBitWidth()}));
  }
  math.store(tile, output.getBuffer(), dest, method);
}

void Materializer::storeBoundOutputs(func::FuncOp kernel, int64_t ldsBytes) {
  for (auto output : kernel.getOps<rock::OutputOp>())
    if (const Path *path = pathTo(output.getValue()))
      store(output, rootPosition.then(path->view), rock::getLayout(rootTile), ldsBytes);
}
