// Whatever follows a kernel's product is computed in the product's own order. The views that stood
// after it are inverted onto the side inputs and the destination, so the core never has to.

#include "RockWriter.h"
#include "Scalars.h"

#include "mlir/Rock/Convolutions.h"
#include "mlir/Rock/TransformBuilder.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace rocmlir::frontend {

static MemRefType typeOf(Value buffer) { return cast<MemRefType>(buffer.getType()); }

static SmallVector<Scalar> listReads(Scalar value) {
  return llvm::filter_to_vector(listNodes(value),
                                [](Scalar node) { return node->is(Opcode::Read); });
}

Value RockWriter::allocate(ArrayRef<int64_t> shape, Type type) {
  return memref::AllocOp::create(b, loc, MemRefType::get(shape, getSignlessType(type)));
}

Value RockWriter::view(Value buffer, const IndexMap &map, ArrayRef<int64_t> shape) {
  if (map == IndexMap::identity(typeOf(buffer).getNumElements()))
    return rock::reshapeView(b, loc, buffer, shape);
  for (const Stage &stage : llvm::reverse(map.getStages())) {
    int64_t length = typeOf(buffer).getNumElements();
    buffer = rock::reshapeView(b, loc, buffer, length);
    int64_t behind = 0;
    for (Digit digit : stage.digits)
      behind -= std::min<int64_t>(digit.stride, 0) * (digit.size - 1);
    buffer = rock::sliceView(b, loc, buffer, stage.offset - behind, length - stage.offset + behind);

    // Cutting the digits where the axes end often makes the last reshape unnecessary.
    SmallVector<Digits> axes{stage.digits};
    if (&stage == map.getStages().begin())
      axes = stage.splitByAxes(shape).value_or(axes);
    Shape sizes, strides;
    for (const Digits &digits : axes)
      for (Digit digit : digits.empty() ? Digits{{1, 0}} : digits) {
        sizes.push_back(digit.size);
        strides.push_back(digit.stride);
      }
    if (behind == 0) {
      buffer = rock::stridedView(b, loc, buffer, sizes, strides);
      continue;
    }
    // A view has no constant term, so one step along a further axis leads to where it starts.
    Shape starts(sizes.size(), 0);
    sizes.push_back(2);
    strides.push_back(behind);
    buffer = rock::stridedView(b, loc, buffer, sizes, strides);
    starts.push_back(1);
    sizes.back() = 1;
    buffer = rock::sliceView(b, loc, buffer, starts, sizes);
  }
  return rock::reshapeView(b, loc, buffer, shape);
}

Value RockWriter::view(Scalar read, ArrayRef<int64_t> shape) {
  return view(getBuffer(read->source), read->map, shape);
}

Value RockWriter::compute(Scalar value, ArrayRef<Scalar> reads, ValueRange inputs,
                          ArrayRef<int64_t> shape) {
  Value result = allocate(shape, value->type);
  SmallVector<AffineMap> maps(inputs.size() + 1, b.getMultiDimIdentityMap(shape.size()));
  SmallVector<utils::IteratorType> loops(shape.size(), utils::IteratorType::parallel);
  auto buildBody = [&](OpBuilder &inner, Location, ValueRange arguments) {
    DenseMap<Scalar, Value> scalars;
    for (auto [read, argument] : llvm::zip(reads, arguments))
      scalars[read] = argument;
    linalg::YieldOp::create(
        inner, loc,
        emitScalars(inner, loc, value, scalars, shape, arguments.back().getType(), kind));
  };
  linalg::GenericOp::create(b, loc, inputs, result, maps, loops, buildBody);
  return result;
}

Value RockWriter::materialize(Scalar value, ArrayRef<int64_t> shape) {
  if (value->is(Opcode::Read) &&
      typeOf(getBuffer(value->source)).getElementType() == getSignlessType(value->type))
    return view(value, shape);
  value = legalize(g, value);
  SmallVector<Scalar> reads = listReads(value);
  auto inputs = llvm::map_to_vector(reads, [&](Scalar read) { return view(read, shape); });
  return compute(value, reads, inputs, shape);
}

/// A matrix is called transposed if its largest input runs down its columns.
RockWriter::Matrix RockWriter::materializeMatrix(Scalar value, int64_t batch, int64_t rows,
                                                 int64_t columns) {
  SmallVector<Scalar> reads = listReads(value);
  if (!reads.empty() && rows > 1 && columns > 1) {
    const IndexMap &map = (*llvm::max_element(reads, [](Scalar x, Scalar y) {
                            return x->source->size() < y->source->size();
                          }))->map;
    if (map(columns) - map(0) <= 1 && map(1) - map(0) > 1) {
      value = g.view(value, IndexMap::transpose({batch, rows, columns}, {0, 2, 1}));
      return {materialize(value, {batch, columns, rows}), true};
    }
  }
  return {materialize(value, {batch, rows, columns}), false};
}

