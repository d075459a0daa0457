// Kernels without a product: elementwise ops, gathers, and reductions along rows.

#include "Recipe.h"
#include "lib/Compiler/Planner/RowMapping.h"

using namespace mlir;
using namespace rocmlir;

void rocmlir::buildRows(TileBuilder &builder, const RecipeContext &context, const Work &work,
                        ResultSink) {
  const Plan &plan = context.plan;
  const PerfConfig &config = plan.config;
  const SizedAxes &axes = context.problem.axes;
  const MatrixTraits &memory = context.problem.a;
  CopyShape copy{.axis = memory.contiguousAxis, .vector = memory.vector};
  if (config.nPerWave == config.n)
    copy.neighbours = context.problem.chip->waveSize;
  Layout layout = makeCopyLayout({config.m, config.n}, plan.threads, copy);

  Materializer materializer(builder);
  materializer.allowReductions(layout);
  for (auto output : func::FuncOp(context.kernel).getOps<rock::OutputOp>()) {
    RowMapping mapping = *mapToRows(output.getValue());
    Layout own = mapping.columns == 1 ? layout.withoutAxis(1) : layout;
    int64_t width = own.shape()[1];
    auto store = [&](Materializer &at, const Expr &first, Value) {
      Expr row = work.firstRow + Symbols::coordinate(0, config.m);
      Expr column = first + Symbols::coordinate(1, width);
      View position = mapping.positionIn(shapeOf(output.getValue()), row, column);
      builder.lengths().limit(position, row, axes.rows);
      builder.lengths().limit(position, column, mapping.columns > 1 ? axes.columns : SizedAxis());
      at.store(output, position, own);
      return Value();
    };
    if (context.problem.walksRows() && mapping.columns > 1)
      materializer.walkColumns(builder.lengths().of(axes.columns.inner), width, {},
                               [&](Materializer &at, const Expr &first, Value none) {
                                 return store(at, work.firstColumn + first, none);
                               });
    else
      store(materializer,
            width == config.n ? work.firstColumn : work.firstColumn.floorDiv(config.n) * width, {});
  }
}
