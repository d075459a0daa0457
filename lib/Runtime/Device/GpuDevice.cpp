#include "GpuDevice.h"

#include "rocmlir/Runtime/PtxSymbol.h"

#include <algorithm>
#include <cstring>

using namespace rocmlir;

// Both drivers use these numbers.
static constexpr int errorOutOfMemory = 2;
static constexpr int errorNotReady = 600;
static constexpr int errorPeerAccessEnabled = 704;
static constexpr int errorCapturedEvent = 907;
static constexpr unsigned attachGlobal = 1;
static constexpr unsigned nonBlockingStream = 1;
static constexpr unsigned portableAndMapped = 1 | 2;
static constexpr unsigned eventWithoutTiming = 2;
static constexpr int relaxedCapture = 2;
/// HIP's alone. With it the host sees a kernel's stores without waiting for the stream.
static constexpr unsigned coherentHostMemory = 0x40000000;

GpuDevice::GpuKernel::~GpuKernel() {
  Current current(device);
  device.driver.unloadModule(module);
}

std::vector<void *> rocmlir::pointToArguments(const Launch &launch) {
  // The driver reads as many bytes as an argument has, and the host is little-endian.
  std::vector<void *> arguments;
  arguments.reserve(launch.arguments.size());
  for (const DeviceAddress &address : launch.arguments)
    arguments.push_back(const_cast<DeviceAddress *>(&address));
  return arguments;
}

void GpuDevice::notifyOnce(const std::string &message) {
  std::lock_guard lock(noticesMutex);
  if (options.notify && std::ranges::find(notices, message) == notices.end())
    options.notify(notices.emplace_back(message));
}

Result<DeviceAddress> GpuDevice::allocate(int64_t bytes) {
  Current current(*this);
  bytes = std::max<int64_t>(bytes, 1);
  DeviceAddress address = 0;
  int code = options.managedMemory ? errorOutOfMemory : driver.allocate(&address, bytes);
  if (code == errorOutOfMemory && !(code = driver.allocateManaged(&address, bytes, attachGlobal))) {
    if (!options.managedMemory)
      notifyOnce("device memory is full; falling back to managed memory, which is slower");
    prepareManagedMemory(address, bytes);
  }
  ROCMLIR_TRY(driver.check(code, "allocate " + std::to_string(bytes) + " bytes"));
  return address;
}

void GpuDevice::free(DeviceAddress address) {
  Current current(*this);
  driver.free(address);
}

Status GpuDevice::copyToDevice(DeviceAddress to, const void *from, int64_t bytes) {
  Current current(*this);
  ROCMLIR_TRY(driver.check(driver.copyToDevice(to, from, bytes), "copy to the device"));
  // The copy may only have been staged, and a caller's stream need not wait for the default one.
  return synchronize(nullptr);
}

Status GpuDevice::copyToHost(void *to, DeviceAddress from, int64_t bytes) {
  Current current(*this);
  // Coarse-grained managed memory is coherent only after a synchronisation.
  ROCMLIR_TRY(synchronize(nullptr));
  return driver.check(driver.copyToHost(to, from, bytes), "copy from the device");
}

Status GpuDevice::copyOnDevice(DeviceAddress to, DeviceAddress from, int64_t bytes, Stream stream) {
  Current current(*this);
  return driver.check(driver.copyOnDevice(to, from, bytes, stream), "copy on the device");
}

Status GpuDevice::fill(DeviceAddress to, std::span<const uint8_t> pattern, int64_t bytes,
                       Stream stream) {
  Current current(*this);
  if (std::ranges::count(pattern, pattern[0]) == std::ssize(pattern))
    return driver.check(driver.fill8(to, pattern[0], bytes, stream), "fill a buffer");
  if ((pattern.size() == 2 || pattern.size() == 4) && bytes % pattern.size() == 0) {
    uint32_t value = 0;
    std::memcpy(&value, pattern.data(), pattern.size());
    return driver.check(pattern.size() == 2 ? driver.fill16(to, value, bytes / 2, stream)
                                            : driver.fill32(to, value, bytes / 4, stream),
                        "fill a buffer");
  }
  int64_t filled = std::min<int64_t>(pattern.size(), bytes);
  for (int64_t i = 0; i < filled; ++i)
    ROCMLIR_TRY(fill(to + i, pattern.subspan(i, 1), 1, stream));
  for (; filled < bytes; filled *= 2)
    ROCMLIR_TRY(copyOnDevice(to + filled, to, std::min(filled, bytes - filled), stream));
  return ok();
}

Status GpuDevice::synchronize(Stream stream) {
  Current current(*this);
  return driver.check(driver.synchronizeStream(stream), "finish the device's work");
}

Result<DeviceAddress> GpuDevice::allocatePinned(int64_t bytes) {
  Current current(*this);
  void *pointer = nullptr;
  unsigned flags = portableAndMapped | (gpu.kind == DeviceKind::Hip ? coherentHostMemory : 0);
  ROCMLIR_TRY(driver.check(driver.allocatePinned(&pointer, bytes, flags), "pin host memory"));
  return reinterpret_cast<DeviceAddress>(pointer);
}

