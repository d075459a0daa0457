// Views, literals, reductions and products as expressions and sources. Only the strides of
// arguments and literals are read: every op is defined on logical indices.

#include "Import.h"
#include "SignedBytes.h"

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
/// Each reduction repeats all the elementwise ops before it, so a chain of them grows by the
/// square.
constexpr size_t maxReducedNodes = 1 << 16;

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

/// Whether rock.gemm and rock.conv take operands of `type`, once bytes are signed.
bool suitsMatrixUnit(Type type) {
  return type.isInteger(8) || (type.isFloat() && !isa<Float64Type, Float8E8M0FNUType>(type));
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

  Type getAccumulatorType(Type type);
  /// A product of 8 bits is the rounding of a wider one.
  Type getProductType(Type type) { return isWideFloat(type) ? type : getAccumulatorType(type); }
  Scalar reduce(Source::Kind kind, Location loc, Scalar input, Shape shape, int64_t axis);
  Scalar findExtreme(bool isLeast, Location loc, Scalar input, const Shape &shape, int64_t axis);
  Scalar findMean(Location loc, Scalar input, const Shape &shape, int64_t axis);
  Scalar sumTerms(const Source &product);
  Scalar stretch(Value value, ArrayRef<int64_t> to) {
    ArrayRef<int64_t> from = shapeOf(value);
    return from == to ? values[value]
                      : g.view(values[value], broadcast(from, to, to.size() - from.size()));
  }

  ScalarGraph &g;
  DenseMap<Value, Scalar> values;
  size_t reducedNodes = 0;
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

/// Never narrower than 32 bits, so that a sum cannot overflow a narrow type on the way.
Type Importer::getAccumulatorType(Type type) {
  if (type.isInteger())
    return g.getSignedType(std::max(type.getIntOrFloatBitWidth(), 32u));
  return type.isF64() ? type : g.getF32Type();
}

Scalar Importer::reduce(Source::Kind kind, Location loc, Scalar input, Shape shape, int64_t axis) {
  Type type = getAccumulatorType(input->type);
  int64_t depth = std::exchange(shape[axis], 1);
  reducedNodes += listNodes(input).size();
  return g.read(g.addSource({.kind = kind,
                             .loc = loc,
                             .type = type,
                             .shape = shape,
                             .operands = {g.cast(input, type)},
                             .depth = depth,
                             .axis = axis}));
}

/// A signed maximum, of numbers that are first mapped so that it finds the right one.
Scalar Importer::findExtreme(bool isLeast, Location loc, Scalar input, const Shape &shape,
                             int64_t axis) {
  Type type = getAccumulatorType(input->type);
  auto reorder = [&](Scalar x) {
    if (type.isFloat())
      return isLeast ? g.apply(Opcode::Neg, x) : x;
    int64_t topBit =
        input->type.isUnsignedInteger() ? llvm::minIntN(type.getIntOrFloatBitWidth()) : 0;
    x = g.apply(Opcode::Xor, x, double(topBit));
    return isLeast ? g.apply(Opcode::Xor, x, -1) : x;
  };
  return reorder(reduce(Source::Max, loc, reorder(g.cast(input, type)), shape, axis));
}

Scalar Importer::findMean(Location loc, Scalar input, const Shape &shape, int64_t axis) {
  Type type = getAccumulatorType(input->type);
  if (type.isInteger())
    type = input->type.isInteger(64) ? input->type : g.getSignedType(64);
  input = g.cast(input, type);
  int64_t size = llvm::product_of(shape), depth = shape[axis];
  // Only a constant can follow a sum that workgroups share.
  if (type.isFloat() && !g.isFixed(depth))
    return reduce(Source::Sum, loc, g.apply(Opcode::Div, {input, g.length(type, depth, size)}),
                  shape, axis);
  return g.apply(Opcode::Div, {g.cast(reduce(Source::Sum, loc, input, shape, axis), type),
                               g.length(type, depth, size / depth)});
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
  Location loc = op->getLoc();
  Scalar result = nullptr;
  if (isa<ReduceSumOp>(op)) {
    result = reduce(Source::Sum, loc, input, shape, axis);
  } else if (isa<ReduceProdOp>(op)) {
    if (!g.isFixed(shape[axis]) || !llvm::isInt<31>(shape[axis])) {
      op->emitOpError("needs a fixed number of factors, below 2^30");
      return nullptr;
    }
    result = multiplyAlong(g, loc, g.cast(input, getAccumulatorType(input->type)), shape, axis);
  } else if (isa<ReduceMeanOp>(op)) {
    result = findMean(loc, input, shape, axis);
  } else {
    bool isLogical = isa<ReduceAnyOp, ReduceAllOp>(op);
    result =
        findExtreme(isa<ReduceMinOp, ReduceAllOp>(op), loc,
                    isLogical ? g.cast(g.isNonZero(input), g.getF32Type()) : input, shape, axis);
  }
  return g.cast(result, input->type);
}

Scalar Importer::importSoftmax(SoftmaxOp op) {
  Shape shape(shapeOf(op));
  int64_t axis = wrapAxis(op.getAxisAttr().getInt(), shape.size());
  Scalar input = values[op.getInput()];
  Scalar maximum = reduce(Source::Max, op.getLoc(), input, shape, axis);
  IndexMap spread = broadcast(maximum->source->shape, shape, 0);
  Scalar shifted = g.apply(Opcode::Sub, {g.cast(input, maximum->type), g.view(maximum, spread)});
  Scalar weights = g.apply(Opcode::Exp, shifted);
  Scalar sum = reduce(Source::Sum, op.getLoc(), weights, shape, axis);
  return g.cast(g.apply(Opcode::Div, {weights, g.view(sum, spread)}), input->type);
}

/// A product from its definition, for the types that no GEMM has.
Scalar Importer::sumTerms(const Source &product) {
  int64_t groups = product.shape[0], m = product.shape[1], n = product.shape[2], k = product.depth;
  Type type = getAccumulatorType(product.type);
  Shape shape{groups, m, n, k};
  const IndexMap maps[] = {IndexMap::repeat(groups * m, n, k),
                           IndexMap::strided(shape, {k * n, 0, 1, n})};
  Scalar terms = nullptr;
  for (auto [position, operand] : llvm::enumerate(product.operands)) {
    Scalar factor = g.view(g.cast(operand, type), maps[position % 2]);
    terms = terms ? g.apply(Opcode::Mul, {terms, factor}) : factor;
  }
  return g.cast(reduce(Source::Sum, product.loc, terms, shape, 3), product.type);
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
  Type type = product.type;
  if (!suitsMatrixUnit(product.operands[0]->type) || !suitsMatrixUnit(product.operands[1]->type) ||
      type.isF64())
    return sumTerms(product);
  product.type = getProductType(type);
  for (Scalar &scale : llvm::drop_begin(product.operands, 2))
    if (!isa<Float8E8M0FNUType>(scale->type))
      scale = g.cast(scale, g.getF32Type());
  k = product.depth =
      makeBytesSigned(g, {product.operands[0], groups * m, 1}, {product.operands[1], groups, n}, k);
  if (product.operands.size() > 2 || dependsOn(product.operands[0], Source::Product) ||
      !dependsOn(product.operands[1], Source::Product))
    return g.cast(g.read(g.addSource(product)), type);

  // A chained product takes the earlier one on its left, so A * B becomes (B' * A')'.
  auto transposed = [&](Scalar matrix, int64_t rows, int64_t columns) {
    return g.view(matrix, IndexMap::transpose({groups, rows, columns}, {0, 2, 1}));
  };
  product.operands = {transposed(product.operands[1], k, n), transposed(product.operands[0], m, k)};
  product.shape = {groups, n, m};
  return g.cast(transposed(g.read(g.addSource(product)), n, m), type);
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
  Type type = getElementType(op->getResult(0).getType());
  Source product{.kind = Source::Product,
                 .loc = op->getLoc(),
                 .type = getProductType(type),
                 .shape = Shape(convolution.getStoredShape(convolution.getResult())),
                 .operands = {g.view(values[op->getOperand(1)], fromStored(Convolution::Filter)),
                              g.view(values[op->getOperand(0)], fromStored(convolution.getData()))},
                 .convolution = convolution};
  for (Type own : {product.operands[0]->type, product.operands[1]->type})
    if (!suitsMatrixUnit(own) || type.isF64()) {
      op->emitOpError() << "cannot convolve " << own << " into " << type;
      return nullptr;
    }
  auto factor = [&](Scalar &value, Convolution::Operand operand, int64_t summed) {
    Convolution::Shape stored = convolution.getStoredShape(operand);
    size_t axis =
        llvm::find(convolution.orders[operand], summed) - convolution.orders[operand].begin();
    return Factor{value, llvm::product_of(ArrayRef(stored).take_front(axis)),
                  llvm::product_of(ArrayRef(stored).drop_front(axis + 1))};
  };
  bool isBackward = convolution.isBackward;
  int64_t &depth = isBackward ? product.convolution->outChannels : product.convolution->inChannels;
  depth = makeBytesSigned(g,
                          factor(product.operands[0], Convolution::Filter,
                                 isBackward ? Convolution::Batch : Convolution::Channel),
                          factor(product.operands[1], convolution.getData(), Convolution::Channel),
                          depth);
  IndexMap toStored = *fromStored(convolution.getResult()).invert(product.size());
  return g.cast(g.read(g.addSource(product), toStored), type);
}

Scalar Importer::importOp(Operation *op) {
  return TypeSwitch<Operation *, Scalar>(op)
      .Case([&](LiteralOp literal) { return importLiteral(literal); })
      .Case([&](LengthOp length) {
        return g.length(getElementType(length.getType()), length.getValue(),
                        getShapedType(length).getNumElements());
      })
      .Case([&](IotaOp iota) {
        return g.ramp(getElementType(iota.getType()), IndexMap::identity(shapeOf(iota).front()));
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
      .Case<ConcatOp, PadOp, ReverseOp, StepOp>([&](Operation *) {
        auto lookUp = [&](Value value) { return values[value]; };
        return importMovement(g, op, llvm::map_to_vector(op->getOperands(), lookUp));
      })
      .Case<ReduceSumOp, ReduceProdOp, ReduceMaxOp, ReduceMinOp, ReduceMeanOp, ReduceAnyOp,
            ReduceAllOp>([&](auto reduction) { return importReduction(op, reduction.getAxes()); })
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
    if (reducedNodes > maxReducedNodes)
      return op.emitOpError() << "ends a chain of reductions that would take more than "
                              << maxReducedNodes << " ops in one kernel";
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
