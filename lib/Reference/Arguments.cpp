// What a function's buffers are, and which random contents exercise it well.

#include "Interpreter.h"
#include "mlir/Rock/KernelAttrs.h"
#include "rocmlir/Reference/Reference.h"

#include "mlir/MIGraphX/MIGraphX.h"
#include "mlir/Rock/GraphOps.h"

using namespace mlir;
using namespace rocmlir;
using namespace rocmlir::reference;

namespace {

using MaybeRange = std::optional<NumberRange>;

NumberRange indicesBelow(int64_t count) { return {0, double(count - 1)}; }

/// The uses of `value` and of all that shows the same numbers in another order or type.
void collectUses(Value value, SmallVector<OpOperand *> &uses) {
  using namespace migraphx;
  for (OpOperand &use : value.getUses()) {
    if (auto call = dyn_cast<func::CallOp>(use.getOwner()))
      if (func::FuncOp kernel = findKernel(call))
        collectUses(kernel.getArgument(use.getOperandNumber()), uses);
    uses.push_back(&use);
    if (use.getOperandNumber() == 0 &&
        isa<ViewLikeOpInterface, ReshapeOp, TransposeOp, SliceOp, BroadcastOp, MultiBroadcastOp,
            ConvertOp, ClipOp>(use.getOwner()))
      collectUses(use.getOwner()->getResult(0), uses);
  }
}

MaybeRange suggestIntegers(OpOperand &use, const ElementType &type) {
  Operation *op = use.getOwner();
  if (auto attention = dyn_cast<rock::AttentionOp>(op)) {
    if (type.bits > 8)
      return indicesBelow(attention.getSizes().n);
    // With all of i8 the scores would be so far apart that only the largest counted.
    return use.getOperandNumber() < 2 ? MaybeRange({-2, 2}) : MaybeRange();
  }
  if (auto gemm = dyn_cast<rock::GemmOp>(op); gemm && use.get() == gemm.getGroupSizes())
    return NumberRange{0,
                       std::ceil(2.0 * gemm.getSizes().m /
                                 countElements(cast<ShapedType>(use.get().getType()).getShape()))};
  if (auto groups = dyn_cast<rock::RowGroupsOp>(op))
    return NumberRange{0, std::ceil(2.0 * cast<ShapedType>(groups.getType()).getShape()[0] /
                                    cast<ShapedType>(use.get().getType()).getShape()[0])};
  if (auto gather = dyn_cast<rock::GatherOp>(op); gather && use.getOperandNumber() == 1)
    return indicesBelow(gather.getSource().getType().getDimSize(gather.getAxisIndex()));
  if (auto gather = dyn_cast<migraphx::GatherOp>(op); gather && use.getOperandNumber() == 1) {
    ArrayRef<int64_t> shape = migraphx::getShapedType(gather.getData()).getShape();
    return indicesBelow(shape[migraphx::wrapAxis(gather.getAxis(), shape.size())]);
  }
  if (isa<migraphx::WhereOp>(op) && use.getOperandNumber() == 0)
    return indicesBelow(2);
  // A wide integer that is compared is most likely a position on the last axis.
  if (isa<migraphx::GreaterOp, migraphx::LessOp, migraphx::EqualOp>(op) && type.bits > 8)
    if (ArrayRef<int64_t> shape = migraphx::getShapedType(use.get()).getShape(); !shape.empty())
      return indicesBelow(shape.back());
  return std::nullopt;
}

bool combinesInto(OpOperand &use) {
  if (auto gemm = dyn_cast<rock::GemmOp>(use.getOwner()))
    return gemm.getC() == use.get() && gemm.getStoreMethod() != rock::StoreMethod::Set;
  auto gemmGemm = dyn_cast<rock::GemmElementwiseGemmOp>(use.getOwner());
  return gemmGemm && gemmGemm.getOut() == use.get() &&
         gemmGemm.getStoreMethod() != rock::StoreMethod::Set;
}

/// Whether the first op to touch the buffer reads what it holds.
bool isReadFirst(ArrayRef<OpOperand *> uses) {
  OpOperand *first = nullptr;
  for (OpOperand *use : uses)
    if (Operation *op = use->getOwner(); isa<func::FuncOp>(op->getParentOp()) && !isPure(op))
      if (!first || (op->getBlock() == first->getOwner()->getBlock() &&
                     op->isBeforeInBlock(first->getOwner())))
        first = use;
  return llvm::any_of(uses, [&](OpOperand *use) {
    Operation *op = use->getOwner();
    if (!first || op != first->getOwner())
      return false;
    if (auto generic = dyn_cast<linalg::LinalgOp>(op))
      return generic.payloadUsesValueFromOperand(use);
    return hasEffect<MemoryEffects::Read>(op, use->get()) &&
           !hasEffect<MemoryEffects::Write>(op, use->get());
  });
}

Result<PackageBuffer> describe(Type type, size_t index) {
  PackageBuffer buffer{.name = std::to_string(index)};
  if (auto shaped = dyn_cast<migraphx::MIXRShapedType>(type)) {
    buffer.shape = shaped.getShape().vec();
    for (auto [length, stride, dense] :
         llvm::zip(shaped.getShape(), shaped.getStrides(), getRowMajorStrides(shaped.getShape())))
      if (length > 1 && stride != dense)
        buffer.shape = {shaped.getSpan()};
  } else if (auto memref = dyn_cast<MemRefType>(type);
             memref && memref.hasStaticShape() && memref.getLayout().isIdentity()) {
    buffer.shape = memref.getShape().vec();
  } else {
    return fail("argument ", index, " is not a dense memref of static shape");
  }
  Result<const ElementType *> element = reference::getElementType(type);
  if (!element)
    return element.failure();
  buffer.elementType = (*element)->name;
  return buffer;
}

} // namespace

Result<std::vector<PackageBuffer>> rocmlir::describeBuffers(func::FuncOp function) {
  std::vector<PackageBuffer> buffers;
  auto types = llvm::to_vector(
      llvm::concat<const Type>(function.getArgumentTypes(), function.getResultTypes()));
  for (auto [position, type] : llvm::enumerate(types)) {
    if (type.isInteger())
      continue;
    Result<PackageBuffer> buffer = describe(type, position);
    if (!buffer)
      return buffer.failure();
    if (position >= function.getNumArguments())
      buffer->role = PackageBuffer::Role::Output;
    buffers.push_back(std::move(*buffer));
  }
  auto isBuffer = [](Value argument) { return !argument.getType().isInteger(); };
  for (auto [argument, buffer] :
       llvm::zip(llvm::filter_to_vector(function.getArguments(), isBuffer), buffers)) {
    SmallVector<OpOperand *> uses;
    collectUses(argument, uses);
    if (isReadFirst(uses))
      buffer.seed = argument.getArgNumber();
    if (auto samples = function.getArgAttrOfType<DenseI32ArrayAttr>(argument.getArgNumber(),
                                                                    rock::sampleValuesAttrName);
        samples && samples.size() == countElements(buffer.shape))
      buffer.data = buffer.type().encodeAll(llvm::to_vector_of<double>(samples.asArrayRef()));
    for (OpOperand *use : uses) {
      if (!buffer.range && !buffer.type().isFloat())
        buffer.range = suggestIntegers(*use, buffer.type());
      if (combinesInto(*use)) {
        buffer.role = PackageBuffer::Role::Output;
        buffer.seed = argument.getArgNumber();
      }
    }
  }
  return buffers;
}
