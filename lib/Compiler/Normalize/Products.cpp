// Brings the product ops to their gridwise form: rank 3, with the summed axis last.

#include "ComputeTypes.h"
#include "Raiser.h"
#include "Scales.h"
#include "Windows.h"

#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/ScaleBias.h"
#include "mlir/Rock/Convolutions.h"
#include "mlir/Rock/RegionInputs.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace rocmlir;

/// From a batch of matrices to `stored`, which has rank 2 or 3.
static Reindexing matrixView(ArrayRef<int64_t> stored, bool swap) {
  SmallVector<int64_t> shape(stored);
  if (shape.size() == 2)
    shape.insert(shape.begin(), 1);
  if (swap)
    std::swap(shape[1], shape[2]);
  View view = View::identity(shape);
  if (swap)
    std::swap(view.coords[1], view.coords[2]);
  if (stored.size() == 2)
    view.coords.erase(view.coords.begin());
  return {shape, view, stored};
}

Raiser::Operand Raiser::readMatrices(Value memref, bool swap) {
  Value tensor = memory.read(memref);
  return {tensor ? matrixView(shapeOf(memref), swap).apply(builder, tensor) : Value(),
          getElementTypeOrSelf(memref)};
}

LogicalResult Raiser::writeMatrices(Value tensor, Value memref, bool swap,
                                    rock::StoreMethod method) {
  return writeSums(tensor, memref, matrixView(shapeOf(memref), swap), method);
}

LogicalResult Raiser::writeSums(Value sums, Value memref, const Reindexing &through,
                                rock::StoreMethod method) {
  Type declared = getElementTypeOrSelf(memref);
  if (getElementTypeOrSelf(sums).isInteger() && declared.isFloat())
    sums =
        arith::SIToFPOp::create(builder, withElement(sums.getType(), builder.getF32Type()), sums);
  return memory.write(convertElements(builder, sums, computeType(declared)), memref, method,
                      through);
}

void Raiser::matchAtom(Operand &a, Operand &b, bool useMatrixUnit) {
  auto isNative = [&](Type left, Type right) {
    return llvm::any_of(chip.atoms, [&](const MmaAtom &atom) {
      return (useMatrixUnit || atom.unit == MmaAtom::Unit::Vector) && !atom.scaleBlock &&
             atom.aType == spell(left) && atom.bType == spell(right);
    });
  };
  Type common;
  if (!isNative(a.declared, b.declared)) {
    // bf16 holds every small float exactly, and as a normal number.
    auto fitsBf16 = [](Type type) { return isSmallFloat(type) || type.isBF16(); };
    common = a.declared.isInteger() && b.declared.isInteger() ? Type(builder.getI32Type())
             : useMatrixUnit && fitsBf16(a.declared) && fitsBf16(b.declared) ? builder.getBF16Type()
                                                                             : builder.getF32Type();
  }
  for (Operand *operand : {&a, &b}) {
    if (common) {
      if (isSmallFloat(operand->declared))
        operand->tensor = toComputeType(builder, operand->tensor, operand->declared);
      else
        operand->tensor = toStorageType(builder, operand->tensor, operand->declared);
      if (operand->declared.isInteger() && common.isFloat())
        operand->tensor = arith::SIToFPOp::create(
            builder, withElement(operand->tensor.getType(), common), operand->tensor);
      operand->declared = common;
    }
    operand->tensor = toStorageType(builder, operand->tensor, operand->declared);
  }
}

static bool allowsMatrixUnit(Operation *op) {
  std::optional<rock::GemmFeatures> features = rock::lookupFeatures(op);
  return !features || rock::bitEnumContainsAny(*features, rock::GemmFeatures::mfma);
}

static Type accumulatorFor(Type operand) {
  Builder builder(operand.getContext());
  return operand.isInteger() ? Type(builder.getI32Type()) : builder.getF32Type();
}

