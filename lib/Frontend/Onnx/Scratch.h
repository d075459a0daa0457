#pragma once

#include "rocmlir/Runtime/Package.h"

namespace rocmlir::model {

/// Lets scratch buffers whose lives do not overlap share memory: by fixed offsets, or by slots if
/// the package has run-time sizes. A launch's result never shares memory with its inputs.
void placeScratch(Package &package, bool hasSizes);

} // namespace rocmlir::model
