// Attention, and two chained products without a softmax. A workgroup keeps a tile of queries and
// walks over the keys; scores go from one product to the next in registers.

#include "KeyRange.h"
#include "KeyShares.h"
#include "Recipe.h"
#include "Softmax.h"
#include "StagedLoop.h"

#include "lib/Compiler/Planner/AttentionPlan.h"
#include "mlir/Rock/ThreadOps.h"

#include <cfloat>

using namespace mlir;
using namespace rocmlir;

namespace {

/// Splits a last multiplication by a moderate positive constant off the scores, since the softmax
/// can apply it for free.
std::pair<Value, double> peelScale(Value scores) {
  double scale = 1;
  while (auto product = scores.getDefiningOp<arith::MulFOp>()) {
    APFloat factor(0.0f);
    bool isRight = matchPattern(product.getRhs(), m_ConstantFloat(&factor));
    if (!isRight && !matchPattern(product.getLhs(), m_ConstantFloat(&factor)))
      break;
    double combined = scale * factor.convertToDouble();
    if (!(combined > 1e-12 && combined < 1e12))
      break;
    scale = combined;
    scores = isRight ? product.getLhs() : product.getRhs();
  }
  return {scores, scale};
}

/// To the nearest bf16, by one addition where ties to even take two instructions. A NaN may be
/// lost.
Value roundTiesAway(TileBuilder &b, Value tile) {
  auto as = [&](Type element) { return withElement(tile.getType(), element); };
  Type integers = as(b.getI32Type());
  Value bits = arith::AddIOp::create(b, arith::BitcastOp::create(b, integers, tile),
                                     makeInteger(b, integers, 0x8000));
  bits = arith::ShRUIOp::create(b, bits, makeInteger(b, integers, 16));
  return arith::BitcastOp::create(b, as(b.getBF16Type()),
                                  arith::TruncIOp::create(b, as(b.getI16Type()), bits));
}

class AttentionRecipe {
public:
  AttentionRecipe(TileBuilder &builder, const RecipeContext &context, rock::GridwiseAttentionOp op,
                  ResultSink sink)
      : builder(builder), context(context), problem(context.problem), plan(context.plan),
        scoreProduct(plan.products.front()), outputProduct(plan.products.back()), op(op),
        sink(sink),
        times(getAttentionTimes(plan.config, problem.chip->keepsInstructionOrder, plan.sharesKeys)),
        queryCount(builder.lengths().of(shapeOf(op.getQueries())[1])),
        keyCount(builder.lengths().of(shapeOf(op.getKeys())[1])),
        range(keyCount.isConstant() ? keyCount.max() : llvm::alignTo(keyCount.max(), plan.config.n),
              plan.config.n),
        shares(*problem.chip, plan) {}

  void build(const Work &work) {
    locate(work);
    Value steps = limitKeys();
    if (!plan.streamsQueries)
      loadQueries();
    Value scores = op.getScores().front().getTerminator()->getOperand(0);
    Value output = builder.zeros(rock::getTileType(outputProduct.tiling.c(), builder.getF32Type()));
    if (op.getSoftmax())
      buildWithSoftmax(steps, scores, output);
    else
      buildWithoutSoftmax(steps, scores, output);
  }

private:
  void locate(const Work &work) {
    Expr row = work.firstRow + Symbols::coordinate(0, plan.config.m);
    int64_t group = problem.foldedHeads;
    head = firstHead = work.batch * group;
    query = row;
    if (group > 1 && queryCount.isConstant() && !interleavesHeads(problem))
      std::tie(head, query) =
          std::pair(head + row.floorDiv(queryCount.max()), row.mod(queryCount.max()));
    else if (group > 1)
      std::tie(head, query) = std::pair(head + row.mod(group), row.floorDiv(group));
    if (problem.packsQueries || problem.packsKeys) {
      int64_t heads = problem.sizes.factor(problem.axes.batch.inner).coefficient;
      Expr length = builder.findSequence(firstHead.floorDiv(heads), {}).length;
      queryCount = problem.packsQueries ? length : queryCount;
      keyCount = problem.packsKeys ? length : keyCount;
    }
    realRows.requireBelow(row, queryCount * group);
    if (work.firstOwnRow)
      realRows.require(row - *work.firstOwnRow);
    keyHead = firstHead.floorDiv(shapeOf(op.getQueries())[0] / shapeOf(op.getKeys())[0]);
    firstColumn = work.firstColumn;
    split = work.part;
  }