LogicalResult Raiser::raise(rock::GemmOp op) {
  Operand a = readMatrices(op.getA(), op.getATransposed());
  Operand b = readMatrices(op.getB(), !op.getBTransposed());
  if (!a.tensor || !b.tensor)
    return failure();
  // rocMLIR takes mfma away from small floats that the chip lacks; we widen them instead.
  bool useMatrixUnit = allowsMatrixUnit(op) || isSmallFloat(a.declared);
  std::optional<std::array<Value, 2>> scaled;
  double bias = 1;
  if (op.getScaleA()) {
    Operand ofA = readMatrices(op.getScaleA(), op.getAScaleTransposed());
    Operand ofB = readMatrices(op.getScaleB(), !op.getBScaleTransposed());
    if (!ofA.tensor || !ofB.tensor)
      return failure();
    ScaledMatrices left{a.tensor, ofA.tensor, a.declared, ofA.declared};
    ScaledMatrices right{b.tensor, ofB.tensor, b.declared, ofB.declared};
    scaled = keepScalesApart(builder, chip, op, left, right);
    auto multiplyIn = [&](const ScaledMatrices &matrices) -> Operand {
      WidenedMatrices widened = multiplyScalesIn(builder, matrices);
      bias *= widened.bias;
      return {widened.values, widened.type};
    };
    a = scaled ? Operand{scaled->front(), a.declared} : multiplyIn(left);
    b = scaled ? Operand{scaled->back(), b.declared} : multiplyIn(right);
  }
  if (!scaled)
    matchAtom(a, b, useMatrixUnit);
  Value groupSizes;
  if (op.getGroupSizes()) {
    if (!(groupSizes = memory.read(op.getGroupSizes())))
      return failure();
    groupSizes =
        Reindexing::reshape(shapeOf(b.tensor)[0], shapeOf(groupSizes)).apply(builder, groupSizes);
  }
  auto [g, m, n, k] = op.getSizes();
  Value product = rock::GridwiseGemmOp::create(
      builder, RankedTensorType::get({g, m, n}, accumulatorFor(a.declared)), a.tensor, b.tensor,
      groupSizes, a.declared, b.declared);
  if (op.getScaleA() && !scaled)
    product.getDefiningOp()->setAttr(scaleBiasAttrName, builder.getF32FloatAttr(float(bias)));
  return writeMatrices(product, op.getC(), op.getCTransposed(), op.getStoreMethod());
}

Value Raiser::sumTaps(const Convolution &convolution, Operand data, Operand filter) {
  // As in a GEMM, an operand that fused ops compute is rounded to its type first.
  auto read = [&](Operand operand, const Reindexing &view) {
    Value stored = view.apply(builder, toStorageType(builder, operand.tensor, operand.declared));
    return convertElements(builder, toComputeType(builder, stored, operand.declared),
                           accumulatorFor(operand.declared));
  };
  Value sum;
  for (const auto &[dataView, filterView] : viewEachTap(convolution)) {
    Value x = read(data, dataView), weight = read(filter, filterView);
    if (data.declared.isFloat()) {
      sum = sum ? Value(math::FmaOp::create(builder, x, weight, sum))
                : arith::MulFOp::create(builder, x, weight);
    } else {
      Value term = arith::MulIOp::create(builder, x, weight);
      sum = sum ? arith::AddIOp::create(builder, sum, term) : term;
    }
  }
  return sum;
}

LogicalResult Raiser::raiseConvolution(Operation *op) {
  Convolution convolution = *rock::readConvolution(op);
  auto read = [&](Value memref) {
    return Operand{memory.read(memref), getElementTypeOrSelf(memref)};
  };
  Operand data = read(op->getOperand(convolution.getData()));
  Operand filter = read(op->getOperand(Convolution::Filter));
  Value result = op->getOperand(convolution.getResult());
  if (!data.tensor || !filter.tensor)
    return failure();
  if (isSumOfTaps(convolution))
    return writeSums(sumTaps(convolution, data, filter), result,
                     Reindexing::identity(shapeOf(result)));

  WindowMatrices views = viewAsGemm(convolution);
  data.tensor = views.data.apply(builder, data.tensor);
  filter.tensor = views.filter.apply(builder, filter.tensor);
  matchAtom(data, filter, allowsMatrixUnit(op) || isSmallFloat(data.declared));
  // M counts channels, as in rocMLIR's perf_configs.
  Reindexing swap = matrixView(views.result.shape, true);
  Value product = rock::GridwiseGemmOp::create(
      builder, RankedTensorType::get(swap.shape, accumulatorFor(data.declared)), filter.tensor,
      data.tensor, filter.declared, data.declared);
  return writeSums(product, result, swap.then(views.result));
}

