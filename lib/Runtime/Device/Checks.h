// What a model's checks mean, in the same words for whoever runs it.

#pragma once

#include "rocmlir/Runtime/Package.h"

#include <functional>

namespace rocmlir {

/// Fails if an element of `data`, which has `type`, is outside the range that `input` enforces, or
/// else outside that of the input's own type.
Status checkRange(const PackageBuffer &input, const ElementType &type, std::string_view data);

/// Fails if a kernel has left a fault in `words`, the contents of Watches::faults.
Status checkWatches(const Package &package, std::span<const int64_t> words);

/// Whether checkBuffers has anything to read.
bool hasCheckBuffers(const Package &package);
/// Makes the checks that are not watches, on the buffers of a run that has ended.
Status checkBuffers(const Package &package,
                    const std::function<Result<std::string>(int64_t buffer)> &download);

} // namespace rocmlir