  View queryPoint(Value value, const Expr &batch, const Expr &column) const {
    View point{{batch, query, column}, realRows.conditions};
    point.requireBelow(column, shapeOf(value)[2]);
    return point;
  }

  /// A limit that arrives at run time, less `back`, clamped to a range outside which nothing
  /// changes.
  Expr readLimit(Value limits, int64_t least, int64_t most, int64_t back = 0) {
    Value limit = readUniform(builder, context, limits, firstHead);
    Value lowest = builder.scalar(least + back);
    limit = arith::MinSIOp::create(builder, arith::MaxSIOp::create(builder, limit, lowest),
                                   builder.scalar(std::min<int64_t>(most + back, INT32_MAX)));
    return builder.symbol(arith::SubIOp::create(builder, limit, lowest), most - least + 1) + least;
  }

  /// 0 for a query that the causal mask holds for, and for any other enough to reach all keys.
  Expr findSlack(int64_t rows, int64_t keys) {
    if (!op.getCausalQueries())
      return 0;
    int64_t span = llvm::PowerOf2Ceil(std::max(query.max(), queryCount.max()) + 1);
    return (query + span - readLimit(op.getCausalQueries(), 0, queryCount.max())).floorDiv(span) *
           (std::max(rows, span) + keys);
  }

  Value limitKeys() {
    int64_t rows = queryCount.max() * problem.foldedHeads, keys = keyCount.max();
    if (!keyCount.isConstant())
      range.hideAfter(keyCount - 1);
    if (op.getCausal()) {
      Value offset = op.getPrefixOffset();
      Expr slack = findSlack(rows, keys);
      range.hideAfter(query + slack + (offset ? readLimit(offset, -rows, keys) : 0));
      if (!offset && !op.getCausalQueries() && queryCount.max() <= keyCount.min())
        range.trustLimits();
      if (int64_t back = op.getCausalWindow() - 1; back >= 0)
        range.hideBefore(query - slack +
                         (offset ? readLimit(offset, -rows, keys, back) : -std::min(back, rows)));
    }
    if (op.getLastKey()) {
      int64_t window = std::min<int64_t>(op.getWindow().value_or(0), INT32_MAX / 4);
      Expr last = readLimit(op.getLastKey(), -1, keys + window);
      range.hideAfter(last);
      if (op.getWindow())
        range.hideBefore(last - window);
    }
    return range.countSteps(builder, split, problem.splits);
  }

  void loadQueries() {
    int64_t width = scoreProduct.tiling.k;
    if (const std::optional<Staging> &staging = plan.queriesInLds) {
      View position = queryPoint(op.getQueries(), head, Symbols::coordinate(1, width));
      if (staging->slots) {
        Read read = findReads(op.getQueries(), position).front();
        if (Value ring = builder.fillRing(read.input.getBuffer(), read.view, *staging))
          return queries.push_back(ring);
      }
      Value tile = Materializer(builder).getZeroPadded(
          op.getQueries(), position, makeCopyLayout(staging->shape, plan.threads, staging->copy));
      queries.push_back(builder.allocateLds(staging->bytes()));
      rock::LdsWriteOp::create(builder, tile, queries.back(),
                               rock::encode(builder.getContext(), staging->sharedLayout()));
      return;
    }
    for (int64_t slice = 0; slice < scoreProduct.slices; ++slice)
      queries.push_back(Materializer(builder).getZeroPadded(
          op.getQueries(),
          queryPoint(op.getQueries(), head, Symbols::coordinate(1, width) + slice * width),
          scoreProduct.tiling.a()));
  }

