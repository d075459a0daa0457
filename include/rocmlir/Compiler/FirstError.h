// Turns MLIR's diagnostics into a Result's message.

#pragma once

#include "rocmlir/Support/Result.h"

#include "mlir/IR/Diagnostics.h"

namespace rocmlir {

/// While it lives, the context prints nothing, and its first error is kept.
class FirstError {
public:
  explicit FirstError(mlir::MLIRContext *context)
      : handler(context, [this](mlir::Diagnostic &diagnostic) {
          if (message.empty() && diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error)
            message = diagnostic.str();
        }) {}

  Failure failure() const { return {message}; }

private:
  std::string message;
  mlir::ScopedDiagnosticHandler handler;
};

} // namespace rocmlir
