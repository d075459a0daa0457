// Runs LLVM on a lowered kernel, in this process and without touching LLVM's global options.

#include "Vendor.h"

#include "Backend.h"
#include "lib/Compiler/Common/KernelInfo.h"
#include "mlir/Rock/Extents.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;
using namespace rocmlir;

namespace {

/// Our passes have already ordered and vectorised the code, so LLVM only has to tidy it.
constexpr StringLiteral tidyingPasses =
    "always-inline,function(lower-expect,sroa,early-cse,instcombine<no-verify-fixpoint>,"
    "simplifycfg,"
    "infer-address-spaces,early-cse,loop-mssa(loop-rotate,licm),simplifycfg),globaldce";

/// Keeps LLVM's errors, which would otherwise end the process.
struct ErrorCollector : llvm::DiagnosticHandler {
  explicit ErrorCollector(std::string &errors) : errors(errors) {}
  bool handleDiagnostics(const llvm::DiagnosticInfo &info) override {
    llvm::raw_string_ostream stream(errors);
    llvm::DiagnosticPrinterRawOStream printer(stream);
    if (info.getSeverity() == llvm::DS_Error && errors.empty())
      info.print(printer);
    return true;
  }
  std::string &errors;
};

Status optimize(llvm::Module &module, llvm::TargetMachine &machine, StringRef pipeline) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager callGraph;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);
  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, pipeline))
    return fail(toString(std::move(error)));
  passes.run(module, modules);
  return ok();
}

int64_t getNumber(Operation *op, StringRef name, int64_t fallback) {
  auto attr = op->getAttrOfType<IntegerAttr>(name);
  return attr ? rock::clampToInt64(attr.getValue()) : fallback;
}

Result<std::string> generateCode(gpu::GPUModuleOp source, StringRef name, const Target &target,
                                 unsigned optLevel, BinaryFormat format,
                                 KernelResources &resources) {
  const VendorBackend &vendor = getBackend(*target.chip);
  auto [processor, features] = vendor.selectProcessor(target);
  std::string errors;
  llvm::Triple triple(target.triple);
  const llvm::Target *backend = llvm::TargetRegistry::lookupTarget(triple, errors);
  if (!backend)
    return fail(errors);
  std::unique_ptr<llvm::TargetMachine> machine(
      backend->createTargetMachine(triple, processor, features, {}, llvm::Reloc::PIC_, std::nullopt,
                                   llvm::CodeGenOptLevel(optLevel)));

  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  context.setDiagnosticHandler(std::make_unique<ErrorCollector>(errors));
  std::unique_ptr<llvm::Module> module =
      translateModuleToLLVMIR(source, context, name, /*disableVerification=*/true);
  if (!module)
    return fail("the kernel is not in the LLVM dialect");
  if (llvm::raw_string_ostream stream(errors); llvm::verifyModule(*module, &stream))
    return fail("the compiler built invalid LLVM IR: ", errors);
  module->setTargetTriple(triple);
  module->setDataLayout(machine->createDataLayout());
  // Looked up once, since a vendor may rename it. With this linkage no pass deletes it.
  llvm::Function &kernel = *module->getFunction(name);
  kernel.setLinkage(llvm::GlobalValue::ExternalLinkage);
  Result<std::string> lastPasses = vendor.prepare(kernel, getNumber(source, blockSizeAttrName, 1),
                                                  getNumber(source, wavesPerSimdAttrName, 1));
  if (!lastPasses)
    return lastPasses;
  if (Status status = optimize(*module, *machine, tidyingPasses.str() + *lastPasses); !status)
    return status.failure();
  vendor.finish(kernel, getNumber(source, matrixCyclesAttrName, 0));

  SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  bool wantsText = format == BinaryFormat::Assembly || vendor.loadsAssembly();
  std::unique_ptr<llvm::legacy::PassManager> passes = vendor.makeCodeGenPasses();
  if (format == BinaryFormat::LLVMIR)
    module->print(stream, nullptr);
  else if (machine->addPassesToEmitFile(*passes, stream, nullptr,
                                        wantsText ? llvm::CodeGenFileType::AssemblyFile
                                                  : llvm::CodeGenFileType::ObjectFile))
    return fail("LLVM cannot emit code for ", target.triple);
  passes->run(*module);
  if (!errors.empty())
    return fail(errors);
  return format == BinaryFormat::Binary ? vendor.link(code.str().str(), resources)
                                        : code.str().str();
}

