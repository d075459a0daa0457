// The simulator as a Device, and the choice between it and a GPU. Unlike Runtime, this needs LLVM.

#pragma once

#include "rocmlir/Runtime/Device.h"

#pragma GCC visibility push(default)
namespace rocmlir {

/// `threads` is how many cores a launch uses; 0 is all. Without `modelsCycles` a launch is faster,
/// and its report has no time; Device::time still gives one. 0 `computeUnits` are those of the
/// usual card.
Result<std::unique_ptr<Device>> openSimulator(std::string_view chip, unsigned threads = 0,
                                              bool modelsCycles = true, unsigned computeUnits = 0);

/// A device that runs code for `chip`. With no `kind` it is what ROCMLIR_DEVICE says, else a
/// matching GPU, else the simulator if checkMaySimulate allows.
Result<std::unique_ptr<Device>> openDevice(std::string_view chip, std::optional<DeviceKind> kind,
                                           const DeviceOptions &options = {});

} // namespace rocmlir

/// For a program that loads the shared library only when it needs the simulator.
extern "C" decltype(&rocmlir::openSimulator) const rocmlirOpenSimulator;
#pragma GCC visibility pop
