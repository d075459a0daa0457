// What a device could do at best, from data sheets. An unknown peak is 0.

#pragma once

#include "rocmlir/Runtime/Device.h"

namespace rocmlir {

struct MatrixPeak {
  std::string_view type;
  /// Dense, at the device's own count of compute units and its highest clock.
  double teraops;
};

/// The input types of the chip's matrix instructions. Empty for a chip that we do not know.
std::vector<MatrixPeak> getMatrixPeaks(const DeviceProperties &device);

/// In GB/s. Links count one direction.
struct BandwidthPeaks {
  double memory = 0, host = 0, peer = 0;
};

BandwidthPeaks getBandwidthPeaks(const DeviceProperties &device);

} // namespace rocmlir
