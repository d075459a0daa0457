// The ops that move elements in ways that no IndexMap can say. Each gathers along one axis at a
// time, at indices that are computed from a ramp.

#include "Import.h"

#include "mlir/MIGraphX/MIGraphX.h"

using namespace mlir;
using namespace mlir::migraphx;

namespace rocmlir::frontend {
namespace {

using enum Opcode;

Shape shapeOf(Value value) { return Shape(getShapedType(value).getShape()); }

/// One axis of a tensor, which is to get the length `count`.
class Axis {
public:
  Axis(ScalarGraph &graph, Location loc, ArrayRef<int64_t> shape, int64_t axis, int64_t count)
      : g(graph), loc(loc), outer(llvm::product_of(shape.take_front(axis))),
        inner(llvm::product_of(shape.drop_front(axis + 1))), count(count) {}

  /// first, first + step, and so on.
  Scalar countFrom(int64_t first, int64_t step = 1) {
    return g.ramp(g.getSignedType(64), IndexMap({{count, step}}, first));
  }
  /// Indices outside `length` pick some element.
  Scalar pick(Scalar value, int64_t length, Scalar indices) {
    return g.read(g.addSource({.kind = Source::Gather,
                               .loc = loc,
                               .type = value->type,
                               .shape = {outer, count, inner},
                               .operands = {value, indices},
                               .depth = length,
                               .axis = 1}));
  }
  /// `value` from index `start` on, and `otherwise` before and after it.
  Scalar place(Scalar value, int64_t length, int64_t start, Scalar otherwise) {
    Scalar index = countFrom(-start);
    Scalar isInside =
        g.apply(And, {g.apply(Not, g.apply(Less, index, 0)), g.apply(Less, index, double(length))});
    return g.apply(Select, {g.view(isInside, IndexMap({{outer, 0}, {count, 1}, {inner, 0}})),
                            pick(value, length, index), otherwise});
  }

private:
  ScalarGraph &g;
  Location loc;
  int64_t outer, inner, count;
};

Scalar concatenate(ScalarGraph &g, ConcatOp op, ArrayRef<Scalar> parts) {
  Shape shape = shapeOf(op);
  int64_t along = wrapAxis(op.getAxisAttr().getInt(), shape.size()), start = 0;
  Axis axis(g, op.getLoc(), shape, along, shape[along]);
  Scalar result = nullptr;
  for (auto [part, operand] : llvm::zip_equal(parts, op->getOperands())) {
    int64_t length = shapeOf(operand)[along];
    result = result ? axis.place(part, length, start, result)
                    : axis.pick(part, length, axis.countFrom(0));
    start += length;
  }
  return result;
}

Scalar pad(ScalarGraph &g, PadOp op, Scalar value) {
  enum Mode { Fill, Reflect, Edge };
  auto mode = Mode(op.getMode().value_or(Fill));
  Scalar filler = g.convert(g.constant(g.getF32Type(), op.getValue().value_or(0)), value->type);
  Shape shape = shapeOf(op.getInput()), padded = shapeOf(op);
  for (auto [along, low] : llvm::zip(llvm::seq(shape.size()), getIntegers(op.getPads()))) {
    int64_t length = std::exchange(shape[along], padded[along]);
    if (low == 0 && length == shape[along])
      continue;
    Axis axis(g, op.getLoc(), shape, along, shape[along]);
    Scalar index = axis.countFrom(-low);
    if (mode == Reflect) {
      auto period = double(std::max<int64_t>(2 * (length - 1), 1));
      index = g.apply(Rem, g.apply(Max, {index, axis.countFrom(low, -1)}), period);
      index = g.apply(Min, {index, g.apply(Sub, {g.constant(index->type, period), index})});
    }
    value = mode == Fill ? axis.place(value, length, low, filler)
                         : axis.pick(value, length, g.apply(Max, index, 0));
  }
  return value;
}

Scalar reverse(ScalarGraph &g, ReverseOp op, Scalar value) {
  Shape shape = shapeOf(op);
  for (int64_t along : getIntegers(op.getAxes())) {
    along = wrapAxis(along, shape.size());
    // As a view, an exchange of two halves can follow a product, as in a rotary embedding.
    if (shape[along] == 2) {
      Shape strides(computeStrides(shape));
      int64_t distance = std::exchange(strides[along], -strides[along]);
      value = g.view(value, IndexMap::strided(shape, strides, distance));
      continue;
    }
    Axis axis(g, op.getLoc(), shape, along, shape[along]);
    value = axis.pick(value, shape[along], axis.countFrom(shape[along] - 1, -1));
  }
  return value;
}

Scalar step(ScalarGraph &g, StepOp op, Scalar value) {
  Shape shape = shapeOf(op), strides(computeStrides(shapeOf(op.getInput())));
  for (auto [axis, step] : llvm::zip(getIntegers(op.getAxes()), getIntegers(op.getSteps())))
    if (int64_t along = wrapAxis(axis, shape.size()); shape[along] > 1)
      strides[along] *= step;
  return g.view(value, IndexMap::strided(shape, strides));
}

} // namespace

Scalar multiplyAlong(ScalarGraph &graph, Location loc, Scalar value, Shape shape, int64_t axis) {
  constexpr int64_t factorsAtOnce = 4;
  Scalar one = graph.constant(value->type, 1);
  while (shape[axis] > 1) {
    int64_t length = shape[axis], count = llvm::divideCeil(length, factorsAtOnce);
    Axis shorter(graph, loc, shape, axis, count);
    Scalar product = shorter.pick(value, length, shorter.countFrom(0));
    for (int64_t start = count; start < length; start += count)
      product = graph.apply(Mul, {product, shorter.place(value, length, -start, one)});
    // A sum of one term lets the loops keep this step, and not repeat it in the next.
    shape[axis] = count;
    Shape kept{llvm::product_of(shape), 1};
    value = graph.read(graph.addSource({.kind = Source::Sum,
                                        .loc = loc,
                                        .type = value->type,
                                        .shape = kept,
                                        .operands = {product},
                                        .depth = 1,
                                        .axis = 1}));
  }
  return value;
}

Scalar importMovement(ScalarGraph &graph, Operation *op, ArrayRef<Scalar> operands) {
  if (auto view = dyn_cast<StepOp>(op))
    return step(graph, view, operands[0]);
  for (Value value : llvm::concat<Value>(op->getOperands(), ValueRange(op->getResults())))
    if (!llvm::all_of(shapeOf(value), llvm::isInt<31>)) {
      op->emitOpError("needs lengths below 2^30");
      return nullptr;
    }
  if (auto concat = dyn_cast<ConcatOp>(op))
    return concatenate(graph, concat, operands);
  if (auto padding = dyn_cast<PadOp>(op))
    return pad(graph, padding, operands[0]);
  return reverse(graph, cast<ReverseOp>(op), operands[0]);
}

} // namespace rocmlir::frontend
