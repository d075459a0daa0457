// What LLVM's AMDGPU back end needs before it runs, and what its output needs after.

#pragma once

#include "rocmlir/Support/Result.h"

namespace llvm {
class Module;
} // namespace llvm

namespace rocmlir {

/// Links in those functions of the ROCm device libraries that `module` calls, if any.
Status linkDeviceLibrary(llvm::Module &module);

/// A relocatable object as the shared object that HIP loads.
Result<std::string> linkCodeObject(const std::string &object);

/// The vector registers that the object's kernel takes and that it spills, by its metadata.
std::pair<int64_t, int64_t> countRegistersAndSpills(const std::string &codeObject);

} // namespace rocmlir
