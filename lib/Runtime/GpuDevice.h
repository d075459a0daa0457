// HIP and the CUDA driver have the same calls under different names, so one device class serves
// both. Hip.cpp and Cuda.cpp add what differs. No vendor header is needed to build them.

#pragma once

#include "rocmlir/Runtime/Device.h"
#include "rocmlir/Runtime/Transfers.h"
#include "rocmlir/Runtime/Try.h"

namespace rocmlir {

/// An open driver library and the calls that both vendors have. Each returns 0 or an error code.
struct Driver {
  using Handle = void *;

  int (*init)(unsigned flags);
  int (*getDeviceCount)(int *count);
  int (*getAttribute)(int *value, int attribute, int device);
  int (*allocate)(DeviceAddress *address, size_t bytes);
  int (*allocateManaged)(DeviceAddress *address, size_t bytes, unsigned flags);
  int (*free)(DeviceAddress address);
  int (*allocatePinned)(void **pointer, size_t bytes, unsigned flags);
  int (*freePinned)(void *pointer);
  int (*queueCopyToDevice)(DeviceAddress to, const void *from, size_t bytes, Stream stream);
  int (*queueCopyToHost)(void *to, DeviceAddress from, size_t bytes, Stream stream);
  int (*canAccessPeer)(int *can, int device, int peer);
  int (*copyToDevice)(DeviceAddress to, const void *from, size_t bytes);
  int (*copyToHost)(void *to, DeviceAddress from, size_t bytes);
  int (*copyOnDevice)(DeviceAddress to, DeviceAddress from, size_t bytes, Stream stream);
  int (*fill8)(DeviceAddress to, uint8_t value, size_t count, Stream stream);
  int (*fill16)(DeviceAddress to, uint16_t value, size_t count, Stream stream);
  int (*fill32)(DeviceAddress to, uint32_t value, size_t count, Stream stream);
  int (*unloadModule)(Handle module);
  int (*getFunction)(Handle *function, Handle module, const char *name);
  int (*launch)(Handle function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
                unsigned blockY, unsigned blockZ, unsigned dynamicLdsBytes, Stream stream,
                void **arguments, void **extra);
  int (*createStream)(Stream *stream, unsigned flags);
  int (*destroyStream)(Stream stream);
  int (*synchronizeStream)(Stream stream);
  int (*createEvent)(Handle *event, unsigned flags);
  int (*destroyEvent)(Handle event);
  int (*recordEvent)(Handle event, Stream stream);
  int (*synchronizeEvent)(Handle event);
  int (*getMilliseconds)(float *milliseconds, Handle start, Handle end);
  std::function<std::string(int code)> describeError;

  /// Opens the first of `paths` that loads, preferring one that the process already has, and
  /// binds the calls above. The environment variable, if set, replaces the list.
  Status open(DeviceKind kind, const char *variable, std::vector<std::string> paths);
  /// A missing symbol is reported by `start`.
  template <typename Function>
  void bind(Function *&function, const char *name) {
    function = reinterpret_cast<Function *>(findSymbol(name));
  }
  /// Checks that every symbol was there, initialises the driver and counts its devices.
  Result<int> start() const;
  /// `doing` completes "cannot ...".
  Status check(int code, std::string_view doing) const;

private:
  void *findSymbol(const char *name);

  void *library = nullptr;
  std::string title;
  std::string missingSymbols;
};

class GpuDevice : public Device {
public:
  const DeviceProperties &properties() const override { return gpu; }
  Result<DeviceAddress> allocate(int64_t bytes) override;
  void free(DeviceAddress address) override;
  Status copyToDevice(DeviceAddress to, const void *from, int64_t bytes) override;
  Status copyToHost(void *to, DeviceAddress from, int64_t bytes) override;
  Status copyOnDevice(DeviceAddress to, DeviceAddress from, int64_t bytes, Stream stream) override;
  Status fill(DeviceAddress to, std::span<const uint8_t> pattern, int64_t bytes,
              Stream stream) override;
  Status synchronize(Stream stream) override;
  Result<Timing> time(std::span<const Launch> launches, const TimingOptions &options) override;
  /// See Runtime/Transfers.h.
  Result<TransferTiming> timeTransfer(Transfer transfer, GpuDevice &peer, int64_t bytes,
                                      const TimingOptions &timing);

protected:
  using Handle = Driver::Handle;
  using Work = std::function<Status()>;
  /// Destroys a driver object when it goes out of scope.
  using Owner = std::unique_ptr<void, int (*)(Handle)>;

  GpuDevice(const Driver &driver, DeviceProperties gpu, DeviceOptions options)
      : driver(driver), gpu(std::move(gpu)), options(std::move(options)) {}

  Result<std::unique_ptr<LoadedKernel>> loadBinary(Kernel kernel) override;
  Status enqueue(const Launch &launch, Stream stream) override;
  void notifyOnce(const std::string &message);

  /// Makes this the thread's current device, and returns what `leave` needs to undo that.
  virtual int enter() = 0;
  virtual void leave(int earlier) = 0;
  virtual Result<Handle> loadModule(const Kernel &kernel) = 0;
  virtual Status prepareFunction(Handle function, const Kernel &kernel) { return ok(); }
  virtual void prepareManagedMemory(DeviceAddress address, int64_t bytes) {}
  /// Lets this device, which is current, reach the other's memory. Returns the driver's code.
  virtual int enablePeerAccess(GpuDevice &peer) = 0;
  /// Queues a kernel that waits for the one before by itself. Returns the driver's code.
  virtual int launchEarly(Handle function, const Kernel &kernel, void **arguments, Stream stream) {
    return -1;
  }
  /// What to time in place of `work`, which queues launches on `stream`.
  virtual Result<Work> record(const Work &work, Stream stream) { return work; }

private:
  class Current;
  class GpuKernel;

  /// Times what `prepare` returns, which queues `timing.repeats` passes on the stream it is given.
  Result<Timing> timeOnStream(const std::function<Result<Work>(Stream)> &prepare,
                              const TimingOptions &timing);

  const Driver &driver;
  DeviceProperties gpu;
  DeviceOptions options;
  std::vector<std::string> notices;
};

Result<std::vector<DeviceProperties>> listHipDevices();
Result<std::vector<DeviceProperties>> listCudaDevices();
Result<std::unique_ptr<Device>> openHipDevice(const DeviceProperties &gpu,
                                              const DeviceOptions &options);
Result<std::unique_ptr<Device>> openCudaDevice(const DeviceProperties &gpu,
                                               const DeviceOptions &options);

} // namespace rocmlir
