// From a module at any stage to the files that a launcher needs.

#pragma once

#include "rocmlir/Compiler/Compiler.h"

namespace rocmlir {

enum class EmitFormat { Hsaco, Bundle, Assembly, LLVMIR, Ptx };

struct EmitOptions {
  EmitFormat format = EmitFormat::Hsaco;
  CompileOptions compile;
  /// For a bundle: each entry is planned and compiled for its own target. If empty, the one entry
  /// is for the target of the input.
  std::vector<std::string> targets;
  /// Which kernel; needed for a binary format if the input has several.
  std::string kernel;
};

struct Emitted {
  std::string bytes;
  /// One for each kernel, or for each entry of a bundle.
  std::vector<Kernel> kernels;
};

/// Runs whichever stages `module` still needs. Failures are MLIR diagnostics.
mlir::FailureOr<Emitted> emit(mlir::ModuleOp module, const EmitOptions &options);

/// A JSON object that describes the first launch and, if there are more, all under "launches".
std::string formatLaunchInfo(llvm::ArrayRef<Kernel> kernels);

} // namespace rocmlir
