// A simulated chip as the runtime describes devices. Needs no LLVM.

#pragma once

#include "rocmlir/Runtime/Device.h"
#include "rocmlir/Sim/Sim.h"

namespace rocmlir {

inline DeviceProperties describeSimulated(const sim::DeviceInfo &info) {
  return {.name = info.name,
          .chip = info.chip,
          .computeUnits = info.computeUnits,
          .clockKilohertz = int64_t(info.peakMegahertz) * 1000,
          .memoryBytes = int64_t(info.memoryBytes),
          .ldsBytes = info.ldsBytes,
          .waveSize = 64,
          .simulated = true};
}

} // namespace rocmlir
