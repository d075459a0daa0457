// One device class for both vendors' GPUs. Hip.cpp and Cuda.cpp add what differs.

#pragma once

#include "VendorLibrary.h"
#include "rocmlir/Runtime/Transfers.h"
#include "rocmlir/Support/Try.h"

#include <mutex>

namespace rocmlir {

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
  Result<DeviceAddress> allocatePinned(int64_t bytes) override;
  void freePinned(DeviceAddress address) override;
  Status queueCopyToDevice(DeviceAddress to, const void *from, int64_t bytes,
                           Stream stream) override;
  Status queueCopyToHost(void *to, DeviceAddress from, int64_t bytes, Stream stream) override;
  Result<Stream> createStream() override;
  void destroyStream(Stream stream) override;
  Result<Event> createEvent() override;
  void destroyEvent(Event event) override;
  Status recordEvent(Event event, Stream stream) override;
  Result<bool> hasPassed(Event event) override;
  Status queueWait(Event event, Stream stream) override;
  Status synchronizeEvent(Event event) override;
  Status synchronizeAllStreams() override;
  Result<std::optional<uint64_t>> findCapture(Stream stream) override;
  Status runBesideCaptures(const std::function<Status()> &work) override;
  Result<Timing> time(std::span<const Launch> launches, const TimingOptions &options) override;
  /// See Runtime/Transfers.h.
  Result<TransferTiming> timeTransfer(Transfer transfer, GpuDevice &peer, int64_t bytes,
                                      const TimingOptions &timing);

  using Handle = VendorLibrary::Handle;

  /// Leaves the caller's own choice of device as it was.
  class Current {
  public:
    explicit Current(GpuDevice &device) : device(device), earlier(device.enter()) {}
    ~Current() { device.leave(earlier); }

  private:
    GpuDevice &device;
    int earlier;
  };

  class GpuKernel : public LoadedKernel {
  public:
    GpuKernel(Kernel kernel, GpuDevice &device, Handle module)
        : LoadedKernel(std::move(kernel)), device(device), module(module) {}
    ~GpuKernel() override;

    GpuDevice &device;
    Handle module;
    Handle function = nullptr;
    bool mayStartEarly = false;
  };

protected:
  using Work = std::function<Status()>;
  /// Destroys a driver object when it goes out of scope.
  using Owner = std::unique_ptr<void, int (*)(Handle)>;

  GpuDevice(const VendorLibrary &driver, DeviceProperties gpu, DeviceOptions options)
      : driver(driver), gpu(std::move(gpu)), options(std::move(options)) {}

  Result<std::unique_ptr<LoadedKernel>> loadBinary(Kernel kernel) override;
  Status enqueue(const Launch &launch, int64_t workgroups, Stream stream) override;
  void notifyOnce(const std::string &message);

  /// Makes this the thread's current device, and returns what `leave` needs to undo that.
  virtual int enter() = 0;
  virtual void leave(int earlier) = 0;
  virtual Result<Handle> loadModule(const Kernel &kernel) = 0;
  virtual Status prepareFunction(Handle function, const Kernel &kernel) { return ok(); }
  /// Keeps a code that was handled from the host program's next check for errors.
  virtual void forgetError() {}
  virtual void prepareManagedMemory(DeviceAddress address, int64_t bytes) {}
  /// Lets this device, which is current, reach the other's memory. Returns the driver's code.
  virtual int enablePeerAccess(GpuDevice &peer) = 0;
  /// Queues a kernel that waits for the one before by itself. Returns the driver's code.
  virtual int launchEarly(Handle function, const Kernel &kernel, int64_t workgroups,
                          void **arguments, Stream stream) {
    return -1;
  }
  /// What to time in place of `work`, which queues launches on `stream`.
  virtual Result<Work> record(const Work &work, Stream stream) { return work; }

private:
  /// Times what `prepare` returns, which queues `timing.repeats` passes on the stream it is given.
  Result<Timing> timeOnStream(const std::function<Result<Work>(Stream)> &prepare,
                              const TimingOptions &timing);

  const VendorLibrary &driver;
  DeviceProperties gpu;
  DeviceOptions options;
  std::mutex noticesMutex;
  std::vector<std::string> notices;
};

/// In the form that both drivers take.
std::vector<void *> pointToArguments(const Launch &launch);

Result<std::vector<DeviceProperties>> listHipDevices();
Result<std::vector<DeviceProperties>> listCudaDevices();
Result<std::unique_ptr<Device>> openHipDevice(const DeviceProperties &gpu,
                                              const DeviceOptions &options);
Result<std::unique_ptr<Device>> openCudaDevice(const DeviceProperties &gpu,
                                               const DeviceOptions &options);

} // namespace rocmlir
