#include "BoundedFunctions.h"

#include "Lowering.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace rocmlir;
using namespace rocmlir::host;

namespace {

bool holdsFloats(Type type) { return isa<FloatType>(getElementTypeOrSelf(type)); }

bool touchesFloats(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), holdsFloats) ||
         llvm::any_of(op->getResultTypes(), holdsFloats);
}

bool isScalarArithmetic(Operation *op) {
  return isa_and_present<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
         !isa<arith::SelectOp>(op) && op->getNumResults() == 1 &&
         !isa<ShapedType>(op->getResult(0).getType());
}

/// Whether `op` does the same to elements of any type.
bool onlyMoves(Operation *op, ArrayRef<func::FuncOp> copies) {
  if (auto call = dyn_cast<func::CallOp>(op))
    return llvm::any_of(copies, [&](func::FuncOp f) { return f.getName() == call.getCallee(); });
  return isa_and_present<scf::SCFDialect, cf::ControlFlowDialect>(op->getDialect()) ||
         isa<func::ReturnOp, arith::SelectOp, memref::AllocOp, memref::AllocaOp, memref::DeallocOp,
             memref::LoadOp, memref::StoreOp, memref::CopyOp, memref::SubViewOp, memref::CastOp,
             memref::ExpandShapeOp, memref::CollapseShapeOp, memref::ReinterpretCastOp,
             memref::DimOp>(op);
}

bool decides(Operation *op) {
  using enum arith::CmpFPredicate;
  if (auto comparison = dyn_cast<arith::CmpFOp>(op))
    return llvm::is_contained({OGT, OGE, OLT, OLE, UGT, UGE, ULT, ULE}, comparison.getPredicate());
  return isa<arith::FPToSIOp, arith::FPToUIOp>(op);
}

Type toBounded(Type type) {
  Type packed = BoundedArithmetic::getPackedType(type.getContext());
  if (auto memref = dyn_cast<BaseMemRefType>(type); memref && holdsFloats(type))
    return memref.cloneWith(std::nullopt, packed);
  return isa<FloatType>(type) ? packed : type;
}

/// An op of arithmetic, with the types that it had.
struct Step {
  Operation *op;
  SmallVector<Type> operandTypes;
  Type resultType;
};

class StepRewriter {
public:
  StepRewriter(const Step &step, const RoundingModel &model, Value lean)
      : step(step), op(step.op), b(op->getLoc(), op), numbers(b, model), lean(lean) {
    for (auto [operand, type] : llvm::zip(op->getOperands(), step.operandTypes))
      if (isa<FloatType>(type))
        operands.push_back(numbers.unpack(operand));
  }

  Value rewrite() {
    Type type = step.resultType;
    auto values = llvm::map_to_vector(operands, [](Bounded x) { return x.value; });
    if (isa<memref::GetGlobalOp>(op))
      return b.mapToNew(repeatWith({}, type), BoundedArithmetic::getPackedType(b.getContext()),
                        [&](ValueRange x) { return numbers.pack(numbers.exactly(x[0])); });
    if (isa<arith::ExtFOp, arith::TruncFOp>(op))
      return numbers.pack(numbers.convert(operands[0], step.operandTypes[0], type));
    if (decides(op))
      values[0] = leanOnFirst();
    if (!isa<arith::BitcastOp>(op) && !isa<FloatType>(type))
      return repeatWith(values, type);
    if (op->hasTrait<OpTrait::SameOperandsAndResultType>() ||
        isa<arith::SIToFPOp, arith::UIToFPOp, math::FPowIOp>(op))
      return numbers.pack(numbers.compute(
          op, operands, type, [&](ValueRange x) { return repeatWith(x, b.getF64Type()); }));

    // Constants, and ops that depend on their types' bits.
    for (auto [value, own] :
         llvm::zip(values, llvm::make_filter_range(step.operandTypes, llvm::IsaPred<FloatType>)))
      value = b.convert(value, own);
    Value result = repeatWith(values, type);
    return isa<FloatType>(type) ? numbers.pack(numbers.exactly(result)) : result;
  }

private:
  /// The op again, with `floats` for its float operands.
  Value repeatWith(ValueRange floats, Type resultType) {
    Operation *copy = b.clone(*op);
    auto next = floats.begin();
    for (auto [operand, type] : llvm::zip(copy->getOpOperands(), step.operandTypes))
      if (isa<FloatType>(type))
        operand.set(*next++);
    copy->getResult(0).setType(resultType);
    return copy->getResult(0);
  }

