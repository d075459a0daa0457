#include "KernelInfo.h"

using namespace mlir;
using namespace rocmlir;

FailureOr<Target> rocmlir::getTarget(Operation *op) {
  std::optional<StringRef> arch = rock::lookupArch(op);
  if (!arch)
    return emitError(op->getLoc(), "the kernel has no target: give it rock.arch, or pass -arch");
  Result<Target> target = parseTarget(*arch);
  if (!target)
    return emitError(op->getLoc(), target.message());
  return *target;
}

FailureOr<int64_t> rocmlir::getBlockSize(Operation *function) {
  constexpr int64_t limit = 1024;
  auto size = function->getAttrOfType<IntegerAttr>(blockSizeAttrName);
  if (!size || size.getValue().isZero() || size.getValue().ugt(limit))
    return emitError(function->getLoc()) << "the function needs a block_size from 1 to " << limit;
  return size.getValue().getSExtValue();
}

std::string rocmlir::spell(Type type) {
  std::string text;
  llvm::raw_string_ostream(text) << type;
  return text;
}
