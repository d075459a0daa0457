// How LLVM is set up to give PTX, which the driver compiles when it loads a kernel.

#include "Nvidia.h"

#include "rocmlir/Runtime/PtxSymbol.h"

#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Target/LLVM/NVVM/Target.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/Support/TargetSelect.h"

using namespace mlir;
using namespace rocmlir;

namespace {

/// Straight-line strength reduction is quadratic in the masked accesses, each of which is a branch.
struct SkipStrengthReduction : llvm::OptPassGate {
  bool isEnabled() const override { return true; }
  bool shouldRunPass(StringRef name, StringRef) const override { return name != "slsr"; }
};

class NvidiaBackend : public VendorBackend {
  StringRef dataLayout() const override {
    static const std::string layout = llvm::Triple("nvptx64-nvidia-cuda").computeDataLayout();
    return layout;
  }

  void configureTypes(LLVMTypeConverter &types) const override {
    configureGpuToNVVMTypeConverter(types);
  }

  std::unique_ptr<Emitter> makeEmitter(gpu::GPUModuleOp module, const Chip &chip,
                                       const LLVMTypeConverter &types) const override {
    return makeNvidiaEmitter(module, chip, types);
  }

  void addPatterns(const Chip &, LLVMTypeConverter &types, RewritePatternSet &patterns,
                   ConversionTarget &target) const override {
    populateGpuToNVVMConversionPatterns(types, patterns, /*benefit=*/0);
    target.addLegalDialect<NVVM::NVVMDialect>();
  }

  Attribute makeTargetAttr(MLIRContext *context, const Target &target,
                           unsigned optLevel) const override {
    auto [processor, features] = selectProcessor(target);
    return NVVM::NVVMTargetAttr::get(context, int(optLevel), target.triple, processor, features);
  }

  std::pair<std::string, std::string> selectProcessor(const Target &target) const override {
    [[maybe_unused]] static bool initialized = [] {
      LLVMInitializeNVPTXTargetInfo();
      LLVMInitializeNVPTXTarget();
      LLVMInitializeNVPTXTargetMC();
      LLVMInitializeNVPTXAsmPrinter();
      return true;
    }();
    return {target.chip->name.str() + "a", "+ptx85"};
  }

  Result<std::string> prepare(llvm::Function &kernel, int64_t threads,
                              int64_t wavesPerSimd) const override {
    for (llvm::Function &function : *kernel.getParent())
      if (function.isDeclaration() && !function.isIntrinsic())
        return fail("the kernel needs ", function.getName().str(), " from NVIDIA's device library");
    // No symbol of a kernel has a `$` before a lower-case letter.
    for (auto [number, global] : llvm::enumerate(kernel.getParent()->globals()))
      global.setName(
          global.getAddressSpace() == ldsAddressSpace ? "$lds" : "$table" + std::to_string(number));
    kernel.setName(getPtxSymbol(kernel.getName()));
    constexpr size_t manyBlocks = 100;
    static auto *gate = new SkipStrengthReduction;
    if (kernel.size() > manyBlocks)
      kernel.getContext().setOptPassGate(*gate);
    // The launch bounds tell ptxas how many registers it may use.
    constexpr int64_t threadsOnAllSimds = 128;
    int64_t resident = wavesPerSimd * threadsOnAllSimds / threads;
    kernel.addFnAttr("nvvm.maxntid", std::to_string(threads));
    kernel.addFnAttr("nvvm.minctasm", std::to_string(std::clamp<int64_t>(resident, 1, 32)));
    return std::string();
  }

  bool loadsAssembly() const override { return true; }
};

} // namespace

const VendorBackend &rocmlir::getNvidiaBackend() {
  static const auto *backend = new NvidiaBackend;
  return *backend;
}

void rocmlir::registerNvidiaDialects(DialectRegistry &registry) {
  registry.insert<NVVM::NVVMDialect>();
  registerNVVMDialectTranslation(registry);
  NVVM::registerNVVMTargetInterfaceExternalModels(registry);
}
