#include "RowMapping.h"

#include <set>

using namespace mlir;
using namespace rocmlir;

bool rocmlir::forEachReduction(Value value, const View &position,
                               function_ref<void(rock::GridwiseReduceOp, const View &)> visit) {
  std::set<std::pair<void *, View>> seen;
  std::vector<std::pair<Value, View>> pending{{value, position}};
  while (!pending.empty()) {
    auto [current, view] = std::move(pending.back());
    pending.pop_back();
    Operation *op = current.getDefiningOp();
    if (isa<rock::InputOp>(op) || !seen.emplace(current.getAsOpaquePointer(), view).second)
      continue;
    if (auto reindex = dyn_cast<rock::ReindexOp>(op))
      view = sourcePosition(reindex, view);
    if (auto reduce = dyn_cast<rock::GridwiseReduceOp>(op)) {
      view.coords[reduce.getAxis()] = 0;
      if (llvm::any_of(view.coords, [](const Expr &coord) { return coord.uses(1u); }))
        return false;
      view.coords[reduce.getAxis()] =
          Expr::variable(1, shapeOf(reduce.getSource())[reduce.getAxis()]);
      view.conditions.clear();
      visit(reduce, view);
    }
    for (Value operand : op->getOperands()) {
      View operandView = view;
      if (auto gather = dyn_cast<rock::GatherOp>(op); gather && operand == gather.getSource())
        operandView.coords[gather.getAxisIndex()] = Expr::variable(0, 2) + Expr::variable(1, 2);
      pending.emplace_back(operand, operandView);
    }
  }
  return true;
}

View RowMapping::positionIn(ArrayRef<int64_t> shape, const Expr &row, const Expr &column) const {
  SmallVector<int64_t> others(shape);
  if (axis >= 0)
    others[axis] = 1;
  View position{delinearize(row, others)};
  if (axis >= 0)
    position.coords[axis] = column;
  position.requireBelow(row, rows);
  position.requireBelow(column, columns);
  return position;
}

std::optional<RowMapping> rocmlir::mapToRows(Value value) {
  ArrayRef<int64_t> shape = shapeOf(value);
  for (int axis = int(shape.size()) - 1; axis >= -1; --axis) {
    int64_t columns = axis < 0 ? 1 : shape[axis];
    if (axis >= 0 && columns == 1)
      continue;
    RowMapping mapping{ShapedType::getNumElements(shape) / columns, columns, axis};
    View position =
        mapping.positionIn(shape, Expr::variable(0, mapping.rows), Expr::variable(1, columns));
    if (forEachReduction(value, position, [](auto, const View &) {}))
      return mapping;
  }
  return std::nullopt;
}
