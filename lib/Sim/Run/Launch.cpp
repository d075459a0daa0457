// Spreads a launch's workgroups over the host's threads and gathers one report.

#include "Workgroup.h"
#include "lib/Sim/Timing/Constants.h"
#include "lib/Sim/Timing/Estimate.h"

#include "llvm/Support/Threading.h"

#include <algorithm>
#include <atomic>
#include <thread>

namespace rocmlir::sim {
namespace {

void addCounts(Report &report, const Counts &counts) {
  for (unsigned unit = 0; unit < unitCount; ++unit)
    report.instructions[unitNames[unit]] += counts.instructions[unit];
  report.ldsConflictCycles += counts.ldsConflictCycles;
  report.globalBytesRead += counts.bytesRead;
  report.globalBytesWritten += counts.bytesWritten;
  report.matrixFlops += counts.matrixFlops;
}

/// Keeps the earliest workgroup's finding for each instruction and kind, in the order of the code.
void deduplicate(std::vector<Finding> &findings) {
  std::ranges::sort(findings, {}, [](const Finding &finding) {
    return std::tie(finding.pc, finding.kind, finding.workgroup);
  });
  auto repeats = std::ranges::unique(
      findings, {}, [](const Finding &finding) { return std::tie(finding.pc, finding.kind); });
  findings.erase(repeats.begin(), repeats.end());
}

Status runWorkgroups(const Dispatch &dispatch, const Options &options, Report &report) {
  uint64_t total = dispatch.grid.count(), done = 0;
  std::atomic<uint64_t> next = 0;
  std::mutex mutex;
  // The earliest workgroup that stopped the launch. All before it run to their end.
  uint64_t stoppedAt = total;
  std::optional<Failure> failure;
  uint64_t threads =
      std::min<uint64_t>(llvm::hardware_concurrency(options.threads).compute_thread_count(), total);
  Standstill standstill(threads);
  auto work = [&] {
    Runner runner(dispatch, &standstill);
    for (uint64_t id; (id = next++) < total;) {
      bool finished = runner.run(id);
      std::lock_guard lock(mutex);
      if (options.progress)
        options.progress(++done, total);
      if (!finished && id < stoppedAt) {
        stoppedAt = id;
        failure = runner.failure;
        next = total;
      }
    }
    standstill.leave();
    std::lock_guard lock(mutex);
    addCounts(report, runner.counts);
    report.findings.insert(report.findings.end(), runner.findings.begin(), runner.findings.end());
  };
  std::vector<std::jthread> others;
  for (uint64_t i = 1; i < threads; ++i)
    others.emplace_back(work);
  work();
  others.clear();
  if (options.progress && done < total)
    options.progress(total, total);
  if (failure)
    return *failure;
  std::erase_if(report.findings,
                [&](const Finding &finding) { return finding.workgroup > stoppedAt; });
  deduplicate(report.findings);
  return ok();
}

} // namespace

Result<Report> run(const CodeObject &code, Memory &memory, const Launch &launch,
                   const Options &options) {
  auto dispatch = prepare(code, memory, launch, options);
  if (!dispatch)
    return dispatch.failure();
  Report report{.kernel = (*dispatch)->kernel->name, .chip = code.chip()};
  if (Result<ChipTiming> constants = timingOf(*code.program().chip, options.constants); !constants)
    return constants.failure();
  // The model goes first, while memory still holds the launch's inputs. Whatever stops it, the run
  // itself will explain better.
  if (options.timing)
    if (Result<Estimate> estimated = estimateLaunch(**dispatch, options))
      report.timing = estimated->timing;
  if (Status status = runWorkgroups(**dispatch, options, report); !status)
    return status.failure();
  return report;
}

Result<Report> estimate(const CodeObject &code, const Memory &memory, const Launch &launch,
                        const Options &options) {
  auto dispatch = prepare(code, memory, launch, options);
  if (!dispatch)
    return dispatch.failure();
  Result<Estimate> estimated = estimateLaunch(**dispatch, options);
  if (!estimated)
    return estimated.failure();
  Report report{.kernel = (*dispatch)->kernel->name,
                .chip = code.chip(),
                .sampled = true,
                .findings = estimated->findings,
                .timing = estimated->timing};
  addCounts(report, estimated->counts);
  return report;
}

} // namespace rocmlir::sim
