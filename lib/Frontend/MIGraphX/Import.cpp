// Views, literals, reductions and products as expressions and sources. Only the strides of
// arguments and literals are read: every op is defined on logical indices.

#include "Import.h"

#include "mlir/MIGraphX/Convolutions.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::migraphx;

namespace rocmlir::frontend {
namespace {

/// Expressions are walked recursively, and the caller's threads may have small stacks.
constexpr int64_t maxOperations = 2048;
/// Views multiply nodes when an expression is combined with views of itself over and over.
constexpr size_t maxNodes = 1 << 18;

ArrayRef<int64_t> shapeOf(Value value) { return getShapedType(value).getShape(); }

/// Views `from` as `to`, with its first axis on `firstAxis`.
IndexMap broadcast(ArrayRef<int64_t> from, ArrayRef<int64_t> to, int64_t firstAxis) {
  Shape strides(to.size(), 0);
  for (auto [axis, length, stride] : llvm::enumerate(from, mlir::computeStrides(from)))
    strides[firstAxis + axis] = length == 1 ? 0 : stride;
  return IndexMap::strided(to, strides);
}

/// The formula of a literal of small integers that is linear in its indices, such as a range.
std::optional<IndexMap> matchRamp(DenseElementsAttr literal, ArrayRef<int64_t> shape,
                                  const IndexMap &layout) {
  Type type = literal.getElementType();
  if (!type.isInteger())
    return std::nullopt;
  auto values = literal.getValues<APInt>();
  auto at = [&](int64_t position) {
    double value = APInt(values[layout(position)]).roundToDouble(!type.isUnsignedInteger());
    return int64_t(std::clamp<double>(value, -maxElements, maxElements));
  };
  Shape steps;
  for (auto [length, stride] : llvm::zip(shape, mlir::computeStrides(shape))) {
    steps.push_back(length == 1 ? 0 : at(stride) - at(0));
    if (!llvm::isInt<20>(steps.back()))
      return std::nullopt;
  }
  IndexMap ramp = IndexMap::strided(shape, steps, at(0));
  for (int64_t position = 0; position < layout.size(); ++position)
    if (at(position) != ramp(position) || !llvm::isInt<32>(ramp(position)))
      return std::nullopt;
  return ramp;
}

class Importer {
public:
  explicit Importer(ScalarGraph &graph) : g(graph) {}
  FailureOr<SmallVector<Scalar>> run(func::FuncOp function);

private:
  /// Each of these returns null after an error.
  Scalar importOp(Operation *op);
  Scalar importLiteral(LiteralOp op);
  Scalar importSlice(SliceOp op);
  Scalar importUnpack(UnpackOp op);
  Scalar importGather(GatherOp op);
  Scalar importReduction(Operation *op, ArrayAttr axes);
  Scalar importSoftmax(SoftmaxOp op);
  Scalar importProduct(Operation *op);
  Scalar importConvolution(Operation *op);

  Scalar reduce(Source::Kind kind, Location loc, Scalar input, Shape shape, int64_t axis);
  Scalar stretch(Value value, ArrayRef<int64_t> to) {
    ArrayRef<int64_t> from = shapeOf(value);
    return from == to ? values[value]
                      : g.view(values[value], broadcast(from, to, to.size() - from.size()));
  }