  Expr keyAt(const Expr &tile, int axis) const {
    return tile * plan.config.n + Symbols::coordinate(axis, plan.config.n);
  }
  Expr keyColumn() const { return Symbols::coordinate(1, scoreProduct.b.shape[1]); }
  Expr outputColumn() const { return firstColumn + Symbols::coordinate(1, outputProduct.tiling.n); }

  /// Adds to `sum` the product of operands in registers with one in LDS.
  Value stageProduct(StagedLoop &loop, StringRef name, StageTime start, StageTime done,
                     const ProductPlan &product, ValueRange slices, Value buffer, Value sum) const {
    TileBuilder &at = loop.stage(name, start);
    if (product.isAsync()) {
      ProductPlan staged = product;
      staged.a = plan.queriesInLds.value_or(product.a);
      auto started = startProduct(at, staged, slices[0], buffer, sum);
      return awaitProduct(loop.stage(name + " done", done), started, started.getResult());
    }
    for (auto [slice, left] : llvm::enumerate(slices)) {
      Type element = getElementTypeOrSelf(left);
      auto read = [&](const Layout &layout) {
        return readSlice(at, buffer, product.b, layout, element, slice);
      };
      Value right = &product == &scoreProduct ? read(product.tiling.b())
                    : plan.sharesKeys
                        ? at.transpose(readSlice(at, buffer, scoreProduct.b,
                                                 transposed(product.tiling.b()), element, 0, slice))
                        : shares.readValues(at, product.tiling.b(), read);
      sum = multiply(at, product, left, right, sum);
    }
    return sum;
  }

  Value stageOutput(StagedLoop &loop, ValueRange weights, Value values, Value sum) const {
    return stageProduct(loop, "output", times.output, times.outputDone, outputProduct, weights,
                        values, sum);
  }

  Value stageRawScores(StagedLoop &loop, const Expr &tile, Value values) {
    Type element = getElementTypeOrSelf(op.getScores().getArgument(0));
    ProductOperand keys{op.getKeys(), [&](const Expr &k) {
                          return pointIn(op.getKeys(), keyHead, keyAt(tile, 0), k);
                        }};
    if (plan.streamsQueries) {
      ProductOperand rows{op.getQueries(),
                          [&](const Expr &k) { return queryPoint(op.getQueries(), head, k); }};
      return buildProductLoop(loop.header(), plan, rows, keys, 0,
                              llvm::divideCeil(problem.k, scoreProduct.k()), element);
    }
    Value buffer = plan.sharesKeys ? values
                                   : loop.stageOperand("keys", keys.value, keys.at(keyColumn()),
                                                       scoreProduct.b, times.keys, plan.threads);
    return stageProduct(loop, "scores", times.scores, times.scoresDone, scoreProduct, queries,
                        buffer,
                        loop.header().zeros(rock::getTileType(scoreProduct.tiling.c(), element)));
  }

  /// Returns the value `scores` of the region, and the stage that computes it.
  std::pair<Value, TileBuilder *> stageScores(StagedLoop &loop, const Expr &tile, Value scores,
                                              Value values) {
    Value raw = op.getScores().getArgument(0), rawTile = stageRawScores(loop, tile, values);
    TileBuilder &inputs = loop.stage("score inputs", times.scoreInputs),
                &at = loop.stage("maximum", times.maximum);
    Materializer region(inputs, at);
    region.bind(context.paths, raw, rawTile, queryPoint(raw, head, keyAt(tile, 1)));
    region.fuseMultiplyAdds();
    region.leaveInputsToCopier(plan);
    return {region.getBound(scores), &at};
  }

  /// Returns the buffer that the values are read from, which may be that of the keys.
  Value stageValues(StagedLoop &loop, const Expr &tile) {
    Value source = plan.sharesKeys ? op.getKeys() : op.getValues();
    View position = plan.sharesKeys
                        ? pointIn(source, keyHead, keyAt(tile, 0), keyColumn())
                        : pointIn(source, keyHead,
                                  firstColumn + Symbols::coordinate(0, outputProduct.b.shape[0]),
                                  keyAt(tile, 1));
    int keyAxis = !plan.sharesKeys;
    // A zero weight would not cancel a NaN in an unused part of the cache.
    position.restrictTo(range.visibleToSome(tile, keyAxis));
    Staging staging = plan.sharesKeys ? scoreProduct.b : outputProduct.b;
    if (staging.copy.axis == keyAxis && staging.directVector &&
        findRun(findReads(source, position).front().view, keyAxis, staging.directVector, 1) <
            staging.directVector)
      staging.directVector = 0;
    return loop.stageOperand("values", source, position, staging, times.values, plan.threads);
  }

