// The loop along k of a product whose operands both come from memory.

#include "StagedLoop.h"

#include "mlir/Rock/ThreadOps.h"

using namespace mlir;
using namespace rocmlir;

namespace {

/// The layout of one value for each run of `block` columns.
Layout coarsen(const Layout &layout, int64_t block) {
  auto keep = [&](const Digits &digits) {
    Digits kept;
    for (auto [size, axis, stride] : digits.primes())
      if (axis != 1 || stride >= block)
        kept.append({size, axis, axis == 1 ? stride / block : stride});
    return kept;
  };
  return {keep(layout.registers), keep(layout.threads)};
}

class ProductLoop {
public:
  ProductLoop(TileBuilder &builder, const Plan &plan, const Expr &steps, Type sumElement)
      : builder(builder), plan(plan), product(plan.products.front()), part(product.part()),
        times(product.isAsync() ? getAsyncProductTimes(plan.config)
                                : getProductTimes(plan.config, product.cut())),
        loop(builder,
             builder.createOrFold<arith::MaxSIOp>(builder.scalar(steps), builder.scalar(1)),
             SmallVector<Value>(product.isQuartered ? 4 : 1,
                                builder.zeros(rock::getTileType(part.c(), sumElement)))),
        step(builder.symbol(loop.step(), steps.max())), sums(loop.carried()) {}

  Value build(const ProductOperand &left, const ProductOperand &right, const Expr &first,
              int64_t raggedSteps) {
    // Each costs a copy of the loop's body.
    constexpr int64_t mostPeeled = 2;
    if (raggedSteps <= mostPeeled && product.atom->source == MmaAtom::Source::Registers)
      loop.peel(raggedSteps);
    firstK = (first + step) * product.k();
    a = stage("a", left, product.a, product.scalesOfA, times.a, 0);
    b = stage("b", right, product.b, product.scalesOfB, times.b, 1);
    if (product.isAsync()) {
      auto started = startProduct(loop.stage("mma", times.mmas[0]), product, a.values.buffer,
                                  b.values.buffer, sums[0]);
      awaitProduct(loop.stage("mma done", times.done), started, {});
      return awaitProduct(builder, {}, loop.finish(started.getResult())[0]);
    }
    for (int64_t slice = 0; slice < product.slices; ++slice)
      product.isQuartered ? multiplyQuarters(slice) : multiplyWhole(slice);
    return join(loop.finish(sums));
  }

private:
  /// A tile in LDS, and how a part of a slice is read from it.
  struct InLds {
    Value buffer;
    const Staging *staging;
    Layout layout;
    Type element;
  };
  struct Operand {
    const ProductOperand *source;
    /// The axis of the sums that its rows run along.
    int axis;
    InLds values, scales;
    /// Instead of `values`, if they bypass LDS.
    Value inRegisters;
  };
  /// Half or all of the rows of a slice, in registers.
  struct Part {
    Value values, scales;
    int64_t half;
  };

  bool scalesSums(const Operand &operand) const {
    return operand.source->value.getDefiningOp<rock::ScaledOp>() && !product.atom->scaleBlock;
  }

  /// A column with one value for each row of the operand, in the threads that have its sums.
  Layout columnOf(int axis) const {
    return axis ? transposed(part.c().withoutAxis(0)) : part.c().withoutAxis(1);
  }

  /// Neighbouring lanes load neighbouring bytes, and trade them while they are still packed.
  Value loadPastLds(StringRef name, const ProductOperand &source, const Layout &layout,
                    StageTime loadTime) {
    TileBuilder &loads = loop.stage("load " + name, loadTime);
    Materializer values(loads, loop.stage("widen " + name, times.reads[0]));
    values.loadAs(withNeighboursAlong(layout, 1, product.atom->shape.threads()));
    return values.getZeroPadded(source.value,
                                source.at(firstK + Symbols::coordinate(1, product.k())), layout);
  }

  Operand stage(StringRef name, const ProductOperand &source, const Staging &values,
                const Staging &scales, const StagingTimes &when, int axis) {
    auto bring = [&](const Twine &name, Value value, const Staging &staging, const Layout &layout,
                     int64_t block) {
      Expr k = firstK + Symbols::coordinate(1, staging.shape[1]) * block;
      View position = source.at(k);
      if (staging.copy.axis == 0)
        position.require(source.isOwn(k));
      return InLds{loop.stageOperand(name.str(), value, position, staging, when, plan.threads),
                   &staging, layout, getElementTypeOrSelf(value)};
    };
    auto scaled = source.value.getDefiningOp<rock::ScaledOp>();
    Layout layout = axis ? part.b() : part.a();
    Operand operand{&source, axis};
    if (values.bypassesLds) {
      operand.inRegisters =
          loadPastLds(name, source, layout, {when.load.lag, times.reads[0].cluster, 3});
      return operand;
    }
    if (scales.bytes())
      operand.scales =
          bring("scales of " + name, scaled.getScales(), scales,
                scalesSums(operand) ? columnOf(axis) : coarsen(layout, scaled.getBlock()),
                scaled.getBlock());
    operand.values = bring(name, scaled ? scaled.getValues() : source.value, values, layout, 1);
    return operand;
  }

