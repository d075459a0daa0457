// A report as JSON and as text, the timeline, and the progress line.

#include "lib/Sim/Timing/Explain.h"
#include "rocmlir/Sim/Sim.h"
#include "rocmlir/Support/Json.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

#include <chrono>
#include <set>
#include <unistd.h>

namespace rocmlir::sim {
namespace {

using llvm::format;

constexpr int reportVersion = 1;

Json describe(const HotLoop &loop) {
  return {{"first_pc", loop.firstPc},
          {"last_pc", loop.lastPc},
          {"instructions", loop.instructions},
          {"matrix_flops", loop.matrixFlops},
          {"lds_conflict_cycles", loop.ldsConflictCycles},
          {"cycles_per_trip", loop.cyclesPerTrip},
          {"mfma_busy", loop.mfmaBusy},
          {"stalls", loop.stalls}};
}

Json describe(const Timing &timing) {
  Json json{{"cycles", timing.cycles},       {"microseconds", timing.microseconds},
            {"device", timing.device},       {"megahertz", timing.megahertz},
            {"teraflops", timing.teraflops}, {"mfma_busy", timing.mfmaBusy},
            {"stalls", timing.stalls},       {"l2_hit_rate", timing.l2HitRate}};
  json["occupancy"] = {{"workgroups_per_cu", timing.workgroupsPerCu},
                       {"waves_per_simd", timing.wavesPerSimd},
                       {"limit", timing.occupancyLimit},
                       {"rounds", timing.rounds}};
  json["roofline"] = {{"cycles", timing.rooflineCycles},
                      {"bound", timing.rooflineBound},
                      {"share", double(timing.rooflineCycles) / double(timing.cycles)}};
  if (timing.hotLoop)
    json["hot_loop"] = describe(*timing.hotLoop);
  return json;
}

auto percent(double share) { return format("%.1f%%", 100 * share); }

void printShares(llvm::raw_ostream &out, const std::map<std::string, double> &shares) {
  std::multimap<double, std::string, std::greater<>> largestFirst;
  for (const auto &[cause, share] : shares)
    if (share >= 0.005)
      largestFirst.emplace(share, cause);
  out << "  a wave's time:";
  for (const auto &[share, cause] : largestFirst)
    out << " " << cause << " " << percent(share);
  out << "\n";
}

void printTiming(llvm::raw_ostream &out, const Timing &timing) {
  out << "estimate for " << timing.device << ": " << timing.cycles << " cycles, "
      << format("%.2f us at %.0f MHz, %.1f TFLOP/s\n", timing.microseconds, timing.megahertz,
                timing.teraflops)
      << "  MFMA busy " << percent(timing.mfmaBusy) << ", L2 hits " << percent(timing.l2HitRate)
      << ", " << percent(double(timing.rooflineCycles) / double(timing.cycles)) << " of the "
      << timing.rooflineBound << " roofline\n"
      << format("  %u workgroups a CU, %.3g waves a SIMD (limit: %s), %.2f rounds\n",
                timing.workgroupsPerCu, timing.wavesPerSimd, timing.occupancyLimit.c_str(),
                timing.rounds);
  printShares(out, timing.stalls);
  if (const std::optional<HotLoop> &loop = timing.hotLoop) {
    out << "hot loop " << llvm::format_hex(loop->firstPc, 0) << "-"
        << llvm::format_hex(loop->lastPc, 0)
        << format(": %.0f cycles a trip, MFMA busy ", loop->cyclesPerTrip)
        << percent(loop->mfmaBusy)
        << format(", %.4g LDS conflict cycles\n  a trip:", loop->ldsConflictCycles);
    for (const auto &[unit, count] : loop->instructions)
      if (count > 0)
        out << " " << unit << format(" %.4g", count);
    out << "\n";
    printShares(out, loop->stalls);
  }
}

} // namespace

std::string Finding::toString() const {
  return fail(kind, ": '", instruction, "' at 0x", std::hex, pc, std::dec, " (workgroup ",
              workgroup, ", wave ", wave, "): ", message)
      .message;
}

std::string Report::toJson() const {
  Json found = Json::array();
  for (const Finding &finding : findings)
    found.push_back({{"kind", finding.kind},
                     {"message", finding.message},
                     {"instruction", finding.instruction},
                     {"pc", finding.pc},
                     {"workgroup", finding.workgroup},
                     {"wave", finding.wave}});
  Json json{{"version", reportVersion},
            {"kernel", kernel},
            {"chip", chip},
            {"sampled", sampled},
            {"findings", found},
            {"instructions", instructions},
            {"lds_conflict_cycles", ldsConflictCycles},
            {"global_bytes", globalBytesRead + globalBytesWritten},
            {"global_bytes_read", globalBytesRead},
            {"global_bytes_written", globalBytesWritten},
            {"matrix_flops", matrixFlops},
            {"cycles", 0}};
  if (timing.cycles)
    json.update(describe(timing));
  return formatJson(json);
}

std::string formatTimeline(const CuResult &result, double megahertz) {
  Json events = Json::array();
  for (unsigned simd = 0; simd < simdsPerCu; ++simd)
    events.push_back({{"ph", "M"},
                      {"name", "process_name"},
                      {"pid", simd + 1},
                      {"args", {{"name", "SIMD " + std::to_string(simd)}}}});
  std::set<unsigned> named;
  // Whole nanoseconds, so that rounding never makes neighbours overlap.
  auto nanoseconds = [&](uint64_t cycle) { return std::floor(1000 * cycle / megahertz); };
  for (const CuResult::Span &span : result.spans) {
    unsigned process = span.simd + 1, thread = 1000 * process + 16 * span.slot + span.wave;
    if (named.insert(thread).second)
      events.push_back(
          {{"ph", "M"},
           {"name", "thread_name"},
           {"pid", process},
           {"tid", thread},
           {"args", {{"name", llvm::formatv("slot {} wave {}", span.slot, span.wave).str()}}}});
    Json details{{"pc", llvm::formatv("{:x}", span.pc).str()},
                 {"workgroup", span.workgroup},
                 {"cycle", span.start},
                 {"cycles", span.end - span.start}};
    events.push_back({{"ph", "X"},
                      {"name", causeNames[unsigned(span.cause)]},
                      {"pid", process},
                      {"tid", thread},
                      {"ts", nanoseconds(span.start) / 1000},
                      {"dur", (nanoseconds(span.end) - nanoseconds(span.start)) / 1000},
                      {"args", std::move(details)}});
  }
  return formatJson(
      {{"version", reportVersion}, {"displayTimeUnit", "ns"}, {"traceEvents", std::move(events)}},
      /*isIndented=*/false);
}

std::string Report::summary() const {
  std::string text;
  llvm::raw_string_ostream out(text);
  out << kernel << " on " << chip << ": ";
  if (sampled)
    out << "sampled, not checked\n";
  else
    out << findings.size() << (findings.size() == 1 ? " finding\n" : " findings\n");
  out << "  instructions:";
  for (const auto &[unit, count] : instructions)
    if (count)
      out << " " << unit << " " << count;
  out << "\n  " << globalBytesRead << " global bytes read, " << globalBytesWritten << " written, "
      << ldsConflictCycles << " LDS conflict cycles\n";
  if (timing.cycles)
    printTiming(out, timing);
  return text;
}

std::function<void(uint64_t, uint64_t)> terminalProgress() {
  if (!isatty(STDERR_FILENO))
    return nullptr;
  using Clock = std::chrono::steady_clock;
  using namespace std::chrono_literals;
  return [due = Clock::now() + 1s, drawn = false](uint64_t done, uint64_t total) mutable {
    if (done == total) {
      if (std::exchange(drawn, false))
        llvm::errs() << "\r\033[K";
    } else if (Clock::now() >= due) {
      llvm::errs() << "\rsimulating: " << done << " of " << total << " workgroups ("
                   << 100 * done / total << "%)\033[K";
      due = Clock::now() + 200ms;
      drawn = true;
    }
  };
}

} // namespace rocmlir::sim
