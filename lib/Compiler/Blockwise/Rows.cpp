// Kernels without a product: elementwise ops, gathers, and reductions along rows.

#include "Recipe.h"
#include "lib/Compiler/Planner/RowMapping.h"

using namespace mlir;
using namespace rocmlir;

void rocmlir::buildRows(TileBuilder &builder, const RecipeContext &context, const Work &work,
                        ResultSink) {
  const Plan &plan = context.plan;
  const PerfConfig &config = plan.config;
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
    materializer.store(output,
                       mapping.positionIn(shapeOf(output.getValue()),
                                          work.firstRow + Symbols::coordinate(0, config.m),
                                          work.firstColumn.floorDiv(config.n) * width +
                                              Symbols::coordinate(1, width)),
                       own);
  }
}
