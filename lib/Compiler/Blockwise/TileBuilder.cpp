#include "TileBuilder.h"

#include "lib/Compiler/Common/KernelInfo.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include "mlir/Rock/ThreadOps.h"

using namespace mlir;
using namespace rocmlir;

Expr Symbols::add(Value value, int64_t extent) {
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
    return constant.getSExtValue();
  values.push_back(value);
  return Expr::variable(firstId + values.size() - 1, extent);
}

TileBuilder TileBuilder::in(Block *block) const {
  return {getLoc(),
          block->mightHaveTerminator() ? OpBuilder::atBlockTerminator(block)
                                       : OpBuilder::atBlockEnd(block),
          *symbols};
}

Value TileBuilder::scalar(const Expr &expr) {
  return emitExpr(*this, expr, getI32Type(), [&](unsigned id) { return symbols->valueOf(id); });
}

Value TileBuilder::holds(ArrayRef<Expr> conditions) {
  Value all = emitConditions(*this, conditions, [&](unsigned id) { return symbols->valueOf(id); });
  return all ? all : makeInteger(*this, getI1Type(), 1);
}

TileBuilder::Operands TileBuilder::bind(const View &view) {
  Operands operands;
  SmallVector<unsigned> ids;
  auto renumber = [&](const Atom &variable) {
    if (Symbols::isTileCoordinate(variable.number))
      return Expr::variable(variable.number, variable.max + 1);
    size_t position = llvm::find(ids, variable.number) - ids.begin();
    if (position == ids.size()) {
      ids.push_back(variable.number);
      operands.symbols.push_back(symbols->valueOf(variable.number));
      operands.bounds.push_back(variable.max + 1);
    }
    return Expr::variable(Symbols::firstId + position, variable.max + 1);
  };
  View dense{{view.coords[0].substitute(renumber)}};
  for (const Expr &condition : view.conditions)
    if (!llvm::is_contained(symbols->facts, condition))
      dense.require(condition.substitute(renumber));
  operands.map = rock::encode(getContext(), dense, Symbols::firstId, ids.size());
  return operands;
}

TileBuilder::Operands TileBuilder::bindIn(Value memory, const View &flat, const Layout &layout) {
  auto find = [&](const Expr &number) { return findSequence(number, layout); };
  return bind(lengths().place(memory, flat, find, symbols->facts));
}

Sequence TileBuilder::findSequence(const Expr &number, const Layout &layout) {
  if (auto known = symbols->sequences.find(number); known != symbols->sequences.end())
    return known->second;
  const rock::Sizes &sizes = lengths().sizes;
  const rock::Size &tokens = sizes.list[sizes.packing->tokens],
                   &longest = sizes.list[*sizes.packing->length];
  bool isUniform = layout.shape() == Point{1, 1} && !number.uses([&](unsigned id) {
    return Symbols::isTileCoordinate(id) || isa<TensorType>(symbols->valueOf(id).getType());
  });
  auto spread = [&](const Expr &value) { return isUniform ? scalar(value) : index(value, layout); };
  // Whatever the offsets hold, a sequence lies within the tokens.
  auto read = [&](const Expr &entry, Value least) -> Value {
    View position{{entry}};
    position.requireBelow(number, lengths().values[sizes.packing->sequences]);
    Value offset = load(symbols->offsets, position, rock::getTileType(layout, getI32Type()));
    if (isUniform)
      offset = rock::WaveUniformOp::create(*this, getI32Type(),
                                           rock::TileUnpackOp::create(*this, offset).getResult(0));
    return arith::MinSIOp::create(*this, arith::MaxSIOp::create(*this, offset, least),
                                  spread(lengths().of(tokens.prime)));
  };
  Value start = read(number, spread(0));
  Value length = arith::SubIOp::create(*this, read(number + 1, start), start);
  length = arith::MinSIOp::create(*this, length, spread(lengths().of(longest.prime)));
  return {symbol(start, tokens.most + 1), symbol(length, longest.most + 1)};
}

Value TileBuilder::load(Value memory, const View &view, RankedTensorType tile) {
  Operands bound = bindIn(memory, view, rock::getLayout(tile));
  return rock::TileLoadOp::create(*this, tile, memory, bound.symbols, bound.map, bound.bounds);
}

