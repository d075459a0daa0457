#include "Merge.h"

#include "lib/Compiler/Common/Paths.h"
#include "lib/Compiler/Normalize/Memory.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cfloat>

using namespace mlir;
using namespace rocmlir;
using rock::ReduceMethod;

namespace {

/// Its values are batch by parts by rows by columns, or batch by rows by columns once combined.
class Merger {
public:
  Merger(Operation *product, Value workspace, const PartsLayout &layout, bool unrolls)
      : b(product->getLoc(), product), layout(layout), unrolls(unrolls),
        all{layout.batch, layout.parts, layout.rows, layout.columns},
        combined{layout.batch, layout.rows, layout.columns},
        stored(rock::InputOp::create(
            b, RankedTensorType::get(shapeOf(workspace), getElementTypeOrSelf(workspace)),
            workspace)) {}

  Value sumParts() { return combineParts(ReduceMethod::Sum, read()); }

  /// The result, and the logarithm of each row's sum in all of its columns.
  std::pair<Value, Value> weighParts(Value sinks) {
    Value peaks = read(layout.firstTerm()), sums = read(layout.firstTerm() + 1);
    // A finite peak keeps the differences defined in a row that sees nothing.
    Value top = maximum(combineParts(ReduceMethod::Max, peaks), constant(-FLT_MAX));
    if (sinks) {
      sinks = view(sinks, combined, {View::identity(combined).coords[0]});
      top = maximum(top, sinks);
    }
    Value weights = arith::MulFOp::create(b, sums, decay(peaks, repeatForParts(top)));
    Value total = combineParts(ReduceMethod::Sum, weights);
    if (sinks)
      total = arith::AddFOp::create(b, total, decay(sinks, top));
    // The total is about 1 or more, or else 0 like the row.
    Value divisor = arith::MaximumFOp::create(b, total, constant(0.5));
    Value inverse = arith::DivFOp::create(b, constant(1), divisor, arith::FastMathFlags::afn);
    // Shares of at most 1 keep the sum as finite as its parts.
    Value shares = arith::MulFOp::create(b, weights, repeatForParts(inverse));
    // The planner lays threads out for the last read of the largest buffer.
    return {combineParts(ReduceMethod::Sum, arith::MulFOp::create(b, shares, read())),
            arith::AddFOp::create(b, top, math::LogOp::create(b, total))};
  }

  Value takeFirstColumn(Value value) {
    ArrayRef<int64_t> shape = ArrayRef(combined).drop_back();
    std::vector<Expr> point = View::identity(shape).coords;
    return view(value, shape, {point[0], point[1], 0});
  }

private:
  Value view(Value source, ArrayRef<int64_t> shape, std::vector<Expr> coords) {
    return Reindexing(shape, {std::move(coords)}, shapeOf(source)).apply(b, source);
  }
  Value repeatForParts(Value value) {
    std::vector<Expr> point = View::identity(all).coords;
    return view(value, all, {point[0], point[2], point[3]});
  }
  Value constant(double value) {
    return makeFloat(b, RankedTensorType::get(combined, b.getF32Type()), value);
  }
  Value maximum(Value x, Value y) { return arith::MaxNumFOp::create(b, x, y); }
  Value decay(Value peak, Value top) {
    return math::ExpOp::create(b, arith::SubFOp::create(b, peak, top));
  }

  /// With a `column`, all columns hold that one.
  Value read(std::optional<Expr> column = std::nullopt) {
    std::vector<Expr> point = View::identity(all).coords;
    return view(
        stored, all,
        {layout.locate(point[0] * layout.parts + point[1], point[2], column.value_or(point[3]))});
  }

  Value combineParts(ReduceMethod method, Value parts) {
    std::vector<Expr> point = View::identity(combined).coords;
    auto take = [&](Value source, int64_t part) {
      return view(source, combined, {point[0], part, point[1], point[2]});
    };
    if (!unrolls) {
      auto type = RankedTensorType::get({layout.batch, 1, layout.rows, layout.columns},
                                        getElementTypeOrSelf(parts));
      return take(rock::GridwiseReduceOp::create(b, type, parts, method, 1), 0);
    }
    Value total = take(parts, 0);
    for (int64_t part = 1; part < layout.parts; ++part)
      total = combine(b, method, total, take(parts, part));
    return total;
  }

  ImplicitLocOpBuilder b;
  PartsLayout layout;
  bool unrolls;
  SmallVector<int64_t> all, combined;
  Value stored;
};

/// Whether `value` is `source` but for views and conversions.
bool isCopyOf(Value value, Value source) {
  while (isa<rock::ReindexOp, arith::ExtFOp, arith::TruncFOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value == source;
}

/// Lets `output` store a value of the shape of `lse`, so that all outputs have the same rows.
/// It is the first column of `lse` itself if `path` starts at a row's logarithm.
void storeByRows(rock::OutputOp output, const Path &path, Value lse) {
  ImplicitLocOpBuilder builder(output.getLoc(), output);
  std::vector<Expr> point = View::identity(shapeOf(lse)).coords;
  bool isOfRow = shapeOf(path.root).size() < point.size();
  View own = path.view.at(ArrayRef(point).drop_back(isOfRow));
  View place = rock::decode(output.getView(), 1, own.coords);
  place.restrictTo(own);
  if (isOfRow)
    place.requireBelow(point[2], 1);
  Value value = output.getValue();
  output.getValueMutable().set(
      isOfRow ? convertElements(builder, lse, getElementTypeOrSelf(value))
              : Reindexing(shapeOf(lse), own, shapeOf(value)).apply(builder, value));
  output.setView(rock::encode(builder.getContext(), place, point.size()));
}

} // namespace

void rocmlir::mergeInsteadOfMultiplying(func::FuncOp kernel, Value workspace,
                                        const PartsLayout &layout, bool spreadsParts) {
  Operation *product = findProduct(kernel);
  Paths paths = *tracePaths(kernel);
  // A kernel reduces along only one axis.
  bool unrolls = !spreadsParts || !kernel.getOps<rock::GridwiseReduceOp>().empty();
  Merger merger(product, workspace, layout, unrolls);
  if (auto attention = dyn_cast<rock::GridwiseAttentionOp>(product)) {
    auto [result, lse] = merger.weighParts(attention.getSinks());
    bool storesLse = !attention.getLse().use_empty();
    for (auto output : kernel.getOps<rock::OutputOp>())
      if (Path path = paths.lookup(output.getValue());
          path.root == attention.getOut() ? storesLse && !path.share
                                          : isCopyOf(output.getValue(), attention.getLse()))
        storeByRows(output, path, lse);
    attention.getOut().replaceAllUsesWith(result);
    attention.getLse().replaceAllUsesWith(merger.takeFirstColumn(lse));
  } else {
    product->getResult(0).replaceAllUsesWith(merger.sumParts());
  }
  product->erase();
}
