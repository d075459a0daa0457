// One product of tiles in registers, made exact on a matrix unit that reads subnormals as 0.
//
// A wave that finds a subnormal in a guarded operand multiplies again, with those elements alone
// scaled up to normal numbers and its sums scaled alike. All the scaling is exact.

#include "StagedLoop.h"

#include "mlir/Rock/ThreadOps.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace rocmlir;

/// Of f16: the smallest normal number, and what takes the smallest subnormal there.
static constexpr double smallestNormal = 0x1p-14, lift = 0x1p10;

static Value times(TileBuilder &b, Value tile, double factor) {
  return arith::MulFOp::create(b, tile, makeFloat(b, tile.getType(), factor));
}

static Value keepSmallerThan(TileBuilder &b, Value tile, double limit) {
  Value isSmaller =
      arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, math::AbsFOp::create(b, tile),
                            makeFloat(b, tile.getType(), limit));
  return arith::SelectOp::create(b, isSmaller, tile, b.zeros(tile.getType()));
}

/// Looks at two elements at a time, as integers. Doubling drops the sign, and subtracting 1 sends
/// zero to the top, so the subnormals are then the smallest.
static Value hasSubnormal(TileBuilder &b, ArrayRef<Value> tiles) {
  constexpr int64_t doubledSmallestNormal = 0x800;
  auto floats = VectorType::get(2, b.getF16Type()), integers = VectorType::get(2, b.getI16Type());
  Value least;
  for (Value tile : tiles) {
    ValueRange elements = rock::TileUnpackOp::create(b, tile).getResults();
    for (; !elements.empty(); elements = elements.drop_front(2)) {
      Value pair = vector::FromElementsOp::create(b, floats, elements.take_front(2));
      Value bits = vector::BitCastOp::create(b, integers, pair);
      Value rank = arith::AddIOp::create(b, arith::AddIOp::create(b, bits, bits),
                                         makeInteger(b, integers, -1));
      least = least ? arith::MinUIOp::create(b, least, rank) : rank;
    }
  }
  least = arith::MinUIOp::create(b, vector::ExtractOp::create(b, least, 0),
                                 vector::ExtractOp::create(b, least, 1));
  Value isSubnormal =
      arith::CmpIOp::create(b, arith::CmpIPredicate::ult, least,
                            makeInteger(b, least.getType(), doubledSmallestNormal - 1));
  return rock::WaveAnyOp::create(b, b.getI1Type(), isSubnormal);
}

Value rocmlir::multiply(TileBuilder &builder, const ProductPlan &product, Value a, Value b,
                        Value sum, ValueRange scales) {
  auto add = [&](TileBuilder &at, Value left, Value right, Value to) -> Value {
    auto op = rock::TileMmaOp::create(at, to.getType(), left, right, to, product.atom->name());
    op.getScalesMutable().append(scales);
    return op;
  };
  sum = add(builder, a, b, sum);
  SmallVector<Value> guarded;
  if (product.guardsA)
    guarded.push_back(a);
  if (product.guardsB)
    guarded.push_back(b);
  if (guarded.empty())
    return sum;

  return builder.updateIf(
      hasSubnormal(builder, guarded), {sum}, [&](TileBuilder &then) -> SmallVector<Value> {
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
          scaled =
              times(then, add(then, lifted(a), lifted(b), times(then, scaled, lift)), 1 / lift);
        return {times(then, scaled, 1 / lift)};
      })[0];
}
