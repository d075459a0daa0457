// Builders, sizes and memory effects of the ops that users write.

#include "mlir/Rock/GraphOps.h"

#include "mlir/Rock/SegmentSizes.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::rock;

#define GET_OP_CLASSES
#include "mlir/Rock/RockGraphOps.cpp.inc"

ROCK_ACCEPT_FEWER_SEGMENTS(GemmOp)
ROCK_ACCEPT_FEWER_SEGMENTS(AttentionOp)

void RockDialect::registerGraphOps() {
  addOperations<
#define GET_OP_LIST
#include "mlir/Rock/RockGraphOps.cpp.inc"
      >();
}

MatrixShape rock::getMatrixShape(Value matrix, bool transposed) {
  ArrayRef<int64_t> shape = cast<ShapedType>(matrix.getType()).getShape();
  ArrayRef<int64_t> last = shape.take_back(2);
  return {shape.size() == 3 ? shape[0] : 1, last[transposed], last[!transposed]};
}

Block *rock::detail::getBlockUnlessTrivial(Region &region) {
  return region.empty() || llvm::hasSingleElement(region.front()) ? nullptr : &region.front();
}

GemmSizes GemmOp::getSizes() {
  MatrixShape a = getMatrixShape(getA(), getATransposed());
  return {a.batch, a.rows, getMatrixShape(getB(), getBTransposed()).columns, a.columns};
}

static TwoGemmSizes getTwoGemmSizes(MatrixShape first, MatrixShape last) {
  return {first.batch, first.rows, last.rows, first.columns, last.columns};
}

TwoGemmSizes AttentionOp::getSizes() {
  return getTwoGemmSizes(getMatrixShape(getQueries(), getQTransposed()),
                         getMatrixShape(getValues(), getVTransposed()));
}

TwoGemmSizes GemmElementwiseGemmOp::getSizes() {
  return getTwoGemmSizes(getMatrixShape(getA(), getATransposed()),
                         getMatrixShape(getC(), getCTransposed()));
}

/// The tensor form returns one value for each destination.
static SmallVector<Type> resultTypesFor(ArrayRef<Value> destinations) {
  SmallVector<Type> types;
  for (Value destination : destinations)
    if (destination && isa<TensorType>(destination.getType()))
      types.push_back(destination.getType());
  return types;
}

static void addOptionalOperands(OperationState &state, ArrayRef<Value> operands) {
  for (Value operand : operands)
    if (operand)
      state.addOperands(operand);
}

void GemmOp::build(OpBuilder &, OperationState &state, Value a, Value b, Value c, Value scaleA,
                   Value scaleB) {
  addOptionalOperands(state, {a, b, c, scaleA, scaleB});
  state.getOrAddProperties<Properties>().operandSegmentSizes = {1, 1, 1, !!scaleA, !!scaleB};
  state.addTypes(resultTypesFor(c));
}

void AttentionOp::build(OpBuilder &builder, OperationState &state, Value queries, Value keys,
                        Value values, Value out, ValueRange otherIns, Value currentSeqLen,
                        Value prefixOffset, Value lse) {
  state.addOperands({queries, keys, values});
  state.addOperands(otherIns);
  addOptionalOperands(state, {currentSeqLen, prefixOffset, out, lse});
  Properties &properties = state.getOrAddProperties<Properties>();
  properties.operandSegmentSizes = {
      1, 1, 1, int32_t(otherIns.size()), !!currentSeqLen, !!prefixOffset, 1, !!lse};
  properties.firstGemmIndices = builder.getDenseI64ArrayAttr(0);
  state.addRegion();
  state.addTypes(resultTypesFor({out, lse}));
}

void GemmElementwiseGemmOp::build(OpBuilder &builder, OperationState &state, Value a, Value b,
                                  Value c, Value out, ValueRange otherIns) {
  state.addOperands({a, b, c});
  state.addOperands(otherIns);
  state.addOperands(out);
  state.getOrAddProperties<Properties>().firstGemmIndices = builder.getDenseI64ArrayAttr(0);
  state.addRegion();
  state.addTypes(resultTypesFor(out));
}

void ReduceOp::build(OpBuilder &builder, OperationState &state, ReduceMethod method, Value in,
                     Value out, int64_t axis) {
  state.addOperands({in, out});
  Properties &properties = state.getOrAddProperties<Properties>();
  properties.reduceMethod = builder.getAttr<ReduceMethodAttr>(method);
  properties.axis = builder.getIndexAttr(axis);
  state.addTypes(resultTypesFor(out));
}

static Type viewType(Value source, ArrayRef<int64_t> shape) {
  if (auto memref = dyn_cast<MemRefType>(source.getType()))
    return MemRefType::get(shape, memref.getElementType(), AffineMap(), memref.getMemorySpace());
  return cast<ShapedType>(source.getType()).clone(shape);
}

void TransformOp::build(OpBuilder &builder, OperationState &state, Value input,
                        TransformMapAttr transform) {
  build(builder, state, viewType(input, transform.getUpperBounds()), input, transform);
}

void GatherOp::build(OpBuilder &builder, OperationState &state, Value source, Value indices,
                     int64_t axis) {
  Type type = viewType(source, cast<ShapedType>(indices.getType()).getShape());
  build(builder, state, type, source, indices, builder.getIndexAttr(axis));
}

void RowGroupsOp::build(OpBuilder &builder, OperationState &state, Value sizes, int64_t rows) {
  build(builder, state, viewType(sizes, rows), sizes);
}

using Effects = SmallVectorImpl<MemoryEffects::EffectInstance>;

/// The `written` operands from `firstWritten` on are destinations; the others are only read.
static void addEffects(Operation *op, unsigned firstWritten, unsigned written, bool accumulates,
                       Effects &effects) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    unsigned number = operand.getOperandNumber();
    bool isDestination = number >= firstWritten && number < firstWritten + written;
    if (!isDestination || accumulates)
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
    if (isDestination)
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
  }
}

void GemmOp::getEffects(Effects &effects) {
  addEffects(*this, getCMutable().getOperandNumber(), 1, getStoreMethod() != StoreMethod::Set,
             effects);
}

void ConvOp::getEffects(Effects &effects) {
  addEffects(*this, getOutputMutable().getOperandNumber(), 1, false, effects);
}

void ConvBwdDataOp::getEffects(Effects &effects) {
  addEffects(*this, getInputMutable().getOperandNumber(), 1, false, effects);
}

void AttentionOp::getEffects(Effects &effects) {
  addEffects(*this, getOutMutable().getOperandNumber(), getLse() ? 2 : 1, false, effects);
}

void RowGroupsOp::getEffects(Effects &effects) { addEffects(*this, 0, 0, false, effects); }

void GemmElementwiseGemmOp::getEffects(Effects &effects) {
  addEffects(*this, getOutMutable().getOperandNumber(), 1, getStoreMethod() != StoreMethod::Set,
             effects);
}

void ReduceOp::getEffects(Effects &effects) {
  addEffects(*this, getOutMutable().getOperandNumber(), 1, true, effects);
}