  Value leanOnFirst() {
    Value value = operands[0].value;
    for (Bounded operand : operands)
      value =
          arith::AddFOp::create(b, value, arith::MulFOp::create(b, lean, numbers.errorOf(operand)));
    if (isa<arith::CmpFOp>(op))
      return value;
    // A conversion of a number outside the integer's range has no defined result.
    bool isSigned = isa<arith::FPToSIOp>(op);
    double limit = std::ldexp(1, int(step.resultType.getIntOrFloatBitWidth()) - isSigned);
    value = arith::MaxNumFOp::create(b, value, b.constant(value.getType(), isSigned ? -limit : 0));
    return arith::MinNumFOp::create(b, value,
                                    b.constant(value.getType(), std::nextafter(limit, 0)));
  }

  const Step &step;
  Operation *op;
  BufferBuilder b;
  BoundedArithmetic numbers;
  Value lean;
  SmallVector<Bounded> operands;
};

void rewrite(func::FuncOp function, ArrayRef<func::FuncOp> copies, const RoundingModel &model) {
  MLIRContext *context = function.getContext();
  Value lean = function.front().addArgument(Float64Type::get(context), function.getLoc());
  SmallVector<Step> steps;
  SmallVector<Value> values;
  function.walk([&](Operation *op) {
    if (touchesFloats(op) && !onlyMoves(op, copies))
      steps.push_back({op, llvm::to_vector(op->getOperandTypes()), op->getResult(0).getType()});
    if (isa<func::CallOp>(op) && onlyMoves(op, copies))
      op->insertOperands(op->getNumOperands(), lean);
    llvm::append_range(values, op->getResults());
    for (Region &region : op->getRegions())
      for (Block &block : region)
        llvm::append_range(values, block.getArguments());
  });
  for (Value value : values)
    if (value != lean)
      value.setType(toBounded(value.getType()));
  for (const Step &step : steps) {
    step.op->getResult(0).replaceAllUsesWith(StepRewriter(step, model, lean).rewrite());
    step.op->erase();
  }
  function.removeArgAttrsAttr();
  function.setType(FunctionType::get(context, function.front().getArgumentTypes(),
                                     llvm::map_to_vector(function.getResultTypes(), toBounded)));
}

/// Narrower values are multiplied in bf16.
Type findWeightType(func::FuncOp function) {
  Builder builder(function.getContext());
  Type coarsest = builder.getF32Type();
  for (Type argument : llvm::make_filter_range(function.getArgumentTypes(), holdsFloats)) {
    Type type = getElementTypeOrSelf(argument);
    if (type.getIntOrFloatBitWidth() < 16)
      type = builder.getBF16Type();
    if (getRoundoff(type) > getRoundoff(coarsest))
      coarsest = type;
  }
  return coarsest;
}

LogicalResult lowerToLoops(func::FuncOp function) {
  lowerComputeOps(function);
  PassManager pm(function.getContext(), function.getOperationName());
  pm.addPass(createConvertLinalgToLoopsPass());
  pm.addPass(createLowerAffinePass());
  return success(succeeded(lowerViews(function)) && succeeded(pm.run(function)));
}

} // namespace

std::optional<BoundedFunction> host::makeBounded(ArrayRef<func::FuncOp> copies,
                                                 bool hasRandomData) {
  // A wrapper and its kernel are two functions.
  BoundedFunction bounded{copies.front(),
                          {.hasRandomTerms = hasRandomData,
                           .narrowingsCancel = hasRandomData && copies.size() <= 2,
                           .weightType = findWeightType(copies.front())}};
  auto inspect = [&](Operation *op) {
    bounded.hasDecisions |= decides(op);
    bounded.model.mayHaveSoftmax |= isa<math::ExpOp>(op);
    if (!touchesFloats(op) || isScalarArithmetic(op) || isa<memref::GetGlobalOp>(op) ||
        onlyMoves(op, copies))
      return WalkResult::advance();
    emitWarning(op->getLoc()) << "rounding cannot be followed through " << op->getName()
                              << ", so fixed thresholds judge the results";
    return WalkResult::interrupt();
  };
  if (llvm::any_of(copies, [&](func::FuncOp function) {
        return failed(lowerToLoops(function)) || function.walk(inspect).wasInterrupted();
      }))
    return std::nullopt;
  for (func::FuncOp function : copies)
    rewrite(function, copies, bounded.model);
  return bounded;
}
