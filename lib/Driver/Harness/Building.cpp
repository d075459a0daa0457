// Small pieces of host code that several rewrites build, and the one analysis that they need.

#include "Lowering.h"

#include "mlir/Rock/GraphOps.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace rocmlir;

void host::forEachIndex(BufferBuilder &builder, ArrayRef<int64_t> shape,
                        function_ref<void(ValueRange)> body) {
  Value zero = builder.index(0), one = builder.index(1);
  OpBuilder::InsertionGuard guard(builder);
  SmallVector<Value> indices;
  for (int64_t extent : shape) {
    auto loop = scf::ForOp::create(builder, zero, builder.index(extent), one);
    builder.setInsertionPointToStart(loop.getBody());
    indices.push_back(loop.getInductionVar());
  }
  body(indices);
}

Value host::callLibrary(BufferBuilder &builder, StringRef name, Type result, ValueRange arguments) {
  auto module = builder.getInsertionBlock()->getParentOp()->getParentOfType<ModuleOp>();
  auto function = module.lookupSymbol<func::FuncOp>(name);
  if (!function) {
    OpBuilder atEnd = OpBuilder::atBlockEnd(module.getBody());
    FunctionType type =
        builder.getFunctionType(arguments.getTypes(), result ? TypeRange(result) : TypeRange());
    function = func::FuncOp::create(atEnd, builder.getLoc(), name, type);
    function.setPrivate();
  }
  auto call = func::CallOp::create(builder, function, arguments);
  return result ? call.getResult(0) : Value();
}

/// Whether `test` holds for any use of `buffer` by something other than a view or a defined
/// function.
static bool anyAccess(Value buffer, function_ref<bool(OpOperand &)> test, DenseSet<Value> &seen) {
  if (!seen.insert(buffer).second)
    return false;
  return llvm::any_of(buffer.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (auto view = dyn_cast<ViewLikeOpInterface>(user))
      return !isa<rock::GatherOp>(user) && anyAccess(view.getViewDest(), test, seen);
    if (auto call = dyn_cast<func::CallOp>(user))
      if (auto callee =
              SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(call, call.getCalleeAttr());
          !callee.isExternal())
        return anyAccess(callee.getArgument(use.getOperandNumber()), test, seen);
    return test(use);
  });
}

bool host::isWritten(Value buffer) {
  auto writes = [](OpOperand &use) {
    return !isa<MemoryEffectOpInterface>(use.getOwner()) ||
           hasEffect<MemoryEffects::Write>(use.getOwner(), use.get());
  };
  DenseSet<Value> seen;
  return anyAccess(buffer, writes, seen);
}

bool host::isRead(Value buffer) {
  auto reads = [](OpOperand &use) {
    if (auto map = dyn_cast<linalg::LinalgOp>(use.getOwner()))
      return map.payloadUsesValueFromOperand(&use);
    return !isa<rock::ReduceOp>(use.getOwner()) &&
           hasEffect<MemoryEffects::Read>(use.getOwner(), use.get());
  };
  DenseSet<Value> seen;
  return anyAccess(buffer, reads, seen);
}
