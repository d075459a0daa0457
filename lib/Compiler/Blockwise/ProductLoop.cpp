// The loop along k of a product whose operands both come from memory.

#include "StagedLoop.h"

#include "lib/Compiler/Planner/TwoPhases.h"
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
  /// A loop that adds to `earlier` sums is plain code, and may have no steps.
  ProductLoop(TileBuilder &builder, const Plan &plan, const ProductPlan &product, const Expr &steps,
              Type sumElement, Value earlier = {})
      : builder(builder), plan(plan), product(product), part(product.part()),
        times(product.isAsync()      ? getAsyncProductTimes(plan.config)
              : product.hasTwoPhases ? getTwoPhaseTimes(product.slices)
                                     : getProductTimes(plan.config, product.cut())),
        loop(builder,
             builder.createOrFold<arith::MaxSIOp>(builder.scalar(steps), builder.scalar(!earlier)),
             split(earlier, rock::getTileType(part.c(), sumElement)), !earlier),
        step(builder.symbol(loop.step(), steps.max())), sums(loop.carried()) {}

  Value build(const ProductOperand &left, const ProductOperand &right, const Expr &first,
              int64_t raggedSteps) {
    // Each costs a copy of the loop's body.
    constexpr int64_t mostPeeled = 2;
    if (raggedSteps <= mostPeeled && product.atom->source == MmaAtom::Source::Registers)
      loop.peel(raggedSteps);
    firstStep = first;
    firstK = (first + step) * product.k();
    a = {&left, 0};
    b = {&right, 1};
    stageScales();
    bool isTurned = product.hasTwoPhases && !product.isTall();
    stage("a", a, product.a, isTurned ? times.b : times.a);
    stage("b", b, product.b, isTurned ? times.a : times.b);
    if (product.isAsync())
      return multiplyAsync();
    for (int64_t slice = 0; slice < product.slices; ++slice)
      product.isQuartered ? multiplyQuarters(slice) : multiplyWhole(slice);
    return join(loop.finish(sums));
  }