  SmallVector<Value> toOperand(TileBuilder &at, Value weights, bool mayLoseNan) {
    MmaTiling whole = outputProduct.tiling;
    whole.k = outputProduct.k();
    Type element = getElementTypeOrSelf(op.getValues());
    weights = mayLoseNan && element.isBF16() && problem.chip->vendor == Vendor::AMD &&
                      !problem.chip->roundsToBf16
                  ? roundTiesAway(at, weights)
                  : convertElements(at, weights, element);
    if (auto rounding = weights.getDefiningOp<arith::TruncFOp>(); rounding && mayLoseNan)
      rounding.setFastmath(arith::FastMathFlags::nnan | arith::FastMathFlags::nsz);
    weights = at.convert(weights, whole.a());
    SmallVector<Value> slices;
    for (int64_t slice = 0; slice < outputProduct.slices; ++slice)
      slices.push_back(
          at.convert(weights, outputProduct.tiling.a(), slice * outputProduct.tiling.k));
    return slices;
  }

  /// A sum of rounded weights suits the output, but is too coarse for a log-sum-exp.
  std::optional<ProductPlan> planSumsByProduct() {
    if (!prefersSumsByProduct(problem, plan) || !op.getLse().use_empty() ||
        !op.getTerms().empty() || op.getSinks())
      return std::nullopt;
    ProductPlan summing = outputProduct;
    summing.tiling.n = summing.atom->shape.n();
    return summing;
  }

  Value addUpShares(Value output) {
    return shares.addUp(builder, output, 128 / problem.output.bits);
  }

  void buildWithSoftmax(Value steps, Value scaledScores, Value output) {
    auto [scores, scale] = peelScale(scaledScores);
    std::optional<ProductPlan> summing = planSumsByProduct();
    OnlineSoftmax softmax(problem, shares.stackedScores(), scale, summing);
    StagedLoop loop(builder, steps, softmax.start(builder, output).values(), !plan.streamsQueries);
    auto state = OnlineSoftmax::State::from(loop.carried());
    Expr tile = range.tileAt(loop.header(), loop.step());
    Value values = stageValues(loop, tile);
    auto [scoreTile, maximumStage] = stageScores(loop, tile, scores, values);
    scoreTile = shares.stackScores(*maximumStage, scoreTile);
    Value maximum = softmax.laneMaximum(*maximumStage, scoreTile);
    TileBuilder &rescale = loop.stage("rescale", times.rescale);
    auto mask = [&](TileBuilder &at, Value all) {
      // Else LLVM would keep each condition up to date in a register, in every iteration.
      Value anew = at.scalar(tile);
      if (problem.chip->keepsInstructionOrder)
        anew = rock::WaveUniformOp::create(at, at.getI32Type(), anew);
      View visible = range.visible(at.symbol(anew, tile.max() + 1));
      all = shares.unstackScores(at, all);
      return shares.stackScores(
          at, at.where(visible.conditions, all, makeFloat(at, all.getType(), -INFINITY)));
    };
    scoreTile =
        softmax.rescale(rescale, state, scoreTile, maximum, range.needsMask(rescale, tile), mask);
    TileBuilder &weights = loop.stage("weights", times.weights);
    // The weights are not negative, and a NaN among them reaches the result through their sum.
    SmallVector<Value> slices =
        toOperand(weights, softmax.weigh(weights, state, scoreTile), /*mayLoseNan=*/!summing);
    state.output = stageOutput(loop, slices, values, state.output);
    if (summing)
      softmax.addRounded(loop.stage("sums", times.output), state, slices);

    auto [result, peak, sum] =
        softmax.finish(builder, OnlineSoftmax::State::from(loop.finish(state.values())), shares);
    result = addUpShares(result);
    peak = shares.unstackColumn(builder, peak);
    sum = shares.unstackColumn(builder, sum);
    Value lse = arith::AddFOp::create(builder, peak, math::LogOp::create(builder, sum));
    if (op.getSinks())
      addSinks(result, lse);
    sink(builder, op.getOut(), result,
         queryPoint(op.getOut(), head * problem.splits + split, outputColumn()));
    View lsePoint{{head * problem.splits + split, query}, realRows.conditions};
    lsePoint.requireBelow(firstColumn, 1);
    sink(builder, op.getLse(), lse, lsePoint);
    for (auto [term, tile] : llvm::zip(op.getTerms(), std::array{peak, sum}))
      sink(builder, term, tile, lsePoint);
  }

