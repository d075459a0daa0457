#include "VendorLibrary.h"

#include "rocmlir/Support/Try.h"

#include <cstdlib>
#include <dlfcn.h>
#include <link.h>

using namespace rocmlir;

/// Both drivers use this number.
static constexpr int errorNoDevice = 100;

const char *rocmlir::getNamedLibrary(DeviceKind kind) {
  const char *path =
      std::getenv(kind == DeviceKind::Hip ? "ROCMLIR_HIP_LIBRARY" : "ROCMLIR_CUDA_LIBRARY");
  return path && *path ? path : nullptr;
}

Status VendorLibrary::open(DeviceKind kind, const std::string &path) {
  bool hip = kind == DeviceKind::Hip;
  title = hip ? "the HIP runtime" : "the CUDA driver";
  missingSymbols.clear();
  if (!(library = dlopen(path.c_str(), RTLD_NOW))) {
    std::string reason = dlerror();
    return fail(reason.starts_with(path + ": ") ? "" : path + ": ", reason);
  }

  auto either = [&](auto &function, const char *hipName, const char *cudaName) {
    bind(function, hip ? hipName : cudaName);
  };
  either(init, "hipInit", "cuInit");
  either(getDeviceCount, "hipGetDeviceCount", "cuDeviceGetCount");
  either(getVersion, "hipRuntimeGetVersion", "cuDriverGetVersion");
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
  either(queryEvent, "hipEventQuery", "cuEventQuery");
  either(queueWait, "hipStreamWaitEvent", "cuStreamWaitEvent");
  either(synchronizeDevice, "hipDeviceSynchronize", "cuCtxSynchronize");
  either(getCapture, "hipStreamGetCaptureInfo", "cuStreamGetCaptureInfo");
  either(exchangeCaptureMode, "hipThreadExchangeStreamCaptureMode",
         "cuThreadExchangeStreamCaptureMode");
  either(getMilliseconds, "hipEventElapsedTime", "cuEventElapsedTime");
  return ok();
}

void *VendorLibrary::findSymbol(const char *name) {
  void *symbol = dlsym(library, name);
  if (!symbol && missingSymbols.size() < 60)
    missingSymbols += (missingSymbols.empty() ? "" : ", ") + std::string(name);
  return symbol;
}

void VendorLibrary::close() { dlclose(std::exchange(library, nullptr)); }

std::string VendorLibrary::getPath() const {
  link_map *map = nullptr;
  return dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : title;
}

Status VendorLibrary::checkSymbols() const {
  if (missingSymbols.empty())
    return ok();
  return fail(getPath(), ": it is too old or is another library: among the calls it lacks are ",
              missingSymbols);
}

Result<int> VendorLibrary::start() const {
  int count = 0, initCode = init(0), countCode = getDeviceCount(&count);
  // With no GPU, HIP fails to initialise with another code than the one that counting gives.
  if (initCode == errorNoDevice || countCode == errorNoDevice || (!countCode && !count))
    return fail(title, " sees no GPU (", getPath(), ")");
  ROCMLIR_TRY(check(initCode ? initCode : countCode, "start " + title + " (" + getPath() + ")"));
  return count;
}

Status VendorLibrary::check(int code, std::string_view doing) const {
  if (code)
    return fail("cannot ", doing, ": ", describeError(code), " (error ", code, ")");
  return ok();
}
