// One product of tiles in registers, made exact on a matrix unit that reads subnormals as 0.
//
// A wave that finds a subnormal in a guarded operand multiplies again, with those elements alone
// scaled up to normal numbers and its sums scaled alike. All the scaling is exact.

#include "StagedLoop.h"

using namespace mlir;
using namespace rocmlir;
using arith::CmpFPredicate;

/// Of f16: the smallest normal number, and what takes the smallest subnormal there.
static constexpr double smallestNormal = 0x1p-14, lift = 0x1p10;

static Value times(TileBuilder &b, Value tile, double factor) {
  return arith::MulFOp::create(b, tile, makeFloat(b, tile.getType(), factor));
}

static Value isSmallerThan(TileBuilder &b, Value tile, double limit) {
  return arith::CmpFOp::create(b, CmpFPredicate::OLT, math::AbsFOp::create(b, tile),
                               makeFloat(b, tile.getType(), limit));
}

static Value keepSmallerThan(TileBuilder &b, Value tile, double limit) {
  return arith::SelectOp::create(b, isSmallerThan(b, tile, limit), tile, b.zeros(tile.getType()));
}

static Value hasSubnormal(TileBuilder &b, Value tile) {
  Value isNonzero = arith::CmpFOp::create(b, CmpFPredicate::ONE, tile, b.zeros(tile.getType()));
  return b.anyInWave(arith::AndIOp::create(b, isSmallerThan(b, tile, smallestNormal), isNonzero));
}

Value rocmlir::multiply(TileBuilder &builder, const ProductPlan &product, Value a, Value b,
                        Value sum, ValueRange scales) {
  auto add = [&](TileBuilder &at, Value left, Value right, Value to) -> Value {
    auto op = rock::TileMmaOp::create(at, to.getType(), left, right, to, product.atom->name());
    op.getScalesMutable().append(scales);
    return op;
  };
  sum = add(builder, a, b, sum);
  if (!product.guardsA && !product.guardsB)
    return sum;

  Value isRare = hasSubnormal(builder, product.guardsA ? a : b);
  if (product.guardsA && product.guardsB)
    isRare = arith::OrIOp::create(builder, isRare, hasSubnormal(builder, b));
  return builder.updateIf(isRare, {sum}, [&](TileBuilder &then) -> SmallVector<Value> {
    auto lifted = [&](Value tile) {
      return times(then, keepSmallerThan(then, tile, smallestNormal), lift);
    };
    // An infinity has counted already, and would now meet a zero.
    auto finite = [&](Value tile) { return keepSmallerThan(then, tile, INFINITY); };
    Value scaled = times(then, sum, lift);
    if (product.guardsA)
      scaled = add(then, lifted(a), finite(b), scaled);
    if (product.guardsB)
      scaled = add(then, finite(a), lifted(b), scaled);
    if (product.guardsA && product.guardsB)
      scaled = times(then, add(then, lifted(a), lifted(b), times(then, scaled, lift)), 1 / lift);
    return {times(then, scaled, 1 / lift)};
  })[0];
}
