// The kernels that a package runs at given sizes, in order, and what each is passed. A launch is
// one step, or two if its kernel leaves parts for a merge.

#pragma once

#include "rocmlir/Runtime/PackageSizes.h"

namespace rocmlir {

struct Step {
  /// Indices into the package's lists.
  int64_t launch, kernel;
};

struct Steps {
  std::vector<Step> list;
  /// One workspace serves all, since each merge runs before the next kernel.
  int64_t workspaceBytes = 0;
};

Result<Steps> listSteps(const Package &package, const ScalarValues &values);

/// Replaces `arguments` by those of `step`. `addresses` has an entry for each buffer.
void listArguments(const Package &package, Step step, const ScalarValues &values,
                   std::span<const uint64_t> addresses, uint64_t workspace,
                   std::vector<uint64_t> &arguments);

} // namespace rocmlir
