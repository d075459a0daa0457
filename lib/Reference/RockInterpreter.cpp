// Views, memory and elementwise ops.

#include "RockInterpreter.h"

#include "mlir/Rock/KernelAttrs.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace rocmlir;
using namespace rocmlir::reference;

namespace {

ArrayRef<int64_t> getShape(Value value) { return cast<ShapedType>(value.getType()).getShape(); }

/// The coordinate on one axis, for every element of `shape`.
Offsets getCoordinates(ArrayRef<int64_t> shape, int64_t axis) {
  std::vector<int64_t> strides(shape.size());
  strides[axis] = 1;
  return makeStridedOffsets(shape, strides);
}

/// What coordinate `u` of a step's `i`th view dimension adds to the offset in the source.
int64_t mapCoordinate(rock::TransformAttr step, size_t i, int64_t u, ArrayRef<int64_t> lengths,
                      ArrayRef<int64_t> strides) {
  using enum rock::TransformKind;
  ArrayRef<int64_t> params = step.getParams(), lower = step.getLowerDims();
  auto at = [&](size_t j, int64_t l) {
    return l < 0 || l >= lengths[lower[j]] ? outside : l * strides[lower[j]];
  };
  switch (step.getKind()) {
  case PassThrough:
    return at(i, u);
  case Pad:
    return at(i, u - params[2 * i]);
  case Slice:
    return at(i, u + params[2 * i]);
  case Broadcast:
    return at(i, u % params[i]);
  case Unmerge:
    return at(0, u * llvm::product_of(params.drop_front(i + 1)));
  case Merge: {
    int64_t offset = 0;
    for (size_t j = lower.size(); j--; u /= params[j])
      offset += at(j, u % params[j]);
    return offset;
  }
  case Embed:
  case AddDim:
  case ConstDim:
    break;
  }
  return 0;
}

/// From the steps alone; the affine map is only for printing.
Offsets mapView(rock::TransformMapAttr map) {
  ArrayRef<int64_t> upper = map.getUpperBounds(), lower = map.getLowerBounds();
  std::vector<int64_t> strides = getRowMajorStrides(lower);
  std::vector<Offsets> terms(upper.size());
  int64_t base = 0;
  for (rock::TransformAttr step : map.getSteps()) {
    for (auto [i, dim] : llvm::enumerate(step.getUpperDims()))
      for (int64_t u = 0; u < upper[dim]; ++u)
        terms[dim].push_back(mapCoordinate(step, i, u, lower, strides));
    if (step.getKind() == rock::TransformKind::ConstDim)
      for (auto [i, dim] : llvm::enumerate(step.getLowerDims()))
        base += step.getParams()[2 * i] * strides[dim];
  }
  Offsets offsets = sumOverAxes(terms, base);

  // Whether an Embed leaves the source depends on all its coordinates together.
  for (rock::TransformAttr step : map.getSteps()) {
    if (step.getKind() != rock::TransformKind::Embed)
      continue;
    std::vector<int64_t> factors(upper.size());
    for (auto [dim, factor] : llvm::zip(step.getUpperDims(), step.getParams()))
      factors[dim] = factor;
    int64_t dim = step.getLowerDims().front();
    for (auto [offset, l] : llvm::zip(offsets, makeStridedOffsets(upper, factors)))
      offset += l < 0 || l >= lower[dim] ? outside : l * strides[dim];
  }
  return offsets;
}

Offsets evaluateEverywhere(AffineExpr expression, ArrayRef<int64_t> loops) {
  if (auto dim = dyn_cast<AffineDimExpr>(expression))
    return getCoordinates(loops, dim.getPosition());
  if (auto constant = dyn_cast<AffineConstantExpr>(expression))
    return Offsets(countElements(loops), constant.getValue());
  auto binary = cast<AffineBinaryOpExpr>(expression);
  Offsets values = evaluateEverywhere(binary.getLHS(), loops);
  for (auto [a, b] : llvm::zip(values, evaluateEverywhere(binary.getRHS(), loops))) {
    AffineExprKind kind = binary.getKind();
    a = kind == AffineExprKind::Add        ? a + b
        : kind == AffineExprKind::Mul      ? a * b
        : kind == AffineExprKind::Mod      ? llvm::mod(a, b)
        : kind == AffineExprKind::FloorDiv ? llvm::divideFloorSigned(a, b)
                                           : llvm::divideCeilSigned(a, b);
  }
  return values;
}

Offsets mapLoops(AffineMap map, ArrayRef<int64_t> loops, ArrayRef<int64_t> shape) {
  Offsets offsets(countElements(loops));
  for (auto [result, length, stride] :
       llvm::zip(map.getResults(), shape, getRowMajorStrides(shape)))
    for (auto [offset, l] : llvm::zip(offsets, evaluateEverywhere(result, loops)))
      offset += l < 0 || l >= length ? outside : l * stride;
  return offsets;
}

/// Padding reads as 0, which a buffer of E8M0 cannot hold.
Numbers fitPadding(Numbers data, Value destination) {
  const ElementType &type = **getElementType(destination.getType());
  if (type.specials == ElementType::Specials::PowerOfTwo)
    for (Number &number : data)
      number.value = type.round(number.value);
  return data;
}

/// The body of a generic, as steps over numbered slots.
class ScalarProgram {
public:
  /// Gives `value` a slot that holds one number, or one for each point of the loops.
  void bind(Value value, Numbers column) {
    slots[value] = current.size();
    current.push_back(column.front());
    if (column.size() > 1)
      columns.emplace_back(slots[value], std::move(column));
  }
  bool isBound(Value value) const { return slots.contains(value); }

