#include "Softmax.h"

#include "StagedLoop.h"

#include "mlir/Rock/ThreadOps.h"

#include <cfloat>
#include <numbers>

using namespace mlir;
using namespace rocmlir;
using arith::CmpFPredicate;

namespace {

/// Above this, the rounding of c r would show in the weights, or overflow them.
constexpr double largestFusedReference = 1 << 10;

Value like(TileBuilder &b, Value tile, double value) { return makeFloat(b, tile.getType(), value); }
Value stretch(TileBuilder &b, Value column, Value tile) {
  return b.convert(column, rock::getLayout(tile));
}
Value times(TileBuilder &b, Value tile, double factor) {
  return arith::MulFOp::create(b, tile, like(b, tile, factor));
}
Value exp2(TileBuilder &b, Value tile) {
  return math::Exp2Op::create(b, tile, arith::FastMathFlags::afn);
}

/// Of a tile whose columns are all equal.
Value takeAnyColumn(TileBuilder &b, Value tile) {
  Layout layout = rock::getLayout(tile);
  SmallVector<Value> column;
  for (auto [number, element] : llvm::enumerate(rock::TileUnpackOp::create(b, tile).getResults()))
    if (layout.registers.at(number)[1] == 0)
      column.push_back(element);
  return rock::TilePackOp::create(
      b, rock::getTileType(layout.withoutAxis(1), getElementTypeOrSelf(tile)), column);
}

/// `any`, if not null, is one more condition.
Value anyInWave(TileBuilder &b, Value conditions, Value any) {
  for (Value condition : rock::TileUnpackOp::create(b, conditions).getResults())
    any = any ? arith::OrIOp::create(b, any, condition) : condition;
  return rock::WaveAnyOp::create(b, b.getI1Type(), any);
}

} // namespace

/// Other types than f16 keep their weights below 1, so that sums overflow no sooner than they must.
static std::pair<double, double> chooseLiftAndMargin(const KernelProblem &problem) {
  constexpr double usualMargin = 8, largestF16 = 15.9;
  // Their smallest weights are then subnormal, so a matrix unit that loses those gets no margin.
  if (problem.values.type != "f16") {
    double margin = problem.chip->flushesSubnormals && problem.values.bits == 16 ? 0 : usualMargin;
    return {-margin, margin};
  }
  // Many small weights can outweigh a large one, so they get all the range that the margin leaves.
  if (!problem.chip->flushesSubnormals)
    return {std::floor(largestF16 - usualMargin), usualMargin};
  // A lift of 11 keeps each weight that f16 holds beside a 1. A long row gets more, so that all the
  // weights that it loses stay below one rounding.
  int64_t keys = problem.sizes.empty() ? problem.n : problem.sizes.most(problem.axes.keys.inner);
  double lift = std::clamp(std::ceil(std::log2(keys)) - 3, 11.0, 15.0);
  return {lift, largestF16 - lift};
}

OnlineSoftmax::OnlineSoftmax(const KernelProblem &problem, const Layout &scores, double scale,
                             std::optional<ProductPlan> summing)
    : summing(summing), scoreLayout(scores),
      sumLayout(summing ? summing->tiling.c() : scores.partialAlong(1, 1)), scale(scale),
      log2Scale(scale * std::numbers::log2e),
      rowsStayInWave(scores.partialAlong(1, problem.chip->waveSize).shape()[1] == 1) {
  std::tie(lift, margin) = chooseLiftAndMargin(problem);
}

OnlineSoftmax::State OnlineSoftmax::start(TileBuilder &b, Value output) const {
  Type partial = rock::getTileType(sumLayout, b.getF32Type());
  Type column = rock::getTileType(scoreLayout.withoutAxis(1), b.getF32Type());
  // A finite first reference keeps differences defined in rows that have seen only minus infinity.
  return {output, b.zeros(partial), makeFloat(b, column, -FLT_MAX), b.zeros(column),
          makeFloat(b, column, -INFINITY)};
}

Value OnlineSoftmax::laneMaximum(TileBuilder &b, Value scores) const {
  return rock::TileReduceOp::create(b, scores, rock::ReduceMethod::Max, 1, 1);
}

Value OnlineSoftmax::findDecay(TileBuilder &b, Value from, Value to) const {
  Value power = times(b, arith::SubFOp::create(b, from, to), log2Scale);
  // Weights above the old reference still count after a decay that is subnormal.
  return lift < 0 ? math::Exp2Op::create(b, power) : exp2(b, power);
}

