// Runs a package on a device, as often as wanted, with no allocation after the first step.
//
//   auto executor = Executor::create(device, package);
//   executor->write(*package.findBuffer("input_ids"), bytes);
//   executor->run();
//   auto logits = executor->read(*package.findBuffer("logits"));
//
// A model gives no results unless each of its inputs is set and each of its checks holds. With no
// input set at all it still runs, on samples or random values, so that it can be timed.

#pragma once

#include "rocmlir/Runtime/Device.h"
#include "rocmlir/Runtime/Steps.h"

#include <set>

namespace rocmlir {

struct OutputCheck {
  int64_t buffer = 0;
  Comparison comparison;
};

/// Fails, naming each output that is wrong and its first wrong element.
Status summarizeFailures(const Package &package, std::span<const OutputCheck> checks);

class Executor {
public:
  /// Loads the kernels, allocates the buffers and gives each its first contents. The device and
  /// the package must outlive the executor.
  static Result<Executor> create(Device &device, const Package &package);
  /// The same for timing alone. On the simulator that works at any size: large buffers of random
  /// data are left as zeros, which take no memory.
  static Result<Executor> createForEstimates(Device &device, const Package &package);
  /// For a package with the same inputs and outputs as that of `owner`, whose memory it uses.
  static Result<Executor> createBeside(const Executor &owner, const Package &package);

  void setScalar(int64_t scalar, int32_t value);
  /// Sets a buffer from the host, checking its size and any enforced range.
  Status write(int64_t buffer, std::string_view data);
  /// Uses the caller's device memory for a buffer from now on, with no copy and no check.
  void bind(int64_t buffer, DeviceAddress address);
  /// Fails for an output of a run that has no results.
  Result<std::string> read(int64_t buffer);
  /// Fails, naming them, if a model has inputs that are not set.
  Status checkInputs() const;

  /// What one launch of the package comes to: a kernel, and perhaps its merge.
  std::span<const Launch> getLaunches(int64_t launch) const;
  /// Queues every launch and does not wait.
  Status launch(Stream stream = nullptr);
  /// Waits for those launches. Fails if one of a model's checks does.
  Status wait(Stream stream = nullptr);
  /// Launches and waits. Also fails on a finding of the simulator, and on a GPU if the bytes just
  /// past an output have changed. `beforeLaunch` gets each launch's index, to show progress.
  Status run(const std::function<void(size_t)> &beforeLaunch = {});
  /// Compares each output that has an expectation. Call it before timing.
  Result<std::vector<OutputCheck>> check();

  Result<Timing> time(const TimingOptions &options = {});
  /// One figure for each launch, timed alone but for its merge.
  Result<std::vector<Timing>> timeEachLaunch(const TimingOptions &options = {});

private:
  Executor(Device &device, const Package &package) : device(&device), package(&package) {}
  Status prepare(const Executor *owner = nullptr);
  Status chooseSteps();
  void passArguments();
  Status checkScalars() const;
  Status place(int64_t buffer);
  Status upload(int64_t buffer, std::string_view data);
  Result<std::string> download(int64_t buffer);
  Status beginRun(Stream stream = nullptr);
  Status checkGuards();
  Status checkModel();

  Device *device;
  const Package *package;
  bool onlyEstimates = false;
  /// The required inputs that have no values yet, and whether the caller has set any buffer.
  std::set<int64_t> unset;
  bool hasCallersData = false;
  /// Whether the model's checks have yet to pass for the last run.
  bool isUnchecked = false;
  std::vector<std::unique_ptr<LoadedKernel>> kernels;
  DeviceBuffer arena, workspace;
  int64_t workspaceBytes = 0;
  std::vector<DeviceBuffer> allocations;
  std::vector<DeviceAddress> addresses;
  std::vector<PackageScalar> scalars;
  /// Each guarded output and the address just past it.
  std::vector<std::pair<int64_t, DeviceAddress>> guards;
  /// With a launch for each. None if the last scalar that was set has left `stepsStatus` failed.
  std::vector<Step> steps;
  std::vector<Launch> launches;
  Status stepsStatus = ok();
};

} // namespace rocmlir
