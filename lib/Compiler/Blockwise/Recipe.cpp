#include "Recipe.h"

#include "mlir/Rock/ThreadOps.h"

using namespace mlir;
using namespace rocmlir;

Value rocmlir::readUniform(TileBuilder &builder, const RecipeContext &context, Value list,
                           const Expr &index) {
  Value tile = Materializer(builder).get(list, {{index}}, {{}, {{context.plan.threads}}});
  return rock::WaveUniformOp::create(builder, builder.getI32Type(),
                                     rock::TileUnpackOp::create(builder, tile).getResult(0));
}

View rocmlir::pointIn(Value value, const Expr &batch, const Expr &row, const Expr &column) {
  View point{{batch, row, column}};
  for (auto [coord, extent] : llvm::zip_equal(point.coords, shapeOf(value)))
    point.requireBelow(coord, extent);
  return point;
}
