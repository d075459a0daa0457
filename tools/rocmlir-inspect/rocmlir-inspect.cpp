// Lists the machine's GPUs and measures them, with no LLVM inside. Every figure says whether it was
// measured or simulated.

#include "Measure.h"
#include "Peaks.h"
#include "SelfTest.h"
#include "rocmlir/Sim/SimulatedChip.h"
#include "rocmlir/Support/Flags.h"
#include "rocmlir/Support/Json.h"
#include "rocmlir/Support/Process.h"
#include "rocmlir/Support/Try.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>

using namespace rocmlir;

namespace {

const char overview[] = R"(Lists the GPUs of this machine, or with none the simulated chips.

USAGE: rocmlir-inspect [options]

Examples:
  rocmlir-inspect --self-test --json > report.json
  rocmlir-inspect --measure

)";

struct Options : MeasureOptions {
  bool json = false, measures = false, tests = false, help = false, version = false;
  std::string usage;
};

Result<Options> parseOptions(std::span<char *const> words) {
  Options options;
  FlagSet flags("--");
  flags.add("json", options.json, "Print one JSON document");
  flags.add("self-test", options.tests,
            "Compile, check and time kernels and a small encoder on the first GPU, in two minutes");
  flags.add("measure", options.measures,
            "Also time device memory, copies to the host and between GPUs, and an f16 GEMM");
  flags.addCount("bytes", options.bytes, 1,
                 "The size of one copy (1 GiB within a device, else 256 MiB)");
  flags.addCount("gemm-size", options.gemmSize, 1, "M, N and K of the GEMM (4096)");
  flags.addRepeated("gemm-package", options.gemmPackages, "F.rpk",
                    "Time this GEMM, of one batch, and compile none; one for each chip");
  flags.add("help h", options.help, "Print this");
  flags.add("version", options.version, "Print the release");
  options.usage = overview + flags.help();
  Result<std::vector<std::string>> others = flags.parse({words.begin(), words.end()});
  ROCMLIR_TRY(others);
  if (!others->empty())
    return fail("'", others->front(), "' is no flag; try --help");
  if (!options.measures && (options.bytes || options.gemmSize || !options.gemmPackages.empty()))
    return fail("--bytes, --gemm-size and --gemm-package need --measure");
  if (options.tests && options.measures)
    return fail("--self-test and --measure make reports of their own; run one after the other");
  if (options.gemmSize && !options.gemmPackages.empty())
    return fail("a package has its own size, so --gemm-package excludes --gemm-size");
  return options;
}

struct Survey {
  std::vector<DeviceProperties> devices;
  /// Why a driver shows no GPU.
  std::vector<std::string> notes;
  std::vector<Measurement> measurements;

  std::string id(size_t index) const {
    const DeviceProperties &device = devices[index];
    return std::string(getName(device.kind)) + ":" +
           (device.kind == DeviceKind::Simulator ? device.chip : std::to_string(device.index));
  }
};

Survey findGpus() {
  Survey survey;
  for (DeviceKind kind : {DeviceKind::Hip, DeviceKind::Cuda}) {
    if (Result<std::vector<DeviceProperties>> gpus = listGpus(kind))
      survey.devices.insert(survey.devices.end(), gpus->begin(), gpus->end());
    else
      survey.notes.push_back(gpus.message());
  }
  return survey;
}

void addSimulatedChips(Survey &survey) {
  for (const std::string &chip : sim::listChips())
    survey.devices.push_back(describeSimulated(*sim::deviceInfo(chip)));
}

std::string fixed(double value, int digits = 0) {
  return fail(std::fixed, std::setprecision(digits), value).message;
}

const char *getSource(const Measurement &result) {
  return !result.error.empty() ? "failed" : result.measured ? "measured" : "simulated";
}

using Table = std::vector<std::vector<std::string>>;

void printTable(const Table &rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const auto &row : rows)
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], row[i].size());
  for (const auto &row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i)
      std::cout << std::left << std::setw(widths[i] + 2) << row[i];
    std::cout << row.back() << "\n";
  }
}

