// A package loaded on a device, run on the arrays of a call. Any thread may call; a device serves
// one at a time.

#pragma once

#include "Arguments.h"
#include "rocmlir/Runtime/Executor.h"

#include <mutex>

namespace rocmlir::python {

/// Never destroyed, since arrays and kernels may outlive the module.
struct SharedDevice {
  std::unique_ptr<Device> device;
  std::mutex mutex;
};

/// The inputs and outputs that a caller passes. An output with stored results is one of the
/// model's own checks.
std::vector<int64_t> findPorts(const Package &package);

class Program {
public:
  /// `order` gives, for each array of a call, its index among the ports. A program must be run
  /// either always on host arrays or always on device arrays.
  Program(SharedDevice &shared, const Package &package, const std::vector<size_t> &order);
  ~Program();

  /// Returns once a lone kernel on device arrays is queued, unless it `waits`. All else waits.
  Status run(const Arguments &arguments, Stream stream, bool waits);

private:
  Status runKernelOnHostArrays(std::span<const Array> arrays);
  Status runModel(std::span<const Array> arrays, Stream stream);

  SharedDevice &shared;
  Device &device;
  const Package &package;
  /// The package's buffer for each array.
  std::vector<int64_t> buffers;
  /// A lone kernel needs no memory of its own, so it does without an executor.
  std::unique_ptr<LoadedKernel> kernel;
  Launch launch;
  std::optional<Executor> executor;
};

} // namespace rocmlir::python
