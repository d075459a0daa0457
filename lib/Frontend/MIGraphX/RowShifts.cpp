#include "RowShifts.h"

using namespace mlir;

namespace rocmlir::frontend {
namespace {

using enum Opcode;

/// A mask can put whole rows near the end of the range. What happens to such a row next, such as
/// an overflow, or a tie with a second mask, depends on whether it was shifted.
bool mayHoldMask(Scalar scores) {
  return llvm::any_of(listNodes(scores), [](Scalar node) {
    return llvm::is_contained({Add, Sub, Select, Min, Max, MinNumber, MaxNumber}, node->opcode);
  });
}

/// Whether `value` is made of constants and of maxima or sums of the scores.
bool isStatistic(Scalar value) {
  return llvm::all_of(listNodes(value), [](Scalar node) {
    return !node->source || (node->source->isReduction() && dependsOn(node, Source::Product));
  });
}

class ShiftDropper {
public:
  ShiftDropper(ScalarGraph &graph, ScoreShape shape) : g(graph), shape(shape) {}

  /// Null if there is nothing to drop. The rest is f32, since without its shift it may not fit the
  /// type that it had. `isLast` says that the softmax comes next.
  Scalar drop(Scalar value, bool isLast) {
    value = skipFloatConversions(value);
    if (auto known = done[isLast].find(value); known != done[isLast].end())
      return known->second;
    bool isNarrow = isWideFloat(value->type) && !value->type.isF64();
    Scalar rest = isNarrow ? dropFrom(value, isLast) : nullptr;
    return done[isLast][value] = rest;
  }

private:
  bool isPerRow(Scalar value) { return g.isConstantAlong(value, shape.rows(), shape.keys, 1); }
  bool isShift(Scalar value) {
    return dependsOn(value, Source::Product) && isStatistic(value) && isPerRow(value);
  }
  Scalar widen(Scalar value) {
    return value->type.isFloat() ? g.cast(value, g.getF32Type()) : value;
  }

  /// Whether shifting operand `side` of `node` by a number for each row does only that to `node`.
  bool passesShift(Scalar node, size_t side) {
    if (node->is(Select)) {
      constexpr double belowAnyScore = -1e30;
      return side > 0 && getConstant(node->operands[3 - side]).value_or(0) <= belowAnyScore;
    }
    if (node->is(Mul) || (node->is(Div) && side == 0))
      return isPerRow(node->operands[1 - side]);
    return node->is(Add) || node->is(Sub);
  }

  Scalar dropFrom(Scalar node, bool isLast) {
    if (!llvm::is_contained({Add, Sub, Mul, Div, Select}, node->opcode))
      return nullptr;
    for (size_t side : {1, 0}) {
      Scalar shift = skipFloatConversions(node->operands[side]), other = node->operands[1 - side];
      if (!(node->is(Add) || (node->is(Sub) && side == 1)) || !isShift(shift))
        continue;
      // The softmax itself starts by subtracting a maximum.
      bool isRepeated = isLast && node->is(Sub) && shift->reads(Source::Max);
      Scalar rest = drop(other, isRepeated);
      if (isRepeated || !mayHoldMask(rest ? rest : other))
        return rest ? rest : widen(other);
    }
    auto operands = llvm::map_to_vector(node->operands, [&](Scalar x) { return widen(x); });
    bool hasDropped = false;
    for (auto [side, operand] : llvm::enumerate(node->operands))
      if (Scalar rest = drop(operand, false); rest && passesShift(node, side)) {
        operands[side] = rest;
        hasDropped = true;
      }
    return hasDropped ? g.apply(node->opcode, operands) : nullptr;
  }

  ScalarGraph &g;
  ScoreShape shape;
  std::array<DenseMap<Scalar, Scalar>, 2> done;
};

} // namespace

Scalar dropRowShifts(ScalarGraph &graph, Scalar scores, ScoreShape shape) {
  if (!dependsOn(scores, Source::Max) && !dependsOn(scores, Source::Sum))
    return scores;
  Scalar rest = ShiftDropper(graph, shape).drop(scores, true);
  return rest ? rest : scores;
}

} // namespace rocmlir::frontend
