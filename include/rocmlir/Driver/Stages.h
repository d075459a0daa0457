// rocmlir-driver's stage lists. A list is a set: stages run in one order, whatever was typed.

#pragma once

#include "rocmlir/Compiler/Compiler.h"
#include "rocmlir/Support/Result.h"

namespace rocmlir {

struct KernelStages {
  bool migraphx = false, highlevel = false, applicability = false;
  bool gpu = false, rocdl = false, binary = false;

  bool operator==(const KernelStages &) const = default;
};

struct HostStages {
  bool migraphx = false, highlevel = false, mhal = false, runner = false;
};

/// Both read names separated by commas.
Result<KernelStages> parseKernelStages(llvm::StringRef list);
Result<HostStages> parseHostStages(llvm::StringRef list);

/// From migraphx or tensors to bufferised rock, for both kinds of function.
void buildFrontStages(mlir::OpPassManager &pm, KernelStages kernel, HostStages host);
/// The kernel stages after those.
void buildKernelStages(mlir::OpPassManager &pm, KernelStages stages, const CompileOptions &options);
/// The host stages that need binaries. `chip` chooses among copies of a kernel, and may be empty.
void buildHostStages(mlir::OpPassManager &pm, HostStages stages, llvm::StringRef chip);

} // namespace rocmlir