int64_t countResidentWorkgroups(gpu::GPUModuleOp module, const Chip &chip,
                                const KernelResources &resources) {
  int64_t waves = llvm::divideCeil(getNumber(module, blockSizeAttrName, 1), chip.waveSize);
  return std::min(chip.occupancy(std::max<int64_t>(resources.registers, 1)) * chip.simdsPerUnit /
                      waves,
                  chip.ldsBytes / getNumber(module, ldsBytesAttrName, 1));
}

/// Pairs of an argument's position and the value that the launcher fills it with.
ArrayAttr listPrefills(Builder &builder, ArrayAttr arguments) {
  SmallVector<Attribute> prefills;
  for (auto [index, attrs] :
       llvm::enumerate(arguments ? arguments.getValue() : ArrayRef<Attribute>()))
    if (Attribute value = cast<DictionaryAttr>(attrs).get(rock::prefillAttrName))
      prefills.push_back(builder.getArrayAttr({builder.getI64IntegerAttr(index), value}));
  return builder.getArrayAttr(prefills);
}

} // namespace

LogicalResult rocmlir::emitBinary(gpu::GPUModuleOp module, unsigned optLevel, BinaryFormat format) {
  FailureOr<Target> target = getTarget(module);
  if (failed(target) || failed(lowerToLLVM(module)))
    return failure();
  if (optLevel > 3)
    return emitError(module.getLoc(), "the optimisation level must be from 0 to 3");
  auto functions = module.getOps<LLVM::LLVMFuncOp>();
  auto found =
      llvm::find_if(functions, [](LLVM::LLVMFuncOp function) { return !function.isExternal(); });
  if (found == functions.end())
    return emitError(module.getLoc(), "the module holds no kernel");
  LLVM::LLVMFuncOp kernel = *found;
  KernelResources resources;
  Result<std::string> code =
      generateCode(module, kernel.getName(), *target, optLevel, format, resources);
  if (!code)
    return emitError(module.getLoc(), "code generation failed: ") << code.message();

  OpBuilder builder(module);
  const VendorBackend &vendor = getBackend(*target->chip);
  NamedAttrList metadata(module->getDiscardableAttrDictionary());
  metadata.erase(LLVM::LLVMDialect::getDataLayoutAttrName());
  metadata.erase(SymbolTable::getSymbolAttrName());
  metadata.set("rock.blocks_per_cu", builder.getI32IntegerAttr(countResidentWorkgroups(
                                         module, *target->chip, resources)));
  if (resources.spills)
    metadata.set(spillsAttrName, builder.getI32IntegerAttr(resources.spills));
  if (vendor.loadsAssembly())
    metadata.set(dynamicLdsAttrName,
                 builder.getI32IntegerAttr(getNumber(module, ldsBytesAttrName, 0)));
  auto entry = gpu::KernelMetadataAttr::get(kernel.getNameAttr(), kernel.getFunctionType(), nullptr,
                                            metadata.getDictionary(builder.getContext()));
  ArrayAttr prefills = listPrefills(builder, module->getAttrOfType<ArrayAttr>(argumentsAttrName));
  bool isText = format != BinaryFormat::Binary || vendor.loadsAssembly();
  auto object = gpu::ObjectAttr::get(
      vendor.makeTargetAttr(builder.getContext(), *target, optLevel),
      isText ? gpu::CompilationTarget::Assembly : gpu::CompilationTarget::Binary,
      builder.getStringAttr(*code),
      prefills.empty()
          ? nullptr
          : builder.getDictionaryAttr(builder.getNamedAttr(kernel.getName(), prefills)),
      gpu::KernelTableAttr::get(builder.getContext(), entry));
  gpu::BinaryOp::create(builder, module.getLoc(), module.getName(), nullptr,
                        builder.getArrayAttr(object));
  module.erase();
  return success();
}
