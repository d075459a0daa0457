#include "ColumnRuns.h"

#include "WholeSums.h"

using namespace mlir;
using namespace rocmlir;

std::optional<int64_t> rocmlir::findColumnRun(func::FuncOp kernel, const Paths &paths) {
  int64_t common = 0;
  for (auto output : kernel.getOps<rock::OutputOp>()) {
    Path path = paths.lookup(output.getValue());
    if (!path.share)
      continue;
    ArrayRef<int64_t> shape = shapeOf(path.root);
    int64_t elements = ShapedType::getNumElements(shape),
            sums = ShapedType::getNumElements(shapeOf(output.getValue())), run = elements / sums;
    if (!path.root.getDefiningOp<rock::GridwiseGemmOp>() || path.usesPairs || isNarrow(output) ||
        elements % sums || shape[2] % run || (common && run != common))
      return std::nullopt;
    // With as many sums as runs, a run that stays together has its sum to itself.
    View point = path.view.at({Expr::variable(0, shape[0]), Expr::variable(1, shape[1]),
                               Expr::variable(2, shape[2] / run) * run + Expr::variable(3, run)});
    if (!point.conditions.empty() ||
        llvm::any_of(point.coords, [](const Expr &coord) { return coord.uses(3u); }))
      return std::nullopt;
    common = run;
  }
  return common;
}

std::optional<Layout> rocmlir::withRunsAsRows(const Layout &layout, int64_t run) {
  int64_t columns = layout.shape()[1];
  if (columns % run)
    return std::nullopt;
  Layout result;
  for (Digits Layout::*digits : {&Layout::registers, &Layout::threads})
    for (auto [size, axis, stride] : (layout.*digits).primes()) {
      if (axis == 0)
        (result.*digits).append({size, 0, stride * (columns / run)});
      else if (axis == Digit::noAxis || run % (size * stride) == 0)
        (result.*digits).append({size, axis, stride});
      else if (stride % run == 0)
        (result.*digits).append({size, 0, stride / run});
      else
        return std::nullopt;
    }
  return result;
}
