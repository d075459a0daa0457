// A report as JSON and as text, and the progress line.

#include "rocmlir/Sim/Sim.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/JSON.h"

#include <chrono>
#include <unistd.h>

namespace rocmlir::sim {
namespace {

using llvm::format;
using llvm::json::OStream;

constexpr int reportVersion = 1;

void put(OStream &json, llvm::StringRef key, uint64_t value) { json.attribute(key, value); }
void put(OStream &json, llvm::StringRef key, double value) {
  json.attributeBegin(key);
  json.rawValue([&](llvm::raw_ostream &out) { out << format("%.6g", value); });
  json.attributeEnd();
}
void put(OStream &json, llvm::StringRef key, const std::string &text) {
  json.attribute(key, llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text));
}
template <typename T>
void put(OStream &json, llvm::StringRef key, const std::map<std::string, T> &values) {
  json.attributeObject(key, [&] {
    for (const auto &[name, value] : values)
      put(json, name, value);
  });
}

void putTiming(OStream &json, const Timing &timing) {
  put(json, "cycles", timing.cycles);
  put(json, "microseconds", timing.microseconds);
  put(json, "device", timing.device);
  put(json, "megahertz", timing.megahertz);
  put(json, "teraflops", timing.teraflops);
  put(json, "mfma_busy", timing.mfmaBusy);
  put(json, "stalls", timing.stalls);
  put(json, "l2_hit_rate", timing.l2HitRate);
  json.attributeObject("occupancy", [&] {
    json.attribute("workgroups_per_cu", timing.workgroupsPerCu);
    put(json, "waves_per_simd", timing.wavesPerSimd);
    put(json, "limit", timing.occupancyLimit);
    put(json, "rounds", timing.rounds);
  });
  json.attributeObject("roofline", [&] {
    put(json, "cycles", timing.rooflineCycles);
    put(json, "bound", timing.rooflineBound);
    put(json, "share", double(timing.rooflineCycles) / double(timing.cycles));
  });
  if (const std::optional<HotLoop> &loop = timing.hotLoop)
    json.attributeObject("hot_loop", [&] {
      put(json, "first_pc", loop->firstPc);
      put(json, "last_pc", loop->lastPc);
      put(json, "instructions", loop->instructions);
      put(json, "matrix_flops", loop->matrixFlops);
      put(json, "lds_conflict_cycles", loop->ldsConflictCycles);
      put(json, "cycles_per_trip", loop->cyclesPerTrip);
      put(json, "mfma_busy", loop->mfmaBusy);
      put(json, "stalls", loop->stalls);
    });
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
  std::string text;
  llvm::raw_string_ostream out(text);
  OStream json(out, 2);
  json.object([&] {
    json.attribute("version", reportVersion);
    put(json, "kernel", kernel);
    put(json, "chip", chip);
    json.attribute("sampled", sampled);
    json.attributeArray("findings", [&] {
      for (const Finding &finding : findings)
        json.object([&] {
          put(json, "kind", finding.kind);
          put(json, "message", finding.message);
          put(json, "instruction", finding.instruction);
          put(json, "pc", finding.pc);
          put(json, "workgroup", finding.workgroup);
          json.attribute("wave", finding.wave);
        });
    });
    put(json, "instructions", instructions);
    put(json, "lds_conflict_cycles", ldsConflictCycles);
    put(json, "global_bytes", globalBytesRead + globalBytesWritten);
    put(json, "global_bytes_read", globalBytesRead);
    put(json, "global_bytes_written", globalBytesWritten);
    put(json, "matrix_flops", matrixFlops);
    if (timing.cycles)
      putTiming(json, timing);
    else
      json.attribute("cycles", 0);
  });
  return text + "\n";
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
