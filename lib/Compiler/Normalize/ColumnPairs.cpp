#include "ColumnPairs.h"

#include "Memory.h"

#include "lib/Compiler/Common/Paths.h"
#include "mlir/Rock/ThreadOps.h"

using namespace mlir;
using namespace rocmlir;

/// Cuts `axis` into blocks of `rows` by `columns`, and reads each block down its columns.
static View transposeBlocks(ArrayRef<int64_t> shape, int axis, int64_t rows, int64_t columns) {
  View view = View::identity(shape);
  Expr &index = view.coords[axis];
  index = index.floorDiv(rows * columns) * (rows * columns) + index.mod(rows) * columns +
          index.floorDiv(rows).mod(columns);
  return view;
}

/// From the alternating order on `axis` to the one in which partners lie `distance` apart.
static Reindexing alternate(ArrayRef<int64_t> shape, int axis, int64_t distance) {
  Reindexing order = Reindexing::identity(shape);
  order.view = transposeBlocks(shape, axis, 2, distance);
  order.inverse = transposeBlocks(shape, axis, distance, 2);
  return order;
}

void rocmlir::makePairedColumnsNeighbours(func::FuncOp kernel) {
  int64_t distance = findPairDistance(kernel);
  if (distance <= 1)
    return;
  auto gemm = cast<rock::GridwiseGemmOp>(findProduct(kernel));
  ImplicitLocOpBuilder builder(gemm.getLoc(), gemm);
  MutableArrayRef<OpOperand> parts = gemm.getBMutable();
  if (auto scaled = gemm.getB().getDefiningOp<rock::ScaledOp>()) {
    // A may be the same value, and keeps its order.
    Operation *own = builder.clone(*scaled);
    gemm.getBMutable().set(own->getResult(0));
    if (scaled->use_empty())
      scaled.erase();
    builder.setInsertionPoint(own);
    parts = own->getOpOperands();
  }
  for (OpOperand &part : parts)
    part.set(alternate(shapeOf(part.get()), 1, distance).apply(builder, part.get()));

  Reindexing restore = alternate(shapeOf(gemm), 2, distance);
  std::swap(restore.view, *restore.inverse);
  builder.setInsertionPointAfter(gemm);
  Value result = restore.apply(builder, gemm);
  gemm.getResult().replaceAllUsesExcept(result, result.getDefiningOp());
}