  /// A sink is one more term of the denominator, so it can join once the keys are summed up.
  void addSinks(Value &result, Value &lse) {
    auto constant = [&](double value) { return makeFloat(builder, lse.getType(), value); };
    Value sinks = Materializer(builder).get(op.getSinks(), {{head}, realRows.conditions},
                                            rock::getLayout(lse));
    View firstSplit;
    firstSplit.requireBelow(split, 1);
    sinks = builder.where(firstSplit.conditions, sinks, constant(-INFINITY));

    // A finite reference keeps the differences defined where both are minus infinity.
    Value reference = arith::MaxNumFOp::create(
        builder, arith::MaxNumFOp::create(builder, lse, sinks), constant(-FLT_MAX));
    auto weigh = [&](Value logarithm) -> Value {
      return math::ExpOp::create(builder, arith::SubFOp::create(builder, logarithm, reference));
    };
    Value keys = weigh(lse), total = arith::AddFOp::create(builder, keys, weigh(sinks));
    // The total is at least 1, or else 0 like the row.
    Value share = arith::DivFOp::create(builder, keys,
                                        arith::MaximumFOp::create(builder, total, constant(0.5)),
                                        arith::FastMathFlags::afn);
    result =
        arith::MulFOp::create(builder, result, builder.convert(share, rock::getLayout(result)));
    lse = arith::AddFOp::create(builder, reference, math::LogOp::create(builder, total));
  }

  void buildWithoutSoftmax(Value steps, Value scores, Value output) {
    StagedLoop loop(builder, steps, output, !plan.streamsQueries);
    Expr tile = range.tileAt(loop.header(), loop.step());
    Value values = stageValues(loop, tile);
    auto [scoreTile, at] = stageScores(loop, tile, scores, values);
    // The region need not map the padding's zeros to zero.
    scoreTile =
        at->where(range.visible(tile).conditions, scoreTile, at->zeros(scoreTile.getType()));
    SmallVector<Value> slices =
        toOperand(*at, shares.stackScores(*at, scoreTile), /*mayLoseNan=*/false);
    output = stageOutput(loop, slices, values, loop.carried()[0]);
    sink(builder, op.getOut(), addUpShares(loop.finish(output)[0]),
         queryPoint(op.getOut(), head, outputColumn()));
  }

  TileBuilder &builder;
  const RecipeContext &context;
  const KernelProblem &problem;
  const Plan &plan;
  const ProductPlan &scoreProduct, &outputProduct;
  rock::GridwiseAttentionOp op;
  ResultSink sink;
  AttentionTimes times;
  Expr queryCount, keyCount;
  KeyRange range;
  KeyShares shares;
  /// `head` and `query` depend on the tile's row; the others are the same in the whole workgroup.
  Expr head, query, firstHead, keyHead, split, firstColumn;
  View realRows;
  SmallVector<Value> queries;
};

} // namespace

void rocmlir::buildAttention(TileBuilder &builder, const RecipeContext &context, const Work &work,
                             ResultSink sink) {
  AttentionRecipe(builder, context, cast<rock::GridwiseAttentionOp>(findProduct(context.kernel)),
                  sink)
      .build(work);
}
