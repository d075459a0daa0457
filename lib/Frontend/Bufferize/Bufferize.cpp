// Gives every tensor a buffer of its own, written once, so no analysis of aliases is needed. The
// compiler keeps such intermediates in registers; only arguments are real memory.

#include "rocmlir/Frontend/Bufferize.h"

#include "mlir/Rock/KernelAttrs.h"
#include "rocmlir/Frontend/BufferBuilder.h"
#include "rocmlir/Frontend/RunTimeSizes.h"

#include "mlir/Rock/GraphOps.h"
#include "mlir/Rock/GridwiseOps.h"
#include "mlir/Rock/TransformBuilder.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace rocmlir;

namespace {

bool isTensor(Type type) { return isa<TensorType>(type); }
bool isBuffer(Type type) { return isa<TensorType, BaseMemRefType>(type); }

bool touchesTensors(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), isTensor) ||
         llvm::any_of(op->getResultTypes(), isTensor);
}

/// The compiler's own levels use tensors again, for values in registers.
bool isPastBuffers(func::FuncOp function) {
  return !function.getOps<rock::OutputOp>().empty() || function->hasAttr(rock::planAttrName);
}

Type toMemRef(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? MemRefType::get(tensor.getShape(), tensor.getElementType()) : type;
}

/// Whether `function` returns buffers and nothing else, so that they can become arguments.
bool returnsBuffers(func::FuncOp function) {
  return function && !function.isExternal() && function.getNumResults() > 0 &&
         llvm::all_of(function.getResultTypes(), isBuffer);
}

bool isUninitialized(Value tensor) {
  if (auto view = tensor.getDefiningOp<rock::TransformOp>())
    return isUninitialized(view.getInput());
  auto allocation = tensor.getDefiningOp<bufferization::AllocTensorOp>();
  return (allocation && !allocation.getCopy()) || tensor.getDefiningOp<tensor::EmptyOp>();
}

class FunctionBufferizer {
public:
  FunctionBufferizer(func::FuncOp function, const DenseSet<Operation *> &gainsArguments)
      : function(function), gainsArguments(gainsArguments),
        builder(function.getLoc(), function.getContext()) {}

  LogicalResult run();

private:
  LogicalResult rewrite(Operation *op);
  LogicalResult rewriteRockOp(Operation *op, ArrayRef<OpOperand *> destinations, bool accumulates);
  LogicalResult rewriteLinalg(linalg::LinalgOp op);
  LogicalResult rewriteElementwise(Operation *op);
  LogicalResult rewriteCall(func::CallOp call);
  LogicalResult rewriteReturn(func::ReturnOp op);
  Value rewriteValue(Operation *op);
  Value rewriteConstant(arith::ConstantOp op);
  Value rewriteSlice(tensor::ExtractSliceOp op);
  Value rewritePad(tensor::PadOp op);

  Value allocFor(Value like) { return builder.alloc(getShape(like), getElementType(like)); }
  Value bufferOf(Value value);
  Value newDestination(Value tensor, bool keepsContents);
  void cloneWithoutResults(Operation *op, ArrayRef<OpOperand *> destinations, ValueRange written);

  func::FuncOp function;
  const DenseSet<Operation *> &gainsArguments;
  BufferBuilder builder;
  IRMapping buffers;
  SmallVector<Value> outputs;
};

Value FunctionBufferizer::bufferOf(Value value) {
  return isUninitialized(value) ? newDestination(value, false) : buffers.lookupOrDefault(value);
}

/// A buffer that nothing else refers to. An empty tensor keeps the views it is written through.
Value FunctionBufferizer::newDestination(Value tensor, bool keepsContents) {
  bool empty = isUninitialized(tensor);
  if (auto view = tensor.getDefiningOp<rock::TransformOp>(); view && empty)
    return rock::TransformOp::create(builder, newDestination(view.getInput(), false),
                                     view.getTransform());
  Value buffer = allocFor(tensor);
  if (keepsContents && !empty)
    memref::CopyOp::create(builder, bufferOf(tensor), buffer);
  return buffer;
}

