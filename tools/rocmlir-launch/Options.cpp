#include "Options.h"

#include "rocmlir/Support/PlainFlags.h"
#include "rocmlir/Support/Try.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

using namespace rocmlir;

const char rocmlir::launchUsage[] =
    R"(Runs packages of compiled kernels on a GPU. Needs only its driver.

USAGE: rocmlir-launch [options] PACKAGE-OR-FOLDER...

Outputs are checked against the results stored in a package, if it has any. A folder stands for
the .rpk files in it. A model needs every one of its inputs, unless it is only timed. The exit
status is 1 if any package fails.

  --time              Also time the whole package
  --per-launch        Also time each launch alone
  --repeats=N         Passes in one timed interval (10)
  --samples=N         Intervals that the median is taken over (15)
  --input=NAME=PATH   Set an input from a .npy or raw file; stored results are then not checked
  --output=NAME=PATH  Save a buffer as a .npy or raw file
  --device=hip|cuda   The driver to use (the one for the package's chip)
  --device-index=N    The GPU to use (the first with the package's chip)
  --managed-memory    Allocate managed memory
  --describe          List each package's buffers and launches, and run nothing
  --json              Print one JSON document
  --help, --version

Example:
  rocmlir-run gemm.mlir --arch=sm_90 --package=gemm.rpk
  rocmlir-launch --time gemm.rpk
)";

namespace {

Status parseCount(const std::string &flag, std::string_view text, int lowest, int &count) {
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count < lowest)
    return fail("--", flag, " needs a whole number of at least ", lowest, ", not '", text, "'");
  return ok();
}

Status setValue(LaunchOptions &options, const std::string &flag, const std::string &value) {
  if (flag == "repeats" || flag == "samples")
    return parseCount(flag, value, 1,
                      flag == "repeats" ? options.timing.repeats : options.timing.samples);
  if (flag == "device-index")
    return parseCount(flag, value, 0, options.deviceIndex.emplace());
  if (flag == "device") {
    Result<DeviceKind> kind = parseDeviceKind(value);
    if (!kind || *kind == DeviceKind::Simulator)
      return fail("--device must be hip or cuda; rocmlir-run runs packages on the simulator");
    options.driver = *kind;
    return ok();
  }
  size_t equals = value.find('=');
  if (equals == value.npos)
    return fail("--", flag, " needs NAME=PATH, not '", value, "'");
  (flag == "input" ? options.inputs : options.outputs)
      .emplace_back(value.substr(0, equals), value.substr(equals + 1));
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
  PlainFlags flags{{{"time", &options.time},
                    {"per-launch", &options.perLaunch},
                    {"describe", &options.describe},
                    {"managed-memory", &options.managedMemory},
                    {"json", &options.json},
                    {"help", &options.help},
                    {"h", &options.help},
                    {"version", &options.version}},
                   {"repeats", "samples", "device-index", "device", "input", "output"},
                   std::bind_front(setValue, std::ref(options)),
                   std::bind_front(addPackages, std::ref(options.packages))};
  ROCMLIR_TRY(flags.parse(arguments));
  if (options.packages.empty() && !options.help && !options.version)
    return fail("no package is named; try --help");
  if (options.packages.size() > 1 && !options.outputs.empty())
    return fail("--output needs exactly one package");
  return options;
}
