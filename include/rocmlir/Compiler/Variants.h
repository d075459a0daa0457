// One tiling does not suit 20 rows and 20,000, and wide accesses need lengths that they divide. So
// a package holds a few variants of a kernel with run-time sizes, and rules that pick one.

#pragma once

#include "rocmlir/Compiler/Compiler.h"

#include "mlir/IR/BuiltinOps.h"

namespace rocmlir {

/// Each list here has an entry for each size of the kernel.
struct Variants {
  struct Variant {
    std::vector<int64_t> likely, multiples;
    /// If not empty, replaces the least values.
    std::vector<int64_t> least;
    /// Above 1, the kernel is split and has a merge.
    int64_t parts = 1;
  };
  struct Rule {
    std::vector<SizeLimits> limits;
    size_t variant;
  };

  /// The first takes any size, and serves where no rule applies.
  std::vector<Variant> variants;
  /// The first whose limits hold applies.
  std::vector<Rule> rules;
};

/// For a module as Queries.h takes it. With one plan, all variants that are not split keep the
/// kernel's likely sizes. A kernel of fixed sizes has one variant, which may be split.
mlir::FailureOr<Variants> chooseVariants(mlir::ModuleOp module, size_t mostPlans,
                                         const CompileOptions &options);

/// Makes the kernels of `module`, in any dialect, that variant.
mlir::LogicalResult applyVariant(mlir::ModuleOp module, const Variants::Variant &variant);

} // namespace rocmlir
