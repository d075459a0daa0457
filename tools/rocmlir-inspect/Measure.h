// Times copies and a GEMM on each GPU. One that fails is reported and stops no other.

#pragma once

#include "rocmlir/Runtime/Device.h"

namespace rocmlir {

struct MeasureOptions {
  /// Of one copy. 0 chooses by the device.
  int64_t bytes = 0;
  /// M, N and K of the GEMM that is compiled. 0 chooses by the device.
  int64_t gemmSize = 0;
  /// Packages that hold one GEMM each, used in place of compiling.
  std::vector<std::string> gemmPackages;
};

struct Measurement {
  /// "device_memory", "host_to_device", "device_to_host", "peer" or "gemm".
  std::string what;
  /// Indices into the list of devices. `peer` differs from `device` only for "peer".
  size_t device = 0, peer = 0;
  /// "GB/s" or "TFLOPS".
  std::string unit;
  /// 0 if it is not known.
  double peak = 0;
  double value = 0;
  /// False if the device is simulated.
  bool measured = false;
  /// The size of the work, and for a peer its path.
  std::string detail;
  /// If not empty, there is no value.
  std::string error;
};

std::vector<Measurement> measure(std::span<const DeviceProperties> gpus,
                                 const MeasureOptions &options);

} // namespace rocmlir