void FunctionBufferizer::cloneWithoutResults(Operation *op, ArrayRef<OpOperand *> destinations,
                                             ValueRange written) {
  OperationState state(op->getLoc(), op->getName());
  for (OpOperand &operand : op->getOpOperands()) {
    const auto *place = llvm::find(destinations, &operand);
    state.addOperands(place == destinations.end() ? bufferOf(operand.get())
                                                  : written[place - destinations.begin()]);
  }
  state.addAttributes(op->getAttrs());
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  builder.create(state);
  buffers.map(op->getResults(), written);
}

LogicalResult FunctionBufferizer::rewriteRockOp(Operation *op, ArrayRef<OpOperand *> destinations,
                                                bool accumulates) {
  SmallVector<Value> written;
  for (OpOperand *destination : destinations)
    written.push_back(newDestination(destination->get(), accumulates));
  cloneWithoutResults(op, destinations, written);
  return success();
}

LogicalResult FunctionBufferizer::rewriteLinalg(linalg::LinalgOp op) {
  SmallVector<OpOperand *> destinations;
  SmallVector<Value> written;
  for (OpOperand &init : op.getDpsInitsMutable()) {
    destinations.push_back(&init);
    written.push_back(newDestination(init.get(), op.payloadUsesValueFromOperand(&init)));
  }
  cloneWithoutResults(op, destinations, written);
  return success();
}

LogicalResult FunctionBufferizer::rewriteElementwise(Operation *op) {
  Value result = op->getResult(0);
  SmallVector<Value> tensors, inputs;
  for (Value operand : op->getOperands()) {
    if (!isTensor(operand.getType()))
      continue;
    tensors.push_back(operand);
    inputs.push_back(bufferOf(operand));
  }
  buffers.map(result, builder.mapToNew(inputs, getElementType(result), [&](ValueRange elements) {
    IRMapping scalars;
    scalars.map(tensors, elements);
    Value scalar = builder.clone(*op, scalars)->getResult(0);
    scalar.setType(getElementType(result));
    return scalar;
  }));
  return success();
}

LogicalResult FunctionBufferizer::rewriteCall(func::CallOp call) {
  auto operands = llvm::map_to_vector(call.getOperands(), [&](Value v) { return bufferOf(v); });
  Operation *callee = SymbolTable::lookupNearestSymbolFrom(call, call.getCalleeAttr());
  bool appends = gainsArguments.contains(callee);
  if (!appends && llvm::any_of(call.getResultTypes(), isTensor))
    return call.emitOpError("returns tensors that cannot become arguments of its callee");
  if (appends)
    for (Value result : call.getResults())
      operands.push_back(allocFor(result));
  auto rewritten =
      func::CallOp::create(builder, call.getCallee(),
                           appends ? TypeRange() : TypeRange(call.getResultTypes()), operands);
  buffers.map(call.getResults(), appends ? ValueRange(operands).take_back(call.getNumResults())
                                         : rewritten.getResults());
  return success();
}

LogicalResult FunctionBufferizer::rewriteReturn(func::ReturnOp op) {
  if (outputs.empty())
    return op.emitOpError("mixes tensors with other results");
  for (auto [value, output] : llvm::zip(op.getOperands(), outputs)) {
    Value buffer = bufferOf(value);
    // Writing in place also keeps what a callee leaves unwritten, such as the gaps of a stride.
    if (buffer.getDefiningOp<memref::AllocOp>() && buffer.getType() == output.getType() &&
        llvm::count(op.getOperands(), value) == 1 && buffer.hasOneUse()) {
      buffer.replaceAllUsesWith(output);
      buffers.map(buffer, output);
      continue;
    }
    memref::CopyOp::create(builder, buffers.lookupOrDefault(buffer), output);
  }
  func::ReturnOp::create(builder);
  return success();
}

Value FunctionBufferizer::rewriteConstant(arith::ConstantOp op) {
  if (auto splat = dyn_cast<SplatElementsAttr>(op.getValue())) {
    Value buffer = allocFor(op);
    builder.map({}, buffer, [&](ValueRange) {
      return arith::ConstantOp::create(builder, splat.getSplatValue<TypedAttr>());
    });
    return buffer;
  }
  auto type = cast<MemRefType>(toMemRef(op.getType()));
  OpBuilder detached(op.getContext());
  auto global = memref::GlobalOp::create(detached, op.getLoc(), "constant",
                                         builder.getStringAttr("private"), type, op.getValue(),
                                         /*constant=*/true, /*alignment=*/nullptr);
  StringAttr name = SymbolTable(function->getParentOp()).insert(global, function->getIterator());
  return memref::GetGlobalOp::create(builder, type, name);
}

