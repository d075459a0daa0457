#include "rocmlir/Execution/Devices.h"

#include "rocmlir/Sim/SimulatedChip.h"
#include "rocmlir/Support/Try.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <cstring>
#include <mutex>

using namespace rocmlir;

namespace {

class SimulatedKernel : public LoadedKernel {
public:
  SimulatedKernel(Kernel kernel, sim::CodeObject code, sim::KernelInfo info)
      : LoadedKernel(std::move(kernel)), code(std::move(code)), info(std::move(info)) {}
  sim::CodeObject code;
  sim::KernelInfo info;
};

std::string listStatistics(const sim::Timing &timing, const sim::KernelInfo &kernel) {
  std::string text = llvm::formatv(
      "cycles={} registers={} spills={} workgroups_per_cu={} mfma_busy={:F2} loop_mfma_busy={:F2}",
      timing.cycles, kernel.vectorRegisters, kernel.spilledVectorRegisters, timing.workgroupsPerCu,
      timing.mfmaBusy, timing.hotLoop ? timing.hotLoop->mfmaBusy : 0);
  for (const auto &[cause, share] : timing.stalls)
    if (share >= 0.05)
      text += llvm::formatv(" {}={:F2}", cause, share);
  return text;
}

/// Every call finishes before it returns, so streams mean nothing.
class Simulator : public Device {
public:
  Simulator(const sim::DeviceInfo &info, sim::Options options)
      : chip(describeSimulated(info)), options(std::move(options)) {}

  const DeviceProperties &properties() const override { return chip; }

  Result<DeviceAddress> allocate(int64_t bytes) override {
    std::lock_guard lock(mutex);
    return memory.allocate(bytes);
  }
  void free(DeviceAddress address) override {
    std::lock_guard lock(mutex);
    (void)memory.release(address);
  }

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
    std::lock_guard lock(mutex);
    Timing total;
    std::optional<sim::Report> longest;
    for (const Launch &launch : launches) {
      Result<int64_t> workgroups = countWorkgroups(launch);
      ROCMLIR_TRY(workgroups);
      if (*workgroups == 0)
        continue;
      ROCMLIR_TRY(keep(
          sim::estimate(getKernel(launch).code, memory, convert(launch, *workgroups), options)));
      const sim::Timing &timing = last->timing;
      double launchCost = timing.microseconds - double(timing.cycles) / timing.megahertz;
      total.microseconds += timing.microseconds;
      for (const KernelArgument &argument : launch.kernel->kernel.arguments)
        total.microseconds += argument.prefill.empty() ? 0 : launchCost;
      if (!longest || timing.microseconds > longest->timing.microseconds) {
        total.statistics = listStatistics(timing, getKernel(launch).info);
        longest = last;
      }
    }
    if (longest)
      last = std::move(longest);
    return total;
  }

  std::vector<std::string> findings() const override {
    std::lock_guard lock(mutex);
    return found;
  }
  std::string report() const override {
    std::lock_guard lock(mutex);
    return last ? last->toJson() : Device::report();
  }
  std::string summary() const override {
    std::lock_guard lock(mutex);
    return last ? last->summary() : "";
  }

private:
  static Status copy(void *to, const void *from, int64_t bytes) {
    if (bytes && (!to || !from))
      return fail("a copy of ", bytes, " bytes does not lie within one allocation");
    if (bytes)
      std::memmove(to, from, bytes);
    return ok();
  }

  static const SimulatedKernel &getKernel(const Launch &launch) {
    return *static_cast<const SimulatedKernel *>(launch.kernel);
  }

  static sim::Launch convert(const Launch &launch, int64_t workgroups) {
    const Kernel &kernel = launch.kernel->kernel;
    std::vector<uint8_t> bytes;
    for (size_t i = 0; i < launch.arguments.size(); ++i) {
      size_t size = kernel.arguments[i].isScalar ? sizeof(int32_t) : sizeof(DeviceAddress);
      bytes.resize(llvm::alignTo(bytes.size(), size) + size);
      std::memcpy(&bytes[bytes.size() - size], &launch.arguments[i], size);
    }
    return {.kernel = kernel.name,
            .grid = {uint32_t(workgroups)},
            .block = {uint32_t(kernel.workgroupSize)},
            .arguments = std::move(bytes),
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
    Result<const sim::KernelInfo *> info = code->kernel(kernel.name);
    ROCMLIR_TRY(info);
    return std::unique_ptr<LoadedKernel>(
        std::make_unique<SimulatedKernel>(std::move(kernel), *code, **info));
  }

  Status enqueue(const Launch &launch, int64_t workgroups, Stream) override {
    std::lock_guard lock(mutex);
    sim::Options withProgress = options;
    withProgress.progress = sim::terminalProgress();
    return keep(
        sim::run(getKernel(launch).code, memory, convert(launch, workgroups), withProgress));
  }

  DeviceProperties chip;
  sim::Options options;
  /// One launch runs at a time, and the allocations stay as they are meanwhile.
  mutable std::mutex mutex;
  sim::Memory memory;
  std::vector<std::string> found;
  std::optional<sim::Report> last;
};

} // namespace

Result<std::unique_ptr<Device>> rocmlir::openSimulator(std::string_view chip, unsigned threads,
                                                       bool modelsCycles, unsigned computeUnits) {
  if (getDriverFor(chip) != DeviceKind::Hip)
    return fail("the simulator runs only AMD chips, not ", chip);
  Result<sim::DeviceInfo> info = sim::deviceInfo(chip);
  if (!info)
    return info.failure();
  if (computeUnits)
    info->computeUnits = computeUnits;
  return std::unique_ptr<Device>(std::make_unique<Simulator>(
      *info,
      sim::Options{.threads = threads, .computeUnits = computeUnits, .timing = modelsCycles}));
}

Result<std::unique_ptr<Device>> rocmlir::openDevice(std::string_view chip,
                                                    std::optional<DeviceKind> kind,
                                                    const DeviceOptions &options) {
  Result<std::optional<DeviceKind>> requested = getRequestedDevice();
  ROCMLIR_TRY(requested);
  if (!kind)
    kind = *requested;
  if (kind == DeviceKind::Simulator)
    return openSimulator(chip);
  if (kind && kind != getDriverFor(chip))
    return fail("code for ", chip, " needs a ", getName(getDriverFor(chip)), " device, not ",
                getName(*kind));
  Result<std::unique_ptr<Device>> gpu = openGpuFor(chip, options);
  if (gpu || kind || getDriverFor(chip) != DeviceKind::Hip)
    return gpu;
  ROCMLIR_TRY(checkMaySimulate());
  return openSimulator(chip);
}

decltype(&openSimulator) const rocmlirOpenSimulator = openSimulator;
