#include "Explain.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace rocmlir::sim {

Profile::Profile(const Program &program, std::span<const TimedWorkgroup> workgroups)
    : code(program.code), executions(code.size()), conflictCycles(code.size()) {
  // For each loop's first instruction, its last.
  std::map<uint32_t, uint32_t> loops;
  for (const TimedWorkgroup &workgroup : workgroups)
    for (const Trace &trace : *workgroup.traces) {
      uint32_t previous = 0;
      for (const Trace::Step &step : trace.steps) {
        executions[step.index] += 1;
        if (code[step.index].unit == Unit::Lds)
          conflictCycles[step.index] += step.extra;
        if (step.index < previous && code[previous].has(Jumps))
          loops[step.index] = std::max(loops[step.index], previous);
        previous = step.index;
      }
    }
  std::vector<double> workBefore(code.size() + 1);
  for (size_t i = 0; i < code.size(); ++i)
    workBefore[i + 1] = workBefore[i] + executions[i] * code[i].flops;
  auto work = [&](std::pair<uint32_t, uint32_t> loop) {
    return workBefore[loop.second + 1] - workBefore[loop.first];
  };
  double most = 0;
  for (auto loop : loops) {
    bool isOuter = std::ranges::any_of(loops, [&](auto inner) {
      return inner.first > loop.first && inner.second <= loop.second &&
             2 * work(inner) > work(loop);
    });
    if (!isOuter && work(loop) > most) {
      most = work(loop);
      std::tie(loopFirst, loopLast) = loop;
    }
  }
}

std::optional<HotLoop> Profile::describeLoop(const CuResult &result) const {
  if (loopFirst > loopLast)
    return std::nullopt;
  std::span<const Instruction> body = code.subspan(loopFirst, loopLast - loopFirst + 1);
  double trips = 0;
  for (const Instruction &instruction : body)
    if (instruction.flops)
      trips = std::max(trips, executions[instruction.index]);
  HotLoop loop{.firstPc = body.front().pc, .lastPc = body.back().pc};
  for (const char *unit : unitNames)
    loop.instructions[unit] = 0;
  for (const Instruction &instruction : body) {
    double perTrip = executions[instruction.index] / trips;
    loop.instructions[unitNames[unsigned(instruction.unit)]] += perTrip;
    loop.matrixFlops += perTrip * instruction.flops;
    loop.ldsConflictCycles += conflictCycles[instruction.index] / trips;
  }
  loop.cyclesPerTrip = std::reduce(result.loopCycles, result.loopCycles + causeCount) / trips;
  loop.mfmaBusy = std::min(1.0, double(result.loopMfmaCycles) / double(result.loopSimdCycles));
  loop.stalls = sharesOf(result.loopCycles);
  return loop;
}

std::map<std::string, double> sharesOf(const uint64_t (&cycles)[causeCount]) {
  double total = std::max<uint64_t>(std::reduce(cycles, cycles + causeCount), 1);
  std::map<std::string, double> shares;
  for (unsigned cause = 0; cause < causeCount; ++cause)
    shares[causeNames[cause]] = cycles[cause] / total;
  return shares;
}

} // namespace rocmlir::sim
