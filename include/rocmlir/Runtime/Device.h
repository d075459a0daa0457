// Something that runs kernels: an AMD GPU through HIP, an NVIDIA GPU through the CUDA driver, or
// the simulator (Execution/Devices.h). Drivers are opened with dlopen, so none is needed to link.
//
// Any thread may call a device at any time. It must outlive its memory and its loaded kernels.

#pragma once

#include "rocmlir/Runtime/Kernel.h"
#include "rocmlir/Support/Result.h"

#include <functional>
#include <memory>
#include <optional>
#include <span>

namespace rocmlir {

using DeviceAddress = uint64_t;
/// A hipStream_t or a CUstream. Null is the default stream.
using Stream = void *;
/// A hipEvent_t or a CUevent.
using Event = void *;

enum class DeviceKind { Simulator, Hip, Cuda };

/// From "sim", "hip" or "cuda".
Result<DeviceKind> parseDeviceKind(std::string_view name);
std::string_view getName(DeviceKind kind);

struct DeviceProperties {
  DeviceKind kind = DeviceKind::Simulator;
  int index = 0;
  std::string name;
  /// The chip alone, such as "gfx942" or "sm_90".
  std::string chip;
  /// Such as ":sramecc+:xnack-", or empty.
  std::string features;
  int64_t computeUnits = 0;
  int64_t clockKilohertz = 0;
  int64_t memoryBytes = 0;
  /// The most that one workgroup can use.
  int64_t ldsBytes = 0;
  int64_t waveSize = 0;
  /// True for the simulator, and for a HIP device with "simulated" in its name.
  bool simulated = false;
  /// As hipRuntimeGetVersion or cuDriverGetVersion gives it.
  int driverVersion = 0;

  /// Such as "hip device 0, AMD Instinct MI300X (gfx942)".
  std::string describe() const;
  bool runs(std::string_view kernelChip) const;
};

struct DeviceOptions {
  /// Makes every allocation managed. Otherwise only those are that device memory cannot hold.
  bool managedMemory = false;
  /// Receives what the user should know although nothing failed, such as that fallback.
  std::function<void(const std::string &)> notify;
};

/// A kernel that is ready to launch. Destroying it unloads it.
class LoadedKernel {
public:
  explicit LoadedKernel(Kernel kernel) : kernel(std::move(kernel)) {}
  LoadedKernel(const LoadedKernel &) = delete;
  virtual ~LoadedKernel() = default;

  const Kernel kernel;
};

struct Launch {
  const LoadedKernel *kernel = nullptr;
  /// The address of each buffer, and the value of each scalar.
  std::vector<DeviceAddress> arguments;
};

struct TimingOptions {
  /// How often the launch list is repeated between one pair of events.
  int repeats = 10;
  /// How many such intervals the median is taken over.
  int samples = 15;
};

struct Timing {
  /// For one pass over the launch list.
  double microseconds = 0;
  /// False if the figure is the simulator's estimate.
  bool measured = false;
  /// From the simulator: NAME=VALUE pairs on the resources and stalls of the longest launch.
  std::string statistics;
};

/// Queues one list of launches again and again, with kernels and arguments that may change, at less
/// cost than launch by launch. One thread may use it at a time, and not while it captures a graph.
class Replayer {
public:
  /// Fills in the launch with that index.
  using Describe = std::function<void(size_t, Launch &)>;

  virtual ~Replayer() = default;
  virtual Status launch(size_t count, const Describe &describe, Stream stream) = 0;
};

class Device {
public:
  virtual ~Device() = default;

  virtual const DeviceProperties &properties() const = 0;

  virtual Result<DeviceAddress> allocate(int64_t bytes) = 0;
  virtual void free(DeviceAddress address) = 0;
  /// These two follow all work on the default stream and return when the copy is done.
  virtual Status copyToDevice(DeviceAddress to, const void *from, int64_t bytes) = 0;
  virtual Status copyToHost(void *to, DeviceAddress from, int64_t bytes) = 0;
  virtual Status copyOnDevice(DeviceAddress to, DeviceAddress from, int64_t bytes,
                              Stream stream = nullptr) = 0;
  /// Repeats `pattern` over `bytes` bytes.
  virtual Status fill(DeviceAddress to, std::span<const uint8_t> pattern, int64_t bytes,
                      Stream stream = nullptr) = 0;

  /// Fails if the kernel is for another chip. Its binary may be an offload bundle.
  Result<std::unique_ptr<LoadedKernel>> load(const Kernel &kernel);
  /// Queues the prefills that the kernel asks for, then the kernel.
  Status launch(const Launch &launch, Stream stream = nullptr);
  virtual Status synchronize(Stream stream = nullptr) = 0;

