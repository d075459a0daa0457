// Times the compiled candidates of one kernel: on a matching GPU, or else by the cycle model.

#pragma once

#include "rocmlir/Runtime/Device.h"
#include "rocmlir/Runtime/Package.h"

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
  virtual ~CandidateTimer() = default;

  virtual bool measures() const = 0;
  virtual std::string describe() const = 0;
  /// Includes the prefills that the kernel asks for. Many threads may call it, with packages that
  /// have the same buffers.
  virtual Result<CandidateTime> time(const Package &candidate) = 0;
};

} // namespace rocmlir
