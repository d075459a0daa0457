#include "mlir-c/RocmlirLaunches.h"

#include "rocmlir/Compiler/Compiler.h"

#include "mlir/CAPI/IR.h"

using namespace mlir;
using namespace rocmlir;

namespace {

/// Owns all that the caller's view points to.
struct OwnedList : RocmlirLaunchList {
  explicit OwnedList(Package compiled) : package(std::move(compiled)) {
    for (const PackageLaunch &launch : package.launches) {
      const Kernel &kernel = package.kernels[launch.kernel];
      const auto &arguments = argumentLists.emplace_back(describeArguments(launch));
      views.push_back({kernel.name.c_str(), kernel.binary.data(), kernel.binary.size(),
                       uint32_t(kernel.workgroupSize), uint32_t(kernel.dynamicLdsBytes),
                       arguments.data(), arguments.size()});
    }
    launches = views.data();
    launchCount = views.size();
    workspaceBytes = package.arenaBytes;
    scalarCount = package.scalars.size();
  }

  std::vector<RocmlirArgument> describeArguments(const PackageLaunch &launch) const {
    std::vector<RocmlirArgument> described;
    auto buffer = launch.buffers.begin(), scalar = launch.scalars.begin();
    for (const KernelArgument &argument : package.kernels[launch.kernel].arguments) {
      RocmlirArgument &view = described.emplace_back(
          RocmlirArgument{argument.isScalar ? RocmlirArgumentScalar : RocmlirArgumentBuffer,
                          size_t(argument.isScalar ? *scalar++ : *buffer++), size_t(argument.bytes),
                          argument.prefill.data(), argument.prefill.size()});
      if (!argument.isScalar && package.buffers[view.index].role == PackageBuffer::Role::Scratch) {
        view.kind = RocmlirArgumentWorkspace;
        view.index = package.buffers[view.index].arenaOffset;
      }
    }
    return described;
  }

  Package package;
  std::vector<RocmlirLaunch> views;
  std::vector<std::vector<RocmlirArgument>> argumentLists;
};

} // namespace

const RocmlirLaunchList *rocmlirLaunchListCreate(MlirModule module, const char *function) {
  if (mlirModuleIsNull(module))
    return nullptr;
  Result<Package> package = collectLaunches(unwrap(module), function ? function : "");
  if (package)
    return new OwnedList(std::move(*package));
  emitError(unwrap(module).getLoc(), package.message());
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
  Result<int64_t> count =
      owned.package.kernels[owned.package.launches[launch].kernel].countWorkgroups(values);
  return count ? *count : -1;
}
