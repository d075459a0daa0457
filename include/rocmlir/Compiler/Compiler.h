// The compiler as a library: its pipelines, and one call that runs them all.
//
// Every function may be called from many threads, each with its own context. Failures are MLIR
// diagnostics; nothing here prints, exits or sets a global option.

#pragma once

#include "rocmlir/Compiler/BinaryFormat.h"
#include "rocmlir/Runtime/Package.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace rocmlir {

/// Registers the dialects that kernels are written in and lowered through.
void registerCompilerDialects(mlir::DialectRegistry &registry);
/// Makes each pass and named pipeline available by its flag.
void registerCompilerPasses();

struct CompileOptions {
  /// The target of kernels that name none.
  std::string arch;
  /// Whether `arch` also replaces the target that the input names.
  bool overrideArch = false;
  /// If not empty, replaces the perf_config of every kernel.
  std::string perfConfig;
  unsigned optLevel = 3;
  /// What the objects of gpu.binary hold.
  BinaryFormat format = BinaryFormat::Binary;
  /// Whether a kernel of fixed sizes may become two launches with a workspace, where that is
  /// faster.
  bool maySplit = false;
};

// The pipelines run on a module. They touch only kernel functions and calls to them, in nested
// modules too.

/// Succeeds if every kernel can be compiled with its perf_config. Does no LLVM work.
void buildApplicabilityPipeline(mlir::OpPassManager &pm, const CompileOptions &options);
/// Replaces kernel @F by gpu.module @F_module holding gpu.func @F, and calls by gpu.launch_func.
void buildGpuPipeline(mlir::OpPassManager &pm, const CompileOptions &options);
/// Takes each gpu.module to the LLVM dialect with ROCDL or NVVM.
void buildLowLevelPipeline(mlir::OpPassManager &pm);
/// Replaces each lowered gpu.module by a gpu.binary.
void buildBinaryPipeline(mlir::OpPassManager &pm, const CompileOptions &options);
/// The three above as one pass, which compiles a kernel again if its default perf_config spills.
void buildWholePipeline(mlir::OpPassManager &pm, const CompileOptions &options);

/// The kernels of every gpu.binary in `module`, in launch order.
std::vector<Kernel> collectKernels(mlir::ModuleOp module);

/// What one problem of a compiled module launches. `name` is that of a kernel, or of a function
/// that only allocates workspace and calls kernels; it may be empty if there is one kernel, or else
/// one such function. The package's description is that name. Its buffers are the problem's
/// arguments, named by their position, and then its allocations.
Result<Package> collectLaunches(mlir::ModuleOp module, llvm::StringRef name = "");

/// Runs the whole pipeline on `module`; each of its parts skips what is already past it.
mlir::FailureOr<std::vector<Kernel>> compile(mlir::ModuleOp module, const CompileOptions &options);

} // namespace rocmlir
