#pragma once

#include "rocmlir/Compiler/Variants.h"
#include "rocmlir/Runtime/Package.h"

namespace rocmlir {

/// Adds the rules of `variants`, which are the package's `kernels` and test its `scalars`.
inline void addChoices(Package &package, const Variants &variants, llvm::ArrayRef<int64_t> kernels,
                       llvm::ArrayRef<int64_t> scalars) {
  for (const Variants::Rule &rule : variants.rules) {
    KernelChoice choice{kernels.front(), kernels[rule.variant]};
    for (auto [scalar, limits] : llvm::zip_equal(scalars, rule.limits))
      if (limits.least > 0 || limits.most < INT32_MAX || limits.multiple > 1)
        choice.conditions.push_back({scalar, limits});
    package.choices.push_back(choice);
  }
}

} // namespace rocmlir