void printText(const Survey &survey) {
  Table devices = {{"Device", "Name", "Chip", "CUs", "MHz", "Memory", "LDS", "Matrix types"}};
  for (size_t i = 0; i < survey.devices.size(); ++i) {
    const DeviceProperties &device = survey.devices[i];
    std::string types;
    for (const MatrixPeak &peak : getMatrixPeaks(device))
      types += (types.empty() ? "" : " ") + std::string(peak.type);
    devices.push_back(
        {survey.id(i), device.name + (device.kind == DeviceKind::Simulator ? ", simulated" : ""),
         device.chip + device.features, std::to_string(device.computeUnits),
         fixed(device.clockKilohertz / 1e3), fixed(std::ldexp(device.memoryBytes, -30), 1) + " GiB",
         fixed(device.ldsBytes / 1024.0) + " KiB", types.empty() ? "unknown" : types});
  }
  if (survey.devices.front().kind == DeviceKind::Simulator) {
    std::cout << "No GPU was found, so these are the simulator's chips.\n";
    if (Status allowed = checkMaySimulate(); !allowed)
      std::cout << "  Kernels will not run: " << allowed.message() << "\n";
    for (const std::string &note : survey.notes)
      std::cout << "  " << note << "\n";
    std::cout << "\n";
  }
  printTable(devices);
  if (survey.measurements.empty())
    return;

  Table results = {{"Device", "What", "Rate", "Source", "Peak", "Of peak", "Work"}};
  for (const Measurement &result : survey.measurements) {
    bool hasValue = result.error.empty();
    results.push_back(
        {survey.id(result.device),
         result.what + (result.peer == result.device ? "" : " to " + survey.id(result.peer)),
         hasValue ? fixed(result.value, 1) + " " + result.unit : "-", getSource(result),
         result.peak ? fixed(result.peak) : "-",
         result.measured && result.peak ? fixed(100 * result.value / result.peak) + "%" : "-",
         hasValue ? result.detail : result.error});
  }
  std::cout << "\n";
  printTable(results);
}

Json numberOrNull(double value) { return value > 0 ? Json(value) : Json(); }

Json describeAsJson(const DeviceProperties &device) {
  Json types = Json::array(), peaks = Json::object();
  for (const MatrixPeak &peak : getMatrixPeaks(device)) {
    types.push_back(peak.type);
    peaks[std::string(peak.type)] = std::round(peak.teraops * 10) / 10;
  }
  return {{"name", device.name},
          {"chip", device.chip},
          {"features", device.features},
          {"simulated", device.simulated},
          {"compute_units", device.computeUnits},
          {"clock_mhz", device.clockKilohertz / 1000},
          {"memory_bytes", device.memoryBytes},
          {"lds_bytes", device.ldsBytes},
          {"wave_size", device.waveSize},
          {"matrix_types", types},
          {"peak_tflops", peaks},
          {"peak_memory_gb_per_s", numberOrNull(getBandwidthPeaks(device).memory)},
          {"driver_version", device.driverVersion}};
}

void printJson(const Survey &survey) {
  Json devices = Json::array(), measurements = Json::array();
  for (const DeviceProperties &device : survey.devices) {
    Json row{{"id", survey.id(devices.size())}};
    row.update(describeAsJson(device));
    devices.push_back(row);
  }
  for (const Measurement &result : survey.measurements) {
    Json row{{"device", survey.id(result.device)}, {"what", result.what}};
    if (result.peer != result.device)
      row["to"] = survey.id(result.peer);
    row.update({{"value", numberOrNull(result.value)},
                {"unit", result.unit},
                {"source", getSource(result)},
                {"peak", numberOrNull(result.peak)}});
    row[result.error.empty() ? "work" : "error"] =
        result.error.empty() ? result.detail : result.error;
    measurements.push_back(row);
  }
  std::cout << formatJson({{"version", 1},
                           {"devices", devices},
                           {"measurements", measurements},
                           {"notes", survey.notes}});
}

