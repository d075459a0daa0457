#include "VendorLibrary.h"

#include "rocmlir/Support/Try.h"

#include <cstdlib>
#include <dlfcn.h>
#include <unistd.h>

using namespace rocmlir;

/// Both drivers use this number.
static constexpr int errorNoDevice = 100;

Status VendorLibrary::open(DeviceKind kind, const char *variable, std::vector<std::string> paths) {
  bool hip = kind == DeviceKind::Hip;
  title = hip ? "the HIP runtime" : "the CUDA driver";
  if (const char *chosen = std::getenv(variable); chosen && *chosen)
    paths = {chosen};
  for (size_t i = 0; i < paths.size() && !library; ++i)
    library = dlopen(paths[i].c_str(), RTLD_NOW | RTLD_NOLOAD);
  for (size_t i = 0; i < paths.size() && !library; ++i) {
    bool exists = paths[i].starts_with('/') && access(paths[i].c_str(), F_OK) == 0;
    library = dlopen(paths[i].c_str(), RTLD_NOW);
    // Going on to another version would hide why this one does not load.
    if (exists)
      break;
  }
  if (!library) {
    const char *reason = dlerror();
    return fail("cannot load ", title, " (", reason ? reason : paths.back(),
                "); install it, or set ", variable, " to its path");
  }

  auto either = [&](auto &function, const char *hipName, const char *cudaName) {
    bind(function, hip ? hipName : cudaName);
  };
  either(init, "hipInit", "cuInit");
  either(getDeviceCount, "hipGetDeviceCount", "cuDeviceGetCount");
  either(getAttribute, "hipDeviceGetAttribute", "cuDeviceGetAttribute");
  either(allocate, "hipMalloc", "cuMemAlloc_v2");
  either(allocateManaged, "hipMallocManaged", "cuMemAllocManaged");
  either(free, "hipFree", "cuMemFree_v2");
  either(allocatePinned, "hipHostMalloc", "cuMemHostAlloc");
  either(freePinned, "hipHostFree", "cuMemFreeHost");
  either(queueCopyToDevice, "hipMemcpyHtoDAsync", "cuMemcpyHtoDAsync_v2");
  either(queueCopyToHost, "hipMemcpyDtoHAsync", "cuMemcpyDtoHAsync_v2");
  either(canAccessPeer, "hipDeviceCanAccessPeer", "cuDeviceCanAccessPeer");
  either(copyToDevice, "hipMemcpyHtoD", "cuMemcpyHtoD_v2");
  either(copyToHost, "hipMemcpyDtoH", "cuMemcpyDtoH_v2");
  either(copyOnDevice, "hipMemcpyDtoDAsync", "cuMemcpyDtoDAsync_v2");
  either(fill8, "hipMemsetD8Async", "cuMemsetD8Async");
  either(fill16, "hipMemsetD16Async", "cuMemsetD16Async");
  either(fill32, "hipMemsetD32Async", "cuMemsetD32Async");
  either(unloadModule, "hipModuleUnload", "cuModuleUnload");
  either(getFunction, "hipModuleGetFunction", "cuModuleGetFunction");
  either(launch, "hipModuleLaunchKernel", "cuLaunchKernel");
  either(createStream, "hipStreamCreateWithFlags", "cuStreamCreate");
  either(destroyStream, "hipStreamDestroy", "cuStreamDestroy_v2");
  either(synchronizeStream, "hipStreamSynchronize", "cuStreamSynchronize");
  either(createEvent, "hipEventCreateWithFlags", "cuEventCreate");
  either(destroyEvent, "hipEventDestroy", "cuEventDestroy_v2");
  either(recordEvent, "hipEventRecord", "cuEventRecord");
  either(synchronizeEvent, "hipEventSynchronize", "cuEventSynchronize");
  either(getMilliseconds, "hipEventElapsedTime", "cuEventElapsedTime");
  return ok();
}

void *VendorLibrary::findSymbol(const char *name) {
  void *symbol = dlsym(library, name);
  if (!symbol && missingSymbols.size() < 60)
    missingSymbols += (missingSymbols.empty() ? "" : ", ") + std::string(name);
  return symbol;
}

Result<int> VendorLibrary::start() const {
  if (!missingSymbols.empty())
    return fail(title, " is too old or is another library: among the calls it lacks are ",
                missingSymbols);
  int count = 0, initCode = init(0), countCode = getDeviceCount(&count);
  // With no GPU, HIP fails to initialise with another code than the one that counting gives.
  if (initCode == errorNoDevice || countCode == errorNoDevice || (!countCode && !count))
    return fail(title, " sees no GPU");
  ROCMLIR_TRY(check(initCode ? initCode : countCode, "start " + title));
  return count;
}

Status VendorLibrary::check(int code, std::string_view doing) const {
  if (code)
    return fail("cannot ", doing, ": ", describeError(code), " (error ", code, ")");
  return ok();
}
