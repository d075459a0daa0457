#include "mlir/Rock/KernelAttrs.h"

#include "mlir/Rock/Extents.h"
#include "mlir/Rock/GraphOps.h"

#include <map>

using namespace mlir;
using namespace mlir::rock;

static constexpr StringLiteral kernelMarks[] = {kernelAttrName, "kernel"};

bool rock::isKernel(Operation *function) {
  return llvm::any_of(kernelMarks, [&](StringRef mark) { return function->hasAttr(mark); });
}

void rock::unmarkKernel(Operation *function) {
  for (StringRef mark : kernelMarks)
    function->removeAttr(mark);
}

int64_t rock::getLaunchOrder(Operation *function) {
  for (StringRef mark : kernelMarks)
    if (auto order = function->getAttrOfType<IntegerAttr>(mark))
      return clampToInt64(order.getValue());
  return 0;
}

SmallVector<func::FuncOp> rock::findKernels(ModuleOp module) {
  std::multimap<int64_t, func::FuncOp> kernels;
  module.walk([&](func::FuncOp function) {
    if (isKernel(function))
      kernels.emplace(getLaunchOrder(function), function);
  });
  return llvm::to_vector(llvm::make_second_range(kernels));
}

/// The innermost attribute with one of `names` from which `read` gets a value.
template <typename T>
static std::optional<T> lookup(Operation *op, ArrayRef<StringRef> names,
                               std::optional<T> (*read)(Attribute)) {
  for (; op; op = op->getParentOp())
    for (StringRef name : names)
      if (Attribute attribute = op->getAttr(name))
        if (std::optional<T> value = read(attribute))
          return value;
  return std::nullopt;
}

static std::optional<StringRef> readText(Attribute attribute) {
  auto text = dyn_cast<StringAttr>(attribute);
  if (!text || text.empty() || text.getValue().starts_with("##"))
    return std::nullopt;
  return text.getValue();
}

static std::optional<int64_t> readCount(Attribute attribute) {
  if (auto schedule = dyn_cast<ScheduleVersionAttr>(attribute))
    return schedule.getVersion();
  auto count = dyn_cast<IntegerAttr>(attribute);
  if (!count || clampToInt64(count.getValue()) < 1)
    return std::nullopt;
  return clampToInt64(count.getValue());
}

std::optional<StringRef> rock::lookupArch(Operation *op) {
  return lookup(op, {archAttrName, moduleArchAttrName, "arch", "xmodel.arch"}, readText);
}

std::optional<int64_t> rock::lookupNumCU(Operation *op) {
  return lookup(op, {numCUAttrName, "num_cu", "numCU"}, readCount);
}

std::optional<int64_t> rock::lookupNumChiplets(Operation *op) {
  return lookup(op, {numChipletsAttrName, "num_chiplets"}, readCount);
}

std::optional<int64_t> rock::lookupScheduleVersion(Operation *op) {
  return lookup(op, {scheduleVersionAttrName, "schedule_version"}, readCount);
}

std::optional<GemmFeatures> rock::lookupFeatures(Operation *op) {
  return lookup<GemmFeatures>(op, {"features", "rock.features"}, [](Attribute attribute) {
    auto features = dyn_cast<GemmFeaturesAttr>(attribute);
    return features ? std::optional(features.getValue()) : std::nullopt;
  });
}

std::optional<StringRef> rock::lookupPerfConfig(Operation *op) {
  return lookup(op, {perfConfigAttrName, "rock.perf_config"}, readText);
}

bool rock::lookupEnableSplitK(Operation *op) {
  auto readFlag = [](Attribute attribute) -> std::optional<bool> {
    auto flag = dyn_cast<BoolAttr>(attribute);
    return !flag || flag.getValue();
  };
  return lookup<bool>(op, {enableSplitKAttrName, "enable_splitk_for_tuning"}, readFlag)
      .value_or(false);
}

bool rock::isRootOp(Operation *op) {
  return isa<GemmOp, AttentionOp, GemmElementwiseGemmOp, ConvOp, ConvBwdDataOp>(op);
}

SmallVector<Operation *> rock::findRootOps(Operation *function) {
  SmallVector<Operation *> roots;
  function->walk([&](Operation *op) {
    if (isRootOp(op))
      roots.push_back(op);
  });
  return roots;
}

Operation *rock::findRootOp(Operation *function) {
  SmallVector<Operation *> roots = findRootOps(function);
  return roots.empty() ? nullptr : roots.front();
}