  /// Scales that a wave's rows share are so few that it loads them itself, an iteration ahead.
  Value loadScales(const Operand &operand, StageTime time, int64_t slice, int64_t half) {
    int64_t rows = operand.axis ? part.n : part.m;
    View position =
        operand.source->at(firstK + slice * part.k).at(Symbols::coordinate(0, rows) + half * rows);
    Value scales = operand.source->value.getDefiningOp<rock::ScaledOp>().getScales();
    TileBuilder &loads = loop.stage("load scales", {time.lag - 1, time.cluster, 3});
    return Materializer(loads, loop.stage("scales", time))
        .getZeroPadded(scales, position, columnOf(operand.axis));
  }

  Part read(int64_t number, const Operand &operand, int64_t slice, int64_t half = 0) {
    if (operand.inRegisters)
      return {operand.inRegisters, {}, half};
    StageTime time = times.reads[number];
    auto from = [&](const InLds &tile) {
      return readSlice(loop.stage("read " + Twine(number), time), tile.buffer, *tile.staging,
                       tile.layout, tile.element, slice, half);
    };
    Value scales = operand.scales.buffer ? from(operand.scales)
                   : scalesSums(operand) ? loadScales(operand, time, slice, half)
                                         : Value();
    return {from(operand.values), scales, half};
  }

  /// Runs along k have come whole, with their repeats.
  Value withoutRepeats(TileBuilder &at, const Operand &operand, Value tile, int64_t slice) const {
    View own;
    if (operand.inRegisters || operand.values.staging->copy.axis == 1)
      own.require(operand.source->isOwn(firstK + slice * part.k + Symbols::coordinate(1, part.k)));
    return own.conditions.empty() ? tile : at.where(own.conditions, tile, at.zeros(tile.getType()));
  }

  void accumulate(int64_t number, Part left, Part right) {
    Value &sum = sums[2 * left.half + right.half];
    TileBuilder &at = loop.stage("mma " + Twine(number), times.mmas[number]);
    int64_t slice = number / sums.size();
    left.values = withoutRepeats(at, a, left.values, slice);
    right.values = withoutRepeats(at, b, right.values, slice);
    if (scalesSums(a)) {
      Value rows = at.convert(left.scales, part.c());
      Value scales =
          arith::MulFOp::create(at, rows, at.convert(at.transpose(right.scales), part.c()));
      Value block = multiply(at, product, left.values, right.values, at.zeros(sum.getType()));
      sum = math::FmaOp::create(at, block, scales, sum);
      return;
    }
    SmallVector<Value> scales;
    if (left.scales)
      scales = {left.scales, right.scales};
    sum = multiply(at, product, left.values, right.values, sum, scales);
  }

  void multiplyWhole(int64_t slice) {
    // The smaller operand is needed whole by the first instructions, so it is read first.
    bool isWide = part.a().registers.count() < part.b().registers.count();
    Part smaller = read(slice, isWide ? a : b, slice), larger = read(slice, isWide ? b : a, slice);
    accumulate(slice, isWide ? smaller : larger, isWide ? larger : smaller);
  }

  void multiplyQuarters(int64_t slice) {
    int64_t number = 4 * slice;
    auto readHalf = [&](const Operand &operand, int64_t half) {
      return read(number++, operand, slice, half);
    };
    // The larger operand is the one whose halves wait longer for their turn.
    bool isTall = part.a().registers.count() >= part.b().registers.count();
    Part outers[2], inners[2];
    outers[0] = readHalf(isTall ? a : b, 0);
    inners[0] = readHalf(isTall ? b : a, 0);
    inners[1] = readHalf(isTall ? b : a, 1);
    outers[1] = readHalf(isTall ? a : b, 1);
    for (int quarter = 0; quarter < 4; ++quarter) {
      const Part &outer = outers[quarter / 2], &inner = inners[quarter % 2];
      accumulate(4 * slice + quarter, isTall ? outer : inner, isTall ? inner : outer);
    }
  }

  /// The quarters as one tile, in the registers that they are in.
  Value join(ValueRange quarters) {
    if (quarters.size() == 1)
      return quarters[0];
    SmallVector<Value> registers;
    for (Value quarter : quarters)
      llvm::append_range(registers, rock::TileUnpackOp::create(builder, quarter).getResults());
    return rock::TilePackOp::create(
        builder, rock::getTileType(product.sums(), getElementTypeOrSelf(quarters[0])), registers);
  }

  TileBuilder &builder;
  const Plan &plan;
  const ProductPlan &product;
  MmaTiling part;
  ProductTimes times;
  StagedLoop loop;
  Expr step, firstK;
  SmallVector<Value> sums;
  Operand a, b;
};

} // namespace

Value rocmlir::buildProductLoop(TileBuilder &builder, const Plan &plan, const ProductOperand &a,
                                const ProductOperand &b, const Expr &first, const Expr &steps,
                                Type sumElement, int64_t raggedSteps) {
  return ProductLoop(builder, plan, steps, sumElement).build(a, b, first, raggedSteps);
}
