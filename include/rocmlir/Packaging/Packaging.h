// From a module that a user wrote to a package that runs one of its problems on random inputs.

#pragma once

#include "rocmlir/Compiler/Compiler.h"
#include "rocmlir/Runtime/Package.h"

namespace rocmlir {

/// Registers the dialects of every input that can be packaged.
void registerPackagingDialects(mlir::DialectRegistry &registry);

struct PackagingOptions {
  CompileOptions compile;
  /// As for collectLaunches.
  std::string kernel;
  uint64_t seed = 1;
};

/// Compiles a copy of `module`, which may be in the migraphx dialect, in rock, or further down.
/// Buffers are named by their argument number. Failures are MLIR diagnostics. `module` itself is
/// only bufferised, so that the reference can read it.
mlir::FailureOr<Package> compileToPackage(mlir::ModuleOp module, const PackagingOptions &options);

/// Gives a package from compileToPackage other run-time sizes, and random inputs that suit them.
Status resizeProblem(mlir::ModuleOp module, Package &package, llvm::ArrayRef<std::string> bindings,
                     llvm::ArrayRef<std::pair<int64_t, std::string>> files = {});

/// Sets the package's expected results from the CPU reference of the function in `module` that its
/// description names, or else of the only kernel there.
Status addReferenceResults(mlir::ModuleOp module, Package &package);

} // namespace rocmlir
