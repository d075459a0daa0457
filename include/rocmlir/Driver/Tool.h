// What every command-line tool that reads MLIR does in the same way.

#pragma once

#include "rocmlir/Support/Result.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/SourceMgr.h"

namespace rocmlir {

/// Sets our --version, and how the process fails. For a tool whose flags a library parses.
void prepareTool();

/// Parses the flags, with our --version. `overview` ends in an example. Exits 1 on a bad flag.
void parseCommandLine(int argc, char **argv, llvm::StringRef overview);

/// Prints `error: message` and returns the exit status for it.
int reportError(const llvm::Twine &message);

/// Reads MLIR files and, while it lives, prints the context's diagnostics with their source line.
class ModuleReader {
public:
  explicit ModuleReader(mlir::MLIRContext &context);
  /// "-" is standard input. Returns null after printing why.
  mlir::OwningOpRef<mlir::ModuleOp> read(const std::string &path);

private:
  mlir::MLIRContext &context;
  llvm::SourceMgr sources;
  mlir::SourceMgrDiagnosticHandler handler;
};

/// Prints each of the compiler's remarks once, on standard error.
void printRemarks(mlir::MLIRContext &context);

} // namespace rocmlir
