#include "lib/Compiler/Common/BufferUses.h"

#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Steps.h"

using namespace mlir;
using namespace rocmlir;

namespace {
struct Allocation {
  rock::AllocOp op;
  int64_t bytes, offset = 0;
  /// The top-level ops of the function that first and last use it; a loop counts as one.
  int first = INT_MAX, last = 0;
};
} // namespace

LogicalResult rocmlir::allocateLds(func::FuncOp function) {
  llvm::MapVector<Value, Allocation> allocations;
  function.walk([&](rock::AllocOp op) {
    if (rock::isLds(op.getType()))
      allocations[op] = {op, rock::getSizeInBytes(op.getType())};
  });
  if (allocations.empty())
    return success();
  FailureOr<Target> target = getTarget(function);
  if (failed(target))
    return failure();
  for (auto [time, op] : llvm::enumerate(function.front()))
    for (const BufferUse &use : findBufferUses(&op))
      for (Value root : findRoots(use.memref))
        if (auto *found = allocations.find(root); found != allocations.end()) {
          found->second.first = std::min<int>(found->second.first, time);
          found->second.last = time;
        }

  // First fit, largest first.
  SmallVector<Allocation> sorted(llvm::make_second_range(allocations));
  llvm::sort(sorted, [](const Allocation &a, const Allocation &b) {
    return std::tie(b.bytes, a.first) < std::tie(a.bytes, b.first);
  });
  int64_t total = 0;
  for (Allocation &next : sorted) {
    int64_t alignment = std::clamp<int64_t>(powerOfTwoPart(next.bytes), 16, 1024);
    auto collides = [&](const Allocation &placed) {
      return placed.first <= next.last && next.first <= placed.last &&
             placed.offset < next.offset + next.bytes && next.offset < placed.offset + placed.bytes;
    };
    for (Allocation *other; (other = std::find_if(sorted.begin(), &next, collides)) != &next;)
      next.offset = llvm::alignTo(other->offset + other->bytes, alignment);
    next.op.setOffset(next.offset);
    total = std::max(total, next.offset + next.bytes);
  }
  if (total > target->chip->ldsBytes)
    return emitError(function.getLoc())
           << "the kernel is not applicable: it needs " << total << " bytes of LDS, and "
           << target->chip->name << " has " << target->chip->ldsBytes;
  function->setAttr(ldsBytesAttrName, Builder(function).getI32IntegerAttr(total));
  return success();
}
