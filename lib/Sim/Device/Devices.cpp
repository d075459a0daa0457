#include "rocmlir/Execution/Devices.h"

#include "rocmlir/Sim/SimulatedChip.h"

#include <cstring>

using namespace rocmlir;

namespace {

class SimulatedKernel : public LoadedKernel {
public:
  SimulatedKernel(Kernel kernel, sim::CodeObject code)
      : LoadedKernel(std::move(kernel)), code(std::move(code)) {}
  sim::CodeObject code;
};

/// Every call finishes before it returns, so streams mean nothing.
class Simulator : public Device {
public:
  Simulator(const sim::DeviceInfo &info, sim::Options options)
      : chip(describeSimulated(info)), options(std::move(options)) {}

  const DeviceProperties &properties() const override { return chip; }

  Result<DeviceAddress> allocate(int64_t bytes) override { return memory.allocate(bytes); }
  void free(DeviceAddress address) override { (void)memory.release(address); }

  Status copyToDevice(DeviceAddress to, const void *from, int64_t bytes) override {
    return copy(memory.hostPointer(to, bytes), from, bytes);
  }
  Status copyToHost(void *to, DeviceAddress from, int64_t bytes) override {
    return copy(to, memory.hostPointer(from, bytes), bytes);
  }
  Status copyOnDevice(DeviceAddress to, DeviceAddress from, int64_t bytes, Stream) override {
    return copy(memory.hostPointer(to, bytes), memory.hostPointer(from, bytes), bytes);
  }

  Status fill(DeviceAddress to, std::span<const uint8_t> pattern, int64_t bytes, Stream) override {
    auto *start = static_cast<uint8_t *>(memory.hostPointer(to, bytes));
    if (!start)
      return fail("a fill of ", bytes, " bytes does not lie within one allocation");
    for (int64_t i = 0; i < bytes; ++i)
      start[i] = pattern[i % pattern.size()];
    return ok();
  }

  Status synchronize(Stream) override { return ok(); }

  Result<Timing> time(std::span<const Launch> launches, const TimingOptions &) override {
    Timing total;
    for (const Launch &launch : launches) {
      if (Status status = keep(sim::estimate(getCode(launch), memory, convert(launch), options));
          !status)
        return status.failure();
      total.microseconds += last->timing.microseconds;
    }
    return total;
  }

  std::vector<std::string> findings() const override { return found; }
  std::string report() const override { return last ? last->toJson() : Device::report(); }
  std::string summary() const override { return last ? last->summary() : ""; }

private:
  static Status copy(void *to, const void *from, int64_t bytes) {
    if (bytes && (!to || !from))
      return fail("a copy of ", bytes, " bytes does not lie within one allocation");
    if (bytes)
      std::memmove(to, from, bytes);
    return ok();
  }

  static const sim::CodeObject &getCode(const Launch &launch) {
    return static_cast<const SimulatedKernel *>(launch.kernel)->code;
  }

  static sim::Launch convert(const Launch &launch) {
    const Kernel &kernel = launch.kernel->kernel;
    return {.kernel = kernel.name,
            .grid = {uint32_t(kernel.workgroups)},
            .block = {uint32_t(kernel.workgroupSize)},
            .arguments = sim::packPointers(launch.arguments),
            .dynamicLdsBytes = uint32_t(kernel.dynamicLdsBytes)};
  }

  Status keep(Result<sim::Report> report) {
    if (!report)
      return report.failure();
    for (const sim::Finding &finding : report->findings)
      found.push_back(report->kernel + ": " + finding.toString());
    last = std::move(*report);
    return ok();
  }

  Result<std::unique_ptr<LoadedKernel>> loadBinary(Kernel kernel) override {
    Result<sim::CodeObject> code = sim::CodeObject::load(kernel.binary);
    if (!code)
      return code.failure();
    if (Result<const sim::KernelInfo *> info = code->kernel(kernel.name); !info)
      return info.failure();
    return std::unique_ptr<LoadedKernel>(
        std::make_unique<SimulatedKernel>(std::move(kernel), std::move(*code)));
  }

  Status enqueue(const Launch &launch, Stream) override {
    sim::Options withProgress = options;
    withProgress.progress = sim::terminalProgress();
    return keep(sim::run(getCode(launch), memory, convert(launch), withProgress));
  }

  DeviceProperties chip;
  sim::Options options;
  sim::Memory memory;
  std::vector<std::string> found;
  std::optional<sim::Report> last;
};

} // namespace

Result<std::unique_ptr<Device>> rocmlir::openSimulator(std::string_view chip, unsigned threads,
                                                       bool modelsCycles) {
  if (getDriverFor(chip) != DeviceKind::Hip)
    return fail("the simulator runs only AMD chips, not ", chip);
  Result<sim::DeviceInfo> info = sim::deviceInfo(chip);
  if (!info)
    return info.failure();
  return std::unique_ptr<Device>(
      std::make_unique<Simulator>(*info, sim::Options{.threads = threads, .timing = modelsCycles}));
}

Result<std::unique_ptr<Device>> rocmlir::openDevice(std::string_view chip,
                                                    std::optional<DeviceKind> kind,
                                                    const DeviceOptions &options) {
  if (kind == DeviceKind::Simulator)
    return openSimulator(chip);
  if (kind && kind != getDriverFor(chip))
    return fail("code for ", chip, " needs a ", getName(getDriverFor(chip)), " device, not ",
                getName(*kind));
  Result<std::unique_ptr<Device>> gpu = openGpuFor(chip, options);
  if (gpu || kind || getDriverFor(chip) != DeviceKind::Hip)
    return gpu;
  return openSimulator(chip);
}
