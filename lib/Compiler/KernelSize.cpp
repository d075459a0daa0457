#include "KernelSize.h"

#include "llvm/Support/ProgramStack.h"

using namespace mlir;

static int64_t countOps(Operation *root) {
  int64_t count = 0;
  root->walk([&](Operation *) { ++count; });
  return count;
}

LogicalResult rocmlir::checkKernelSize(func::FuncOp kernel) {
  constexpr int64_t mostOps = 1 << 16;
  if (int64_t count = countOps(kernel); count > mostOps)
    return emitError(kernel.getLoc())
           << "the kernel has " << count << " ops, and the limit is " << mostOps;
  return success();
}

LogicalResult rocmlir::runWithStackFor(Operation *root, function_ref<LogicalResult()> step) {
  // An op takes about 1 KiB, and may become several. Only the pages that are reached cost memory.
  constexpr int64_t fewOps = 512, bytesPerOp = 8 << 10, spareBytes = 8 << 20, mostBytes = 1 << 30;
  int64_t count = countOps(root);
  if (count <= fewOps)
    return step();
  LogicalResult result = failure();
  llvm::runOnNewStack(std::min(spareBytes + count * bytesPerOp, mostBytes),
                      [&] { result = step(); });
  return result;
}
