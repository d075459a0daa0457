#include "KeyRange.h"

using namespace mlir;
using namespace rocmlir;

/// The least or the greatest value of `expr` anywhere in the tile.
static Expr boundOverTile(const Expr &expr, bool greatest) {
  Expr varying = expr.termsUsing(Symbols::isTileCoordinate);
  Expr bound = expr - varying;
  for (const Term &term : varying.terms()) {
    // A quotient grows with its dividend, which may also hold the tile's place.
    if (term.atom->kind == Atom::Quotient)
      bound = bound + boundOverTile(term.atom->operand, greatest == (term.scale > 0))
                              .floorDiv(term.atom->number) *
                          term.scale;
    else
      bound = bound + (greatest ? Expr(term).max() : Expr(term).min());
  }
  return bound;
}

Value KeyRange::countSteps(TileBuilder &b, const Expr &split, int64_t splits) {
  auto min = [&](Value x, Value y) { return b.createOrFold<arith::MinSIOp>(x, y); };
  auto max = [&](Value x, Value y) { return b.createOrFold<arith::MaxSIOp>(x, y); };
  auto divideUp = [&](Value x, int64_t divisor) {
    return b.createOrFold<arith::DivUIOp>(b.createOrFold<arith::AddIOp>(x, b.scalar(divisor - 1)),
                                          b.scalar(divisor));
  };
  Value begin = b.scalar(0), end = b.scalar(keys);
  for (const Expr &first : firsts)
    begin = max(begin, b.scalar(boundOverTile(first, false)));
  for (const Expr &last : lasts)
    end = min(end, max(b.scalar(boundOverTile(last, true) + 1), b.scalar(0)));
  firstTile = b.createOrFold<arith::DivUIOp>(begin, b.scalar(keysPerTile));
  Value count =
      max(b.createOrFold<arith::SubIOp>(divideUp(end, keysPerTile), firstTile), b.scalar(0));

  if (splits > 1) {
    Value share = divideUp(count, splits);
    Value skipped = b.createOrFold<arith::MulIOp>(b.scalar(split), share);
    firstTile = b.createOrFold<arith::AddIOp>(firstTile, skipped);
    if (lasts.empty() && firsts.empty() && tiles() % splits == 0)
      return share;
    count = min(share, b.createOrFold<arith::SubIOp>(count, skipped));
    hasTiles = b.symbol(min(max(count, b.scalar(0)), b.scalar(1)), 2) - 1;
  }
  if (splits > 1 || !firsts.empty())
    firstTile = min(firstTile, b.scalar(tiles() - 1));
  return max(count, b.scalar(1));
}

Expr KeyRange::tileAt(TileBuilder &builder, Value step) const {
  return builder.symbol(builder.createOrFold<arith::AddIOp>(step, firstTile), tiles());
}

View KeyRange::visible(const Expr &tile) const {
  Expr key = keyIn(tile);
  View view;
  if (!limitsHideEnd)
    view.requireBelow(key, keys);
  for (const Expr &last : lasts)
    view.require(last - key);
  for (const Expr &first : firsts)
    view.require(key - first);
  if (hasTiles)
    view.require(*hasTiles);
  return view;
}

View KeyRange::visibleToSome(const Expr &tile, int keyAxis) const {
  View view, all = visible(tile);
  all.requireBelow(keyIn(tile), keys);
  for (const Expr &first : firsts)
    all.require(keyIn(tile) - boundOverTile(first, false));
  for (const Expr &condition : all.conditions)
    if (!condition.uses(0u))
      view.require(condition.substitute([&](const Atom &variable) {
        return Expr::variable(variable.number == 1 ? keyAxis : variable.number, variable.max + 1);
      }));
  return view;
}

Value KeyRange::needsMask(TileBuilder &builder, const Expr &tile) const {
  View everywhere;
  for (const Expr &condition : visible(tile).conditions)
    everywhere.require(boundOverTile(condition, false));
  if (everywhere.conditions.empty())
    return {};
  return arith::XOrIOp::create(builder, builder.holds(everywhere.conditions), builder.holds({}));
}
