// What a kernel does while the one before it still runs.

#include "RoleEmitter.h"

#include "lib/Compiler/Common/BufferUses.h"
#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Views.h"

using namespace mlir;
using namespace rocmlir;
using arith::CmpIPredicate;

/// The launch may overlap the kernel before, since nothing is touched until that has finished.
/// Under an ordinary launch both instructions do nothing.
void RoleEmitter::awaitKernelBefore() {
  emitPtx("griddepcontrol.wait;");
  emitPtx("griddepcontrol.launch_dependents;");
}

bool RoleEmitter::isMarked(Value buffer, StringRef name) {
  auto argument = dyn_cast<BlockArgument>(buffer);
  auto attrs = module->getAttrOfType<ArrayAttr>(argumentsAttrName);
  if (!argument || !isa<gpu::GPUFuncOp>(argument.getOwner()->getParentOp()) || !attrs ||
      argument.getArgNumber() >= attrs.size() || !isa<MemRefType>(buffer.getType()))
    return false;
  auto own = dyn_cast<DictionaryAttr>(attrs[argument.getArgNumber()]);
  return own && own.contains(name);
}

bool RoleEmitter::readsOnlyConstants(Region &wave) {
  for (Operation &op : wave.front())
    for (const BufferUse &use : findBufferUses(&op))
      if (!rock::isLds(use.memref.getType()) &&
          (use.writes || !isMarked(use.memref, rock::constantAttrName)))
        return false;
  return true;
}

/// The first workgroups share out the marked arguments. L2 always holds the newest data, so this is
/// harmless even if the kernel before is still writing them.
void RoleEmitter::prefetch(gpu::GPUFuncOp kernel) {
  SmallVector<Value> marked;
  for (Value argument : kernel.getArguments())
    if (isMarked(argument, prefetchedAttrName))
      marked.push_back(argument);
  if (marked.empty() && tensorMaps.empty())
    return;
  OpBuilder::InsertionGuard guard(builder);
  // Thread 0 may be busy with the signals.
  Value isLast = arith::CmpIOp::create(builder, CmpIPredicate::eq, getThread(), i32(threads - 1));
  builder.setInsertionPointToStart(scf::IfOp::create(builder, isLast).thenBlock());
  for (LLVM::GlobalOp map : llvm::make_second_range(tensorMaps))
    emitPtx("prefetch.tensormap [$0];", {}, addressOf(map));

  Type type = builder.getI32Type();
  Value workgroup =
      convertElements(builder, gpu::BlockIdOp::create(builder, gpu::Dimension::x), type);
  Value sharers = arith::MinUIOp::create(
      builder, convertElements(builder, gpu::GridDimOp::create(builder, gpu::Dimension::x), type),
      i32(chip.computeUnits));
  // The copier's own boxes queue behind these bytes.
  constexpr int64_t mostBytes = 128 << 10;
  for (Value memory : marked) {
    auto lineBytes = int64_t(chip.costs.lineBytes);
    int64_t lines = std::min<int64_t>(rock::getSizeInBytes(cast<ShapedType>(memory.getType())),
                                      int64_t(chip.costs.l2Size)) /
                    lineBytes;
    auto startOf = [&](Value number) -> Value {
      Value before = arith::MulIOp::create(
          builder, arith::MinUIOp::create(builder, number, sharers), i32(lines));
      return arith::MulIOp::create(builder, arith::DivUIOp::create(builder, before, sharers),
                                   i32(lineBytes));
    };
    Value start = startOf(workgroup),
          end = startOf(arith::AddIOp::create(builder, workgroup, i32(1)));
    // A buffer that is read element by element need not be aligned.
    emitPtx("{ .reg .pred p; .reg .b64 a; and.b64 a, $0, -16; setp.ne.b32 p, $1, 0; @p "
            "cp.async.bulk.prefetch.L2.global [a], $1; }",
            {},
            {globalPointer(memory, start, i32(0), 0),
             arith::MinUIOp::create(builder, arith::SubIOp::create(builder, end, start),
                                    i32(mostBytes))});
  }
}
