#include "Materializer.h"

#include "lib/Compiler/Planner/ColumnRuns.h"
#include "lib/Compiler/Planner/Copier.h"
#include "mlir/Rock/GraphOps.h"
#include "mlir/Rock/ThreadOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace rocmlir;

void Materializer::bind(const Paths &allPaths, Value value, Value tile, const View &position) {
  paths = &allPaths;
  root = value;
  rootTile = tile;
  rootPosition = position;
}

void Materializer::leaveInputsToCopier(const Plan &plan) {
  inputBytes = plan.inputBytes;
  inputSlots = countInputSlots(plan.config);
  copiesMatrices = plan.copiesMatrices;
}

const Path *Materializer::pathTo(Value value) const {
  if (!paths)
    return nullptr;
  const auto *found = paths->find(value);
  return found != paths->end() && found->second.root == root ? &found->second : nullptr;
}

/// Exchanges each even column with the odd one after it.
static Value swapColumnPairs(TileBuilder &b, Value tile) {
  Layout layout = rock::getLayout(tile);
  // The number in which the column's lowest digit is 1, or 0 if `digits` do not hold that digit.
  auto findUnit = [](const Digits &digits) {
    int64_t unit = 1;
    for (const Digit &digit : digits.primes()) {
      if (digit == Digit{2, 1, 1})
        return unit;
      unit *= digit.size;
    }
    return int64_t(0);
  };
  Type element = getElementTypeOrSelf(tile), i32 = b.getI32Type();
  SmallVector<Value> own = rock::TileUnpackOp::create(b, tile).getResults(), swapped;
  int64_t step = findUnit(layout.registers);
  for (int64_t reg = 0; reg < std::ssize(own); ++reg) {
    if (step) {
      swapped.push_back(own[reg / step % 2 ? reg - step : reg + step]);
      continue;
    }
    // On the vector unit a neighbouring lane holds it. Integer sums of the bits are exact.
    Value bits = b.createOrFold<arith::BitcastOp>(i32, own[reg]);
    Value both =
        rock::LaneReduceOp::create(b, i32, bits, rock::ReduceMethod::Sum, findUnit(layout.threads));
    swapped.push_back(
        b.createOrFold<arith::BitcastOp>(element, arith::SubIOp::create(b, both, bits)));
  }
  return rock::TilePackOp::create(b, tile.getType(), swapped);
}

Materializer &Materializer::getPartner() {
  if (!partner) {
    View position = rootPosition;
    Expr &column = position.coords.back();
    column = column.floorDiv(2) * 2 + 1 - column.mod(2);
    partner = std::make_shared<Materializer>(loads, math);
    partner->bind(*paths, root, swapColumnPairs(math, rootTile), position);
    partner->firstShare = firstShare;
  }
  return *partner;
}

Value Materializer::get(Value value, const View &position, const Layout &layout) {
  return lookup(value, position, layout).value;
}

