// A kernel that checks integers on the device, and may convert them to the type that a model reads.
// It stores to the faults only where a check fails, so a fault stays there until it is reported.

#pragma once

#include "Tensor.h"

namespace rocmlir::model {

struct Watched {
  /// Which of the package's checks it is.
  int64_t check;
  int64_t least, most;
  /// If set, the elements are also written to a buffer of this type.
  Type converted = nullptr;
};

/// In the rock dialect. It takes the faults; then for each entry its buffer, and the converted one
/// if any; then the largest count; then for each entry its count and its format, as in Intake.
std::string writeWatchKernel(const std::string &name, const std::string &arch,
                             const std::vector<Watched> &entries);

} // namespace rocmlir::model
