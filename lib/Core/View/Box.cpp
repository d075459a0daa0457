#include "rocmlir/Core/Box.h"

#include <map>

using namespace rocmlir;

static bool isMultiple(const Expr &expr, int64_t grain) {
  return expr.commonScale() % grain == 0 && expr.constant() % grain == 0;
}

/// The factor of variable `id`. 0 if `expr` lacks it, or is not linear in it.
static int64_t findSlope(const Expr &expr, unsigned id) {
  Expr own = expr.termsUsing([&](unsigned other) { return other == id; });
  return own.terms().size() == 1 && own.terms()[0].atom->kind == Atom::Variable
             ? own.terms()[0].scale
             : 0;
}

/// The number that variable `id` is below just where `condition` holds.
static std::optional<Expr> findCount(const Expr &condition, unsigned id) {
  Expr own = condition.termsUsing([&](unsigned other) { return other == id; });
  if (own.terms().size() != 1 || own.terms()[0].scale != -1)
    return std::nullopt;
  const Atom &atom = *own.terms()[0].atom;
  Expr count = condition - own + 1;
  if (atom.kind == Atom::Quotient)
    return findCount(count * atom.number - 1 - atom.operand, id);
  return atom.kind == Atom::Variable ? std::optional(count) : std::nullopt;
}

/// A flat offset that was cut into digits carries over from beyond a tile's edge. This drops such
/// terms, by seeing each axis only as far as its nearest edge.
static View withinEdges(const View &view, unsigned line, unsigned run) {
  struct Edge {
    Expr place;
    int64_t extent;
  };
  std::map<unsigned, Edge> edges;
  for (const Expr &condition : view.conditions) {
    unsigned id = condition.uses(line) ? line : run;
    if (findSlope(condition, id) != -1 || condition.uses(line + run - id))
      continue;
    Expr place;
    for (const Term &term : condition.terms())
      if (term.scale < 0)
        place = place - Expr(term);
    // A variable with one value would vanish.
    Edge edge{place, std::max<int64_t>((condition + place).max() + 1, 2)};
    if (!edges.contains(id) || edge.extent < edges[id].extent)
      edges[id] = edge;
  }
  // In between, the axis's variable stands for the whole place.
  auto rename = [&](const Expr &expr, bool isBack) {
    return expr.substitute([&](const Atom &variable) {
      Expr same = Expr::variable(variable.number, variable.max + 1);
      auto edge = edges.find(variable.number);
      if (edge == edges.end())
        return same;
      if (isBack)
        return edge->second.place;
      return Expr::variable(variable.number, edge->second.extent) - (edge->second.place - same);
    });
  };
  auto simplify = [&](const Expr &expr) { return rename(rename(expr, false), true); };
  View simple{{simplify(view.coords[0])}};
  for (const Expr &condition : view.conditions)
    simple.require(simplify(condition));
  return simple;
}

std::optional<Box> rocmlir::findBox(const View &given, unsigned line, unsigned run, int64_t grain) {
  View view = withinEdges(given, line, run);
  const Expr &offset = view.coords[0];
  Box box{offset - offset.termsUsing([&](unsigned id) { return id == line || id == run; }),
          findSlope(offset, line)};
  if (findSlope(offset, run) != 1 || box.pitch <= 0 || box.pitch % grain ||
      !isMultiple(box.origin, grain))
    return std::nullopt;
  for (const Expr &condition : view.conditions) {
    bool cutsLines = condition.uses(line), cutsRuns = condition.uses(run);
    if (!cutsLines && !cutsRuns) {
      box.conditions.push_back(condition);
      continue;
    }
    std::optional<Expr> count = findCount(condition, cutsLines ? line : run);
    if (!count || (cutsRuns && (cutsLines || !isMultiple(*count, grain))))
      return std::nullopt;
    (cutsLines ? box.lineCounts : box.runLengths).push_back(*count);
  }
  return box;
}

std::optional<Box> rocmlir::findLine(View view, unsigned run, int64_t grain) {
  // No view has this variable.
  constexpr unsigned line = 1 << 24;
  view.coords[0] = view.coords[0] + Expr::variable(line, 2) * grain;
  return findBox(view, line, run, grain);
}
