#include "Outlook.h"

#include "llvm/ADT/ScopeExit.h"

#include <algorithm>

namespace rocmlir::sim {
namespace {

bool isStore(const Instruction &instruction) { return instruction.has(Stores | LoadsToLds); }

/// Brent's search for a cycle, over the wave's states at its backward jumps.
class RepeatFinder {
public:
  bool isRepeat(const Wave &wave) {
    constexpr uint64_t jumpsPerSample = 64;
    if (++jumps % jumpsPerSample)
      return false;
    if (wave.next == next && wave.mode == mode && std::ranges::equal(wave.scalars, scalars) &&
        std::ranges::equal(wave.vectors, vectors))
      return true;
    if (std::has_single_bit(jumps)) {
      next = wave.next;
      mode = wave.mode;
      scalars.assign(std::begin(wave.scalars), std::end(wave.scalars));
      vectors.assign(std::begin(wave.vectors), std::end(wave.vectors));
    }
    return false;
  }

private:
  uint64_t jumps = 0;
  uint32_t next = 0, mode = 0;
  std::vector<uint32_t> scalars;
  std::vector<Lanes> vectors;
};

} // namespace

Lookahead::Lookahead(const Program &program)
    : code(program.code), slice(program, Slice::Branches, /*isExact=*/true),
      reachesStore(code.size()), copy(std::make_unique_for_overwrite<Wave>()) {
  for (size_t index = code.size() - 1; index-- > 0;)
    reachesStore[index] =
        isStore(code[index]) || (slice.nextVisited[index] > index && reachesStore[index + 1]);
}

Outlook Lookahead::from(const Wave &wave) {
  Workgroup &group = *wave.group;
  bool isEstimate = !group.checking && !group.rehearsal;
  llvm::scope_exit restore([&, checking = std::exchange(group.checking, false),
                            coherence = std::exchange(group.coherence, nullptr),
                            counts = group.counts, reported = group.reported,
                            failure = group.failure] {
    group.checking = checking;
    group.coherence = coherence;
    group.counts = counts;
    group.reported = reported;
    group.failure = failure;
  });
  *copy = wave;
  copy->trace = nullptr;
  copy->needsData = true;
  return wave.indexedOperands ? Outlook() : follow(*copy, isEstimate);
}

Outlook Lookahead::follow(Wave &wave, bool isEstimate) const {
  const uint64_t limit = wave.group->dispatch.stepLimit;
  RepeatFinder repeats;
  bool loads = false, stores = false, passesBarrier = false;
  while (wave.steps <= limit) {
    // An estimate makes only the stores that its slice needs.
    stores |= reachesStore[isEstimate ? slice.nextVisited[wave.next] : wave.next];
    const Instruction &instruction = code[slice.nextVisited[wave.next]];
    wave.steps += instruction.index + 1 - wave.next;
    wave.next = instruction.index + 1;
    loads |= instruction.has(Loads) && instruction.dst.count;
    if ((loads && stores) || instruction.unit == Unit::Mfma ||
        instruction.has(StartsIndexing | RelativeSource | RelativeDestination))
      return {};
    if (isStore(instruction))
      continue;
    instruction.run(wave, instruction);
    if (instruction.has(Loads))
      wave.vectorQueue.next().ldsCount = wave.ldsQueue.next().ldsCount = 0;
    if (wave.state == Wave::Ended || wave.state == Wave::Aborted)
      return {loads ? Outlook::Unknown : Outlook::Ends};
    passesBarrier |= instruction.unit == Unit::Barrier;
    if (wave.next <= instruction.index && repeats.isRepeat(wave))
      break;
  }
  return {loads ? Outlook::Waiting : Outlook::Endless, passesBarrier};
}

} // namespace rocmlir::sim