void GpuDevice::freePinned(DeviceAddress address) {
  Current current(*this);
  driver.freePinned(reinterpret_cast<void *>(address));
}

Status GpuDevice::queueCopyToDevice(DeviceAddress to, const void *from, int64_t bytes,
                                    Stream stream) {
  Current current(*this);
  return driver.check(driver.queueCopyToDevice(to, from, bytes, stream), "copy to the device");
}

Status GpuDevice::queueCopyToHost(void *to, DeviceAddress from, int64_t bytes, Stream stream) {
  Current current(*this);
  return driver.check(driver.queueCopyToHost(to, from, bytes, stream), "copy from the device");
}

Result<Stream> GpuDevice::createStream() {
  Current current(*this);
  Stream stream = nullptr;
  ROCMLIR_TRY(driver.check(driver.createStream(&stream, nonBlockingStream), "create a stream"));
  return stream;
}

void GpuDevice::destroyStream(Stream stream) {
  Current current(*this);
  driver.destroyStream(stream);
}

Result<Event> GpuDevice::createEvent() {
  Current current(*this);
  Event event = nullptr;
  ROCMLIR_TRY(driver.check(driver.createEvent(&event, eventWithoutTiming), "create an event"));
  return event;
}

void GpuDevice::destroyEvent(Event event) {
  Current current(*this);
  driver.destroyEvent(event);
}

Status GpuDevice::recordEvent(Event event, Stream stream) {
  Current current(*this);
  return driver.check(driver.recordEvent(event, stream), "record an event");
}

Result<bool> GpuDevice::hasPassed(Event event) {
  Current current(*this);
  int code = driver.queryEvent(event);
  // HIP may refuse to answer while the stream that holds the event is being captured.
  if (code == errorNotReady || code == errorCapturedEvent)
    forgetError();
  else
    ROCMLIR_TRY(driver.check(code, "finish the device's work"));
  return code == 0;
}

Status GpuDevice::queueWait(Event event, Stream stream) {
  Current current(*this);
  return driver.check(driver.queueWait(stream, event, 0), "make a stream wait");
}

Status GpuDevice::synchronizeEvent(Event event) {
  Current current(*this);
  return driver.check(driver.synchronizeEvent(event), "finish the device's work");
}

Status GpuDevice::synchronizeAllStreams() {
  Current current(*this);
  return driver.check(driver.synchronizeDevice(), "finish the device's work");
}

Result<std::optional<uint64_t>> GpuDevice::findCapture(Stream stream) {
  Current current(*this);
  int status = 0;
  uint64_t id = 0;
  // The default stream cannot be captured, and some versions of HIP refuse the question.
  if (stream)
    ROCMLIR_TRY(driver.check(driver.getCapture(stream, &status, &id), "use the stream"));
  return status ? std::optional(id) : std::nullopt;
}

Status GpuDevice::runBesideCaptures(const std::function<Status()> &work) {
  Current current(*this);
  int mode = relaxedCapture;
  ROCMLIR_TRY(driver.check(driver.exchangeCaptureMode(&mode), "set the thread's capture mode"));
  std::unique_ptr<int, int (*)(int *)> restorer(&mode, driver.exchangeCaptureMode);
  return work();
}

Result<std::unique_ptr<LoadedKernel>> GpuDevice::loadBinary(Kernel kernel) {
  Current current(*this);
  Result<Handle> module = loadModule(kernel);
  if (!module)
    return module.failure();
  auto loaded = std::make_unique<GpuKernel>(std::move(kernel), *this, *module);
  const std::string &name = loaded->kernel.name;
  std::string symbol = gpu.kind == DeviceKind::Cuda ? getPtxSymbol(name) : name;
  ROCMLIR_TRY(driver.check(driver.getFunction(&loaded->function, *module, symbol.c_str()),
                           "find kernel '" + name + "'"));
  loaded->mayStartEarly = gpu.kind == DeviceKind::Cuda &&
                          loaded->kernel.binary.find("griddepcontrol.wait;") != std::string::npos;
  ROCMLIR_TRY(prepareFunction(loaded->function, loaded->kernel));
  return std::unique_ptr<LoadedKernel>(std::move(loaded));
}

Status GpuDevice::enqueue(const Launch &launch, int64_t workgroups, Stream stream) {
  Current current(*this);
  const Kernel &kernel = launch.kernel->kernel;
  std::vector<void *> arguments = pointToArguments(launch);
  const auto &loaded = *static_cast<const GpuKernel *>(launch.kernel);
  int code = loaded.mayStartEarly
                 ? launchEarly(loaded.function, kernel, workgroups, arguments.data(), stream)
                 : driver.launch(loaded.function, workgroups, 1, 1, kernel.workgroupSize, 1, 1,
                                 kernel.dynamicLdsBytes, stream, arguments.data(), nullptr);
  return code ? driver.check(code, "launch '" + kernel.name + "'") : ok();
}

