// What the machine and the system allow a process.

#pragma once

#include <cstdint>

namespace rocmlir {

uint64_t getMachineMemoryBytes();

/// For a tool's main: running out of memory or past the limit on a file's size then gives a message
/// and status 1, where it would give a signal.
void reportExhaustedResources();

} // namespace rocmlir
