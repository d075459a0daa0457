#include "BufferUses.h"

#include "mlir/Rock/RoleOps.h"

using namespace mlir;
using namespace rocmlir;

SmallVector<BufferUse> rocmlir::findBufferUses(Operation *outer) {
  SmallVector<BufferUse> uses;
  outer->walk([&](Operation *op) {
    for (Value operand : op->getOperands()) {
      if (!isa<MemRefType>(operand.getType()))
        continue;
      // Asynchronous products and a ring's readers declare no effects, so that nothing moves them,
      // but they only read.
      BufferUse use{op, operand, true,
                    !isa<rock::TileMmaAsyncOp, rock::TileMmaWaitOp, rock::RingAcquireOp,
                         rock::RingReleaseOp, rock::CopierOp>(op)};
      if (auto effects = dyn_cast<MemoryEffectOpInterface>(op)) {
        use.reads = effects.getEffectOnValue<MemoryEffects::Read>(operand).has_value();
        use.writes = effects.getEffectOnValue<MemoryEffects::Write>(operand).has_value();
      }
      if (use.reads || use.writes)
        uses.push_back(use);
    }
  });
  return uses;
}

SmallVector<Value> rocmlir::findRoots(Value memref,
                                      function_ref<std::optional<int64_t>(Value)> indexOf) {
  while (auto view = memref.getDefiningOp<ViewLikeOpInterface>())
    memref = view.getViewSource();
  auto choice = memref.getDefiningOp<rock::ExtractMultiBufferOp>();
  if (!choice)
    return {memref};
  ValueRange buffers = choice.getBuffers();
  if (std::optional<int64_t> index = indexOf ? indexOf(choice.getIndex()) : std::nullopt)
    buffers = buffers.slice(llvm::mod(*index, buffers.size()), 1);
  SmallVector<Value> roots;
  for (Value buffer : buffers)
    llvm::append_range(roots, findRoots(buffer, indexOf));
  return roots;
}