  ScalarGraph &g;
  DenseMap<Value, Scalar> values;
};

Scalar Importer::importLiteral(LiteralOp op) {
  auto literal = cast<DenseElementsAttr>(op.getValue());
  Type type = getElementType(op.getType());
  if (literal.isSplat())
    return type.isFloat() ? g.constant(literal.getSplatValue<FloatAttr>())
                          : g.constant(IntegerAttr::get(type, literal.getSplatValue<APInt>()));
  IndexMap layout = IndexMap::strided(shapeOf(op), getShapedType(op).getStrides());
  if (std::optional<IndexMap> ramp = matchRamp(literal, shapeOf(op), layout))
    return g.ramp(type, *ramp);
  return g.read(g.addSource({.kind = Source::Literal,
                             .loc = op.getLoc(),
                             .type = type,
                             .shape = {literal.size()},
                             .literal = literal}),
                layout);
}

Scalar Importer::importSlice(SliceOp op) {
  Shape strides = mlir::computeStrides(shapeOf(op.getInput()));
  int64_t offset = 0;
  for (auto [axis, start] : llvm::zip(getIntegers(op.getAxes()), getIntegers(op.getStarts())))
    offset += start * strides[wrapAxis(axis, strides.size())];
  return g.view(values[op.getInput()], IndexMap::strided(shapeOf(op), strides, offset));
}

/// Repeats each byte, moves the wanted nibble to the top, and shifts it down with its sign.
Scalar Importer::importUnpack(UnpackOp op) {
  ArrayRef<int64_t> shape = shapeOf(op.getInput());
  int64_t axis = wrapAxis(op.getAxisAttr().getInt(), shape.size());
  int64_t inner = llvm::product_of(shape.drop_front(axis + 1));
  int64_t outer = llvm::product_of(shape) / inner;
  Scalar bytes = g.view(values[op.getInput()], IndexMap::repeat(outer, 2, inner));
  Scalar shift = g.ramp(bytes->type, IndexMap({{outer, 0}, {2, -4}, {inner, 0}}, 4));
  return g.apply(Opcode::ShiftRight, g.apply(Opcode::ShiftLeft, {bytes, shift}), 4);
}

Scalar Importer::importGather(GatherOp op) {
  ArrayRef<int64_t> shape = shapeOf(op.getData());
  int64_t axis = wrapAxis(op.getAxisAttr().getInt(), shape.size());
  return g.read(g.addSource({.kind = Source::Gather,
                             .loc = op.getLoc(),
                             .type = getElementType(op.getType()),
                             .shape = {llvm::product_of(shape.take_front(axis)),
                                       llvm::product_of(shapeOf(op.getIndices())),
                                       llvm::product_of(shape.drop_front(axis + 1))},
                             .operands = {values[op.getData()], values[op.getIndices()]},
                             .depth = shape[axis],
                             .axis = 1}));
}

/// Always in f32, so that a sum cannot overflow a narrow type on the way.
Scalar Importer::reduce(Source::Kind kind, Location loc, Scalar input, Shape shape, int64_t axis) {
  if (!input->type.isFloat() || input->type.isF64()) {
    emitError(loc) << "cannot reduce " << input->type << "; only floats of up to 32 bits";
    return nullptr;
  }
  int64_t depth = std::exchange(shape[axis], 1);
  return g.read(g.addSource({.kind = kind,
                             .loc = loc,
                             .type = g.getF32Type(),
                             .shape = shape,
                             .operands = {g.cast(input, g.getF32Type())},
                             .depth = depth,
                             .axis = axis}));
}

Scalar Importer::importReduction(Operation *op, ArrayAttr axes) {
  Scalar input = values[op->getOperand(0)];
  Shape shape(shapeOf(op->getOperand(0)));
  Shape reduced = llvm::map_to_vector(getIntegers(axes),
                                      [&](int64_t axis) { return wrapAxis(axis, shape.size()); });
  if (reduced.empty())
    return input;
  int64_t axis = reduced.front();
  if (reduced.size() > 1) {
    Shape order = llvm::to_vector(llvm::seq<int64_t>(shape.size()));
    llvm::erase_if(order, [&](int64_t kept) { return llvm::is_contained(reduced, kept); });
    llvm::sort(reduced);
    order.append(reduced);
    input = g.view(input, IndexMap::transpose(shape, order));
    int64_t rows = getShapedType(op->getResult(0)).getNumElements();
    shape = {rows, llvm::product_of(shape) / rows};
    axis = 1;
  }
  // Only a constant can follow a sum that workgroups share.
  Type type = input->type;
  bool dividesFirst =
      isa<ReduceMeanOp>(op) && !g.isFixed(shape[axis]) && type.isFloat() && !type.isF64();
  if (dividesFirst)
    input = g.apply(Opcode::Div, {g.cast(input, g.getF32Type()),
                                  g.length(g.getF32Type(), shape[axis], llvm::product_of(shape))});
  Scalar result =
      reduce(isa<ReduceMaxOp>(op) ? Source::Max : Source::Sum, op->getLoc(), input, shape, axis);
  if (result && isa<ReduceMeanOp>(op) && !dividesFirst)
    result = g.apply(Opcode::Div, result, shape[axis]);
  return result ? g.cast(result, type) : nullptr;
}

Scalar Importer::importSoftmax(SoftmaxOp op) {
  Shape shape(shapeOf(op));
  int64_t axis = wrapAxis(op.getAxisAttr().getInt(), shape.size());
  Scalar input = values[op.getInput()];
  Scalar maximum = reduce(Source::Max, op.getLoc(), input, shape, axis);
  if (!maximum)
    return nullptr;
  IndexMap spread = broadcast(maximum->source->shape, shape, 0);
  Scalar shifted = g.apply(Opcode::Sub, {g.cast(input, maximum->type), g.view(maximum, spread)});
  Scalar weights = g.apply(Opcode::Exp, shifted);
  Scalar sum = reduce(Source::Sum, op.getLoc(), weights, shape, axis);
  return g.cast(g.apply(Opcode::Div, {weights, g.view(sum, spread)}), input->type);
}

Scalar Importer::importProduct(Operation *op) {
  ArrayRef<int64_t> aShape = shapeOf(op->getOperand(0)), batch = aShape.drop_back(2);
  int64_t groups = llvm::product_of(batch), m = aShape[batch.size()], k = aShape.back();
  int64_t n = shapeOf(op->getResult(0)).back();
  Shape bShape(batch);
  bShape.append({k, n});

  Source product{.kind = Source::Product,
                 .loc = op->getLoc(),
                 .type = getElementType(op->getResult(0).getType()),
                 .shape = {groups, m, n},
                 .depth = k,
                 .axis = batch.empty() ? 1 : batch.back()};
  for (auto [position, operand] : llvm::enumerate(op->getOperands()))
    product.operands.push_back(stretch(operand, position % 2 == 0 ? aShape : ArrayRef(bShape)));
  for (Scalar matrix : ArrayRef(product.operands).take_front(2))
    if (matrix->type.isUnsignedInteger() || matrix->type.isF64()) {
      op->emitOpError() << "cannot multiply matrices of " << matrix->type;
      return nullptr;
    }
  if (product.operands.size() > 2 || dependsOn(product.operands[0], Source::Product) ||
      !dependsOn(product.operands[1], Source::Product))
    return g.read(g.addSource(product));

  // A chained product takes the earlier one on its left, so A * B becomes (B' * A')'.
  auto transposed = [&](Scalar matrix, int64_t rows, int64_t columns) {
    return g.view(matrix, IndexMap::transpose({groups, rows, columns}, {0, 2, 1}));
  };
  product.operands = {transposed(product.operands[1], k, n), transposed(product.operands[0], m, k)};
  product.shape = {groups, n, m};
  return transposed(g.read(g.addSource(product)), n, m);
}

Scalar Importer::importConvolution(Operation *op) {
  Convolution convolution = *readConvolution(op);
  if (convolution.axes.size() == 1) {
    convolution.axes.emplace_back();
    for (Convolution::Shape &order : convolution.orders)
      order.insert(llvm::find(order, Convolution::FirstSpace) + 1, Convolution::FirstSpace + 1);
  }
  auto fromStored = [&](Convolution::Operand operand) {
    Convolution::Shape shape = convolution.getShape(operand), order = convolution.orders[operand];
    // In the op's lengths the batch stands before the groups.
    if (operand != Convolution::Filter) {
      std::swap(shape[Convolution::Group], shape[Convolution::Batch]);
      std::iter_swap(llvm::find(order, Convolution::Group), llvm::find(order, Convolution::Batch));
    }
    return IndexMap::transpose(shape, order);
  };
  Source product{.kind = Source::Product,
                 .loc = op->getLoc(),
                 .type = getElementType(op->getResult(0).getType()),
                 .shape = Shape(convolution.getStoredShape(convolution.getResult())),
                 .operands = {g.view(values[op->getOperand(1)], fromStored(Convolution::Filter)),
                              g.view(values[op->getOperand(0)], fromStored(convolution.getData()))},
                 .convolution = convolution};
  for (Scalar operand : product.operands)
    if (operand->type.isUnsignedInteger() || operand->type.isF64()) {
      op->emitOpError() << "cannot convolve " << operand->type;
      return nullptr;
    }
  return g.read(g.addSource(product), *fromStored(convolution.getResult()).invert(product.size()));
}

Scalar Importer::importOp(Operation *op) {
  return TypeSwitch<Operation *, Scalar>(op)
      .Case([&](LiteralOp literal) { return importLiteral(literal); })
      .Case([&](LengthOp length) {
        return g.length(getElementType(length.getType()), length.getValue(),
                        getShapedType(length).getNumElements());
      })
      .Case([&](ReshapeOp reshape) { return values[reshape.getInput()]; })
      .Case([&](SliceOp slice) { return importSlice(slice); })
      .Case([&](MultiBroadcastOp view) { return stretch(view.getInput(), shapeOf(view)); })
      .Case([&](BroadcastOp view) {
        return g.view(values[view.getInput()],
                      broadcast(shapeOf(view.getInput()), shapeOf(view), view.getAxis()));
      })
      .Case([&](TransposeOp view) {
        Shape order = getIntegers(view.getPermutation());
        for (int64_t &axis : order)
          axis = wrapAxis(axis, order.size());
        return g.view(values[view.getInput()],
                      IndexMap::transpose(shapeOf(view.getInput()), order));
      })
      .Case([&](UnpackOp unpack) { return importUnpack(unpack); })
      .Case([&](GatherOp gather) { return importGather(gather); })
      .Case<ReduceSumOp, ReduceMaxOp, ReduceMeanOp>(
          [&](auto reduction) { return importReduction(op, reduction.getAxes()); })
      .Case([&](SoftmaxOp softmax) { return importSoftmax(softmax); })
      .Case<DotOp, QuantDotOp>([&](Operation *) { return importProduct(op); })
      .Case<ConvolutionOp, QuantConvolutionOp, BackwardsDataConvolutionOp>(
          [&](Operation *) { return importConvolution(op); })
      .Default([&](Operation *) {
        Scalar result = nullptr;
        if (isa_and_present<MIGraphXDialect>(op->getDialect())) {
          auto stretched = [&](Value value) { return stretch(value, shapeOf(op->getResult(0))); };
          result = importElementwise(g, op, llvm::map_to_vector(op->getOperands(), stretched));
        }
        if (!result)
          op->emitOpError("cannot stand among migraphx operations");
        return result;
      });
}

FailureOr<SmallVector<Scalar>> Importer::run(func::FuncOp function) {
  Block &body = function.front();
  if (llvm::hasNItemsOrMore(body, maxOperations + 1))
    return function.emitError() << "a function may hold at most " << maxOperations << " operations";
  for (BlockArgument argument : body.getArguments()) {
    MIXRShapedType type = getShapedType(argument);
    const Source *source = g.addSource({.kind = Source::Argument,
                                        .loc = argument.getLoc(),
                                        .type = getElementType(type),
                                        .shape = {type.getSpan()},
                                        .axis = argument.getArgNumber()});
    values[argument] = g.read(source, IndexMap::strided(type.getShape(), type.getStrides()));
  }
  for (Operation &op : body.without_terminator()) {
    if (hasOpenShape(&op))
      return op.emitOpError("has a length `?` that follows from no argument of a kernel");
    Scalar result = importOp(&op);
    if (!result)
      return failure();
    if (g.getNodeCount() > maxNodes)
      return op.emitOpError("reads its inputs through too many different views to be fused");
    values[op.getResult(0)] = result;
  }
  return SmallVector<Scalar>(llvm::map_range(body.getTerminator()->getOperands(),
                                             [&](Value value) { return values[value]; }));
}

} // namespace

Type getElementType(Type shaped) {
  Type type = cast<MIXRShapedType>(shaped).getElementType();
  if (!type.isSignlessInteger())
    return type;
  return IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth(), IntegerType::Signed);
}

FailureOr<SmallVector<Scalar>> importFunction(ScalarGraph &graph, func::FuncOp function) {
  return Importer(graph).run(function);
}

} // namespace rocmlir::frontend