  // What a server needs. The defaults suit a device whose memory is the host's, and whose calls
  // all finish before they return.

  /// Host memory that kernels can write, at the same address.
  virtual Result<DeviceAddress> allocatePinned(int64_t bytes) { return allocate(bytes); }
  virtual void freePinned(DeviceAddress address) { free(address); }
  /// The host's memory is in use until the stream has passed the copy.
  virtual Status queueCopyToDevice(DeviceAddress to, const void *from, int64_t bytes, Stream) {
    return copyToDevice(to, from, bytes);
  }
  virtual Status queueCopyToHost(void *to, DeviceAddress from, int64_t bytes, Stream) {
    return copyToHost(to, from, bytes);
  }
  /// It does not wait for the default stream.
  virtual Result<Stream> createStream() { return Stream(); }
  virtual void destroyStream(Stream) {}
  virtual Result<Event> createEvent() { return Event(); }
  virtual void destroyEvent(Event) {}
  virtual Status recordEvent(Event, Stream) { return ok(); }
  virtual Result<bool> hasPassed(Event) { return true; }
  /// Makes the stream wait, and not the host.
  virtual Status queueWait(Event, Stream) { return ok(); }
  virtual Status synchronizeEvent(Event) { return ok(); }
  virtual Status synchronizeAllStreams() { return ok(); }
  /// The number of the graph capture that the stream is in, if it is in one.
  virtual Result<std::optional<uint64_t>> findCapture(Stream) { return std::optional<uint64_t>(); }
  /// Lets `work` allocate, and wait for streams that are not being captured. Anywhere else that
  /// spoils the captures of every thread.
  virtual Status runBesideCaptures(const std::function<Status()> &work) { return work(); }
  /// Null if the device has none. It must end before the kernels that it has launched.
  virtual std::unique_ptr<Replayer> createReplayer() { return nullptr; }

  /// A GPU runs the list many times, prefills included: CUDA as replays of one graph, HIP between
  /// events. The simulator estimates it from a sample of workgroups, and counts a prefill as a
  /// launch that does no work. Either way the buffers that the launches write are left undefined.
  virtual Result<Timing> time(std::span<const Launch> launches,
                              const TimingOptions &options = {}) = 0;

  /// What the simulator has found wrong with the launches so far. A finding fails no call.
  virtual std::vector<std::string> findings() const { return {}; }
  /// A JSON object with `findings` and, from the simulator, its counters for the last launch.
  virtual std::string report() const { return R"({"findings": []})"; }
  /// The same counters as a few lines for a person. Empty on a GPU.
  virtual std::string summary() const { return ""; }

protected:
  /// Checks the arguments too.
  static Result<int64_t> countWorkgroups(const Launch &launch);
  virtual Result<std::unique_ptr<LoadedKernel>> loadBinary(Kernel kernel) = 0;
  virtual Status enqueue(const Launch &launch, int64_t workgroups, Stream stream) = 0;
};

/// Device memory that frees itself.
class DeviceBuffer {
public:
  DeviceBuffer() = default;
  static Result<DeviceBuffer> allocate(Device &device, int64_t bytes);
  DeviceBuffer(DeviceBuffer &&other) noexcept { *this = std::move(other); }
  DeviceBuffer &operator=(DeviceBuffer &&other) noexcept;
  ~DeviceBuffer();

  DeviceAddress address() const { return start; }

private:
  Device *device = nullptr;
  DeviceAddress start = 0;
};

/// The GPUs of one vendor. Fails, with the reason, if its driver is missing or sees none.
Result<std::vector<DeviceProperties>> listGpus(DeviceKind kind);
Result<std::unique_ptr<Device>> openGpu(DeviceKind kind, int index,
                                        const DeviceOptions &options = {});
/// The first GPU that has `chip`. The error names the chips that are there instead.
Result<std::unique_ptr<Device>> openGpuFor(std::string_view chip,
                                           const DeviceOptions &options = {});
/// Searches these folders for HIP before the system's, unless the process has HIP already.
void preferHipFolders(std::vector<std::string> folders);
/// Fails if we loaded one HIP runtime and the process has since loaded another.
Status checkHipIsShared();
/// The device that ROCMLIR_DEVICE asks for, if it is set.
Result<std::optional<DeviceKind>> getRequestedDevice();
/// Whether the simulator may stand in unasked. It may not if a driver fails whose library was
/// named, or if HIP fails on a machine with an AMD GPU.
Status checkMaySimulate();
/// Hip or Cuda.
DeviceKind getDriverFor(std::string_view chip);

} // namespace rocmlir