  void append(Operation *op, ScalarFunction function) {
    bind(op->getResult(0), Numbers(1));
    Step &step = steps.emplace_back(Step{std::move(function), slots[op->getResult(0)]});
    for (auto [i, operand] : llvm::enumerate(op->getOperands()))
      step.operands[i] = slots[operand];
  }

  std::vector<Numbers> run(int64_t points, ValueRange results) {
    std::vector<Numbers> outputs(results.size(), Numbers(points));
    auto resultSlots = llvm::map_to_vector(results, [&](Value value) { return slots[value]; });
    for (int64_t point = 0; point < points; ++point) {
      for (auto &[slot, column] : columns)
        current[slot] = column[point];
      for (auto &[function, slot, in] : steps)
        current[slot] = function(current[in[0]], current[in[1]], current[in[2]]);
      for (size_t i = 0; i < outputs.size(); ++i)
        outputs[i][point] = current[resultSlots[i]];
    }
    return outputs;
  }

private:
  struct Step {
    ScalarFunction function;
    size_t slot;
    size_t operands[3] = {};
  };

  DenseMap<Value, size_t> slots;
  /// Slot 0 stays 0, for absent operands.
  Numbers current = Numbers(1);
  std::vector<std::pair<size_t, Numbers>> columns;
  std::vector<Step> steps;
};

} // namespace

Status reference::interpretRock(func::FuncOp function, Environment &environment) {
  return RockInterpreter(environment).run(function);
}

Status RockInterpreter::run(func::FuncOp function) {
  for (BlockArgument argument : function.getArguments())
    views[argument] = {&environment.buffers[argument.getArgNumber()]};
  return run(function.front());
}

Status RockInterpreter::run(Block &block) {
  for (Operation &op : block.without_terminator())
    ROCMLIR_TRY(run(&op));
  return block.getNumSuccessors() ? refuse(block.getTerminator()) : ok();
}

