// Runs, checks and times packages on a GPU, with no LLVM inside.

#include "Options.h"
#include "rocmlir/Runtime/Executor.h"
#include "rocmlir/Runtime/Npy.h"
#include "rocmlir/Support/Json.h"
#include "rocmlir/Support/Process.h"
#include "rocmlir/Support/Try.h"

#include <iomanip>
#include <iostream>
#include <map>

#include "rocmlir/Runtime/PackageSizes.h"

using namespace rocmlir;

namespace {

struct Outcome {
  std::string path;
  Package package;
  std::string device;
  std::string error;
  std::vector<OutputCheck> checks;
  std::optional<Timing> whole;
  std::vector<Timing> launches;

  /// "ran" means that there was nothing to check against.
  const char *status() const {
    return !error.empty() ? "failed" : device.empty() ? "read" : checks.empty() ? "ran" : "passed";
  }
  const Kernel &kernel(size_t launch) const {
    return package.kernels[package.launches[launch].kernel];
  }
  const std::string &label(size_t launch) const {
    const std::string &label = package.launches[launch].label;
    return label.empty() ? kernel(launch).name : label;
  }
};

class Launcher {
public:
  explicit Launcher(const LaunchOptions &options) : options(options) {}

  Status run(Outcome &outcome) {
    Result<Package> package = readPackage(outcome.path);
    if (!package)
      return package.failure();
    outcome.package = std::move(*package);
    if (Status status = applySizes(outcome.package); !status)
      return fail(outcome.path, ": ", status.message());
    if (Status status = options.describe ? ok() : execute(outcome); !status) {
      // A fault leaves a CUDA context unusable, so the next package gets a new one.
      devices.clear();
      return fail(outcome.path, ": ", status.message());
    }
    return ok();
  }

private:
  Status applySizes(Package &package) const {
    for (SizeSolver names(package); const std::string &binding : options.scalars)
      if (Status status = names.set(binding); !status)
        return fail("--dim: ", status.message());
    std::vector<std::pair<int64_t, std::string>> files;
    ROCMLIR_TRY(forEach(options.inputs, package, [&](int64_t buffer, const std::string &path) {
      files.emplace_back(buffer, path);
      return ok();
    }));
    return resizeFor(package, options.scalars, files);
  }

  Result<Device *> findDevice(const std::string &chip) {
    std::unique_ptr<Device> &device = devices[chip];
    if (device)
      return device.get();
    DeviceOptions settings{options.managedMemory,
                           [](const std::string &note) { std::cerr << "note: " << note << "\n"; }};
    DeviceKind kind = options.driver.value_or(getDriverFor(chip));
    auto opened = options.deviceIndex || kind != getDriverFor(chip)
                      ? openGpu(kind, options.deviceIndex.value_or(0), settings)
                      : openGpuFor(chip, settings);
    if (!opened)
      return opened.failure();
    device = std::move(*opened);
    if (!options.json)
      std::cout << "running on " << device->properties().describe() << "\n";
    return device.get();
  }

  /// Calls `use` with the index and the path of each binding.
  template <typename Use>
  static Status forEach(const std::vector<LaunchOptions::Binding> &bindings, const Package &package,
                        Use use) {
    for (const auto &[name, path] : bindings) {
      Result<int64_t> buffer = package.findBuffer(name);
      if (!buffer)
        return buffer.failure();
      ROCMLIR_TRY(use(*buffer, path));
    }
    return ok();
  }

