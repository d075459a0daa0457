// A host program written against AMD's headers. It expects two gfx950 devices of 1 MiB, and its
// arguments are a bundle with `saxpy` and a code object for another chip.

#include <hip/hip_runtime_api.h>

#include <cstdio>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

// As MIGraphX declares it, with C++ linkage.
hipError_t hipExtModuleLaunchKernel(hipFunction_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t,
                                    uint32_t, size_t, hipStream_t, void **, void **, hipEvent_t,
                                    hipEvent_t, uint32_t);

static int failures = 0;

static void expect(bool holds, const char *what, int line) {
  if (!holds) {
    std::printf("line %d: %s\n", line, what);
    ++failures;
  }
}

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) EXPECT((call) == hipSuccess)

static void checkDevices() {
  int count = 0, value = 0;
  OK(hipGetDeviceCount(&count));
  EXPECT(count == 2);
  EXPECT(hipSetDevice(2) == hipErrorInvalidDevice);
  EXPECT(hipGetLastError() == hipErrorInvalidDevice);
  OK(hipGetLastError());
  EXPECT(std::string(hipGetErrorName(hipErrorNoBinaryForGpu)) == "hipErrorNoBinaryForGpu");

  struct {
    hipDeviceProp_t p;
    char after[64];
  } padded;
  std::memset(&padded, 'x', sizeof padded);
  const hipDeviceProp_t &p = padded.p;
  OK(hipGetDeviceProperties(&padded.p, 1));
  EXPECT(padded.after[0] == 'x' && p.asicRevision == 0);
  EXPECT(std::string(p.name) == "AMD Instinct MI355X, simulated");
  EXPECT(std::string(p.gcnArchName) == "gfx950:sramecc+:xnack-");
  EXPECT(p.totalGlobalMem == 1 << 20);
#define SAME(field, attribute, expected)                                                           \
  OK(hipDeviceGetAttribute(&value, hipDeviceAttribute##attribute, 1));                             \
  EXPECT(value == (expected) && p.field == (expected))
  SAME(canMapHostMemory, CanMapHostMemory, 1);
  SAME(clockRate, ClockRate, 2400000);
  SAME(major, ComputeCapabilityMajor, 9);
  SAME(minor, ComputeCapabilityMinor, 5);
  SAME(managedMemory, ManagedMemory, 1);
  SAME(maxThreadsDim[2], MaxBlockDimZ, 1024);
  SAME(maxGridSize[0], MaxGridDimX, 0x7fffffff);
  SAME(maxGridSize[2], MaxGridDimZ, 65536);
  SAME(maxThreadsPerBlock, MaxThreadsPerBlock, 1024);
  SAME(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor, 2048);
  SAME(multiProcessorCount, MultiprocessorCount, 256);
  SAME(pciBusID, PciBusId, 1);
  SAME(sharedMemPerBlock, MaxSharedMemoryPerBlock, 160 << 10);
  SAME(warpSize, WarpSize, 64);
  SAME(maxSharedMemoryPerMultiProcessor, MaxSharedMemoryPerMultiprocessor, 160 << 10);
}

static void checkMemory() {
  void *first = nullptr, *second = nullptr, *managed = nullptr;
  size_t available = 0, total = 0;
  OK(hipMalloc(&first, 768 << 10));
  OK(hipMemGetInfo(&available, &total));
  EXPECT(available == 256 << 10 && total == 1 << 20);
  EXPECT(hipMalloc(&second, 512 << 10) == hipErrorOutOfMemory);
  OK(hipMallocManaged(&managed, 4 << 20, hipMemAttachGlobal));
  OK(hipMemAdvise(managed, 4 << 20, hipMemAdviseSetCoarseGrain, 0));
  EXPECT(hipMemAdvise(first, 4, hipMemAdviseSetCoarseGrain, 0) == hipErrorInvalidValue);

  OK(hipSetDevice(1));
  OK(hipMalloc(&second, 512 << 10));
  OK(hipMemsetD32(second, 0x01020304, 4));
  OK(hipMemcpyPeer(first, 0, second, 1, 16));
  OK(hipMemcpy(managed, first, 16, hipMemcpyDefault));
  EXPECT(static_cast<int *>(managed)[3] == 0x01020304);
  EXPECT(hipMemcpy(second, first, 600 << 10, hipMemcpyDeviceToDevice) == hipErrorInvalidValue);
  for (void *pointer : {first, second, managed})
    OK(hipFree(pointer));
  EXPECT(hipFree(first) == hipErrorInvalidValue);
}

static void checkPointers() {
  char *device = nullptr, *pinned = nullptr, *managed = nullptr, own[256];
  OK(hipMalloc(&device, 64));
  OK(hipHostMalloc(&pinned, 64, hipHostMallocMapped));
  OK(hipMallocManaged(&managed, 64));
  OK(hipHostRegister(own + 64, 64, hipHostRegisterMapped));
  EXPECT(hipHostRegister(own, 65, 0) == hipErrorHostMemoryAlreadyRegistered);
  EXPECT(hipHostRegister(own + 127, 8, 0) == hipErrorHostMemoryAlreadyRegistered);
  EXPECT(hipHostRegister(nullptr, 8, 0) == hipErrorInvalidValue);
  EXPECT(hipHostUnregister(pinned) == hipErrorHostMemoryNotRegistered);
  EXPECT(hipFree(own + 64) == hipErrorInvalidValue);
  EXPECT(hipPointerGetAttributes(nullptr, device) == hipErrorInvalidValue);
  // ROCm 5 numbers the types otherwise.
#if HIP_VERSION_MAJOR >= 6
  auto describe = [](const void *pointer) {
    hipPointerAttribute_t attributes;
    OK(hipPointerGetAttributes(&attributes, pointer));
    return attributes;
  };
  hipPointerAttribute_t inside = describe(device + 63);
  EXPECT(inside.type == hipMemoryTypeDevice && inside.device == 1 && !inside.isManaged);
  EXPECT(inside.devicePointer == device + 63 && !inside.hostPointer);
  EXPECT(describe(pinned).type == hipMemoryTypeHost && describe(pinned).hostPointer == pinned);
  EXPECT(describe(pinned).allocationFlags == hipHostMallocMapped);
  EXPECT(describe(managed).type == hipMemoryTypeManaged && describe(managed).isManaged);
  EXPECT(describe(own + 64).type == hipMemoryTypeHost);
  EXPECT(describe(own + 128).type == hipMemoryTypeUnregistered);
#endif
  OK(hipMemcpy(device, own + 100, 64, hipMemcpyHostToDevice));
  OK(hipHostUnregister(own + 64));
  EXPECT(hipHostUnregister(own + 64) == hipErrorHostMemoryNotRegistered);
  for (void *pointer : {device, pinned, managed})
    OK(hipFree(pointer));
}

static void checkLaunches(const char *bundlePath, const char *foreignPath) {
  std::ifstream file(bundlePath, std::ios::binary);
  std::string bundle(std::istreambuf_iterator<char>(file), {});
  hipModule_t module;
  hipFunction_t function;
  EXPECT(hipModuleLoad(&module, foreignPath) == hipErrorNoBinaryForGpu);
  EXPECT(hipModuleLoadData(&module, "not a module, but long enough") == hipErrorInvalidImage);
  OK(hipModuleLoadData(&module, bundle.data()));
  EXPECT(hipModuleGetFunction(&function, module, "absent") == hipErrorNotFound);
  OK(hipModuleGetFunction(&function, module, "saxpy"));

  struct {
    float a;
    void *x, *y;
  } packed = {2};
  std::vector<float> values(128);
  for (int i = 0; i < 128; ++i)
    values[i] = i;
  hipStream_t stream;
  hipEvent_t start, end;
  OK(hipStreamCreate(&stream));
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&end));
  for (void **pointer : {&packed.x, &packed.y}) {
    OK(hipMalloc(pointer, 512));
    OK(hipMemcpyAsync(*pointer, values.data(), 512, hipMemcpyHostToDevice, stream));
  }
  size_t size = sizeof packed;
  void *separate[] = {&packed.a, &packed.x, &packed.y};
  void *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   HIP_LAUNCH_PARAM_END};
  auto launch = [&](unsigned workgroups, void **arguments, void **buffer) {
    return hipModuleLaunchKernel(function, workgroups, 1, 1, 64, 1, 1, 0, stream, arguments, buffer);
  };
  OK(hipEventRecord(start, stream));
  OK(launch(2, separate, nullptr));
  OK(launch(2, nullptr, extra));
  OK(hipEventRecord(end, stream));
  OK(hipEventSynchronize(end));
  float milliseconds = 0;
  OK(hipEventElapsedTime(&milliseconds, start, end));
  EXPECT(milliseconds > 0 && milliseconds < 1);
  OK(hipMemcpy(values.data(), packed.y, 512, hipMemcpyDeviceToHost));
  for (int i = 0; i < 128; ++i)
    EXPECT(values[i] == 5 * i);

  // The same by work-items, into the program's own memory.
  auto launchItems = [&](unsigned items) {
    return hipExtModuleLaunchKernel(function, items, 1, 1, 64, 1, 1, 0, stream, nullptr, extra,
                                    start, end, 0);
  };
  OK(hipHostRegister(values.data(), 512, hipHostRegisterMapped));
  OK(hipHostGetDevicePointer(&packed.y, values.data(), 0));
  OK(launchItems(128));
  OK(hipEventSynchronize(end));
  float once = 0;
  OK(hipEventElapsedTime(&once, start, end));
  EXPECT(once > 0 && once < milliseconds);
  for (int i = 0; i < 128; ++i)
    EXPECT(values[i] == 7 * i);
  EXPECT(launchItems(100) == hipErrorInvalidConfiguration);
  EXPECT(launchItems(0) == hipErrorInvalidConfiguration);
  OK(hipHostUnregister(values.data()));
  OK(launchItems(64));
  EXPECT(hipStreamSynchronize(stream) == hipErrorLaunchFailure);

  EXPECT(launch(2, separate, extra) == hipErrorInvalidValue);
  EXPECT(launch(0, separate, nullptr) == hipErrorInvalidConfiguration);
  OK(launch(3, separate, nullptr));
  EXPECT(hipStreamSynchronize(stream) == hipErrorLaunchFailure);
  OK(hipStreamDestroy(stream));
  EXPECT(launch(2, separate, nullptr) != hipSuccess);
  OK(hipModuleUnload(module));
}

int main(int, char **argv) {
  checkDevices();
  checkMemory();
  checkPointers();
  checkLaunches(argv[1], argv[2]);
  std::printf("%d failures\n", failures);
  return failures != 0;
}
