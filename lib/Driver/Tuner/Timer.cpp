#include "rocmlir/Driver/Timer.h"

#include "rocmlir/Execution/Devices.h"
#include "rocmlir/Sim/Sim.h"
#include "rocmlir/Support/Try.h"

#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <cstring>
#include <numeric>
#include <thread>

using namespace rocmlir;

namespace {

class ModelTimer : public CandidateTimer {
public:
  ModelTimer(std::string deviceName, unsigned computeUnits)
      : deviceName(std::move(deviceName)), computeUnits(computeUnits) {}

  bool measures() const override { return false; }
  std::string describe() const override {
    return llvm::formatv("the cycle model of an {} with {} compute units", deviceName,
                         computeUnits);
  }

  Result<CandidateTime> time(const Package &candidate) override {
    std::call_once(once, [&] { placed = place(candidate); });
    ROCMLIR_TRY(placed);
    const Kernel &kernel = candidate.kernels.front();
    Result<sim::CodeObject> code = sim::CodeObject::load(kernel.binary);
    ROCMLIR_TRY(code);
    sim::Launch launch{.grid = {uint32_t(kernel.workgroups)},
                       .block = {uint32_t(kernel.workgroupSize)},
                       .arguments = sim::packPointers(addresses)};
    Result<sim::Report> report =
        sim::estimate(*code, memory, launch, {.threads = 1, .computeUnits = computeUnits});
    ROCMLIR_TRY(report);
    if (!report->findings.empty())
      return fail("the simulator found ", report->findings.front().toString());

    // A prefill is counted as one more launch that does no work.
    const sim::Timing &timing = report->timing;
    double launchCost = timing.microseconds - double(timing.cycles) / timing.megahertz;
    double microseconds = timing.microseconds;
    for (const KernelArgument &argument : kernel.arguments)
      microseconds += argument.prefill.empty() ? 0 : launchCost;
    return CandidateTime{
        microseconds * 1000, {microseconds * 1000}, explain(timing, code->kernels().front())};
  }

private:
  /// Lengths and indices steer a kernel, so they get real values. All else stays zero.
  Status place(const Package &package) {
    for (auto [index, buffer] : llvm::enumerate(package.buffers)) {
      Result<uint64_t> address = memory.allocate(buffer.bytes());
      ROCMLIR_TRY(address);
      addresses.push_back(*address);
      if (buffer.role == PackageBuffer::Role::Input && !buffer.type().isFloat())
        std::memcpy(memory.hostPointer(*address, buffer.bytes()),
                    buffer.makeContents(int64_t(index)).data(), buffer.bytes());
    }
    return ok();
  }

  static std::string explain(const sim::Timing &timing, const sim::KernelInfo &kernel) {
    std::string text = llvm::formatv(
        "cycles={} registers={} spills={} workgroups_per_cu={} mfma_busy={:F2} "
        "loop_mfma_busy={:F2}",
        timing.cycles, kernel.vectorRegisters, kernel.spilledVectorRegisters,
        timing.workgroupsPerCu, timing.mfmaBusy, timing.hotLoop ? timing.hotLoop->mfmaBusy : 0);
    for (const auto &[cause, share] : timing.stalls)
      if (share >= 0.05)
        text += llvm::formatv(" {}={:F2}", cause, share);
    return text;
  }

  std::string deviceName;
  unsigned computeUnits;
  std::once_flag once;
  Status placed = ok();
  sim::Memory memory;
  std::vector<uint64_t> addresses;
};

class GpuTimer : public CandidateTimer {
public:
  GpuTimer(std::unique_ptr<Device> device, const TimerOptions &options)
      : device(std::move(device)), options(options) {}

  bool measures() const override { return !device->properties().simulated; }
  std::string describe() const override { return device->properties().describe(); }

  Result<CandidateTime> time(const Package &candidate) override {
    std::scoped_lock lock(mutex);
    ROCMLIR_TRY(place(candidate));
    Result<std::unique_ptr<LoadedKernel>> kernel = device->load(candidate.kernels.front());
    if (!kernel)
      return kernel.failure();
    Launch launch{kernel->get()};
    for (const DeviceBuffer &buffer : buffers)
      launch.arguments.push_back(buffer.address());
    for (int i = 0; i < options.warmupIterations; ++i)
      ROCMLIR_TRY(device->launch(launch));

    // Events are too coarse for one short kernel, so a measurement spans several launches of it.
    constexpr double shortestSpanMicroseconds = 100, mostRepeats = 20;
    Result<Timing> timing = device->time({&launch, 1}, {.repeats = 1, .samples = 1});
    ROCMLIR_TRY(timing);
    int repeats = int(std::clamp(shortestSpanMicroseconds / timing->microseconds, 1., mostRepeats));
    std::vector<double> measurements;
    for (int i = 0; i < options.iterations; ++i) {
      timing = device->time({&launch, 1}, {.repeats = repeats, .samples = 1});
      ROCMLIR_TRY(timing);
      measurements.push_back(timing->microseconds * 1000);
    }
    std::this_thread::sleep_for(std::chrono::microseconds(options.sleepMicroseconds));
    return summarizeMeasurements(std::move(measurements), options);
  }

private:
  /// A GPU's clock depends on the data, so every buffer gets random values.
  Status place(const Package &package) {
    while (buffers.size() < package.buffers.size()) {
      const PackageBuffer &buffer = package.buffers[buffers.size()];
      Result<DeviceBuffer> placed = DeviceBuffer::allocate(*device, buffer.bytes());
      if (!placed)
        return placed.failure();
      std::string contents = buffer.makeContents(int64_t(buffers.size()));
      ROCMLIR_TRY(device->copyToDevice(placed->address(), contents.data(), buffer.bytes()));
      buffers.push_back(std::move(*placed));
    }
    return ok();
  }

  std::unique_ptr<Device> device;
  TimerOptions options;
  std::mutex mutex;
  std::vector<DeviceBuffer> buffers;
};

double mean(llvm::ArrayRef<double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / double(values.size());
}

} // namespace

CandidateTime rocmlir::summarizeMeasurements(std::vector<double> measurements,
                                             const TimerOptions &options) {
  std::vector<double> sorted = measurements;
  llvm::sort(sorted);
  size_t count = sorted.size(), trimmed = count * options.trimPercent / 100;
  double median = (sorted[count / 2] + sorted[(count - 1) / 2]) / 2;
  double average = mean(sorted), variance = 0;
  for (double value : sorted)
    variance += (value - average) * (value - average) / double(count);
  return {options.useMedian ? median
                            : mean(llvm::ArrayRef(sorted).drop_front(trimmed).drop_back(trimmed)),
          std::move(measurements),
          llvm::formatv("min={:F0} median={:F0} max={:F0} stddev={:F0}", sorted.front(), median,
                        sorted.back(), std::sqrt(variance))};
}

Result<std::unique_ptr<CandidateTimer>>
CandidateTimer::open(std::string_view chip, int64_t computeUnits, const TimerOptions &options) {
  Result<std::unique_ptr<Device>> device = openDevice(chip, options.device);
  if (!device)
    return device.failure();
  const DeviceProperties &properties = (*device)->properties();
  if (properties.kind == DeviceKind::Simulator)
    return std::unique_ptr<CandidateTimer>(
        std::make_unique<ModelTimer>(properties.name, computeUnits));
  return std::unique_ptr<CandidateTimer>(std::make_unique<GpuTimer>(std::move(*device), options));
}