RockWriter::Space RockWriter::chooseSpace(Scalar value, Shape shape) {
  int64_t size = llvm::product_of(shape);
  IndexMap same = IndexMap::identity(size);
  if (kind == FunctionKind::Host)
    return {shape, same, same};
  for (Scalar read : listReads(value)) {
    const Source &source = *read->source;
    if (source.kind == Source::Product || source.kind == Source::LogSumExp ||
        (source.isReduction() && read == value))
      if (std::optional<IndexMap> inverse = read->map.invert(source.size()))
        return {Shape(typeOf(getBuffer(&source)).getShape()), *inverse, read->map};
    if (source.isReduction() && read->map == IndexMap::repeat(source.size() / source.innerSize(),
                                                              source.depth, source.innerSize())) {
      shape = source.shape;
      shape[source.axis] = source.depth;
    }
  }
  return {shape, same, same};
}

void RockWriter::store(Scalar value, Shape shape, Value flat, IndexMap layout) {
  Space space = chooseSpace(value, shape.empty() ? Shape{1} : shape);
  Value computed = materialize(g.view(value, space.toValue), space.shape);
  memref::CopyOp::create(b, loc, computed, view(flat, space.toValue.then(layout), space.shape));
}

Value RockWriter::emitLiteral(const Source &source) {
  Type element = getSignlessType(source.type);
  DenseElementsAttr literal = source.literal;
  literal = literal.reshape(literal.getType().clone(source.shape)).bitcast(element);
  auto type = MemRefType::get(source.shape, element);
  OpBuilder detached(b.getContext());
  auto global =
      memref::GlobalOp::create(detached, source.loc, "literal", b.getStringAttr("private"), type,
                               literal, /*constant=*/true, /*alignment=*/nullptr);
  StringAttr name = symbols.insert(global, Block::iterator(body->getParentOp()));
  return memref::GetGlobalOp::create(b, source.loc, type, name.getValue());
}

Value RockWriter::emitProduct(const Source &source) {
  int64_t batch = source.shape[0], m = source.shape[1], n = source.shape[2], k = source.depth;
  ArrayRef<Scalar> operands = source.operands;

  // Batch entries that share B are rows of one taller product.
  SmallVector<std::pair<Scalar, int64_t>> shared;
  for (size_t position = 1; position < operands.size(); position += 2)
    shared.emplace_back(operands[position], k * n);
  int64_t fold = kind == FunctionKind::Kernel ? countSharedEntries(g, batch, shared) : 1;
  batch /= fold;
  m *= fold;

  SmallVector<Matrix> in(4);
  for (auto [position, operand] : llvm::enumerate(operands))
    in[position] =
        position % 2 == 0
            ? materializeMatrix(operand, batch, m, k)
            : materializeMatrix(g.view(operand, IndexMap::first(batch, fold, k * n)), batch, k, n);
  Value result = allocate({batch, m, n}, getComputeType(source.type, kind));
  auto gemm = rock::GemmOp::create(b, source.loc, in[0].buffer, in[1].buffer, result, in[2].buffer,
                                   in[3].buffer);
  gemm.setATransposed(in[0].isTransposed);
  gemm.setBTransposed(in[1].isTransposed);
  gemm.setAScaleTransposed(in[2].isTransposed);
  gemm.setBScaleTransposed(in[3].isTransposed);
  return result;
}

Value RockWriter::emitConvolution(const Source &source) {
  const Convolution &convolution = *source.convolution;
  std::array<Value, 3> operands;
  for (auto [operand, value] :
       llvm::zip_equal(std::array{Convolution::Filter, convolution.getData()}, source.operands))
    operands[operand] = materialize(value, convolution.getStoredShape(operand));
  Value result = operands[convolution.getResult()] =
      allocate(source.shape, getComputeType(source.type, kind));
  rock::createConvolution(b, source.loc, convolution, operands);
  return result;
}

Value RockWriter::emitReduction(const Source &source) {
  Shape shape = source.shape;
  shape[source.axis] = source.depth;
  Space space = chooseSpace(source.operands[0], shape);
  Value input = materialize(g.view(source.operands[0], space.toValue), space.shape);
  input = view(input, space.fromValue, shape);
  Value result = allocate(source.shape, source.type);
  auto method = source.kind == Source::Sum ? rock::ReduceMethod::Sum : rock::ReduceMethod::Max;
  rock::ReduceOp::create(b, source.loc, method, input, result, source.axis);
  return result;
}

