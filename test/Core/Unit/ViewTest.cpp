// Expressions and views against plain integer arithmetic, at every point of small random cases.

#include "rocmlir/Core/View.h"
#include "rocmlir/Core/Box.h"
#include "test/Draw.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

using namespace rocmlir;

namespace {

using Index = std::vector<int64_t>;

int64_t floorDiv(int64_t a, int64_t b) { return a / b - (a % b < 0); }

std::vector<Index> allPoints(const Index &shape) {
  std::vector<Index> points{{}};
  for (int64_t extent : shape) {
    std::vector<Index> longer;
    for (const Index &point : points)
      for (int64_t i = 0; i < extent; ++i)
        longer.emplace_back(point).push_back(i);
    points = std::move(longer);
  }
  return points;
}

/// Reads the normal form without simplifying anything.
int64_t evaluate(const Expr &expr, const Index &point) {
  int64_t sum = expr.constant();
  for (const auto &[atom, scale] : expr.terms()) {
    if (atom->kind == Atom::Variable) {
      sum += scale * point[atom->number];
      continue;
    }
    int64_t operand = evaluate(atom->operand, point);
    sum += scale * (atom->kind == Atom::Quotient ? operand / atom->number : operand % atom->number);
  }
  return sum;
}

std::optional<Index> evaluate(const View &view, const Index &point) {
  for (const Expr &condition : view.conditions)
    if (evaluate(condition, point) < 0)
      return std::nullopt;
  Index lower;
  for (const Expr &coord : view.coords)
    lower.push_back(evaluate(coord, point));
  return lower;
}

/// An expression, and the same arithmetic done directly.
struct Formula {
  Expr expr;
  std::function<int64_t(const Index &)> plain;
};

Formula drawFormula(Draw &draw, const Index &shape, int depth) {
  if (depth == 0) {
    unsigned id = draw(0, shape.size() - 1);
    return {Expr::variable(id, shape[id]), [=](const Index &point) { return point[id]; }};
  }
  Formula a = drawFormula(draw, shape, depth - 1);
  int64_t c = draw.among({1, 2, 3, 4, 6, 8, 12, 16}), shift = draw(-9, 9);
  switch (draw(0, 5)) {
  case 0:
    return {a.expr + shift, [=](const Index &p) { return a.plain(p) + shift; }};
  case 1:
    return {a.expr * shift, [=](const Index &p) { return a.plain(p) * shift; }};
  case 2:
    return {a.expr.floorDiv(c), [=](const Index &p) { return floorDiv(a.plain(p), c); }};
  case 3:
    return {a.expr.mod(c), [=](const Index &p) { return (a.plain(p) % c + c) % c; }};
  default:
    Formula b = drawFormula(draw, shape, draw(0, depth - 1));
    return {a.expr * c + b.expr, [=](const Index &p) { return a.plain(p) * c + b.plain(p); }};
  }
}

TEST(Expr, SimplifyingKeepsValuesAndRanges) {
  Draw draw;
  for (int round = 0; round < 3000; ++round) {
    SCOPED_TRACE(round);
    Index shape{draw(1, 24), draw.among({1, 2, 4, 8})};
    auto [expr, plain] = drawFormula(draw, shape, draw(1, 5));
    Expr recombined = expr.recombined();
    for (const Index &point : allPoints(shape)) {
      int64_t value = plain(point);
      ASSERT_EQ(evaluate(expr, point), value);
      ASSERT_EQ(evaluate(recombined, point), value);
      ASSERT_TRUE(expr.min() <= value && value <= expr.max());
    }
    Index point{draw(0, shape[0] - 1), draw(0, shape[1] - 1)};
    ASSERT_EQ(expr.substitute({point[0], point[1]}), Expr(plain(point)));
  }
}

TEST(Expr, RangesExposeVectors) {
  Expr y = Expr::variable(0, 96), e = Expr::variable(1, 8), index = y * 8 + e;
  EXPECT_EQ(index.floorDiv(64), y.floorDiv(8));
  EXPECT_EQ(index.mod(64), y.mod(8) * 8 + e);
  EXPECT_EQ((index.floorDiv(64) * 64 + index.mod(64)).recombined(), index);
}

/// A view of `lower`, and the same map done directly.
struct Step {
  View view;
  Index lower;
  std::function<std::optional<Index>(Index)> plain;
};

Step drawReshape(Draw &draw, const Index &upper) {
  int64_t count = std::reduce(upper.begin(), upper.end(), int64_t(1), std::multiplies());
  int64_t rows = draw(1, count);
  while (count % rows)
    --rows;
  Index lower{rows, count / rows};
  return {
      {delinearize(linearize(View::identity(upper).coords, upper), lower)}, lower, [=](Index i) {
        int64_t flat = i[0] * upper[1] + i[1];
        return Index{flat / lower[1], flat % lower[1]};
      }};
}

Step drawStep(Draw &draw, const Index &upper) {
  View view = View::identity(upper);
  Expr &x = view.coords[0];
  int64_t amount = draw(1, 3);
  switch (draw(0, 5)) {
  case 0:
    std::swap(x, view.coords[1]);
    return {view, {upper[1], upper[0]}, [](Index i) { return Index{i[1], i[0]}; }};
  case 1: // A strided slice.
    x = x * amount + 1;
    return {view, {upper[0] * amount + 1, upper[1]}, [=](Index i) {
              return Index{i[0] * amount + 1, i[1]};
            }};
  case 2: { // Padding, on either side or both.
    int64_t extent = draw(1, upper[0]), before = draw(0, upper[0] - extent);
    x = x - before;
    view.requireWithin(x, extent);
    return {view, {extent, upper[1]}, [=](Index i) {
              i[0] -= before;
              return 0 <= i[0] && i[0] < extent ? std::optional(i) : std::nullopt;
            }};
  }
  case 3: // A broadcast.
    x = x.mod(amount);
    return {view, {amount, upper[1]}, [=](Index i) { return Index{i[0] % amount, i[1]}; }};
  default:
    return drawReshape(draw, upper);
  }
}

Step drawChain(Draw &draw, const Index &upper) {
  Step chain = drawStep(draw, upper);
  for (int more = draw(0, 3); more > 0; --more) {
    Step next = drawStep(draw, chain.lower);
    chain = {chain.view.then(next.view), next.lower, [=, first = chain.plain](Index i) {
               std::optional<Index> middle = first(i);
               return middle ? next.plain(*middle) : std::nullopt;
             }};
  }
  return chain;
}

TEST(View, AChainIsOneView) {
  Draw draw;
  for (int round = 0; round < 3000; ++round) {
    Index upper = draw.list(2, 1, 8);
    Step chain = drawChain(draw, upper);
    for (const Index &point : allPoints(upper))
      ASSERT_EQ(evaluate(chain.view, point), chain.plain(point)) << "round " << round;
  }
}

TEST(View, AnInverseLeadsBackFromExactlyThePointsReached) {
  Draw draw;
  int inverted = 0;
  for (int round = 0; round < 3000; ++round) {
    SCOPED_TRACE(round);
    Index upper = draw.list(2, 1, 8);
    Step chain = drawChain(draw, upper);
    std::optional<View> inverse = invert(chain.view, upper, chain.lower);
    if (!inverse)
      continue;
    ++inverted;
    std::map<Index, std::optional<Index>> origins;
    for (const Index &point : allPoints(upper))
      if (std::optional<Index> lower = chain.plain(point))
        ASSERT_TRUE(origins.emplace(*lower, point).second) << "two points coincide";
    for (const Index &point : allPoints(chain.lower))
      ASSERT_EQ(evaluate(*inverse, point), origins[point]);
  }
  EXPECT_GT(inverted, 1000);
}

TEST(Box, HasJustTheValidPointsOfItsView) {
  Draw draw;
  constexpr int64_t grain = 2;
  const Index shape{4, 4, 3, 3};
  int found = 0, refused = 0;
  for (int round = 0; round < 3000; ++round) {
    // A tile of a matrix whose flat offset is cut into other digits again, as run-time sizes do.
    int64_t rows = draw(1, 12), columns = draw.among({2, 4, 6, 7, 10}),
            pitch = columns + draw(0, 2);
    Expr row = Expr::variable(0, 4) + Expr::variable(2, 3) * draw.among({0, 3, 4}),
         column = Expr::variable(1, 4) + Expr::variable(3, 3) * draw.among({0, 3, 4, 4});
    View view;
    view.requireBelow(row, rows);
    view.requireBelow(column.floorDiv(draw.among({1, 1, 2})), columns);
    std::vector<Expr> digits = delinearize(row * columns + column, {rows, columns});
    view.coords = {digits[0] * pitch + digits[1]};
    view.requireBelow(digits[0], Expr::variable(3, 3) * 2 + draw(0, 8));
    if (!draw(0, 3))
      view.require(drawFormula(draw, shape, 2).expr);

    std::optional<Box> box = findBox(view, 0, 1, grain);
    ++(box ? found : refused);
    for (const Index &point : box ? allPoints(shape) : std::vector<Index>()) {
      View same{{box->origin + box->pitch * point[0] + point[1]}, box->conditions};
      for (const Expr &count : box->lineCounts)
        same.conditions.push_back(count - 1 - point[0]);
      for (const Expr &length : box->runLengths) {
        ASSERT_EQ(evaluate(length, point) % grain, 0);
        same.conditions.push_back(length - 1 - point[1]);
      }
      ASSERT_EQ(evaluate(box->origin, point) % grain + box->pitch % grain, 0);
      ASSERT_EQ(evaluate(same, point), evaluate(view, point)) << "round " << round;
    }
  }
  EXPECT_GT(found, 300);
  EXPECT_GT(refused, 300);
}

} // namespace