Value Materializer::getZeroPadded(Value value, const View &position, const Layout &layout) {
  Tile tile = lookup(value, position, layout);
  return tile.padding == Padding::Zero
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

/// Drops the conditions on an axis of the tile that the offset does not change along. A bias is
/// then loaded once, and not for each row that might not exist.
static View shareAlongAxes(TileBuilder &builder, View read) {
  auto isTile = [&](unsigned id) {
    return !Symbols::isTileCoordinate(id) &&
           isa<TensorType>(builder.getSymbols().valueOf(id).getType());
  };
  const Expr &offset = read.coords[0];
  if (offset.uses(Symbols::isTileCoordinate) && !offset.uses(isTile))
    std::erase_if(read.conditions, [&](const Expr &condition) {
      return condition.uses(Symbols::isTileCoordinate) &&
             !condition.uses([&](unsigned id) { return offset.uses(id); });
    });
  return read;
}

Materializer::Tile Materializer::compute(Value value, const View &position, const Layout &layout) {
  if (value == root)
    return {rootTile};
  if (Value tile = provided.lookup(value))
    return {tile};
  Operation *op = value.getDefiningOp();
  RankedTensorType type = rock::getTileType(layout, getElementTypeOrSelf(value));
  // Views and reductions of the product's result change only where its elements are stored.
  if (pathTo(value) && isa<rock::ReindexOp, rock::GridwiseReduceOp>(op))
    return {getBound(op->getOperand(0))};
  if (auto input = dyn_cast<rock::InputOp>(op)) {
    View needed = paths || reductionLayout ? shareAlongAxes(loads, position) : position;
    bool isOnlyRead = llvm::none_of(input.getBuffer().getUsers(), llvm::IsaPred<rock::OutputOp>);
    if (isOnlyRead)
      std::erase_if(needed.conditions, [&](const Expr &condition) {
        return llvm::is_contained(loads.getSymbols().ownership, condition);
      });
    Value tile;
    if (isOnlyRead && inputBytes && (copiesMatrices || !needed.coords[0].uses(0u)))
      tile = loads.loadThroughRing(math, input.getBuffer(), needed, type, inputSlots, inputBytes);
    if (!tile)
      tile = loads.load(input.getBuffer(), needed,
                        rock::getTileType(loadLayout.value_or(layout), type.getElementType()));
    return {math.convert(tile, layout), needed == position ? Padding::Zero : Padding::Unknown};
  }
  if (auto reindex = dyn_cast<rock::ReindexOp>(op)) {
    View source = sourcePosition(reindex, position);
    if (source.conditions == position.conditions)
      return lookup(reindex.getSource(), source, layout);
    return {getZeroPadded(reindex.getSource(), source, layout), Padding::Zero};
  }
  if (auto iota = dyn_cast<rock::IotaOp>(op))
    return {math.index(position.coords[iota.getAxis()], layout)};
  if (auto length = dyn_cast<rock::LengthOp>(op))
    return {math.index(math.lengths().of(length.getValue()), layout)};
  if (auto gather = dyn_cast<rock::GatherOp>(op))
    return computeGather(gather, position, layout);
  if (isa<rock::RowGroupsOp>(op))
    return computeRowGroups(op, position, layout);
  if (auto reduce = dyn_cast<rock::GridwiseReduceOp>(op))
    return computeReduction(reduce, position, layout);
  if (SplatElementsAttr splat; matchPattern(value, m_Constant(&splat)))
    return {arith::ConstantOp::create(math, splat.resizeSplat(type))};
  return computeElementwise(op, position, layout);
}

/// Follows zeros through the ops that unpack and scale weights, which then need no mask.
Materializer::Padding Materializer::derivePadding(Operation *op, ArrayRef<Padding> operands) {
  auto zeroIf = [](bool holds) { return holds ? Padding::Zero : Padding::Unknown; };
  bool hasZero = llvm::is_contained(operands, Padding::Zero);
  bool allZero = hasZero && llvm::all_equal(operands);
  if (auto widen = dyn_cast<rock::WidenOp>(op))
    return allZero && isa<Float8E8M0FNUType>(widen.getFormat()) ? Padding::Finite : zeroIf(allZero);
  // No finite factor takes the least E8M0 to infinity.
  if (APFloat factor(0.0f); isa<arith::MulFOp>(op) && operands[0] == Padding::Finite &&
                            op->getOperand(0).getDefiningOp<rock::WidenOp>() &&
                            matchPattern(op->getOperand(1), m_ConstantFloat(&factor)) &&
                            factor.isFinite())
    return Padding::Finite;
  if (isa<arith::MulFOp>(op))
    return zeroIf(hasZero && !llvm::is_contained(operands, Padding::Unknown));
  if (isa<arith::AndIOp>(op))
    return zeroIf(hasZero);
  if (isa<arith::ShRUIOp>(op))
    return zeroIf(operands[0] == Padding::Zero);
  return zeroIf(allZero &&
                isa<arith::ExtFOp, arith::TruncFOp, arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp,
                    arith::SIToFPOp, arith::UIToFPOp, arith::SubFOp>(op));
}

Materializer::Tile Materializer::computeElementwise(Operation *op, const View &position,
                                                    const Layout &layout) {
  bool addsToShare =
      firstShare && isa<arith::AddFOp, arith::SubFOp>(op) && pathTo(op->getResult(0));
  SmallVector<Padding> paddings;
  SmallVector<Value> operands;
  for (Value operand : op->getOperands()) {
    const Path *path = pathTo(operand);
    bool isOddColumn = path && path->view != pathTo(op->getResult(0))->view;
    Tile tile = (isOddColumn ? getPartner() : *this).lookup(operand, position, layout);
    paddings.push_back(tile.padding);
    if (addsToShare && !path)
      tile.value = math.where(*firstShare, tile.value, math.zeros(tile.value.getType()));
    operands.push_back(tile.value);
  }
  Operation *tiled = math.clone(*op);
  tiled->setOperands(operands);
  if (fusesMultiplyAdds)
    llvm::TypeSwitch<Operation *>(tiled).Case<arith::AddFOp, arith::SubFOp, arith::MulFOp>(
        [](auto each) { each.setFastmath(each.getFastmath() | arith::FastMathFlags::contract); });
  Value result = tiled->getResult(0);
  result.setType(rock::getTileType(layout, getElementTypeOrSelf(result)));
  return {result, derivePadding(op, paddings)};
}

Materializer::Tile Materializer::computeGather(rock::GatherOp op, View position,
                                               const Layout &layout) {
  // Only i32 indices are let into a longer axis.
  Expr length = loads.lengths().of(shapeOf(op.getSource())[op.getAxisIndex()]);
  int64_t extent = std::min(length.max(), int64_t(INT32_MAX) + 1);
  Value index = Materializer(*indexLoads, loads).get(op.getIndices(), position, layout);
  if (!length.isConstant()) {
    Value last =
        convertElements(loads, loads.index(length - 1, layout), getElementTypeOrSelf(index));
    index = arith::MinSIOp::create(loads, index, last);
  }
  index = arith::MaxSIOp::create(loads, index, loads.zeros(index.getType()));
  index = arith::MinSIOp::create(loads, index, makeInteger(loads, index.getType(), extent - 1));
  position.coords[op.getAxisIndex()] =
      loads.symbol(convertElements(loads, index, loads.getI32Type()), extent);
  // The position now depends on a value of `loads`, so further indices cannot come earlier.
  llvm::SaveAndRestore behind(indexLoads, &loads);
  return lookup(op.getSource(), position, layout);
}

Materializer::Tile Materializer::computeRowGroups(Operation *op, const View &position,
                                                  const Layout &layout) {
  Value sizes = op->getOperand(0);
  const Expr &row = position.coords[0];
  const Symbols::TileGroup &own = loads.tileGroup();
  for (int axis : {0, 1})
    if (sizes == own.sizes && row == own.firstRow + Symbols::coordinate(axis, own.rows))
      return {loads.index(own.group, layout)};

  // Any other row has to count the groups that end at it or before.
  int64_t groups = shapeOf(sizes)[0];
  Value rows = loads.index(row, layout), zero = loads.zeros(rows.getType());
  auto loop = scf::ForOp::create(loads, loads.scalar(0), loads.scalar(groups), loads.scalar(1),
                                 ValueRange{zero, zero});
  TileBuilder body = loads.in(loop.getBody());
  Value size =
      Materializer(body).get(sizes, {{body.symbol(loop.getInductionVar(), groups)}}, layout);
  Value end = arith::AddIOp::create(body, loop.getRegionIterArg(0),
                                    arith::MaxSIOp::create(body, size, zero));
  end = arith::MinUIOp::create(body, end, makeInteger(body, end.getType(), INT32_MAX));
  Value hasEnded = arith::ExtUIOp::create(
      body, end.getType(), arith::CmpIOp::create(body, arith::CmpIPredicate::sle, end, rows));
  scf::YieldOp::create(
      body, ValueRange{end, arith::AddIOp::create(body, loop.getRegionIterArg(1), hasEnded)});
  return {loop.getResult(1)};
}

Value Materializer::walkColumns(const Expr &extent, int64_t width, Value initial,
                                ColumnsBuilder build) {
  Expr steps = (extent + width - 1).floorDiv(width);
  if (steps.max() == 1)
    return build(*this, 0, {});
  SmallVector<Value, 1> carried;
  if (initial)
    carried.push_back(initial);
  auto loop = scf::ForOp::create(math, math.scalar(0), math.scalar(steps), math.scalar(1), carried);
  OpBuilder::InsertionGuard guard(math);
  math.setInsertionPoint(loop);
  TileBuilder body = math.in(loop.getBody());
  Materializer inner(body);
  inner.reductionLayout = reductionLayout;
  inner.outer = this;
  Expr step = body.symbol(loop.getInductionVar(), steps.max());
  step.forEachVariable([&](const Atom &variable) { inner.stepVariable = variable.number; });
  Value next = build(inner, step * width, initial ? loop.getRegionIterArg(0) : Value());
  if (!initial)
    return {};
  scf::YieldOp::create(body, next);
  return loop.getResult(0);
}

Materializer::Tile Materializer::computeReduction(rock::GridwiseReduceOp op, const View &position,
                                                  const Layout &layout) {
  const Layout &rows = *reductionLayout;
  View row{position.coords};
  for (const Expr &condition : position.conditions)
    if (!condition.uses(1u))
      row.require(condition);
  auto variesInWalk = [&](const Expr &part) {
    return part.uses([&](unsigned id) { return id >= stepVariable; });
  };
  if (outer && llvm::none_of(llvm::concat<const Expr>(row.coords, row.conditions), variesInWalk))
    return outer->lookup(op, row, layout);
  if (row != position)
    return lookup(op, row, layout);

  Expr extent = math.lengths().of(shapeOf(op.getSource())[op.getAxis()]);
  int64_t width = rows.shape()[1];
  Value identity = makeIdentity(math, op.getMethod(),
                                rock::getTileType(rows, getElementTypeOrSelf(op.getType())));
  auto addColumns = [&](Materializer &materializer, const Expr &first, Value earlier) {
    TileBuilder &at = materializer.math;
    View source = row;
    Expr column = first + Symbols::coordinate(1, width);
    source.coords[op.getAxis()] = column;
    source.requireBelow(column, extent);
    Value tile = materializer.get(op.getSource(), source, rows);
    if (extent.mod(width) != Expr(0) || extent.min() == 0)
      tile = at.where(extent - 1 - column, tile, identity);
    return earlier ? combine(at, op.getMethod(), earlier, tile) : tile;
  };
  Value columns = walkColumns(extent, width, identity, addColumns);
  return {math.convert(math.reduce(columns, op.getMethod(), 1), layout)};
}

static View findDestination(rock::OutputOp output, const View &position) {
  View dest = rock::decode(output.getView(), 1, position.coords);
  dest.restrictTo(position);
  return dest;
}

Value Materializer::getShare(rock::OutputOp output, const View &position) {
  Value tile = getBound(output.getValue());
  if (auto rounding = tile.getDefiningOp<arith::TruncFOp>())
    tile = rounding.getIn();
  return math.where(findDestination(output, position).conditions, tile,
                    makeIdentity(math, *pathTo(output.getValue())->share, tile.getType()));
}

void Materializer::store(rock::OutputOp output, const View &position, const Layout &layout,
                         int64_t ldsBytes) {
  Value tile = get(output.getValue(), position, layout);
  View dest = findDestination(output, position);
  rock::StoreMethod method = firstShare ? rock::StoreMethod::AtomicAdd : output.getMethod();

  if (const Path *path = pathTo(output.getValue()); path && path->share) {
    method = path->share == rock::ReduceMethod::Sum ? rock::StoreMethod::AtomicAdd
                                                    : rock::StoreMethod::AtomicMax;
    // Elements that go to one address are combined here, and not in memory.
    Type stored = getElementTypeOrSelf(tile);
    tile = getShare(output, position);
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
  } else if (sendBytes && method == rock::StoreMethod::Set && output.getBuffer().hasOneUse() &&
             math.send(tile, output.getBuffer(), dest, sendBytes)) {
    sendBytes = 0;
    return;
  } else if (auto type = cast<ShapedType>(tile.getType());
             rock::getSizeInBytes(type) <= ldsBytes &&
             llvm::none_of(output.getBuffer().getUsers(), llvm::IsaPred<rock::InputOp>)) {
    tile = math.convert(tile, makeCopyLayout(layout.shape(), layout.threads.count(),
                                             {.vector = 128 / type.getElementTypeBitWidth()}));
  }
  math.store(tile, output.getBuffer(), dest, method);
}

void Materializer::storeRuns(rock::OutputOp output) {
  const Path &path = *pathTo(output.getValue());
  Value tile = getBound(output.getValue());
  Layout layout = rock::getLayout(tile), byRuns = *withRunsAsRows(layout, columnRun);
  tile = rock::TilePackOp::create(math, rock::getTileType(byRuns, getElementTypeOrSelf(tile)),
                                  rock::TileUnpackOp::create(math, tile).getResults());
  int64_t runs = layout.shape()[1] / columnRun;
  Expr number = Symbols::coordinate(0, byRuns.shape()[0]);
  View starts =
      moveTileCoordinates(rootPosition, {number.floorDiv(runs), number.mod(runs) * columnRun});
  math.store(math.reduce(tile, *path.share, 1), output.getBuffer(),
             findDestination(output, starts.then(path.view)), output.getMethod());
}

void Materializer::storeBoundOutputs(func::FuncOp kernel, int64_t ldsBytes) {
  // Runs come last, so that they are summed while the other stores are under way.
  SmallVector<rock::OutputOp> ofRuns;
  for (auto output : kernel.getOps<rock::OutputOp>()) {
    const Path *path = pathTo(output.getValue());
    if (path && path->share && columnRun)
      ofRuns.push_back(output);
    else if (path)
      store(output, rootPosition.then(path->view), rock::getLayout(rootTile), ldsBytes);
  }
  for (rock::OutputOp output : ofRuns)
    storeRuns(output);
}

View rocmlir::moveTileCoordinates(const View &position, const std::array<Expr, 2> &coordinates) {
  auto replace = [&](const Atom &variable) {
    return Symbols::isTileCoordinate(variable.number)
               ? coordinates[variable.number]
               : Expr::variable(variable.number, variable.max + 1);
  };
  View moved;
  for (const Expr &coord : position.coords)
    moved.coords.push_back(coord.substitute(replace));
  for (const Expr &condition : position.conditions)
    moved.require(condition.substitute(replace));
  return moved;
}
