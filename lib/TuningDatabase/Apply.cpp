#include "rocmlir/TuningDatabase/Apply.h"

#include "mlir/Rock/KernelAttrs.h"
#include "rocmlir/Compiler/Compiler.h"
#include "rocmlir/Compiler/Queries.h"

using namespace mlir;
using namespace rocmlir;

/// A copy in which only kernel number `index` is still a kernel.
static OwningOpRef<ModuleOp> isolateKernel(ModuleOp module, size_t index) {
  OwningOpRef<ModuleOp> copy = module.clone();
  for (auto [other, kernel] : llvm::enumerate(rock::findKernels(*copy)))
    if (other != index)
      rock::unmarkKernel(kernel);
  return copy;
}

static Status checkApplicable(ModuleOp module, const std::string &perfConfig) {
  std::string reason;
  ScopedDiagnosticHandler capture(module.getContext(), [&](Diagnostic &diagnostic) {
    if (reason.empty() && diagnostic.getSeverity() == DiagnosticSeverity::Error)
      reason = diagnostic.str();
  });
  PassManager pm(module.getContext());
  pm.enableVerifier(false);
  buildApplicabilityPipeline(pm, {.perfConfig = perfConfig});
  OwningOpRef<ModuleOp> copy = module.clone();
  return succeeded(pm.run(*copy)) ? ok() : fail(reason);
}

FailureOr<int> rocmlir::applyTuningDatabase(ModuleOp module, const TuningDatabase &database) {
  int applied = 0;
  for (auto [index, kernel] : llvm::enumerate(rock::findKernels(module))) {
    Operation *product = rock::findRootOp(kernel);
    Operation *holder = product ? product : kernel.getOperation();
    if (rock::lookupPerfConfig(holder) || rock::lookupScheduleVersion(holder))
      continue;
    OwningOpRef<ModuleOp> alone = isolateKernel(module, index);
    FailureOr<std::string> text = getTuningKey(*alone);
    if (failed(text))
      return failure();
    Result<TuningKey> key = TuningKey::parse(*text);
    if (!key)
      return emitError(kernel.getLoc(), key.message());
    for (const TuningRecord *record : database.find(*key)) {
      if (Status status = checkApplicable(*alone, record->perfConfig); !status) {
        emitWarning(kernel.getLoc(), "passing over a tuning database row: " + status.message());
        continue;
      }
      holder->setAttr(rock::perfConfigAttrName,
                      StringAttr::get(module.getContext(), record->perfConfig));
      ++applied;
      break;
    }
  }
  return applied;
}
