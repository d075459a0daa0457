#include "rocmlir/Driver/TargetFlags.h"

#include "mlir/Rock/KernelAttrs.h"
#include "rocmlir/Core/Target.h"
#include "rocmlir/Support/Try.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

using namespace mlir;
using namespace rocmlir;

/// Where the lookups of a kernel's attributes start.
static Operation *findInnermost(func::FuncOp kernel) {
  Operation *product = rock::findRootOp(kernel);
  return product ? product : kernel.getOperation();
}

static SmallVector<Target> findNamedTargets(ModuleOp module) {
  SmallVector<Target> targets;
  // The compiler reports one that does not parse.
  auto add = [&](std::optional<StringRef> name) {
    if (Result<Target> target = parseTarget(name.value_or("").trim()))
      targets.push_back(*target);
  };
  for (func::FuncOp kernel : rock::findKernels(module))
    add(rock::lookupArch(findInnermost(kernel)));
  module.walk([&](Operation *op) {
    if (auto function = dyn_cast<FunctionOpInterface>(op);
        function && isa<gpu::GPUModuleOp>(op->getParentOp()))
      add(rock::lookupArch(op));
    auto binary = dyn_cast<gpu::BinaryOp>(op);
    if (!binary)
      return;
    Attribute target = cast<gpu::ObjectAttr>(binary.getObjects()[0]).getTarget();
    auto amd = dyn_cast<ROCDL::ROCDLTargetAttr>(target);
    add(amd ? amd.getChip() : rock::lookupArch(op));
  });
  return targets;
}

/// A feature that only one of them names may be either way.
static bool agree(const Target &a, const Target &b) {
  return a.chip == b.chip && llvm::none_of(a.features, [&](std::string feature) {
           feature.back() = feature.back() == '+' ? '-' : '+';
           return llvm::is_contained(b.features, feature);
         });
}

Status rocmlir::checkTargets(ModuleOp module, ArrayRef<std::string> targets) {
  SmallVector<Target> named = findNamedTargets(module);
  if (named.empty() || targets.empty())
    return ok();
  for (const std::string &name : targets) {
    Result<Target> target = parseTarget(name);
    ROCMLIR_TRY(target);
    if (llvm::any_of(named, [&](const Target &own) { return agree(own, *target); }))
      return ok();
  }
  return fail("the input is for ", named.front().canonical(), ", but the flags ask for ",
              llvm::join(targets, " or "), "; leave the flag out, or change the input's target");
}

/// Empty if `targets` add nothing to `name`.
static std::string addFeatures(StringRef name, ArrayRef<std::string> targets) {
  Result<Target> own = parseTarget(name.trim());
  for (const std::string &text : targets) {
    Result<Target> asked = parseTarget(text);
    if (!own || !asked || !agree(*own, *asked))
      continue;
    std::string added;
    for (const std::string &feature : asked->features)
      if (!llvm::is_contained(own->features, feature))
        added += ":" + feature;
    return added.empty() ? "" : name.trim().str() + added;
  }
  return "";
}

Status rocmlir::refineTargets(ModuleOp module, ArrayRef<std::string> targets) {
  ROCMLIR_TRY(checkTargets(module, targets));
  module.walk([&](Operation *op) {
    // A finished binary that leaves a feature open runs with either setting.
    if (isa<gpu::BinaryOp>(op))
      return;
    for (NamedAttribute attribute : op->getAttrDictionary())
      if (auto name = dyn_cast<StringAttr>(attribute.getValue());
          name && attribute.getName().strref().ends_with("arch"))
        if (std::string refined = addFeatures(name, targets); !refined.empty())
          op->setAttr(attribute.getName(), StringAttr::get(op->getContext(), refined));
  });
  return ok();
}

Status rocmlir::supplyTarget(ModuleOp module, const TargetFlags &flags) {
  if (!flags.arch.empty())
    ROCMLIR_TRY(refineTargets(module, flags.arch));
  Builder builder(module.getContext());
  for (func::FuncOp kernel : rock::findKernels(module)) {
    Operation *innermost = findInnermost(kernel);
    if (!flags.arch.empty() && !rock::lookupArch(innermost))
      kernel->setAttr(rock::archAttrName, builder.getStringAttr(flags.arch));
    auto supply = [&](int64_t asked, std::optional<int64_t> own, StringRef attribute,
                      const char *what) -> Status {
      if (asked && own && *own != asked)
        return fail("the input is for ", *own, " ", what, ", but the flags ask for ", asked);
      if (asked && !own)
        kernel->setAttr(attribute, builder.getI64IntegerAttr(asked));
      return ok();
    };
    ROCMLIR_TRY(supply(flags.computeUnits, rock::lookupNumCU(innermost), rock::numCUAttrName,
                       "compute units"));
    ROCMLIR_TRY(supply(flags.chiplets, rock::lookupNumChiplets(innermost),
                       rock::numChipletsAttrName, "chiplets"));
  }
  return ok();
}