Value RockWriter::emitGather(const Source &source) {
  int64_t outer = source.shape[0], count = source.shape[1], inner = source.shape[2];
  Scalar indices = source.operands[1];
  if (indices->type.isSignedInteger()) {
    Scalar wrapped = g.apply(Opcode::Add, {indices, g.length(indices->type, source.depth, count)});
    indices = g.apply(Opcode::Select, {g.apply(Opcode::Less, indices, 0), wrapped, indices});
  }
  Value data = materialize(source.operands[0], {outer, source.depth, inner});
  Value positions =
      rock::broadcastView(b, loc, materialize(indices, {1, count, 1}), {outer, count, inner});
  return rock::GatherOp::create(b, source.loc, data, positions, source.axis);
}

void RockWriter::emitBetween(Region &region, Scalar value, ArrayRef<Scalar> reads,
                             ValueRange inputs) {
  OpBuilder::InsertionGuard guard(b);
  const Shape &shape = chain->scores->shape;
  Block *block = b.createBlock(&region);
  block->addArgument(MemRefType::get(shape, getSignlessType(chain->scores->type)), loc);
  for (Value input : inputs)
    block->addArgument(input.getType(), loc);
  Value computed = value == reads.front() ? block->getArgument(0)
                                          : compute(value, reads, block->getArguments(), shape);
  memref::CopyOp::create(b, loc, computed, block->addArgument(computed.getType(), loc));
  rock::YieldOp::create(b, loc, ValueRange());
}

void RockWriter::emitChain() {
  auto [batch, queries, keys] = chain->shape;
  const Source &output = *chain->output;
  int64_t sharedBatch = batch / chain->headsQ * chain->headsKV;
  Matrix q = materializeMatrix(chain->queries, batch, queries, chain->headSize);
  Matrix k = materializeMatrix(chain->keys, sharedBatch, chain->headSize, keys);
  Matrix v = materializeMatrix(chain->values, sharedBatch, keys, output.shape[2]);

  Scalar between = legalize(g, chain->between);
  SmallVector<Scalar> reads{g.read(chain->scores)};
  SmallVector<Value> others;
  for (Scalar read : listReads(between))
    if (read != reads.front()) {
      reads.push_back(read);
      others.push_back(view(read, chain->scores->shape));
    }
  Value out = buffers[&output] = allocate(output.shape, output.type);

  if (!chain->hasSoftmax) {
    auto op = rock::GemmElementwiseGemmOp::create(b, output.loc, q.buffer, k.buffer, v.buffer, out,
                                                  others);
    op.setATransposed(q.isTransposed);
    op.setBTransposed(k.isTransposed);
    op.setCTransposed(v.isTransposed);
    return emitBetween(op.getElementwise(), between, reads, others);
  }

  const Masks &masks = chain->masks;
  Value lastKey = masks.lastKey ? materialize(masks.lastKey, batch) : Value();
  Value prefixOffset = masks.prefixOffset ? materialize(masks.prefixOffset, batch) : Value();
  Value causalQueries = masks.causalQueries ? materialize(masks.causalQueries, batch) : Value();
  Value lse;
  if (const Source *source = chain->logSumExp)
    lse = buffers[source] = allocate(source->shape, source->type);
  auto op = rock::AttentionOp::create(b, output.loc, q.buffer, k.buffer, v.buffer, out, others,
                                      lastKey, prefixOffset, lse);
  op.setQTransposed(q.isTransposed);
  op.setKTransposed(k.isTransposed);
  op.setVTransposed(v.isTransposed);
  op.setCausal(masks.causal);
  if (masks.window != 0)
    op.setSlidingWindowSize(masks.window);
  if (masks.causalWindow != 0)
    op.setCausalWindow(int32_t(masks.causalWindow));
  if (causalQueries)
    op.getCausalQueriesMutable().assign(causalQueries);
  op.setNumHeadsQ(chain->headsQ);
  op.setNumHeadsKV(chain->headsKV);
  op.setSoftmaxType(b.getF32Type());
  emitBetween(op.getElementwise(), between, reads, others);
}

Value RockWriter::getBuffer(const Source *source) {
  if (Value known = buffers.lookup(source))
    return known;
  if (chain && (source == chain->output || source == chain->logSumExp)) {
    emitChain();
    return buffers[source];
  }
  Value buffer;
  if (source->kind == Source::Argument)
    buffer = body->getArgument(source->axis);
  else if (source->kind == Source::Literal)
    buffer = emitLiteral(*source);
  else if (source->kind == Source::Length)
    buffer = rock::LengthOp::create(b, loc, MemRefType::get(1, b.getI32Type()), source->depth);
  else if (source->kind == Source::Gather)
    buffer = emitGather(*source);
  else if (source->convolution)
    buffer = emitConvolution(*source);
  else
    buffer = source->isReduction() ? emitReduction(*source) : emitProduct(*source);
  return buffers[source] = buffer;
}

} // namespace rocmlir::frontend
