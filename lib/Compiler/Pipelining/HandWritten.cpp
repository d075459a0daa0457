// Lowers the ops of rocMLIR's hand-written tests onto the machinery that generated kernels use.

#include "BlockReduce.h"

#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Steps.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace rocmlir;

namespace {

/// Writes `pointAt` over [0, count) as digits, trying the primes of `count` in every order.
std::optional<Digits> factorIntoDigits(int64_t count, function_ref<Point(int64_t)> pointAt,
                                       Digits low = {}) {
  int64_t unit = low.count();
  if (unit == count)
    return low;
  SmallVector<int64_t> primes = primeFactors(count / unit);
  primes.erase(llvm::unique(primes), primes.end());
  for (int64_t prime : primes) {
    Point step = pointAt(unit);
    Digits digits = low;
    digits.append({prime, step[1] ? 1 : step[0] ? 0 : Digit::noAxis, step[0] + step[1]});
    auto matches = [&](int64_t i) {
      return digits.at(i % (unit * prime)) + pointAt(i - i % (unit * prime)) == pointAt(i);
    };
    if (llvm::all_of(llvm::seq(count), matches))
      if (std::optional<Digits> all = factorIntoDigits(count, pointAt, digits))
        return all;
  }
  return std::nullopt;
}

/// The layout that `views` describe, with the reduced axis as columns and all others as rows.
std::optional<Layout> recoverLayout(ArrayAttr views, int64_t axis) {
  ArrayRef<int64_t> upper = cast<rock::TransformMapAttr>(views[0]).getUpperBounds();
  SmallVector<int64_t> others(
      cast<rock::TransformMapAttr>(views.getValue().back()).getLowerBounds());
  View view = applyTransforms(views, View::identity(upper));
  Expr column = view.coords[axis];
  Point shape{0, std::exchange(others[axis], 1)};
  shape[0] = ShapedType::getNumElements(others);
  Expr row = linearize(view.coords, others);
  auto pointAt = [&](int64_t thread, int64_t reg) {
    return Point{row.substitute({thread, reg}).constant(),
                 column.substitute({thread, reg}).constant()};
  };
  auto threads = factorIntoDigits(upper[0], [&](int64_t thread) { return pointAt(thread, 0); });
  auto registers = factorIntoDigits(upper[1], [&](int64_t reg) { return pointAt(0, reg); });
  if (!threads || !registers || !view.conditions.empty())
    return std::nullopt;
  Layout layout{*registers, *threads};
  for (int64_t thread = 0; thread < upper[0]; ++thread)
    for (int64_t reg = 0; reg < upper[1]; ++reg)
      if (layout.at(reg, thread) != pointAt(thread, reg))
        return std::nullopt;
  return layout.shape() == shape ? std::optional(layout) : std::nullopt;
}

LogicalResult lower(rock::BlockwiseBroadcastReduceOp op) {
  SmallVector<Value> outputs{op.getOutput()};
  std::vector<Layout> layouts, lines;
  if (op.getExtraOut())
    outputs.push_back(op.getExtraOut());
  for (ArrayAttr views : {op.getTileView(), op.getExtraViewAttr()}) {
    if (!views)
      continue;
    std::optional<Layout> layout = recoverLayout(views, op.getAxis().getSExtValue());
    if (!layout)
      return op.emitOpError("needs views that deal the tile out by whole digits of the thread's "
                            "and the register's number");
    layouts.push_back(*layout);
    lines.push_back(layout->withoutAxis(1));
  }
  Symbols symbols;
  TileBuilder builder(op.getLoc(), OpBuilder(op), symbols);
  auto index = [&](int64_t value) { return makeInteger(builder, builder.getIndexType(), value); };
  SmallVector<Value> registers;
  for (int64_t reg = 0; reg < layouts[0].registers.count(); ++reg)
    registers.push_back(memref::LoadOp::create(builder, op.getInput(), index(reg)));
  Value tile = rock::TilePackOp::create(
      builder, rock::getTileType(layouts[0], registers[0].getType()), registers);
  Value partials = rock::TileReduceOp::create(builder, tile, op.getMethod(), 1, 1);
  SmallVector<Value> results = reduceThroughLds(builder, partials, op.getMethod(),
                                                op.getWorkspace(), op.getBlockSize(), lines);
  for (auto [result, layout, output] : llvm::zip_equal(results, layouts, outputs))
    for (OpResult value :
         rock::TileUnpackOp::create(builder, builder.convert(result, layout)).getResults())
      memref::StoreOp::create(builder, value, output, index(value.getResultNumber()));
  op.erase();
  return success();
}

/// An element of the buffer behind a chain of views, for each register of a threadwise copy.
class RegisterWalk {
public:
  RegisterWalk(Operation *op, ArrayAttr views, Value memory, ValueRange indices)
      : builder(op->getLoc(), op), views(views), memory(memory) {
    for (Value index : indices)
      variables.push_back(convertElements(builder, index, builder.getI32Type()));
  }

