// rocmlir-launch's command line, parsed by hand because LLVM's parser is not linked.

#pragma once

#include "rocmlir/Runtime/Device.h"

namespace rocmlir {

struct LaunchOptions {
  /// A buffer's name and a path.
  using Binding = std::pair<std::string, std::string>;

  std::vector<std::string> packages;
  std::vector<Binding> inputs;
  std::vector<Binding> outputs;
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
};

extern const char launchUsage[];

/// Folders among the packages are replaced by the .rpk files in them.
Result<LaunchOptions> parseLaunchOptions(std::span<char *const> arguments);

} // namespace rocmlir
