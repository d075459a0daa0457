#include "Bench.h"

#include "rocmlir/Support/Json.h"
#include "rocmlir/Support/Try.h"

#include <algorithm>
#include <iomanip>
#include <map>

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

std::string formatJson(const Report &report) {
  std::ostringstream out;
  out << R"({"version": 1, "model": )" << quoteJson(report.model) << R"(, "device": )"
      << quoteJson(report.device) << R"(, "measured": )" << std::boolalpha << report.whole.measured
      << R"(, "microseconds": )" << report.whole.microseconds << R"(, "launches": )"
      << report.launches << R"(, "kernels": [)";
  for (const Row &row : report.rows)
    out << (&row == report.rows.data() ? "\n" : ",\n") << R"(  {"name": )"
        << quoteJson(row.kernel->name) << R"(, "node": )" << quoteJson(row.label)
        << R"(, "perf_config": )" << quoteJson(row.kernel->perfConfig) << R"(, "launches": )"
        << row.launches << R"(, "microseconds": )" << row.microseconds << R"(, "share": )"
        << row.total() / report.sum << "}";
  out << "\n]}\n";
  return out.str();
}

Result<Executor> prepareTiming(Device &device, const Package &package) {
  return device.properties().kind == DeviceKind::Simulator
             ? Executor::createForEstimates(device, package)
             : Executor::create(device, package);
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
  Result<Executor> executor = prepareTiming(device, package);
  if (!executor)
    return executor.failure();
  Report report{package.description, device.properties().describe(), {}, package.launches.size()};
  // A GPU's speed depends on the data, so the whole model goes first and leaves real values behind.
  bool simulated = device.properties().simulated;
  if (!simulated) {
    Result<Timing> whole = executor->time();
    if (!whole)
      return whole.failure();
    report.whole = *whole;
  }

  std::span<const Launch> launches = executor->getLaunches();
  for (size_t i = 0; i < launches.size(); ++i) {
    const Kernel *kernel = &package.kernels[package.launches[i].kernel];
    auto row = std::ranges::find(report.rows, kernel, &Row::kernel);
    if (row == report.rows.end()) {
      progress("timing " + kernel->name);
      Result<Timing> timing = device.time(launches.subspan(i, 1));
      if (!timing)
        return timing.failure();
      row = report.rows.insert(row, {kernel, package.launches[i].label, 0, timing->microseconds});
    }
    ++row->launches;
    report.sum += row->microseconds;
  }
  if (simulated)
    report.whole.microseconds = report.sum;
  std::ranges::stable_sort(report.rows, std::greater(), &Row::total);
  return json ? formatJson(report) : formatTable(report);
}

Result<std::string> rocmlir::chooseConfigs(Device &device, const Package &trials,
                                           const Progress &progress) {
  Result<Executor> executor = prepareTiming(device, trials);
  if (!executor)
    return executor.failure();
  std::map<std::string, Row> fastest;
  for (size_t i = 0; i < trials.launches.size(); ++i) {
    const auto &[kernel, buffers, name] = trials.launches[i];
    if (!fastest.contains(name))
      progress("timing " + name);
    Result<Timing> timing = device.time(executor->getLaunches().subspan(i, 1));
    if (!timing)
      return timing.failure();
    if (Row &best = fastest[name]; !best.kernel || timing->microseconds < best.microseconds)
      best = {&trials.kernels[kernel], name, 1, timing->microseconds};
  }
  std::string flags;
  for (const auto &[name, best] : fastest)
    flags += "--perf-config=" + name + "=" + best.kernel->perfConfig + "\n";
  return flags;
}
