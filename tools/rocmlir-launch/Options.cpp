#include "Options.h"

#include "rocmlir/Support/Flags.h"
#include "rocmlir/Support/Try.h"

#include <algorithm>
#include <filesystem>

using namespace rocmlir;

namespace {

constexpr const char *overview =
    R"(Runs packages of compiled kernels on a GPU. Needs only its driver.

USAGE: rocmlir-launch [options] PACKAGE-OR-FOLDER...

Outputs are checked against the results stored in a package, if it has any. A folder stands for
the .rpk files in it. A model needs every one of its inputs, unless it is only timed. The exit
status is 1 if any package fails.

Example:
  rocmlir-run gemm.mlir --arch=sm_90 --package=gemm.rpk
  rocmlir-launch --time gemm.rpk

)";

Status addBinding(std::vector<LaunchOptions::Binding> &bindings, std::string_view text) {
  size_t equals = text.find('=');
  if (equals == text.npos)
    return fail("'", text, "' is not NAME=PATH");
  bindings.emplace_back(text.substr(0, equals), text.substr(equals + 1));
  return ok();
}

Status setDriver(LaunchOptions &options, std::string_view name) {
  Result<DeviceKind> kind = parseDeviceKind(name);
  if (!kind || *kind == DeviceKind::Simulator)
    return fail("it must be hip or cuda; rocmlir-run runs packages on the simulator");
  options.driver = *kind;
  return ok();
}

Status addPackages(std::vector<std::string> &packages, const std::string &path) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) {
    packages.push_back(path);
    return ok();
  }
  size_t first = packages.size();
  for (const auto &entry : std::filesystem::directory_iterator(path, error))
    if (entry.path().extension() == ".rpk")
      packages.push_back(entry.path());
  if (packages.size() == first)
    return fail("'", path, "' holds no .rpk file");
  std::sort(packages.begin() + first, packages.end());
  return ok();
}

} // namespace

Result<LaunchOptions> rocmlir::parseLaunchOptions(std::span<char *const> arguments) {
  LaunchOptions options;
  FlagSet flags("--");
  flags.add("time", options.time, "Also time the whole package");
  flags.add("per-launch", options.perLaunch, "Also time each launch alone");
  flags.addCount("repeats", options.timing.repeats, 1, "Passes in one timed interval (10)");
  flags.addCount("samples", options.timing.samples, 1,
                 "Intervals that the median is taken over (15)");
  flags.add("input", "NAME=PATH",
            "Set an input from a .npy or raw file; stored results are then not checked",
            std::bind_front(addBinding, std::ref(options.inputs)));
  flags.add("output", "NAME=PATH", "Save a buffer as a .npy or raw file",
            std::bind_front(addBinding, std::ref(options.outputs)));
  flags.addRepeated("dim", options.scalars, "NAME=N", "Set a scalar argument");
  flags.add("device", "hip|cuda", "The driver to use (the one for the package's chip)",
            std::bind_front(setDriver, std::ref(options)));
  int deviceIndex = 0;
  flags.addCount("device-index", deviceIndex, 0,
                 "The GPU to use (the first with the package's chip)");
  flags.add("managed-memory", options.managedMemory, "Allocate managed memory");
  flags.add("describe", options.describe,
            "List each package's buffers and launches, and run nothing");
  flags.add("json", options.json, "Print one JSON document");
  flags.add("help h", options.help, "Print this");
  flags.add("version", options.version, "Print the release");
  options.usage = overview + flags.help();

  Result<std::vector<std::string>> paths = flags.parse({arguments.begin(), arguments.end()});
  ROCMLIR_TRY(paths);
  for (const std::string &path : *paths)
    ROCMLIR_TRY(addPackages(options.packages, path));
  if (flags.isGiven("device-index"))
    options.deviceIndex = deviceIndex;
  if (options.packages.empty() && !options.help && !options.version)
    return fail("no package is named; try --help");
  if (options.packages.size() > 1 && !options.outputs.empty())
    return fail("--output needs exactly one package");
  return options;
}
