#pragma once

/// The `main` of a tool whose code lies in the shared library; see rocmlir_command in CMake. All
/// those tools are in one process, so none may declare a flag at namespace scope.
#define ROCMLIR_COMMAND extern "C" __attribute__((visibility("default"))) int

namespace rocmlir {

/// Whether the process is such a tool, which checks the text that it reads by rules of its own.
inline bool isCommand = false;

} // namespace rocmlir
