// Lists the machine's GPUs and measures them, with no LLVM inside. Every figure says whether it was
// measured or simulated.

#include "Measure.h"
#include "Peaks.h"
#include "rocmlir/Sim/SimulatedChip.h"
#include "rocmlir/Support/Json.h"
#include "rocmlir/Support/PlainFlags.h"
#include "rocmlir/Support/Process.h"
#include "rocmlir/Support/Try.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iomanip>
#include <iostream>

using namespace rocmlir;

namespace {

const char usage[] = R"(Lists the GPUs of this machine, or with none the simulated chips.

USAGE: rocmlir-inspect [options]

  --json                Print one JSON document
  --measure             Also time device memory, copies to and from the host and between every
                        two GPUs, and an f16 GEMM
  --bytes=N             The size of one copy (1 GiB within a device, else 256 MiB)
  --gemm-size=N         M, N and K of the GEMM (4096)
  --gemm-package=F.rpk  Time this GEMM, of one batch, and compile none. May be repeated, once for
                        each chip
  --help, --version

Example:
  rocmlir-inspect --measure --json
)";

struct Options : MeasureOptions {
  bool json = false, measures = false, help = false, version = false;
};

Status setValue(Options &options, const std::string &flag, const std::string &value) {
  if (flag == "gemm-package") {
    options.gemmPackages.push_back(value);
    return ok();
  }
  int64_t &number = flag == "bytes" ? options.bytes : options.gemmSize;
  auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
  if (error != std::errc() || *end || number < 1)
    return fail("--", flag, " needs a positive whole number, not '", value, "'");
  return ok();
}

Result<Options> parseOptions(std::span<char *const> words) {
  Options options;
  PlainFlags flags{{{"json", &options.json},
                    {"measure", &options.measures},
                    {"help", &options.help},
                    {"h", &options.help},
                    {"version", &options.version}},
                   {"bytes", "gemm-size", "gemm-package"},
                   std::bind_front(setValue, std::ref(options))};
  ROCMLIR_TRY(flags.parse(words));
  if (!options.measures && (options.bytes || options.gemmSize || !options.gemmPackages.empty()))
    return fail("--bytes, --gemm-size and --gemm-package need --measure");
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
  for (const char *chip : {"gfx90a", "gfx942", "gfx950"})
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

std::string numberOrNull(double value) {
  return value > 0 && std::isfinite(value) ? fail(value).message : "null";
}

void printJson(const Survey &survey) {
  std::cout << std::boolalpha << R"({"version": 1, "devices": [)";
  for (size_t i = 0; i < survey.devices.size(); ++i) {
    const DeviceProperties &device = survey.devices[i];
    std::string types, peaks;
    for (const MatrixPeak &peak : getMatrixPeaks(device)) {
      peaks += (types.empty() ? "" : ", ") + quoteJson(peak.type) + ": " + fixed(peak.teraops, 1);
      types += (types.empty() ? "" : ", ") + quoteJson(peak.type);
    }
    std::cout << (i ? "," : "") << "\n  {\"id\": " << quoteJson(survey.id(i))
              << ", \"name\": " << quoteJson(device.name)
              << ", \"chip\": " << quoteJson(device.chip)
              << ", \"features\": " << quoteJson(device.features)
              << ", \"simulated\": " << device.simulated
              << ", \"compute_units\": " << device.computeUnits
              << ", \"clock_mhz\": " << device.clockKilohertz / 1000
              << ", \"memory_bytes\": " << device.memoryBytes
              << ", \"lds_bytes\": " << device.ldsBytes << ", \"wave_size\": " << device.waveSize
              << ", \"matrix_types\": [" << types << "], \"peak_tflops\": {" << peaks
              << "}, \"peak_memory_gb_per_s\": " << numberOrNull(getBandwidthPeaks(device).memory)
              << "}";
  }
  std::cout << "],\n\"measurements\": [";
  const char *separator = "";
  for (const Measurement &result : survey.measurements) {
    std::cout << separator << "\n  {\"device\": " << quoteJson(survey.id(result.device))
              << ", \"what\": " << quoteJson(result.what);
    if (result.peer != result.device)
      std::cout << ", \"to\": " << quoteJson(survey.id(result.peer));
    std::cout << ", \"value\": " << numberOrNull(result.value)
              << ", \"unit\": " << quoteJson(result.unit)
              << ", \"source\": " << quoteJson(getSource(result))
              << ", \"peak\": " << numberOrNull(result.peak)
              << (result.error.empty() ? ", \"work\": " + quoteJson(result.detail)
                                       : ", \"error\": " + quoteJson(result.error))
              << "}";
    separator = ",";
  }
  std::cout << "],\n\"notes\": [";
  for (size_t i = 0; i < survey.notes.size(); ++i)
    std::cout << (i ? ", " : "") << quoteJson(survey.notes[i]);
  std::cout << "]}\n";
}

Status inspect(const Options &options) {
  if (options.help || options.version) {
    std::cout << (options.help ? usage : "rocmlir-inspect " ROCMLIR_VERSION "\n");
    return ok();
  }
  Survey survey = findGpus();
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
