#include "Bench.h"

#include "rocmlir/Support/Json.h"
#include "rocmlir/Support/Try.h"

#include <algorithm>
#include <iomanip>

using namespace rocmlir;

namespace {

struct Row {
  const Kernel *kernel = nullptr;
  /// Of its first launch.
  std::string label;
  int64_t launches = 0;
  double microseconds = 0;

  double total() const { return microseconds * double(launches); }
};

struct Report {
  std::string model, device;
  std::vector<Row> rows;
  size_t launches = 0;
  double sum = 0;
  Timing whole;
};

std::string formatTable(const Report &report) {
  std::ostringstream out;
  out << std::fixed << std::setprecision(1) << report.model << " on " << report.device << "\n"
      << "   us each  launches   us in all   share  kernel (first node)\n";
  for (const Row &row : report.rows)
    out << std::setw(10) << row.microseconds << std::setw(10) << row.launches << std::setw(12)
        << row.total() << std::setw(7) << 100 * row.total() / report.sum << "%  "
        << row.kernel->name << " (" << row.label << ")\n";
  out << "total: " << report.whole.microseconds << " us in " << report.launches << " launches, "
      << (report.whole.measured ? "measured as one run" : "estimated by the timing model") << "\n";
  return out.str();
}

Json toJson(const Report &report) {
  Json kernels = Json::array();
  for (const Row &row : report.rows)
    kernels.push_back({{"name", row.kernel->name},
                       {"node", row.label},
                       {"perf_config", row.kernel->perfConfig},
                       {"launches", row.launches},
                       {"microseconds", row.microseconds},
                       {"share", row.total() / report.sum}});
  return {{"version", 1},
          {"model", report.model},
          {"device", report.device},
          {"measured", report.whole.measured},
          {"microseconds", report.whole.microseconds},
          {"launches", report.launches},
          {"kernels", kernels}};
}

/// Timing makes none of a model's checks, so inputs that are all given get one real run.
Status checkGivenInputs(Device &device, const Package &package, const Progress &progress) {
  auto isUnset = [](const PackageBuffer &buffer) {
    return buffer.isRequired && buffer.data.empty();
  };
  if (std::ranges::any_of(package.buffers, isUnset) ||
      !(package.lacksOverflowChecks ||
        std::ranges::any_of(package.buffers, &PackageBuffer::isCheck)))
    return ok();
  progress("checking the inputs");
  Result<Executor> executor = Executor::create(device, package);
  return executor ? executor->run() : executor.failure();
}

} // namespace

Result<std::string> rocmlir::benchmarkModel(Device &device, const Package &package, bool json,
                                            const Progress &progress) {
  ROCMLIR_TRY(checkGivenInputs(device, package, progress));
  Result<Executor> executor = Executor::createForEstimates(device, package);
  if (!executor)
    return executor.failure();
  Report report{package.description, device.properties().describe(), {}, 0};
  // A GPU's speed depends on the data, so the whole model goes first and leaves real values behind.
  bool simulated = device.properties().simulated;
  if (!simulated) {
    Result<Timing> whole = executor->time();
    if (!whole)
      return whole.failure();
    report.whole = *whole;
  }

  for (int64_t i = 0; i < std::ssize(package.launches); ++i) {
    for (const Launch &launch : executor->getLaunches(i)) {
      const Kernel *kernel = &launch.kernel->kernel;
      auto row = std::ranges::find(report.rows, kernel, &Row::kernel);
      if (row == report.rows.end()) {
        progress("timing " + kernel->name);
        Result<Timing> timing = device.time({&launch, 1});
        if (!timing)
          return timing.failure();
        row = report.rows.insert(row, {kernel, package.launches[i].label, 0, timing->microseconds});
      }
      ++row->launches;
      ++report.launches;
      report.sum += row->microseconds;
    }
  }
  if (simulated)
    report.whole.microseconds = report.sum;
  std::ranges::sort(report.rows, {},
                    [](const Row &row) { return std::pair(-row.total(), row.kernel->name); });
  return json ? formatJson(toJson(report)) : formatTable(report);
}