void TileBuilder::store(Value tile, Value memory, const View &view, rock::StoreMethod method) {
  Operands bound = bindIn(memory, view, rock::getLayout(tile));
  rock::TileStoreOp::create(*this, tile, memory, bound.symbols, bound.map, bound.bounds, method);
}

void TileBuilder::copy(Value memory, const View &view, Value buffer, const SharedLayout &shared,
                       int64_t vector, int64_t instructions) {
  Operands bound = bindIn(memory, view, {});
  rock::TileCopyOp::create(*this, memory, buffer, bound.symbols, bound.map, bound.bounds,
                           rock::encode(getContext(), shared), vector, instructions);
}

Value TileBuilder::index(const Expr &expr, const Layout &layout) {
  Operands bound = bind({{expr}});
  return rock::TileIndexOp::create(*this, rock::getTileType(layout, getI32Type()), bound.symbols,
                                   bound.map, bound.bounds);
}

Value TileBuilder::where(ArrayRef<Expr> conditions, Value tile, Value otherwise) {
  if (conditions.empty())
    return tile;
  Operands bound = bind({{0}, conditions});
  Value valid = rock::TileIndexOp::create(*this, withElement(tile.getType(), getI1Type()),
                                          bound.symbols, bound.map, bound.bounds);
  return arith::SelectOp::create(*this, valid, tile, otherwise);
}

Value TileBuilder::zeros(Type type) { return arith::ConstantOp::create(*this, getZeroAttr(type)); }

Value TileBuilder::convert(Value tile, const Layout &layout, int64_t firstColumn) {
  Type type = rock::getTileType(layout, getElementTypeOrSelf(tile));
  return type == tile.getType() ? tile
                                : rock::TileConvertOp::create(*this, type, tile, firstColumn);
}

Value TileBuilder::reduce(Value tile, rock::ReduceMethod method, int axis) {
  return rock::TileReduceOp::create(*this, tile, method, axis,
                                    rock::getLayout(tile).threads.count());
}

Value TileBuilder::allocateLds(int64_t bytes) {
  auto space = gpu::AddressSpaceAttr::get(getContext(), gpu::AddressSpace::Workgroup);
  return rock::AllocOp::create(*this, MemRefType::get(bytes, getI8Type(), AffineMap(), space),
                               IntegerAttr());
}

SmallVector<Value> TileBuilder::updateIf(Value condition, SmallVector<Value> values,
                                         function_ref<SmallVector<Value>(TileBuilder &)> update) {
  auto branch =
      scf::IfOp::create(*this, ValueRange(values).getTypes(), condition, /*withElseRegion=*/true);
  branch->setAttr(rareAttrName, getUnitAttr());
  TileBuilder then = in(branch.thenBlock()), otherwise = in(branch.elseBlock());
  scf::YieldOp::create(then, update(then));
  scf::YieldOp::create(otherwise, values);
  return branch.getResults();
}

Layout rocmlir::transposed(const Layout &layout) {
  auto swapAxes = [](const Digits &digits) {
    Digits swapped;
    for (auto [size, axis, stride] : digits.primes())
      swapped.append({size, axis == Digit::noAxis ? axis : 1 - axis, stride});
    return swapped;
  };
  return {swapAxes(layout.registers), swapAxes(layout.threads)};
}

Value TileBuilder::transpose(Value tile) {
  return rock::TilePackOp::create(
      *this, rock::getTileType(transposed(rock::getLayout(tile)), getElementTypeOrSelf(tile)),
      rock::TileUnpackOp::create(*this, tile).getResults());
}

std::optional<SmallVector<int>> rocmlir::findLaneOrder(rock::TileConvertOp op, const Chip &chip) {
  Type element = getElementTypeOrSelf(op.getType());
  if (!chip.coalescesNeighbours || op.getFirstColumn() || !element.isIntOrFloat() ||
      !llvm::is_contained({8u, 16u, 32u}, element.getIntOrFloatBitWidth()))
    return std::nullopt;
  return findLaneOrder(rock::getLayout(op.getSource()), rock::getLayout(op), chip.waveSize);
}