Value FunctionBufferizer::rewriteSlice(tensor::ExtractSliceOp op) {
  if (op->getNumOperands() > 1)
    return nullptr;
  for (auto [step, size, extent] :
       llvm::zip(op.getStaticStrides(), op.getStaticSizes(), getShape(op.getSource())))
    if (step < 1 || size < 1 || size - 1 > (extent - 1) / step)
      return nullptr;
  Value slice = rock::sliceView(builder, op.getLoc(), bufferOf(op.getSource()),
                                op.getStaticOffsets(), op.getStaticSizes(), op.getStaticStrides());
  return builder.reshape(slice, getShape(op));
}

Value FunctionBufferizer::rewritePad(tensor::PadOp op) {
  Value padding = op.getConstantPaddingValue();
  auto isNegative = [](int64_t count) { return count < 0; };
  if (!padding || !(matchPattern(padding, m_PosZeroFloat()) || matchPattern(padding, m_Zero())) ||
      llvm::any_of(op.getStaticLow(), isNegative) || llvm::any_of(op.getStaticHigh(), isNegative))
    return nullptr;
  return rock::padView(builder, op.getLoc(), bufferOf(op.getSource()), op.getStaticLow(),
                       op.getStaticHigh());
}

/// The buffer for an op that only names or arranges data, or null.
Value FunctionBufferizer::rewriteValue(Operation *op) {
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](rock::TransformOp view) {
        return rock::TransformOp::create(builder, bufferOf(view.getInput()), view.getTransform());
      })
      .Case([&](rock::GatherOp view) {
        return rock::GatherOp::create(builder, bufferOf(view.getSource()),
                                      bufferOf(view.getIndices()), view.getAxisIndex());
      })
      .Case([&](rock::RowGroupsOp groups) {
        return rock::RowGroupsOp::create(builder, bufferOf(groups.getSizes()), getShape(groups)[0]);
      })
      .Case([&](rock::TensorUntransformCastOp cast) {
        // The lowest buffer of that type, under the views that were written through.
        Value buffer = bufferOf(cast.getWritten()), found;
        for (rock::TransformOp view;; buffer = view.getInput()) {
          if (buffer.getType() == toMemRef(cast.getType()))
            found = buffer;
          if (!(view = buffer.getDefiningOp<rock::TransformOp>()))
            return found;
        }
      })
      .Case<tensor::ExpandShapeOp, tensor::CollapseShapeOp, tensor::CastOp>([&](auto) {
        return builder.reshape(bufferOf(op->getOperand(0)), getShape(op->getResult(0)));
      })
      .Case([&](tensor::ExtractSliceOp slice) { return rewriteSlice(slice); })
      .Case([&](tensor::PadOp pad) { return rewritePad(pad); })
      .Case([&](arith::ConstantOp constant) { return rewriteConstant(constant); })
      .Case([&](bufferization::AllocTensorOp copy) { return bufferOf(copy.getCopy()); })
      .Case<bufferization::ToTensorOp, bufferization::ToBufferOp>([&](auto) {
        Value buffer = bufferOf(op->getOperand(0));
        return buffer.getType() == toMemRef(op->getResult(0).getType()) ? buffer : nullptr;
      })
      .Default([](Operation *) { return nullptr; });
}

