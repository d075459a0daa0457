#include "RaggedAxis.h"

#include "lib/Compiler/Common/Views.h"

using namespace mlir;
using namespace rocmlir;

/// Where the views at the top of `matrices` give more than zeros.
static std::vector<Expr> findConditions(Value matrices) {
  View position = View::identity(shapeOf(matrices));
  while (auto reindex = matrices.getDefiningOp<rock::ReindexOp>()) {
    position = sourcePosition(reindex, position);
    matrices = reindex.getSource();
  }
  return position.conditions;
}

RaggedAxis RaggedAxis::ofDepth(Value a, Value b) {
  int64_t extent = shapeOf(a)[2];
  std::vector<Expr> ofB = findConditions(b);
  // Zeros in one operand alone would still have to meet the other's infinities.
  for (const Expr &condition : findConditions(a)) {
    Expr start = condition.constant() - condition - Expr::variable(2, extent);
    if (llvm::is_contained(ofB, condition) && shapeOf(a)[0] == shapeOf(b)[0] && start.min() >= 0 &&
        !start.uses([](unsigned id) { return id != 0; }))
      return {.extent = extent, .start = start, .length = condition.constant() + 1};
  }
  return {.extent = extent};
}

RaggedAxis RaggedAxis::inRunsOf(int64_t wanted) const {
  RaggedAxis moved = *this;
  int64_t pitch = start.commonScale(), whole = length / wanted * wanted;
  // The run must not leave its batch.
  bool staysInBatch = !pitch || (pitch % wanted == 0 && extent % wanted == 0 && whole % pitch);
  if (whole && whole < length && staysInBatch)
    moved.run = wanted;
  return moved;
}

int64_t RaggedAxis::countPlaces() const { return llvm::alignTo(extent, run); }

int64_t RaggedAxis::countSurePlaces() const {
  return std::clamp<int64_t>(length / run * run - start.max(), 0, extent);
}

/// How far the run of `place` is moved back.
static Expr findShift(const RaggedAxis &axis, const Expr &place) {
  Expr number = place.floorDiv(axis.run);
  int64_t last = axis.length / axis.run, beyond = llvm::NextPowerOf2(std::max(number.max(), last));
  return (number + beyond - last).floorDiv(beyond) * (axis.run - axis.length % axis.run);
}

View RaggedAxis::toElements(View point, int axis) const {
  if (!moves())
    return point;
  Expr &coord = point.coords[axis];
  Expr first = start.substitute(point.coords[0]), place = first + coord;
  View edge;
  edge.requireBelow(coord, extent);
  std::erase_if(point.conditions, [&](const Expr &condition) {
    return !condition.isConstant() && llvm::is_contained(edge.conditions, condition);
  });
  point.requireBelow(coord, countPlaces());
  point.requireBelow(place, llvm::alignTo(length, run));
  // The remainder changes no valid run. It shows that each lies in the line, so that the views
  // behind it test nothing.
  Expr begin = (place.floorDiv(run) * run - findShift(*this, place)).mod(length - run + 1);
  coord = (begin + place.mod(run)).recombined() - first;
  return point;
}

Expr RaggedAxis::isOwn(const Expr &batch, const Expr &place) const {
  Expr inLine = start.substitute(batch) + place;
  return moves() ? inLine.mod(run) - findShift(*this, inLine) : 0;
}
