// Where a model's time goes.

#pragma once

#include "rocmlir/Runtime/Executor.h"

namespace rocmlir {

using Progress = std::function<void(const std::string &)>;

/// Times each distinct kernel alone and, on a GPU, the whole model. Returns a table or JSON.
Result<std::string> benchmarkModel(Device &device, const Package &package, bool json,
                                   const Progress &progress);

} // namespace rocmlir
