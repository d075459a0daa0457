#include "Recipe.h"

#include "mlir/Rock/ThreadOps.h"

using namespace mlir;
using namespace rocmlir;

Expr rocmlir::getChipletLocalId(TileBuilder &builder, const RecipeContext &context) {
  int64_t count = context.plan.workgroups, chiplets = context.problem.chiplets;
  Value raw = rock::WorkgroupIdOp::create(builder, builder.getIndexType());
  Expr id = builder.symbol(convertElements(builder, raw, builder.getI32Type()), count);
  Expr chiplet = id.mod(chiplets);
  Value local = builder.scalar(chiplet * (count / chiplets) + id.floorDiv(chiplets));
  // The first chiplets have one workgroup more than the others.
  if (int64_t extra = count % chiplets; extra && count > chiplets)
    local = arith::AddIOp::create(
        builder, local,
        arith::MinUIOp::create(builder, builder.scalar(chiplet), builder.scalar(extra)));
  return count > chiplets ? builder.symbol(local, count) : id;
}

std::vector<Expr> rocmlir::splitId(TileBuilder &builder, const Expr &id, ArrayRef<int64_t> shape) {
  std::vector<Expr> digits = delinearize(id, shape);
  for (auto [digit, extent] : llvm::zip_equal(digits, shape))
    digit = builder.symbol(builder.scalar(digit), extent);
  return digits;
}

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

void rocmlir::buildWorkgroupProgram(func::FuncOp kernel, const Paths &paths,
                                    const KernelProblem &problem, const Plan &plan) {
  Symbols symbols;
  Operation *product = findProduct(kernel);
  TileBuilder builder(product ? product->getLoc() : kernel.getLoc(),
                      OpBuilder::atBlockTerminator(&kernel.front()), symbols);
  RecipeContext context{kernel, problem, plan, paths};
  if (auto gemm = dyn_cast_or_null<rock::GridwiseGemmOp>(product))
    buildGemm(builder, context, gemm);
  else if (product)
    buildAttention(builder, context, cast<rock::GridwiseAttentionOp>(product));
  else
    buildRows(builder, context);
}
