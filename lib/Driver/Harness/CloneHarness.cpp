// --clone-harness: one function as host code and, in a nested module, as a kernel.

#include "rocmlir/Driver/Harness.h"

#include "Lowering.h"

#include "mlir/Rock/KernelAttrs.h"

using namespace mlir;
using namespace rocmlir;

/// Copies what `op` refers to, such as constants, so that `target` stands alone.
static void copyUsedSymbols(Operation *op, ModuleOp source, ModuleOp target) {
  for (const SymbolTable::SymbolUse &use :
       SymbolTable::getSymbolUses(op).value_or(std::vector<SymbolTable::SymbolUse>())) {
    StringAttr name = use.getSymbolRef().getRootReference();
    Operation *used = source.lookupSymbol(name);
    if (!used || target.lookupSymbol(name))
      continue;
    target.push_back(used->clone());
    copyUsedSymbols(used, source, target);
  }
}

LogicalResult rocmlir::addCloneHarness(ModuleOp module, const CloneOptions &options) {
  auto function = module.lookupSymbol<func::FuncOp>(options.function);
  if (!function || function.isExternal())
    return module.emitError("the input defines no function @") << options.function;
  std::string wrapperName = options.function + "_wrapper";
  if (module.lookupSymbol(wrapperName))
    return module.emitError("the input already has a @") << wrapperName;

  BufferBuilder b(function.getLoc(), module.getContext());
  b.setInsertionPointToEnd(module.getBody());
  auto wrapper = func::FuncOp::create(b, wrapperName, function.getFunctionType());
  wrapper.setArgAttrsAttr(function.getArgAttrsAttr());
  auto nested = ModuleOp::create(b, "__xmodule_");
  nested->setAttr(rock::moduleArchAttrName, b.getStringAttr(options.arch));
  nested->setAttr("mhal.module", b.getUnitAttr());
  nested->remove();
  SymbolTable(module).insert(nested);

  b.setInsertionPointToEnd(wrapper.addEntryBlock());
  func::ReturnOp::create(b, func::CallOp::create(b, function, wrapper.getArguments()).getResults());

  func::FuncOp kernel = function.clone();
  nested.push_back(kernel);
  copyUsedSymbols(function, module, nested);
  kernel.setPublic();
  if (!rock::isKernel(kernel))
    kernel->setAttr(rock::kernelAttrName, b.getUnitAttr());
  kernel->setAttr(host::originalFunctionAttrName, FlatSymbolRefAttr::get(function));
  kernel->setAttr(rock::archAttrName, b.getStringAttr(options.arch));
  if (options.numCU)
    kernel->setAttr(rock::numCUAttrName, b.getI64IntegerAttr(options.numCU));
  if (options.numChiplets)
    kernel->setAttr(rock::numChipletsAttrName, b.getI64IntegerAttr(options.numChiplets));
  rock::unmarkKernel(function);
  return success();
}
