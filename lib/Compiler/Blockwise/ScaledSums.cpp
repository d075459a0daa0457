#include "ScaledSums.h"

#include "lib/Compiler/Common/ScaleBias.h"
#include "mlir/Rock/ThreadOps.h"

using namespace mlir;
using namespace rocmlir;

namespace {

/// An operand before its scales are applied.
struct Factors {
  Value values, scales;
  /// From the operand down to the factors.
  SmallVector<rock::ReindexOp> views;
};

std::optional<Factors> findFactors(Value operand, bool isBiased) {
  if (auto scaled = operand.getDefiningOp<rock::ScaledOp>())
    return getElementTypeOrSelf(scaled.getScales()).isFloat()
               ? std::optional(Factors{scaled.getValues(), scaled.getScales()})
               : std::nullopt;
  SmallVector<rock::ReindexOp> views;
  Operation *op = operand.getDefiningOp();
  for (; isa<rock::ReindexOp, arith::ExtFOp, arith::TruncFOp>(op);
       op = op->getOperand(0).getDefiningOp())
    if (auto view = dyn_cast<rock::ReindexOp>(op))
      views.push_back(view);
  auto product = dyn_cast<arith::MulFOp>(op);
  auto biased = product && isBiased ? product.getRhs().getDefiningOp<arith::MulFOp>() : nullptr;
  return biased ? std::optional(Factors{product.getLhs(), biased.getLhs(), views}) : std::nullopt;
}

/// An operand, with its rows along `axis` of the sums.
struct ExactOperand {
  const ProductOperand *source;
  Factors factors;
  /// Of values that are still bytes.
  Type format;
  int axis;

  View at(const Expr &k) const {
    View position = source->at(k);
    position.require(source->isOwn(k));
    return position;
  }

  /// One value for each row, in the threads that have its sums.
  Layout columnIn(const Layout &sums) const {
    return axis ? transposed(sums.withoutAxis(0)) : sums.withoutAxis(1);
  }

  Value spread(TileBuilder &b, Value column, const Layout &sums) const {
    return b.convert(axis ? b.transpose(column) : column, sums);
  }

  /// As f64.
  Value read(TileBuilder &b, View position, const Layout &layout) const {
    for (rock::ReindexOp view : factors.views)
      position = sourcePosition(view, position);
    auto widened = [&](Value value) {
      Value tile = Materializer(b).getZeroPadded(value, position, layout);
      if (getElementTypeOrSelf(tile).isInteger())
        tile = rock::WidenOp::create(b, withElement(tile.getType(), b.getF32Type()), tile,
                                     cast<FloatType>(format));
      return convertElements(b, tile, b.getF64Type());
    };
    Value values = widened(factors.values);
    return arith::MulFOp::create(b, values, widened(factors.scales));
  }
};

/// The row that register `number` of `column` stands for in each thread, as a tile of one element.
Value findRow(TileBuilder &b, const Layout &column, Expr number) {
  Expr offset = 0;
  for (const Digit &digit : column.registers.primes()) {
    offset = offset + number.mod(digit.size) * digit.stride;
    number = number.floorDiv(digit.size);
  }
  Value rows = b.index(Symbols::coordinate(0, column.shape()[0]), column);
  Value first = rock::TileUnpackOp::create(b, rows).getResult(0);
  Value row = arith::AddIOp::create(b, first, b.scalar(offset));
  return rock::TilePackOp::create(b, rock::getTileType(column.withoutAxis(0), row.getType()), row);
}

using LoopBody = function_ref<Value(TileBuilder &, const Expr &step, Value carried)>;

Value repeat(TileBuilder &b, const Expr &steps, Value initial, LoopBody buildBody) {
  auto loop = scf::ForOp::create(b, b.scalar(0), b.scalar(steps), b.scalar(1), initial);
  TileBuilder body = b.in(loop.getBody());
  Expr step = body.symbol(loop.getInductionVar(), steps.max());
  scf::YieldOp::create(body, buildBody(body, step, loop.getRegionIterArg(0)));
  return loop.getResult(0);
}

/// A thread takes its rows of `outer` one at a time, so that this rare path needs fewer registers
/// than the usual one.
Value sumTermByTerm(TileBuilder &builder, const ExactOperand &outer, const ExactOperand &inner,
                    const Expr &firstK, const Expr &depth, Value sums) {
  Layout layout = rock::getLayout(sums), rows = outer.columnIn(layout),
         line = inner.columnIn(layout);
  int64_t extent = rows.shape()[0];
  auto replaceLine = [&](TileBuilder &b, const Expr &number, Value earlier) -> Value {
    Value row = findRow(b, rows, number);
    Expr ownRow = b.symbol(row, extent);
    auto addTerm = [&](TileBuilder &b, const Expr &k, Value sum) -> Value {
      Value one = outer.read(b, outer.at(firstK + k).at(ownRow), rock::getLayout(row));
      Value others = inner.read(b, inner.at(firstK + k), line);
      Value terms = arith::MulFOp::create(b, others, b.convert(one, line));
      return arith::AddFOp::create(b, sum, convertElements(b, terms, b.getF32Type()));
    };
    Value exact = repeat(b, depth, b.zeros(rock::getTileType(line, b.getF32Type())), addTerm);
    Value places = b.index(Symbols::coordinate(outer.axis, extent), layout);
    Value isOwn =
        arith::CmpIOp::create(b, arith::CmpIPredicate::eq, places, b.convert(row, layout));
    return arith::SelectOp::create(b, isOwn, inner.spread(b, exact, layout), earlier);
  };
  return repeat(builder, rows.registers.count(), sums, replaceLine);
}

Value isAnyNotFinite(TileBuilder &b, Value tile) {
  Value zero = makeFloat(b, b.getF32Type(), 0), total = zero;
  for (Value element : rock::TileUnpackOp::create(b, tile).getResults())
    total = math::FmaOp::create(b, element, zero, total);
  return rock::WaveAnyOp::create(b, b.getI1Type(),
                                 arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, total, total));
}

} // namespace

Value rocmlir::finishScaledSums(TileBuilder &builder, const Plan &plan, rock::GridwiseGemmOp op,
                                const ProductOperand &a, const ProductOperand &b, const Expr &first,
                                const Expr &steps, Value sums) {
  auto bias = op->getAttrOfType<FloatAttr>(scaleBiasAttrName);
  Type type = sums.getType();
  if (bias && getElementTypeOrSelf(type).isF32())
    sums =
        arith::MulFOp::create(builder, sums, makeFloat(builder, type, 1 / bias.getValueAsDouble()));
  std::optional<Factors> ofA = findFactors(a.value, bool(bias)),
                         ofB = findFactors(b.value, bool(bias));
  if (!ofA || !ofB || !getElementTypeOrSelf(type).isF32())
    return sums;

  ExactOperand outer{&a, *ofA, op.getAType(), plan.isSwapped};
  ExactOperand inner{&b, *ofB, op.getBType(), !plan.isSwapped};
  Layout layout = rock::getLayout(sums);
  if (outer.columnIn(layout).registers.count() < inner.columnIn(layout).registers.count())
    std::swap(outer, inner);
  int64_t k = plan.products.front().k();
  return builder.updateIf(isAnyNotFinite(builder, sums), {sums},
                          [&](TileBuilder &again) -> SmallVector<Value> {
                            return {sumTermByTerm(again, outer, inner, first * k, steps * k, sums)};
                          })[0];
}