private:
  /// A tile in LDS, and how a part of a slice is read from it.
  struct InLds {
    /// One for each of the staging's parts, whose shape it has.
    SmallVector<Value, 2> buffers;
    Staging staging;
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

  /// Of the tile that starts with step `number`. Each column stands for `block` elements along k.
  View locate(const Operand &operand, const Staging &staging, const Expr &number,
              int64_t block = 1) const {
    Expr k = (firstStep + number) * product.k() + Symbols::coordinate(1, staging.shape[1]) * block;
    View position = operand.source->at(k);
    if (staging.copy.axis == 0)
      position.require(operand.source->isOwn(k));
    return position;
  }

  Layout layoutOf(const Operand &operand) const { return operand.axis ? part.b() : part.a(); }

  void stageScales() {
    SmallVector<StagedLoop::DeepTile> deep;
    SmallVector<InLds *> places;
    for (Operand *operand : {&a, &b}) {
      const Staging &staging = operand->axis ? product.scalesOfB : product.scalesOfA;
      if (!staging.bytes())
        continue;
      auto scaled = operand->source->value.getDefiningOp<rock::ScaledOp>();
      int64_t block = scaled.getBlock();
      Layout layout =
          scalesSums(*operand) ? columnOf(operand->axis) : coarsen(layoutOf(*operand), block);
      operand->scales = {{}, staging, layout, getElementTypeOrSelf(scaled.getScales())};
      auto positionFrom = [=, this](const Expr &number) {
        return locate(*operand, staging, number, block);
      };
      if (staging.stepsAtOnce > 1) {
        deep.push_back({scaled.getScales(), &staging, positionFrom});
        places.push_back(&operand->scales);
        continue;
      }
      const StagingTimes &when = operand->axis && !product.hasTwoPhases ? times.b : times.a;
      operand->scales.buffers = {loop.stageOperand("scales", scaled.getScales(), positionFrom(step),
                                                   staging, when, plan.threads)};
    }
    if (deep.empty())
      return;
    // The load follows the wait for the operands' copies, which would otherwise wait for it too.
    StageTime first = times.reads[0];
    StagingTimes when{.load = {first.lag, first.cluster + 1, first.rank - 1},
                      .write = {first.lag, first.cluster, first.rank - 1}};
    if (product.hasTwoPhases)
      when.load = when.write = getTwoPhaseScaleTimes(product.slices).refill;
    for (auto [tile, buffer] : llvm::zip_equal(places, loop.stageAtOnce(deep, when, plan.threads)))
      tile->buffers = {buffer};
  }

  void stage(StringRef name, Operand &operand, const Staging &staging, const StagingTimes &when) {
    Value value = operand.source->value;
    auto scaled = value.getDefiningOp<rock::ScaledOp>();
    if (staging.bypassesLds) {
      operand.inRegisters = loadPastLds(name, *operand.source, layoutOf(operand),
                                        {when.load.lag, times.reads[0].cluster, 3});
      return;
    }
    InLds &tile = operand.values = {{}, staging, layoutOf(operand), getElementTypeOrSelf(value)};
    int64_t rows = tile.staging.shape[0] /= staging.parts;
    for (int64_t number = 0; number < staging.parts; ++number) {
      View position =
          locate(operand, staging, step).at(Symbols::coordinate(0, rows) + number * rows);
      tile.buffers.push_back(loop.stageOperand(name, scaled ? scaled.getValues() : value, position,
                                               tile.staging, when, plan.threads));
    }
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
    auto from = [&](const InLds &tile, StageTime time) {
      bool isSplit = tile.buffers.size() > 1;
      return readSlice(loop.stage("read " + Twine(number), time), tile.buffers[isSplit ? half : 0],
                       tile.staging, tile.layout, tile.element, slice, isSplit ? 0 : half,
                       loop.step());
    };
    // The barrier that the values need then serves their scales too.
    Value values = from(operand.values, time);
    if (product.hasTwoPhases && operand.scales.staging.stepsAtOnce > 1)
      time.cluster = std::min(time.cluster, getTwoPhaseScaleTimes(product.slices).lastRead);
    Value scales = !operand.scales.buffers.empty() ? from(operand.scales, time)
                   : scalesSums(operand)           ? loadScales(operand, time, slice, half)
                                                   : Value();
    return {values, scales, half};
  }

  /// Runs along k have come whole, with their repeats.
  Value withoutRepeats(TileBuilder &at, const Operand &operand, Value tile, int64_t slice) const {
    View own;
    if (operand.inRegisters || operand.values.staging.copy.axis == 1)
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

  Value multiplyAsync() {
    TileBuilder &at = loop.stage("mma", times.mmas[0]);
    auto started = startProduct(at, product, a.values.buffers[0], b.values.buffers[0], sums[0]);
    if (!product.atom->longestSum) {
      awaitProduct(loop.stage("mma done", times.done), started, {});
      return awaitProduct(builder, {}, loop.finish(started.getResult())[0]);
    }
    // Each step's sums join the others in f32, so it is done within the step.
    TileBuilder &done = loop.stage("mma done", {times.mmas[0].lag, times.done.cluster});
    return loop.finish(awaitProduct(done, started, started.getResult()))[0];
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
    bool isTall = product.isTall();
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

  /// The reverse of join, with zeros for no tile.
  SmallVector<Value> split(Value tile, Type type) {
    if (!tile || !product.isQuartered)
      return SmallVector<Value>(product.isQuartered ? 4 : 1, tile ? tile : builder.zeros(type));
    ValueRange registers = rock::TileUnpackOp::create(builder, tile).getResults();
    size_t size = registers.size() / 4;
    return llvm::map_to_vector(llvm::seq(4), [&](int quarter) -> Value {
      return rock::TilePackOp::create(builder, type, registers.slice(quarter * size, size));
    });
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
  Expr step, firstStep, firstK;
  SmallVector<Value> sums;
  Operand a, b;
};

} // namespace

Value rocmlir::buildProductLoop(TileBuilder &builder, const Plan &plan, const ProductOperand &a,
                                const ProductOperand &b, const Expr &first, const Expr &steps,
                                Type sumElement, int64_t raggedSteps) {
  return ProductLoop(builder, plan, plan.products.front(), steps, sumElement)
      .build(a, b, first, raggedSteps);
}

Value rocmlir::buildTailLoop(TileBuilder &builder, const Plan &plan, const ProductOperand &a,
                             const ProductOperand &b, const Expr &first, const Expr &steps,
                             Value sums) {
  return ProductLoop(builder, plan, *plan.tail, steps, getElementTypeOrSelf(sums), sums)
      .build(a, b, first, 0);
}
