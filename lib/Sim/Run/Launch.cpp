// Runs or estimates a launch, and gathers one report.

#include "Coherence.h"
#include "Scheduler.h"
#include "lib/Sim/Timing/Constants.h"
#include "lib/Sim/Timing/Estimate.h"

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
  Coherence coherence(**dispatch);
  Coherence *shared = launch.grid.count() > 1 ? &coherence : nullptr;
  Result<LaunchResult> result = runWorkgroups(
      **dispatch,
      {options.threads, [&](Runner &runner, uint64_t id) { return runner.run(id, shared); },
       options.progress});
  if (!result)
    return result.failure();
  report.findings = std::move(result->findings);
  addCounts(report, result->counts);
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
