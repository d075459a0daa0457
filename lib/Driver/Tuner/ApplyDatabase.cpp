#include "rocmlir/Driver/ApplyDatabase.h"

#include "mlir/Rock/KernelAttrs.h"
#include "rocmlir/Compiler/Compiler.h"
#include "rocmlir/Compiler/FirstError.h"
#include "rocmlir/Compiler/Queries.h"
#include "rocmlir/Compiler/TunedWhole.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace rocmlir;

/// A copy of `kernel` with what it depends on: its globals, and the attributes around it.
static OwningOpRef<ModuleOp> isolateKernel(func::FuncOp kernel) {
  llvm::SetVector<Operation *> globals;
  kernel.walk([&](memref::GetGlobalOp get) {
    if (Operation *global = SymbolTable::lookupNearestSymbolFrom(get, get.getNameAttr()))
      globals.insert(global);
  });
  auto copies = llvm::map_to_vector(globals, [](Operation *global) { return global->clone(); });
  copies.push_back(kernel->clone());
  for (Operation *parent = kernel->getParentOp(); parent; parent = parent->getParentOp()) {
    auto wrapper = ModuleOp::create(parent->getLoc());
    wrapper->setDiscardableAttrs(parent->getDiscardableAttrDictionary());
    for (Operation *copy : copies)
      wrapper.push_back(copy);
    copies = {wrapper};
  }
  return cast<ModuleOp>(copies.front());
}

static Status checkApplicable(ModuleOp module, const std::string &perfConfig) {
  FirstError error(module.getContext());
  PassManager pm(module.getContext());
  pm.enableVerifier(false);
  buildApplicabilityPipeline(pm, {.perfConfig = perfConfig});
  OwningOpRef<ModuleOp> copy = module.clone();
  return succeeded(pm.run(*copy)) ? ok() : error.failure();
}

FailureOr<int> rocmlir::applyTuningDatabase(ModuleOp module, const TuningDatabase &database) {
  int applied = 0;
  for (func::FuncOp kernel : rock::findKernels(module)) {
    Operation *product = rock::findRootOp(kernel);
    Operation *holder = product ? product : kernel.getOperation();
    if (rock::lookupPerfConfig(holder) || rock::lookupScheduleVersion(holder))
      continue;
    OwningOpRef<ModuleOp> alone = isolateKernel(kernel);
    FailureOr<std::string> text = getTuningKey(*alone);
    if (failed(text))
      return failure();
    Result<TuningKey> key = TuningKey::parse(*text);
    if (!key)
      return emitError(kernel.getLoc(), key.message());
    for (const TuningRecord *record : database.find(*key)) {
      if (Status status = checkApplicable(*alone, record->perfConfig); !status) {
        emitWarning(kernel.getLoc(), "passing over a tuning database row: " + record->place + ": " +
                                         status.message());
        continue;
      }
      holder->setAttr(rock::perfConfigAttrName,
                      StringAttr::get(module.getContext(), record->perfConfig));
      if (product && !kernel->hasAttr(rock::partsAttrName))
        kernel->setAttr(tunedWholeAttrName, UnitAttr::get(module.getContext()));
      ++applied;
      break;
    }
  }
  return applied;
}
