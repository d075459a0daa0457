#include "rocmlir/Driver/Timer.h"

#include "rocmlir/Execution/Devices.h"
#include "rocmlir/Support/Try.h"

#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <numeric>
#include <thread>

using namespace rocmlir;

static double mean(llvm::ArrayRef<double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / double(values.size());
}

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
  return std::make_unique<CandidateTimer>(std::move(*device), computeUnits, options);
}

std::string CandidateTimer::describe() const {
  const DeviceProperties &properties = device->properties();
  if (properties.kind != DeviceKind::Simulator)
    return properties.describe();
  return llvm::formatv("the cycle model of an {} with {} compute units", properties.name,
                       computeUnits);
}

Result<CandidateTime> CandidateTimer::time(const Package &candidate) {
  return device->properties().kind == DeviceKind::Simulator ? estimate(candidate)
                                                            : measure(candidate);
}

/// A simulator costs nothing to open, so each candidate has its own and all threads can work.
Result<CandidateTime> CandidateTimer::estimate(const Package &candidate) const {
  Result<std::unique_ptr<Device>> simulator =
      openSimulator(candidate.chip(), 1, true, computeUnits);
  ROCMLIR_TRY(simulator);
  Result<Executor> executor = Executor::createForEstimates(**simulator, candidate);
  ROCMLIR_TRY(executor);
  Result<Timing> timing = executor->time();
  ROCMLIR_TRY(timing);
  if (std::vector<std::string> findings = (*simulator)->findings(); !findings.empty())
    return fail("the simulator found ", findings.front());
  double nanoseconds = timing->microseconds * 1000;
  return CandidateTime{nanoseconds, {nanoseconds}, timing->statistics};
}

/// A GPU's clock depends on the data, so the buffers get random values.
Status CandidateTimer::allocateOnce(const Package &candidate) {
  if (std::shared_lock lock(mutex); owner)
    return ok();
  std::scoped_lock lock(mutex);
  if (owner)
    return ok();
  first = candidate;
  for (PackageBuffer &buffer : first.buffers)
    buffer.seed = buffer.seed.value_or(0);
  Result<Executor> created = Executor::create(*device, first);
  ROCMLIR_TRY(created);
  owner = std::move(*created);
  return ok();
}

Result<CandidateTime> CandidateTimer::measure(const Package &candidate) {
  ROCMLIR_TRY(allocateOnce(candidate));
  std::unique_lock alone(mutex, std::defer_lock);
  std::shared_lock loading(mutex);
  Result<Executor> executor = Executor::createBeside(*owner, candidate);
  loading.unlock();
  alone.lock();
  ROCMLIR_TRY(executor);
  for (int i = 0; i < options.warmupIterations; ++i)
    ROCMLIR_TRY(executor->launch());

  // Events are too coarse for one short kernel, so a measurement spans several launches of it.
  constexpr double shortestSpanMicroseconds = 100, mostRepeats = 20;
  Result<Timing> timing = executor->time({.repeats = 1, .samples = 1});
  ROCMLIR_TRY(timing);
  int repeats = int(std::clamp(shortestSpanMicroseconds / timing->microseconds, 1., mostRepeats));
  std::vector<double> measurements;
  for (int i = 0; i < options.iterations; ++i) {
    timing = executor->time({.repeats = repeats, .samples = 1});
    ROCMLIR_TRY(timing);
    measurements.push_back(timing->microseconds * 1000);
  }
  std::this_thread::sleep_for(std::chrono::microseconds(options.sleepMicroseconds));
  return summarizeMeasurements(std::move(measurements), options);
}