Status RockInterpreter::run(Operation *op) {
  for (Type type : llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes())) {
    auto memref = dyn_cast<MemRefType>(type);
    if (memref ? !memref.hasStaticShape() || memref.getNumElements() == 0
               : !type.isIntOrIndexOrFloat())
      return refuse(op);
    ROCMLIR_TRY(getElementType(type));
  }
  if (auto attention = dyn_cast<rock::AttentionOp>(op))
    return runAttention(attention);
  if (auto gemmGemm = dyn_cast<rock::GemmElementwiseGemmOp>(op))
    return runGemmGemm(gemmGemm);
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return runGeneric(generic);
  if (auto call = dyn_cast<func::CallOp>(op))
    return runLaunch(call);
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return defineConstant(constant, constant.getValue());
  if (auto use = dyn_cast<memref::GetGlobalOp>(op)) {
    auto global = SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(op, use.getNameAttr());
    return defineConstant(use, global ? global.getInitialValueAttr() : nullptr);
  }

  if (auto gemm = dyn_cast<rock::GemmOp>(op))
    runGemm(gemm);
  else if (isa<rock::ConvOp, rock::ConvBwdDataOp>(op))
    runConvolution(op);
  else if (auto reduction = dyn_cast<rock::ReduceOp>(op))
    runReduce(reduction);
  else if (auto groups = dyn_cast<rock::RowGroupsOp>(op))
    runRowGroups(groups);
  else if (auto length = dyn_cast<rock::LengthOp>(op))
    define(length, {{double(length.getValue())}});
  else if (auto gather = dyn_cast<rock::GatherOp>(op))
    runGather(gather);
  else if (auto transform = dyn_cast<rock::TransformOp>(op))
    views.insert({transform, makeView(transform.getInput(), mapView(transform.getTransform()))});
  else if (isa<memref::CollapseShapeOp, memref::ExpandShapeOp, memref::CastOp>(op))
    views.insert({op->getResult(0), views.at(op->getOperand(0))});
  else if (auto alloc = dyn_cast<memref::AllocOp>(op))
    define(alloc, Numbers(alloc.getType().getNumElements(), {NAN}));
  else if (auto copy = dyn_cast<memref::CopyOp>(op))
    write(copy.getTarget(), fitPadding(read(copy.getSource()), copy.getTarget()));
  else if (isa<linalg::FillOp>(op))
    write(op->getOperand(1),
          Numbers(countElements(getShape(op->getOperand(1))), read(op->getOperand(0)).front()));
  else if (!isa<memref::DeallocOp>(op))
    return runScalar(op);
  return ok();
}

Status RockInterpreter::runLaunch(func::CallOp call) {
  func::FuncOp kernel = findKernel(call);
  if (!kernel ||
      llvm::any_of(kernel.getOps<rock::AttentionOp>(), [](auto op) { return op.getSplitKV() > 1; }))
    return refuse(call);
  RockInterpreter inner(environment);
  for (auto [argument, operand] : llvm::zip_equal(kernel.getArguments(), call.getOperands())) {
    View view = inner.views[argument] = views.at(operand);
    // A workspace lies in memory, so it rounds as the caller's buffers do.
    view.storage->type = *getElementType(operand.getType());
    view.storage->written.resize(view.storage->data.size());
    if (Attribute start = kernel.getArgAttr(argument.getArgNumber(), rock::prefillAttrName)) {
      Result<Numbers> number = readConstant(start);
      ROCMLIR_TRY(number);
      write(view, Numbers(view.storage->data.size(), number->front()));
    }
  }
  return inner.run(kernel.front());
}

Status RockInterpreter::runRegion(Block *block, ValueRange otherIns, Numbers &scores) {
  if (!block)
    return ok();
  auto indices = block->getParentOp()->getAttrOfType<DenseI64ArrayAttr>("firstGemmIndices");
  size_t position = indices && !indices.empty() ? indices[0] : 0;
  define(block->getArguments().back(), Numbers(scores.size(), {NAN}));
  define(block->getArgument(position), std::move(scores));
  for (auto [i, value] : llvm::enumerate(otherIns))
    views.insert({block->getArgument(i < position ? i : i + 1), views.at(value)});
  ROCMLIR_TRY(run(*block));
  scores = read(block->getArguments().back());
  return ok();
}

