#include "Vendor.h"

#include "Backend.h"
#include "lib/Compiler/Common/KernelInfo.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"

using namespace mlir;
using namespace rocmlir;

const VendorBackend &rocmlir::getBackend(const Chip &chip) {
  return chip.vendor == Vendor::AMD ? getAmdBackend() : getNvidiaBackend();
}

void rocmlir::registerBackendDialects(DialectRegistry &registry) {
  registry.insert<cf::ControlFlowDialect, LLVM::LLVMDialect, ub::UBDialect>();
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerAmdDialects(registry);
  registerNvidiaDialects(registry);
}

bool rocmlir::isKernelModule(gpu::GPUModuleOp module) { return module->hasAttr(signatureAttrName); }

LogicalResult rocmlir::lowerToLLVM(gpu::GPUModuleOp module) {
  if (module.getOps<gpu::GPUFuncOp>().empty())
    return success();
  FailureOr<Target> target = getTarget(module);
  if (failed(target))
    return failure();
  const VendorBackend &vendor = getBackend(*target->chip);
  MLIRContext *context = module.getContext();
  module->setAttr(LLVM::LLVMDialect::getDataLayoutAttrName(),
                  StringAttr::get(context, vendor.dataLayout()));
  LowerToLLVMOptions options(context);
  options.dataLayout = llvm::DataLayout(vendor.dataLayout());
  options.useBarePtrCallConv = true;
  LLVMTypeConverter types(context, options);
  vendor.configureTypes(types);
  if (failed(vendor.makeEmitter(module, *target->chip, types)->run()))
    return failure();

  RewritePatternSet patterns(context);
  LLVMConversionTarget legal(*context);
  populateSCFToControlFlowConversionPatterns(patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(types, patterns);
  populateVectorToLLVMConversionPatterns(types, patterns);
  populateMathToLLVMConversionPatterns(types, patterns);
  ub::populateUBToLLVMConversionPatterns(types, patterns);
  vendor.addPatterns(*target->chip, types, patterns, legal);
  legal.addLegalOp<gpu::GPUModuleOp>();
  if (failed(applyFullConversion(module, legal, std::move(patterns))))
    return failure();
  SmallVector<UnrealizedConversionCastOp> casts;
  module.walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
  return success();
}