Result<Timing> GpuDevice::time(std::span<const Launch> launches, const TimingOptions &timing) {
  Current current(*this);
  for (const Launch &step : launches)
    ROCMLIR_TRY(launch(step));
  ROCMLIR_TRY(synchronize(nullptr));
  return timeOnStream(
      [&](Stream stream) {
        return record(
            [&, stream]() -> Status {
              for (int repeat = 0; repeat < timing.repeats; ++repeat)
                for (const Launch &step : launches)
                  ROCMLIR_TRY(launch(step, stream));
              return ok();
            },
            stream);
      },
      timing);
}

Result<TransferTiming> GpuDevice::timeTransfer(Transfer transfer, GpuDevice &peer, int64_t bytes,
                                               const TimingOptions &timing) {
  Current current(*this);
  TransferTiming result;
  if (int can = 0; &peer != this && !driver.canAccessPeer(&can, gpu.index, peer.gpu.index) && can) {
    int code = enablePeerAccess(peer);
    result.direct = !code || code == errorPeerAccessEnabled;
  }

  // The fallback to managed memory would measure another path.
  auto allocateOn = [&](GpuDevice &device) -> Result<std::shared_ptr<void>> {
    Current other(device);
    DeviceAddress address = 0;
    ROCMLIR_TRY(driver.check(driver.allocate(&address, bytes),
                             "allocate " + std::to_string(bytes) + " bytes to copy"));
    return std::shared_ptr<void>(reinterpret_cast<void *>(address),
                                 [&device, address](void *) { device.free(address); });
  };
  auto allocatePinned = [&]() -> Result<std::shared_ptr<void>> {
    void *pointer = nullptr;
    ROCMLIR_TRY(driver.check(driver.allocatePinned(&pointer, bytes, 0), "pin host memory"));
    std::memset(pointer, 1, bytes);
    return std::shared_ptr<void>(pointer, driver.freePinned);
  };
  Result<std::shared_ptr<void>> here = allocateOn(*this);
  if (!here)
    return here.failure();
  Result<std::shared_ptr<void>> there =
      transfer == Transfer::DeviceToDevice ? allocateOn(peer) : allocatePinned();
  if (!there)
    return there.failure();

  auto local = reinterpret_cast<DeviceAddress>(here->get());
  auto queueCopy = [&](Stream stream) {
    if (transfer == Transfer::HostToDevice)
      return driver.queueCopyToDevice(local, there->get(), bytes, stream);
    if (transfer == Transfer::DeviceToHost)
      return driver.queueCopyToHost(there->get(), local, bytes, stream);
    return driver.copyOnDevice(reinterpret_cast<DeviceAddress>(there->get()), local, bytes, stream);
  };
  Result<Timing> time = timeOnStream(
      [&](Stream stream) -> Result<Work> {
        return Work([&, stream]() -> Status {
          for (int repeat = 0; repeat < timing.repeats; ++repeat)
            ROCMLIR_TRY(driver.check(queueCopy(stream), "copy"));
          return ok();
        });
      },
      timing);
  if (!time)
    return time.failure();
  result.timing = *time;
  return result;
}

Result<TransferTiming> rocmlir::timeTransfer(Transfer transfer, Device &device, Device &peer,
                                             int64_t bytes, const TimingOptions &options) {
  DeviceKind kind = device.properties().kind;
  if (kind == DeviceKind::Simulator || kind != peer.properties().kind)
    return fail("transfers are timed between GPUs of one driver");
  return static_cast<GpuDevice &>(device).timeTransfer(transfer, static_cast<GpuDevice &>(peer),
                                                       bytes, options);
}

Result<Timing> GpuDevice::timeOnStream(const std::function<Result<Work>(Stream)> &prepare,
                                       const TimingOptions &timing) {
  if (timing.repeats < 1 || timing.samples < 1)
    return fail("timing needs at least one repeat and one sample");
  Handle stream = nullptr, start = nullptr, end = nullptr;
  int code = driver.createStream(&stream, nonBlockingStream);
  code = code ? code : driver.createEvent(&start, 0);
  code = code ? code : driver.createEvent(&end, 0);
  Owner owners[] = {
      {stream, driver.destroyStream}, {start, driver.destroyEvent}, {end, driver.destroyEvent}};
  ROCMLIR_TRY(driver.check(code, "create a stream and events for timing"));

  Result<Work> work = prepare(stream);
  if (!work)
    return work.failure();
  std::vector<float> milliseconds(timing.samples);
  for (float &sample : milliseconds) {
    ROCMLIR_TRY(driver.check(driver.recordEvent(start, stream), "record an event"));
    ROCMLIR_TRY((*work)());
    ROCMLIR_TRY(driver.check(driver.recordEvent(end, stream), "record an event"));
    ROCMLIR_TRY(driver.check(driver.synchronizeEvent(end), "finish the timed launches"));
    ROCMLIR_TRY(driver.check(driver.getMilliseconds(&sample, start, end), "read the timer"));
  }
  std::ranges::sort(milliseconds);
  double median = (milliseconds[timing.samples / 2] + milliseconds[(timing.samples - 1) / 2]) / 2;
  return Timing{median * 1e3 / timing.repeats, !gpu.simulated};
}