  /// Calls `access` under the condition that register `reg` has an element.
  void visit(int64_t reg, function_ref<void(Value buffer, ValueRange coords)> access) {
    View view = View::identity(
        views.empty() ? shapeOf(memory) : cast<rock::TransformMapAttr>(views[0]).getUpperBounds());
    view.coords.back() = reg;
    view = applyTransforms(views, view);
    Value buffer = memory;
    for (; auto transform = buffer.getDefiningOp<rock::TransformOp>();
         buffer = transform.getInput())
      view = applyTransform(transform.getTransform(), view);
    auto valueOf = [&](unsigned id) { return variables[id]; };
    OpBuilder::InsertionGuard guard(builder);
    if (Value valid = emitConditions(builder, view.conditions, valueOf))
      builder.setInsertionPointToStart(scf::IfOp::create(builder, valid).thenBlock());
    access(buffer, llvm::map_to_vector(view.coords, [&](const Expr &coord) {
             return convertElements(builder,
                                    emitExpr(builder, coord, typeFor(builder, coord), valueOf),
                                    builder.getIndexType());
           }));
  }

  ImplicitLocOpBuilder builder;

private:
  ArrayAttr views;
  Value memory;
  SmallVector<Value> variables;
};

void lower(rock::ThreadwiseReadIntoOp op) {
  RegisterWalk walk(op, op.getViews(), op.getSource(), op.getIndices());
  ImplicitLocOpBuilder &b = walk.builder;
  Value zero =
      arith::ConstantOp::create(b, b.getZeroAttr(op.getRegisters().getType().getElementType()));
  for (int64_t reg = 0; reg < shapeOf(op.getRegisters())[0]; ++reg) {
    Value index = makeInteger(b, b.getIndexType(), reg);
    memref::StoreOp::create(b, zero, op.getRegisters(), index);
    walk.visit(reg, [&](Value buffer, ValueRange coords) {
      memref::StoreOp::create(b, memref::LoadOp::create(b, buffer, coords), op.getRegisters(),
                              index);
    });
  }
  op.erase();
}

void lower(rock::ThreadwiseWriteAllOp op) {
  RegisterWalk walk(op, op.getViews(), op.getDest(), op.getIndices());
  ImplicitLocOpBuilder &b = walk.builder;
  for (int64_t reg = 0; reg < shapeOf(op.getRegisters())[0]; ++reg) {
    Value value =
        memref::LoadOp::create(b, op.getRegisters(), makeInteger(b, b.getIndexType(), reg));
    using Kind = arith::AtomicRMWKind;
    bool adds = op.getMethod() == rock::StoreMethod::AtomicAdd;
    Kind kind = value.getType().isFloat() ? (adds ? Kind::addf : Kind::maxnumf)
                                          : (adds ? Kind::addi : Kind::maxs);
    walk.visit(reg, [&](Value buffer, ValueRange coords) {
      if (op.getMethod() == rock::StoreMethod::Set)
        memref::StoreOp::create(b, value, buffer, coords);
      else
        memref::AtomicRMWOp::create(b, kind, value, buffer, coords);
    });
  }
  op.erase();
}

} // namespace

LogicalResult rocmlir::lowerHandWrittenOps(func::FuncOp function) {
  WalkResult result = function.walk([](Operation *op) -> WalkResult {
    if (auto reduce = dyn_cast<rock::BlockwiseBroadcastReduceOp>(op))
      return lower(reduce);
    if (auto read = dyn_cast<rock::ThreadwiseReadIntoOp>(op))
      lower(read);
    else if (auto write = dyn_cast<rock::ThreadwiseWriteAllOp>(op))
      lower(write);
    return success();
  });
  return failure(result.wasInterrupted());
}