rock::GridwiseAttentionOp Raiser::createTwoProducts(Operand queries, Operand keys, Operand values,
                                                    int64_t splits, Block *scores,
                                                    ValueRange otherIns) {
  if (!queries.tensor || !keys.tensor || !values.tensor)
    return {};
  // The scores' operands share one type. And an exponential would magnify what a short sum loses.
  if (isSmallFloat(queries.declared) &&
      (queries.declared != keys.declared ||
       llvm::any_of(chip.atoms, std::mem_fn(&MmaAtom::longestSum))))
    queries = {toComputeType(builder, queries.tensor, queries.declared), builder.getBF16Type()};
  matchAtom(queries, keys, true);
  // Weights need more precision than a small float has.
  Operand weights = values;
  if (isSmallFloat(values.declared))
    weights = {toComputeType(builder, values.tensor, values.declared), builder.getBF16Type()};
  matchAtom(weights, values, true);
  ArrayRef<int64_t> q = shapeOf(queries.tensor), v = shapeOf(values.tensor);
  rock::RegionInputs inputs = scores ? rock::getRegionInputs(*scores) : rock::RegionInputs();
  for (auto [input, argument] : llvm::zip(otherIns, inputs.others)) {
    Value tensor = memory.read(input);
    if (!tensor)
      return {};
    memory.addTemporary(argument, tensor, /*writable=*/false);
  }

  Type f32 = builder.getF32Type();
  auto op = rock::GridwiseAttentionOp::create(
      builder, RankedTensorType::get({q[0] * splits, q[1], v[1]}, f32),
      RankedTensorType::get({q[0] * splits, q[1]}, f32), TypeRange(), queries.tensor, keys.tensor,
      values.tensor, Value(), Value(), Value(), Value(), queries.declared, values.declared, false,
      false, IntegerAttr(), splits);
  OpBuilder::InsertionGuard guard(builder);
  auto rawType = RankedTensorType::get({q[0], q[1], v[2]}, accumulatorFor(queries.declared));
  Value result = builder.createBlock(&op.getScores(), {}, rawType, op.getLoc())->getArgument(0);
  if (scores) {
    Value output = scores->getArguments().back();
    memory.addTemporary(inputs.product, result);
    memory.addTemporary(output);
    if (failed(raise(*scores)))
      return {};
    builder.setLoc(op.getLoc());
    if (!(result = memory.read(output)))
      return {};
    if (isSmallFloat(getElementTypeOrSelf(output)))
      result = toComputeType(builder, result, getElementTypeOrSelf(output));
    result = Reindexing::reshape(rawType.getShape(), shapeOf(result)).apply(builder, result);
  }
  if (getElementTypeOrSelf(result).isInteger())
    result = arith::SIToFPOp::create(builder, rawType.clone(f32), result);
  rock::YieldOp::create(builder, convertElements(builder, result, f32));
  return op;
}

LogicalResult Raiser::raise(rock::AttentionOp op) {
  if (auto split = op->getAttrOfType<BoolAttr>("preSoftmaxHasSplitKVTransforms");
      split && split.getValue())
    return builder.emitError("preSoftmaxHasSplitKVTransforms is not supported: give the region its "
                             "inputs without a split dimension");
  int64_t heads = op.getSizes().g;
  SmallVector<Value> limits;
  for (Value memref : {op.getCurrentSeqLen(), op.getPrefixOffset(), op.getCausalQueries()}) {
    Value &limit = limits.emplace_back(memref ? memory.read(memref) : Value());
    if (memref && !limit)
      return failure();
    if (memref) {
      int64_t count = ShapedType::getNumElements(shapeOf(limit));
      View perHead{delinearize(Expr::variable(0, heads).floorDiv(heads / count), shapeOf(limit))};
      limit = Reindexing(heads, perHead, shapeOf(limit)).apply(builder, limit);
    }
  }
  Value sinks;
  if (op.getSinks()) {
    if (!(sinks = memory.read(op.getSinks())))
      return failure();
    int64_t count = ShapedType::getNumElements(shapeOf(sinks));
    View perHead{delinearize(Expr::variable(0, heads).mod(count), shapeOf(sinks))};
    sinks =
        convertElements(builder, Reindexing(heads, perHead, shapeOf(sinks)).apply(builder, sinks),
                        builder.getF32Type());
  }
  Operand queries = readMatrices(op.getQueries(), op.getQTransposed());
  Operand keys = readMatrices(op.getKeys(), !op.getKTransposed());
  Operand values = readMatrices(op.getValues(), !op.getVTransposed());
  auto raised = createTwoProducts(queries, keys, values, op.getSplitKV(), op.getElementwiseBlock(),
                                  op.getOtherIns());
  if (!raised)
    return failure();
  raised.setSoftmax(true);
  raised.setCausal(op.getCausal());
  raised.setWindow(op.getSlidingWindowSize());
  if (op.getCausalWindow())
    raised.setCausalWindow(op.getCausalWindow());
  if (sinks)
    raised.getSinksMutable().assign(sinks);
  if (limits[0])
    raised.getLastKeyMutable().assign(limits[0]);
  if (limits[1])
    raised.getPrefixOffsetMutable().assign(limits[1]);
  if (limits[2])
    raised.getCausalQueriesMutable().assign(limits[2]);
  if (op.getLse() &&
      failed(memory.write(raised.getLse(), op.getLse(), rock::StoreMethod::Set,
                          Reindexing::reshape(shapeOf(raised.getLse()), shapeOf(op.getLse())))))
    return failure();
  return writeMatrices(raised.getOut(), op.getOut(), op.getOTransposed(), op.getStoreMethod());
}

LogicalResult Raiser::raise(rock::GemmElementwiseGemmOp op) {
  Operand a = readMatrices(op.getA(), op.getATransposed());
  Operand b = readMatrices(op.getB(), !op.getBTransposed());
  Operand c = readMatrices(op.getC(), !op.getCTransposed());
  auto raised = createTwoProducts(a, b, c, 1, op.getElementwiseBlock(), op.getOtherIns());
  return raised
             ? writeMatrices(raised.getOut(), op.getOut(), op.getOTransposed(), op.getStoreMethod())
             : failure();
}