Status RockInterpreter::runScalar(Operation *op) {
  Result<ScalarFunction> function = getScalarFunction(op);
  if (!function)
    return function.failure();
  Number operands[3];
  for (auto [i, operand] : llvm::enumerate(op->getOperands()))
    operands[i] = read(operand).front();
  define(op->getResult(0), {(*function)(operands[0], operands[1], operands[2])});
  return ok();
}

Status RockInterpreter::runGeneric(linalg::GenericOp op) {
  if (op.getNumReductionLoops())
    return fail("the CPU reference cannot evaluate a linalg.generic that reduces");
  SmallVector<int64_t> loops = op.getStaticLoopRanges();
  auto getView = [&](OpOperand &operand) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    if (map.isIdentity() || !isa<ShapedType>(operand.get().getType()))
      return views.at(operand.get());
    return makeView(operand.get(), mapLoops(map, loops, getShape(operand.get())));
  };

  ScalarProgram program;
  for (OpOperand &operand : op->getOpOperands())
    if (op.payloadUsesValueFromOperand(&operand))
      program.bind(op.getMatchingBlockArgument(&operand), read(getView(operand)));
  for (Operation &inner : *op.getBody()) {
    for (Value operand : inner.getOperands())
      if (!program.isBound(operand))
        program.bind(operand, read(operand));
    if (auto index = dyn_cast<linalg::IndexOp>(inner)) {
      Numbers column;
      for (int64_t coordinate : getCoordinates(loops, index.getDim()))
        column.push_back({double(coordinate)});
      program.bind(index, std::move(column));
    } else if (isa<arith::ConstantOp>(inner)) {
      ROCMLIR_TRY(run(&inner));
    } else if (!isa<linalg::YieldOp>(inner)) {
      Result<ScalarFunction> function = getScalarFunction(&inner);
      if (!function)
        return function.failure();
      program.append(&inner, *function);
    }
  }
  std::vector<Numbers> outputs =
      program.run(countElements(loops), op.getBody()->getTerminator()->getOperands());
  for (auto [i, output] : llvm::enumerate(outputs))
    write(getView(*op.getDpsInitOperand(i)), fitPadding(std::move(output), op.getDpsInits()[i]));
  return ok();
}

Status RockInterpreter::defineConstant(Value value, Attribute attribute) {
  Result<Numbers> data = readConstant(attribute);
  if (!data)
    return data.failure();
  if (isa<ShapedType>(value.getType()))
    data->resize(countElements(getShape(value)), Number(data->front()));
  define(value, std::move(*data));
  return ok();
}

void RockInterpreter::runGather(rock::GatherOp op) {
  int64_t axis = op.getAxisIndex(), last = getShape(op.getSource())[axis] - 1;
  std::vector<int64_t> strides = getRowMajorStrides(getShape(op.getSource()));
  int64_t axisStride = std::exchange(strides[axis], 0);
  Offsets offsets = makeStridedOffsets(getShape(op), strides);
  for (auto [offset, index] : llvm::zip(offsets, read(op.getIndices())))
    offset += std::clamp<int64_t>(toInteger(index.value), 0, last) * axisStride;
  views.insert({op, makeView(op.getSource(), std::move(offsets))});
}

void RockInterpreter::define(Value value, Numbers data) {
  views[value] = {&intermediates.emplace_back(Storage{std::move(data)})};
}

RockInterpreter::View RockInterpreter::makeView(Value source, Offsets offsets) const {
  const View &inner = views.at(source);
  if (inner.offsets)
    for (int64_t &offset : offsets)
      offset = offset < 0 ? outside : (*inner.offsets)[offset];
  return {inner.storage, std::make_shared<Offsets>(std::move(offsets))};
}

Numbers RockInterpreter::read(const View &view) {
  return view.offsets ? select(view.storage->data, *view.offsets) : view.storage->data;
}

void RockInterpreter::write(const View &view, const Numbers &data) {
  for (size_t i = 0; i < data.size(); ++i)
    if (int64_t offset = view.offsets ? (*view.offsets)[i] : i; offset >= 0)
      view.storage->write(offset, data[i]);
}
