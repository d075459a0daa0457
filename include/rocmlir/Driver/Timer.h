// Times the compiled candidates of one kernel: on a matching GPU, or else by the cycle model.

#pragma once

#include "rocmlir/Runtime/Executor.h"

#include <mutex>
#include <shared_mutex>

namespace rocmlir {

struct TimerOptions {
  /// By default a matching GPU, else the simulator.
  std::optional<DeviceKind> device;
  // The model is deterministic, so the rest concerns only a GPU.
  int iterations = 100, warmupIterations = 10;
  /// Of the fastest, and as many of the slowest, that the mean leaves out.
  int trimPercent = 10;
  bool useMedian = false;
  int sleepMicroseconds = 1000;
};

struct CandidateTime {
  double nanoseconds = 0;
  /// In the order in which they were taken.
  std::vector<double> measurements;
  /// NAME=VALUE pairs for a person: the spread on a GPU, and resources and stalls in the model.
  std::string statistics;
};

/// The median or the trimmed mean, and the spread.
CandidateTime summarizeMeasurements(std::vector<double> measurements, const TimerOptions &options);

class CandidateTimer {
public:
  /// The model takes the chip to have `computeUnits`.
  static Result<std::unique_ptr<CandidateTimer>> open(std::string_view chip, int64_t computeUnits,
                                                      const TimerOptions &options);
  CandidateTimer(std::unique_ptr<Device> device, int64_t computeUnits, const TimerOptions &options)
      : device(std::move(device)), computeUnits(computeUnits), options(options) {}

  bool measures() const { return !device->properties().simulated; }
  std::string describe() const;
  /// Of all its launches and their prefills. Many threads may call it, with packages that have the
  /// same inputs and outputs.
  Result<CandidateTime> time(const Package &candidate);

private:
  Result<CandidateTime> estimate(const Package &candidate) const;
  Status allocateOnce(const Package &candidate);
  Result<CandidateTime> measure(const Package &candidate);

  std::unique_ptr<Device> device;
  int64_t computeUnits;
  TimerOptions options;
  /// Shared while candidates load, since a driver may take long to compile them.
  std::shared_mutex mutex;
  /// The first candidate holds the buffers on a GPU.
  Package first;
  std::optional<Executor> owner;
};

} // namespace rocmlir