Value OnlineSoftmax::moveReference(TileBuilder &b, State &state, Value scores,
                                   Value maximum) const {
  Value reference =
      arith::MaxNumFOp::create(b, state.reference, b.reduce(maximum, rock::ReduceMethod::Max, 1));
  Value decay = findDecay(b, state.reference, reference);
  for (Value *sum : {&state.output, &state.sum})
    *sum = arith::MulFOp::create(b, *sum, stretch(b, decay, *sum));

  // A huge reference is subtracted before scaling, so its rows take this path on every tile.
  Value isHuge = arith::CmpFOp::create(b, CmpFPredicate::OGT, math::AbsFOp::create(b, reference),
                                       like(b, reference, largestFusedReference / log2Scale));
  auto ifHuge = [&](Value huge, Value usual) {
    return arith::SelectOp::create(b, isHuge, huge, usual);
  };
  Value zero = like(b, reference, 0), shift = ifHuge(reference, zero);
  state.reference = reference;
  state.addend = arith::AddFOp::create(b, ifHuge(zero, times(b, reference, -log2Scale)),
                                       like(b, reference, std::max(lift, 0.0)));
  state.threshold =
      ifHuge(like(b, reference, -INFINITY),
             arith::AddFOp::create(b, reference, like(b, reference, margin / log2Scale)));
  return arith::SubFOp::create(b, scores, stretch(b, shift, scores));
}

Value OnlineSoftmax::rescale(TileBuilder &b, State &state, Value scores, Value maximum,
                             Value needsMask, Mask hide) const {
  auto mask = [&](TileBuilder &then) -> SmallVector<Value> {
    if (!needsMask)
      return {scores, maximum};
    Value masked = hide(then, scores);
    return {masked, laneMaximum(then, masked)};
  };
  if (!rowsStayInWave) {
    SmallVector<Value> seen{scores, maximum};
    if (needsMask)
      seen = b.updateIf(needsMask, seen, mask);
    return moveReference(b, state, seen[0], seen[1]);
  }

  auto withScores = [](const State &with, Value tile) {
    SmallVector<Value> values = with.values();
    values.push_back(tile);
    return values;
  };
  // One branch serves both rare cases. LLVM would move the row sums behind a second, where no
  // product hides them.
  Value exceeds =
      arith::CmpFOp::create(b, CmpFPredicate::OGT, maximum, stretch(b, state.threshold, maximum));
  Value isRare = anyInWave(b, exceeds, needsMask);
  SmallVector<Value> results =
      b.updateIf(isRare, withScores(state, scores), [&](TileBuilder &then) {
        State moved = state;
        SmallVector<Value> seen = mask(then);
        Value shifted = moveReference(then, moved, seen[0], seen[1]);
        return withScores(moved, shifted);
      });
  state = State::from(results);
  return results.back();
}

Value OnlineSoftmax::weigh(TileBuilder &b, State &state, Value scores) const {
  Value weights = exp2(b, math::FmaOp::create(b, scores, like(b, scores, log2Scale),
                                              stretch(b, state.addend, scores)));
  // The exponential gives no subnormals, and a product does.
  if (lift < 0)
    weights = times(b, weights, std::exp2(lift));
  if (!summing)
    state.sum = arith::AddFOp::create(
        b, state.sum, rock::TileReduceOp::create(b, weights, rock::ReduceMethod::Sum, 1, 1));
  return weights;
}

void OnlineSoftmax::addRounded(TileBuilder &b, State &state, ValueRange slices) const {
  Value ones =
      makeFloat(b, rock::getTileType(summing->tiling.b(), getElementTypeOrSelf(slices[0])), 1);
  for (Value weights : slices)
    state.sum = multiply(b, *summing, weights, ones, state.sum);
}

OnlineSoftmax::Results OnlineSoftmax::finish(TileBuilder &b, const State &state,
                                             const KeyShares &shares) const {
  Value sum =
      summing ? takeAnyColumn(b, state.sum) : b.reduce(state.sum, rock::ReduceMethod::Sum, 1);
  Value reference = shares.combine(b, state.reference, rock::ReduceMethod::Max), decay;
  if (shares.areSeveral()) {
    decay = findDecay(b, state.reference, reference);
    sum = shares.combine(b, arith::MulFOp::create(b, sum, decay), rock::ReduceMethod::Sum);
  }
  Value zero = like(b, sum, 0);
  Value isEmpty = arith::CmpFOp::create(b, CmpFPredicate::OEQ, sum, zero);
  Value inverse = arith::DivFOp::create(b, like(b, sum, 1), sum, arith::FastMathFlags::afn);
  inverse = arith::SelectOp::create(b, isEmpty, zero, inverse);
  if (decay)
    inverse = arith::MulFOp::create(b, inverse, decay);
  return {arith::MulFOp::create(b, state.output, stretch(b, inverse, state.output)),
          times(b, reference, scale), times(b, sum, std::exp2(-lift))};
}
