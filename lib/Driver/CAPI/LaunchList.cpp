#include "mlir-c/RocmlirLaunches.h"

#include "rocmlir/Compiler/Compiler.h"
#include "rocmlir/Runtime/Steps.h"

#include "mlir/CAPI/IR.h"

using namespace mlir;
using namespace rocmlir;

namespace {

/// Owns all that the caller's view points to.
struct OwnedList : RocmlirLaunchList {
  OwnedList(Package compiled, Steps chosen)
      : package(std::move(compiled)), steps(std::move(chosen.list)) {
    for (Step step : steps) {
      const Kernel &kernel = package.kernels[step.kernel];
      const auto &arguments = argumentLists.emplace_back(describeArguments(step));
      views.push_back({kernel.name.c_str(), kernel.binary.data(), kernel.binary.size(),
                       uint32_t(kernel.workgroupSize), uint32_t(kernel.dynamicLdsBytes),
                       arguments.data(), arguments.size()});
    }
    launches = views.data();
    launchCount = views.size();
    workspaceBytes = package.arenaBytes + chosen.workspaceBytes;
    scalarCount = package.scalars.size();
  }

  std::vector<RocmlirArgument> describeArguments(Step step) const {
    std::vector<RocmlirArgument> described;
    const PackageLaunch &launch = package.launches[step.launch];
    auto buffer = launch.buffers.begin(), scalar = launch.scalars.begin();
    for (const KernelArgument &argument : package.kernels[step.kernel].arguments) {
      auto add = [&](RocmlirArgumentKind kind, int64_t index) {
        described.push_back({kind, size_t(index), size_t(argument.bytes), argument.prefill.data(),
                             argument.prefill.size()});
      };
      if (argument.isScalar)
        add(RocmlirArgumentScalar, *scalar++);
      else if (argument.isWorkspace)
        add(RocmlirArgumentWorkspace, package.arenaBytes);
      else if (package.buffers[*buffer].role == PackageBuffer::Role::Scratch)
        add(RocmlirArgumentWorkspace, package.buffers[*buffer++].arenaOffset);
      else
        add(RocmlirArgumentBuffer, *buffer++);
    }
    return described;
  }

  Package package;
  std::vector<Step> steps;
  std::vector<RocmlirLaunch> views;
  std::vector<std::vector<RocmlirArgument>> argumentLists;
};

} // namespace

const RocmlirLaunchList *rocmlirLaunchListCreate(MlirModule module, const char *function) {
  if (mlirModuleIsNull(module))
    return nullptr;
  Result<Package> package = collectLaunches(unwrap(module), function ? function : "");
  Result<Steps> steps =
      package ? listSteps(*package, getScalarValues(*package)) : package.failure();
  if (steps && steps->workspaceBytes && !package->scalars.empty())
    steps = fail("a list's workspace cannot depend on run-time sizes, as that of rock.parts would");
  if (steps)
    return new OwnedList(std::move(*package), std::move(*steps));
  emitError(unwrap(module).getLoc(), steps.message());
  return nullptr;
}

void rocmlirLaunchListDestroy(const RocmlirLaunchList *list) {
  delete static_cast<const OwnedList *>(list);
}

int64_t rocmlirLaunchListCountWorkgroups(const RocmlirLaunchList *list, size_t launch,
                                         const int32_t *scalars) {
  if (!list || launch >= list->launchCount || (list->scalarCount && !scalars))
    return -1;
  const OwnedList &owned = *static_cast<const OwnedList *>(list);
  std::vector<uint64_t> values;
  for (const RocmlirArgument &argument : owned.argumentLists[launch])
    values.push_back(argument.kind == RocmlirArgumentScalar ? scalars[argument.index] : 0);
  Result<int64_t> count = owned.package.kernels[owned.steps[launch].kernel].countWorkgroups(values);
  return count ? *count : -1;
}
