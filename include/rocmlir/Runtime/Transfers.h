// How long a GPU takes to copy memory.

#pragma once

#include "rocmlir/Runtime/Device.h"

namespace rocmlir {

enum class Transfer { HostToDevice, DeviceToHost, DeviceToDevice };

struct TransferTiming {
  Timing timing;
  /// Whether a copy between two GPUs went straight from one to the other, not through the host.
  bool direct = false;
};

/// Times copies of `bytes` bytes between `device` and pinned host memory, or from `device` to
/// `peer`. For all but a copy between two GPUs, `peer` is `device`.
Result<TransferTiming> timeTransfer(Transfer transfer, Device &device, Device &peer, int64_t bytes,
                                    const TimingOptions &options = {});

} // namespace rocmlir
