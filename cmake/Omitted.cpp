// Stands in for the parts of LLVM that lld's link-time optimiser refers to. Our linker is never
// given bitcode, so it needs no other target, nor Polly, which Debian ships in another package.

#include "llvm/Plugins/PassPlugin.h"

#define OMIT_TARGET(Name)                                                                          \
  extern "C" void LLVMInitialize##Name##TargetInfo() {}                                            \
  extern "C" void LLVMInitialize##Name##Target() {}                                                \
  extern "C" void LLVMInitialize##Name##TargetMC() {}                                              \
  extern "C" void LLVMInitialize##Name##AsmPrinter() {}                                            \
  extern "C" void LLVMInitialize##Name##AsmParser() {}
#include "OmittedTargets.inc"

llvm::PassPluginLibraryInfo getPollyPluginInfo() {
  llvm::PassPluginLibraryInfo info{LLVM_PLUGIN_API_VERSION, "Polly", ""};
  info.RegisterPassBuilderCallbacks = [](llvm::PassBuilder &) {};
  return info;
}
