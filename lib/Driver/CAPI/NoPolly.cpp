// Debian's static LLVM refers to the Polly plugin from its link-time optimiser, but ships Polly in
// another package. Our linker is never given bitcode, so a plugin with no passes takes its place.

#include "llvm/Plugins/PassPlugin.h"

llvm::PassPluginLibraryInfo getPollyPluginInfo() {
  llvm::PassPluginLibraryInfo info{LLVM_PLUGIN_API_VERSION, "Polly", ""};
  info.RegisterPassBuilderCallbacks = [](llvm::PassBuilder &) {};
  return info;
}