/// The simulator only if it is asked for, or if there is no GPU and no sign of one.
Result<DeviceProperties> chooseDeviceToTest(const Survey &survey) {
  Result<std::optional<DeviceKind>> requested = getRequestedDevice();
  ROCMLIR_TRY(requested);
  if (*requested != DeviceKind::Simulator) {
    for (const DeviceProperties &gpu : survey.devices)
      if (requested->value_or(gpu.kind) == gpu.kind && !getMatrixPeaks(gpu).empty())
        return gpu;
    ROCMLIR_TRY(checkMaySimulate());
    if (*requested || !survey.devices.empty())
      return fail("there is no GPU that we compile for; rocmlir-inspect lists what there is");
  }
  return describeSimulated(*sim::deviceInfo("gfx942"));
}

void printSelfTestText(const DeviceProperties &device, std::span<const SelfTestCase> cases) {
  Table rows = {{"Case", "Result", "Measured us", "Estimated us", "Ratio"}};
  auto show = [](double value, int digits) { return value > 0 ? fixed(value, digits) : "-"; };
  for (const SelfTestCase &one : cases)
    rows.push_back({one.name, one.status, show(one.measured, 1), show(one.estimated, 1),
                    show(one.estimated > 0 ? one.measured / one.estimated : 0, 2)});
  printTable(rows);
  if (device.simulated)
    std::cout << "This ran on " << device.describe() << ", not on a real GPU.\n";
}

void printSelfTestJson(const DeviceProperties &device, std::span<const SelfTestCase> cases) {
  Json rows = Json::array();
  for (const SelfTestCase &one : cases)
    rows.push_back({{"name", one.name},
                    {"flags", one.flags.empty() ? Json() : Json(one.flags)},
                    {"status", one.status},
                    {"measured_us", numberOrNull(one.measured)},
                    {"estimated_us", numberOrNull(one.estimated)},
                    {"error", one.error.empty() ? Json() : Json(one.error)}});
  std::cout << formatJson({{"version", 1},
                           {"rocmlir", ROCMLIR_VERSION},
                           {"device", describeAsJson(device)},
                           {"cases", rows}});
}

Status selfTest(const Survey &survey, bool json) {
  Result<DeviceProperties> device = chooseDeviceToTest(survey);
  ROCMLIR_TRY(device);
  std::cerr << "testing " << device->describe() << "\n";
  auto cases = runSelfTest(*device, [](const SelfTestCase &one, size_t number, size_t count) {
    std::cerr << number << " of " << count << ": " << one.name << ": " << one.status
              << (one.error.empty() ? "" : ": ") << one.error << "\n";
  });
  ROCMLIR_TRY(cases);
  (json ? printSelfTestJson : printSelfTestText)(*device, *cases);
  auto count = [&](const char *status) {
    return std::ranges::count(*cases, status, &SelfTestCase::status);
  };
  if (count("failed") || count("skipped"))
    return fail("of ", cases->size(), " cases, ", count("failed"), " failed and ", count("skipped"),
                " were skipped for lack of time");
  return ok();
}

Status inspect(const Options &options) {
  if (options.help || options.version) {
    std::cout << (options.help ? options.usage : "rocmlir-inspect " ROCMLIR_VERSION "\n");
    return ok();
  }
  Survey survey = findGpus();
  if (options.tests)
    return selfTest(survey, options.json);
  if (options.measures && survey.devices.empty())
    return fail("there is no GPU to measure: ", survey.notes.front());
  if (options.measures)
    survey.measurements = measure(survey.devices, options);
  if (survey.devices.empty())
    addSimulatedChips(survey);
  (options.json ? printJson : printText)(survey);
  for (const Measurement &result : survey.measurements)
    if (!result.error.empty())
      return fail(result.what, " on ", survey.id(result.device), ": ", result.error);
  return ok();
}

} // namespace

int main(int argc, char **argv) {
  reportExhaustedResources();
  Result<Options> options = parseOptions({argv + 1, argv + argc});
  Status status = options ? inspect(*options) : options.failure();
  if (status && !std::cout.flush())
    status = fail("cannot write to standard output");
  if (!status)
    std::cerr << "error: " << status.message() << "\n";
  return status ? 0 : 1;
}
