// What LLVM's AMDGPU back end needs before it runs, and what its output needs after.

#pragma once

#include "rocmlir/Support/Result.h"

namespace llvm {
class Function;
class Module;
} // namespace llvm

namespace rocmlir {

/// Links in those functions of the ROCm device libraries that `module` calls, if any.
Status linkDeviceLibrary(llvm::Module &module);

/// LLVM splits a vector phi into scalars if a constant or separate elements flow into it, and then
/// copies accumulators on every trip. This hides such inputs behind a freeze, which costs nothing.
void keepVectorPhisWhole(llvm::Function &kernel);

/// A relocatable object as the shared object that HIP loads.
Result<std::string> linkCodeObject(const std::string &object);

/// The vector registers that the object's kernel descriptor asks for.
int64_t countRegisters(const std::string &codeObject);

} // namespace rocmlir