LogicalResult FunctionBufferizer::rewrite(Operation *op) {
  for (Type type : op->getResultTypes())
    if (isBuffer(type) && !cast<ShapedType>(type).hasStaticShape())
      return op->emitOpError("has a dynamic shape; every shape must be static");
  if (op->getNumResults() == 1 && isUninitialized(op->getResult(0)))
    return success();

  auto accumulates = [](auto op) { return op.getStoreMethod() != rock::StoreMethod::Set; };
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](rock::GemmOp gemm) {
        return rewriteRockOp(op, &gemm.getCMutable(), accumulates(gemm));
      })
      .Case([&](rock::ConvOp conv) { return rewriteRockOp(op, &conv.getOutputMutable(), false); })
      .Case([&](rock::ConvBwdDataOp conv) {
        return rewriteRockOp(op, &conv.getInputMutable(), conv.getUsesV4R1() == true);
      })
      .Case([&](rock::GemmElementwiseGemmOp gemms) {
        return rewriteRockOp(op, &gemms.getOutMutable(), accumulates(gemms));
      })
      .Case([&](rock::AttentionOp attention) {
        SmallVector<OpOperand *> destinations{&attention.getOutMutable()};
        if (attention.getLse())
          destinations.push_back(&attention.getLseMutable()[0]);
        return rewriteRockOp(op, destinations, false);
      })
      .Case(
          [&](rock::ReduceOp reduce) { return rewriteRockOp(op, &reduce.getOutMutable(), false); })
      .Case([&](linalg::LinalgOp linalgOp) { return rewriteLinalg(linalgOp); })
      .Case([&](func::CallOp call) { return rewriteCall(call); })
      .Case([&](func::ReturnOp returned) { return rewriteReturn(returned); })
      .Default([&](Operation *) -> LogicalResult {
        if (OpTrait::hasElementwiseMappableTraits(op) && op->getNumResults() == 1)
          return rewriteElementwise(op);
        Value buffer = rewriteValue(op);
        if (!buffer)
          return op->emitOpError("on tensors is not supported in this form");
        buffers.map(op->getResult(0), buffer);
        return success();
      });
}

LogicalResult FunctionBufferizer::run() {
  SmallVector<Operation *> pending;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto call = dyn_cast<func::CallOp>(op);
    Operation *target = call ? SymbolTable::lookupNearestSymbolFrom(op, call.getCalleeAttr())
                        : isa<func::ReturnOp>(op) ? function
                                                  : nullptr;
    if (touchesTensors(op) || gainsArguments.contains(target))
      pending.push_back(op);
  });
  if (pending.empty() && llvm::none_of(function.getArgumentTypes(), isTensor))
    return success();
  for (Type type : llvm::concat<const Type>(function.getArgumentTypes(), function.getResultTypes()))
    if (isBuffer(type) && !cast<ShapedType>(type).hasStaticShape())
      return function.emitOpError("has the dynamic type ")
             << type << "; every shape must be static";

  function.getContext()->loadDialect<rock::RockDialect, linalg::LinalgDialect>();
  // Until they are rewritten, ops see each argument through a cast to its old type.
  SmallVector<Operation *> casts;
  builder.setInsertionPointToStart(&function.front());
  for (BlockArgument argument : function.getArguments()) {
    if (!isTensor(argument.getType()))
      continue;
    casts.push_back(UnrealizedConversionCastOp::create(builder, argument.getType(), argument));
    argument.replaceAllUsesExcept(casts.back()->getResult(0), casts.back());
    argument.setType(toMemRef(argument.getType()));
    buffers.map(casts.back()->getResult(0), argument);
  }
  function.setType(
      builder.getFunctionType(function.front().getArgumentTypes(), function.getResultTypes()));
  if (gainsArguments.contains(function)) {
    for (auto [number, type] : llvm::enumerate(function.getResultTypes())) {
      (void)function.insertArgument(function.getNumArguments(), toMemRef(type),
                                    function.getResultAttrDict(number), function.getLoc());
      outputs.push_back(function.getArguments().back());
    }
    (void)function.eraseResults(BitVector(outputs.size(), true));
  }

  for (Operation *op : pending) {
    builder.setInsertionPoint(op);
    builder.setLoc(op->getLoc());
    if (failed(rewrite(op)))
      return failure();
    for (Value result : op->getResults())
      if (!isTensor(result.getType()))
        result.replaceAllUsesWith(buffers.lookup(result));
  }
  for (Operation *op : llvm::reverse(pending))
    op->erase();
  for (Operation *cast : casts)
    cast->erase();
  function.walk([](memref::AllocOp allocation) {
    if (allocation.use_empty())
      allocation.erase();
  });
  return success();
}

} // namespace

LogicalResult rocmlir::bufferize(ModuleOp module) {
  if (failed(closeShapes(module)))
    return failure();
  SmallVector<func::FuncOp> functions;
  DenseSet<Operation *> gainsArguments;
  module.walk([&](func::FuncOp function) {
    if (!function.isExternal() && !isPastBuffers(function))
      functions.push_back(function);
    if (returnsBuffers(function))
      gainsArguments.insert(function);
  });
  for (func::FuncOp function : functions)
    if (failed(FunctionBufferizer(function, gainsArguments).run()))
      return failure();
  return success();
}
