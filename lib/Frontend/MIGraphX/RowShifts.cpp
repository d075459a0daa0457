#include "RowShifts.h"

using namespace mlir;

namespace rocmlir::frontend {
namespace {

using enum Opcode;

class ShiftDropper {
public:
  ShiftDropper(ScalarGraph &graph, ScoreShape shape) : g(graph), shape(shape) {}

  /// Null if there is nothing to drop. The rest is f32, since without its shift it may not fit the
  /// type that it had.
  Scalar drop(Scalar value) {
    value = skipFloatConversions(value);
    if (auto known = done.find(value); known != done.end())
      return known->second;
    Scalar rest = isWideFloat(value->type) && !value->type.isF64() ? dropFrom(value) : nullptr;
    return done[value] = rest;
  }

private:
  bool isPerRow(Scalar value) { return g.isConstantAlong(value, shape.rows(), shape.keys, 1); }
  bool isShift(Scalar value) {
    return (dependsOn(value, Source::Max) || dependsOn(value, Source::Sum)) && isPerRow(value);
  }
  Scalar widen(Scalar value) {
    return value->type.isFloat() ? g.cast(value, g.getF32Type()) : value;
  }

  /// Whether shifting operand `side` of `node` by a number for each row does only that to `node`.
  /// `rest` is the operand without its shift.
  bool passesShift(Scalar node, size_t side, Scalar rest) {
    if (node->is(Select)) {
      constexpr double belowAnyScore = -1e30;
      return side > 0 && getConstant(node->operands[3 - side]).value_or(0) <= belowAnyScore;
    }
    if (node->is(Mul) || (node->is(Div) && side == 0))
      return isPerRow(node->operands[1 - side]);
    // A row that a finite mask hides would swallow the other addend, unless it is shifted first.
    return llvm::none_of(
               listNodes(rest),
               [](Scalar part) { return part->is(Add) || part->is(Sub) || part->is(Select); }) &&
           (node->is(Add) || node->is(Sub));
  }

  Scalar dropFrom(Scalar node) {
    if (!llvm::is_contained({Add, Sub, Mul, Div, Select}, node->opcode))
      return nullptr;
    for (size_t side : {1, 0})
      if ((node->is(Add) || (node->is(Sub) && side == 1)) && isShift(node->operands[side])) {
        Scalar other = node->operands[1 - side], rest = drop(other);
        return rest ? rest : widen(other);
      }
    auto operands = llvm::map_to_vector(node->operands, [&](Scalar x) { return widen(x); });
    bool hasDropped = false;
    for (auto [side, operand] : llvm::enumerate(node->operands))
      if (Scalar rest = drop(operand); rest && passesShift(node, side, rest)) {
        operands[side] = rest;
        hasDropped = true;
      }
    return hasDropped ? g.apply(node->opcode, operands) : nullptr;
  }

  ScalarGraph &g;
  ScoreShape shape;
  DenseMap<Scalar, Scalar> done;
};

} // namespace

Scalar dropRowShifts(ScalarGraph &graph, Scalar scores, ScoreShape shape) {
  if (!dependsOn(scores, Source::Max) && !dependsOn(scores, Source::Sum))
    return scores;
  Scalar rest = ShiftDropper(graph, shape).drop(scores);
  return rest ? rest : scores;
}

} // namespace rocmlir::frontend
