// rocmlir-launch's command line.

#pragma once

#include "rocmlir/Runtime/Device.h"

namespace rocmlir {

struct LaunchOptions {
  /// A buffer's name and a path.
  using Binding = std::pair<std::string, std::string>;

  std::vector<std::string> packages;
  std::vector<Binding> inputs;
  std::vector<Binding> outputs;
  /// Each is NAME=N.
  std::vector<std::string> scalars;
  std::optional<DeviceKind> driver;
  std::optional<int> deviceIndex;
  TimingOptions timing;
  bool time = false;
  bool perLaunch = false;
  bool managedMemory = false;
  bool describe = false;
  bool json = false;
  bool help = false;
  bool version = false;
  std::string usage;
};

/// Folders among the packages are replaced by the .rpk files in them.
Result<LaunchOptions> parseLaunchOptions(std::span<char *const> arguments);

} // namespace rocmlir
