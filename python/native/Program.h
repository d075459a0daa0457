// A package loaded on a device, run on the arrays of a call. Any thread may call; a device serves
// one at a time.

#pragma once

#include "Arguments.h"
#include "rocmlir/Runtime/Executor.h"
#include "rocmlir/Runtime/Workspaces.h"

#include <map>
#include <mutex>

namespace rocmlir::python {

/// Never destroyed, since arrays and kernels may outlive the module.
struct SharedDevice {
  std::unique_ptr<Device> device;
  std::mutex mutex;
  /// For the parts of all programs' split kernels.
  std::unique_ptr<Workspaces> workspaces;
};

/// The inputs and outputs that a caller passes. An output with stored results is one of the
/// model's own checks.
std::vector<int64_t> findPorts(const Package &package);

using Shapes = std::vector<std::vector<int64_t>>;

/// The package's scalars and the shape of each port, from the `shapes` of the first ports in
/// `order` and from the sizes that are `named`.
Result<std::pair<ScalarValues, Shapes>> solveSizes(const Package &package,
                                                   const std::vector<size_t> &order,
                                                   const Shapes &shapes,
                                                   const std::map<std::string, int32_t> &named);

class Program {
public:
  /// `order` gives, for each array of a call, its index among the ports. A program must be run
  /// either always on host arrays or always on device arrays.
  Program(SharedDevice &shared, const Package &package, const std::vector<size_t> &order);
  ~Program();

  /// Returns once a lone kernel on device arrays is queued, unless it `waits`. All else waits.
  /// `sizes` has a value for each scalar of the package.
  Status run(const Arguments &arguments, Stream stream, bool waits, const ScalarValues &sizes);

private:
  Status checkBytes(std::span<const Array> arrays, const ScalarValues &sizes) const;
  Status prepareExecutor(const ScalarValues &sizes);
  Status launchSteps(const Steps &steps, const ScalarValues &sizes, DeviceAddress workspace,
                     Stream stream);
  Status runKernelOnDevice(const Steps &steps, const ScalarValues &sizes, Stream stream,
                           bool waits);
  Status runKernelOnHostArrays(std::span<const Array> arrays, const Steps &steps,
                               const ScalarValues &sizes);
  Status runModel(std::span<const Array> arrays, Stream stream);

  SharedDevice &shared;
  Device &device;
  const Package &package;
  /// The package's buffer for each array.
  std::vector<int64_t> buffers;
  /// A lone kernel needs no buffers of its own, so it does without an executor. These are its
  /// versions, among which the sizes choose, and their merges.
  std::vector<std::unique_ptr<LoadedKernel>> kernels;
  Launch launch;
  /// Of each of the package's buffers, in the current call.
  std::vector<DeviceAddress> addresses;
  /// What the executor runs: the package at the sizes of the last call.
  std::optional<Package> resized;
  std::optional<Executor> executor;
};

} // namespace rocmlir::python