  Status execute(Outcome &outcome) {
    const Package &package = outcome.package;
    ROCMLIR_TRY(forEach(options.outputs, package, [](auto...) { return ok(); }));
    Result<Device *> device = findDevice(package.chip());
    if (!device)
      return device.failure();
    outcome.device = (*device)->properties().describe();
    Result<Executor> executor = Executor::create(**device, package);
    if (!executor)
      return executor.failure();
    ROCMLIR_TRY(forEach(options.inputs, package, [&](int64_t buffer, const std::string &path) {
      Result<std::string> data = readBufferFile(path, package.buffers[buffer]);
      return data ? executor->write(buffer, *data) : data.failure();
    }));
    if (!options.outputs.empty() || !(options.time || options.perLaunch))
      ROCMLIR_TRY(executor->checkInputs());
    ROCMLIR_TRY(executor->run());
    if (options.inputs.empty() && options.scalars.empty())
      ROCMLIR_TRY(check(*executor, outcome));
    FileBatch files;
    ROCMLIR_TRY(forEach(options.outputs, package, [&](int64_t index, const std::string &path) {
      const PackageBuffer &buffer = package.buffers[index];
      Result<std::string> data = executor->read(index);
      return data ? addArrayFile(files, path, buffer.type(), buffer.shape, *data) : data.failure();
    }));
    ROCMLIR_TRY(files.commit());
    return time(*executor, outcome);
  }

  static Status check(Executor &executor, Outcome &outcome) {
    Result<std::vector<OutputCheck>> checks = executor.check();
    if (!checks)
      return checks.failure();
    outcome.checks = *checks;
    return summarizeFailures(outcome.package, *checks);
  }

  Status time(Executor &executor, Outcome &outcome) const {
    if (options.time || options.perLaunch) {
      Result<Timing> whole = executor.time(options.timing);
      if (!whole)
        return whole.failure();
      outcome.whole = *whole;
    }
    if (options.perLaunch) {
      Result<std::vector<Timing>> launches = executor.timeEachLaunch(options.timing);
      if (!launches)
        return launches.failure();
      outcome.launches = *launches;
    }
    return ok();
  }

