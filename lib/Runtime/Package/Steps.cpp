#include "rocmlir/Runtime/Steps.h"

#include <algorithm>

using namespace rocmlir;

Result<Steps> rocmlir::listSteps(const Package &package, const ScalarValues &values) {
  std::vector<int64_t> chosen = chooseKernels(package, values);
  Steps steps;
  steps.list.reserve(package.launches.size());
  std::vector<uint64_t> arguments, anywhere;
  for (int64_t launch = 0; launch < std::ssize(package.launches); ++launch) {
    Step step = steps.list.emplace_back(Step{launch, chosen[package.launches[launch].kernel]});
    const Kernel &kernel = package.kernels[step.kernel];
    auto workspace = std::ranges::find(kernel.arguments, true, &KernelArgument::isWorkspace);
    if (workspace == kernel.arguments.end())
      continue;
    anywhere.resize(package.buffers.size());
    listArguments(package, step, values, anywhere, 0, arguments);
    Result<int64_t> bytes = workspace->countBytes(arguments);
    if (!bytes)
      return fail("the workspace of '", kernel.name, "': ", bytes.message());
    steps.workspaceBytes = std::max(steps.workspaceBytes, *bytes);
    if (workspace->written)
      steps.list.push_back({launch, step.kernel + 1});
  }
  return steps;
}

void rocmlir::listArguments(const Package &package, Step step, const ScalarValues &values,
                            std::span<const uint64_t> addresses, uint64_t workspace,
                            std::vector<uint64_t> &arguments) {
  const PackageLaunch &launch = package.launches[step.launch];
  auto buffer = launch.buffers.begin(), scalar = launch.scalars.begin();
  arguments.clear();
  for (const KernelArgument &argument : package.kernels[step.kernel].arguments)
    arguments.push_back(argument.isScalar      ? values[*scalar++]
                        : argument.isWorkspace ? workspace
                                               : addresses[*buffer++]);
}