  const LaunchOptions &options;
  std::map<std::string, std::unique_ptr<Device>> devices;
};

bool isVisible(const PackageBuffer &buffer) {
  return buffer.role == PackageBuffer::Role::Input ||
         (buffer.role == PackageBuffer::Role::Output && !buffer.isCheck());
}

/// The package works out the others.
bool isCallers(const Package &package, const PackageScalar &scalar) {
  return !scalar.formula &&
         !std::ranges::count(package.intakes, &scalar - package.scalars.data(), &Intake::format);
}

std::string spellLimits(const SizeLimits &limits) {
  return ", from " + std::to_string(limits.least) + " to " + std::to_string(limits.most) +
         (limits.multiple > 1 ? " in steps of " + std::to_string(limits.multiple) : "");
}

const char *nameRole(const PackageBuffer &buffer) {
  return buffer.role == PackageBuffer::Role::Input ? "input" : "output";
}

std::string spellGrid(const Kernel &kernel) {
  return kernel.grid ? *kernel.grid->spell() : std::to_string(kernel.workgroups);
}

void printText(const Outcome &outcome, bool describe) {
  const Package &package = outcome.package;
  if (!outcome.error.empty()) {
    std::cerr << "error: " << outcome.error << "\n";
    if (!package.description.empty())
      std::cerr << "  made from: " << package.description << "\n";
    return;
  }
  std::cout << outcome.path << ": " << (describe ? package.chip() : outcome.status()) << std::fixed
            << std::setprecision(2);
  if (outcome.whole)
    std::cout << ", " << outcome.whole->microseconds << " us "
              << (outcome.whole->measured ? "measured" : "estimated");
  std::cout << (describe ? ", " + package.description : "") << "\n";
  for (size_t i = 0; i < outcome.launches.size(); ++i)
    std::cout << std::setw(12) << outcome.launches[i].microseconds << " us  " << outcome.label(i)
              << "\n";
  for (const PackageBuffer &buffer : package.buffers)
    if (describe && isVisible(buffer))
      std::cout << "  " << nameRole(buffer) << " " << buffer.name << ": "
                << formatShape(buffer.shape) << " " << buffer.elementType
                << (buffer.expected ? ", checked" : "")
                << (buffer.sample.empty() ? "\n" : ", with a sample\n");
  for (const PackageScalar &scalar : package.scalars)
    if (describe && isCallers(package, scalar))
      std::cout << "  scalar " << scalar.name
                << (scalar.value ? " = " + std::to_string(*scalar.value) : "")
                << (scalar.limits ? spellLimits(*scalar.limits) : "") << "\n";
  for (size_t i = 0; describe && i < package.launches.size(); ++i)
    std::cout << "  launch " << outcome.label(i) << ": " << spellGrid(outcome.kernel(i))
              << " workgroups of " << outcome.kernel(i).workgroupSize << " "
              << outcome.kernel(i).perfConfig
              << (outcome.kernel(i).leavesParts() ? ", and a merge\n" : "\n");
  std::cout.flush();
}

Json toJson(const Outcome &outcome) {
  const Package &package = outcome.package;
  Json json{{"package", outcome.path},
            {"description", package.description},
            {"device", outcome.device},
            {"status", outcome.status()},
            {"error", outcome.error}};
  if (outcome.whole)
    json.update(
        {{"microseconds", outcome.whole->microseconds}, {"measured", outcome.whole->measured}});
  for (const PackageScalar &scalar : package.scalars)
    if (isCallers(package, scalar)) {
      Json &entry = json["scalars"].emplace_back(Json{{"name", scalar.name}});
      if (const std::optional<SizeLimits> &limits = scalar.limits)
        entry.update(
            {{"least", limits->least}, {"most", limits->most}, {"multiple", limits->multiple}});
    }
  Json buffers = Json::array(), launches = Json::array();
  for (const PackageBuffer &buffer : package.buffers) {
    if (!isVisible(buffer))
      continue;
    buffers.push_back({{"name", buffer.name},
                       {"role", nameRole(buffer)},
                       {"type", buffer.elementType},
                       {"shape", buffer.shape}});
    for (const auto &[checked, comparison] : outcome.checks)
      if (&package.buffers[checked] == &buffer)
        buffers.back().update(
            {{"wrong", comparison.wrong}, {"largest_error", comparison.largestError}});
  }
  for (size_t i = 0; i < package.launches.size(); ++i) {
    launches.push_back(
        {{"label", outcome.label(i)}, {"perf_config", outcome.kernel(i).perfConfig}});
    if (i < outcome.launches.size())
      launches.back()["microseconds"] = outcome.launches[i].microseconds;
  }
  json.update({{"buffers", buffers}, {"launches", launches}});
  return json;
}

} // namespace

int main(int argc, char **argv) {
  reportExhaustedResources();
  Result<LaunchOptions> options = parseLaunchOptions({argv + 1, argv + argc});
  if (!options) {
    std::cerr << "error: " << options.message() << "\n";
    return 1;
  }
  if (options->help || options->version) {
    std::cout << (options->help ? options->usage : "rocMLIR " ROCMLIR_VERSION "\n");
    return 0;
  }

  Launcher launcher(*options);
  std::map<std::string_view, int> counts;
  Json results = Json::array();
  for (const std::string &path : options->packages) {
    Outcome outcome{path};
    if (Status status = launcher.run(outcome); !status)
      outcome.error = status.message();
    ++counts[outcome.status()];
    if (options->json)
      results.push_back(toJson(outcome));
    if (!options->json || !outcome.error.empty())
      printText(outcome, options->describe);
  }
  if (options->json)
    std::cout << formatJson({{"version", 1}, {"results", results}});
  else if (options->packages.size() > 1 && !options->describe)
    std::cout << counts["passed"] << " passed, " << counts["ran"] << " ran unchecked, "
              << counts["failed"] << " failed\n";
  if (!std::cout.flush())
    std::cerr << "error: cannot write to standard output\n";
  return counts["failed"] || !std::cout ? 1 : 0;
}
