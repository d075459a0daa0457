// Runs workgroups, one at a time. Waves take turns from barrier to barrier; since every race is
// reported, no other order could give another result.

#pragma once

#include "Outlook.h"
#include "WaitStates.h"

namespace rocmlir::sim {

/// Checks a launch against the kernel and the chip, and lays out its arguments.
Result<std::unique_ptr<Dispatch>> prepare(const CodeObject &code, const Memory &memory,
                                          const Launch &launch, const Options &options);

/// Gives a wave the registers that the hardware and its descriptor promise at entry. An estimate
/// fills the others only if the wave `isNew`.
void initializeWave(Wave &wave, bool isNew);

class Runner : public Workgroup {
public:
  /// `standstill` is shared by all the runners that write the launch's memory.
  explicit Runner(const Dispatch &dispatch, Standstill *standstill = nullptr);

  /// Runs with all checks. Returns false if the launch should stop.
  bool run(uint64_t workgroup);
  /// Runs a slice with no checks, and ends each wave after about `length` instructions. Returns the
  /// instructions of all waves. `traces` may be null.
  std::optional<uint64_t> trace(uint64_t workgroup, const Slice &slice, uint64_t length,
                                std::vector<Trace> *traces);
  /// How many instructions `trace` has not passed over, in all its calls.
  uint64_t visited = 0;

private:
  /// The instructions that a wave ran last, and the jumps among them.
  struct History {
    uint32_t recent[32] = {};
    uint32_t jumps[2] = {};
    uint64_t jumpSteps[2] = {};
  };

  void start(uint64_t workgroup, uint64_t firstLook);
  template <typename Advance>
  bool takeTurns(Advance advance);
  void passBarrier();
  bool withinStepLimit(Wave &wave);
  Outlook::Kind lookAhead(const Wave &wave);
  bool areOthersWaiting(const Wave &wave, bool passesBarrier);
  void advanceChecked(Wave &wave);
  void advanceTraced(Wave &wave, const Slice &slice, uint64_t length);
  const Instruction &resolveIndexing(Wave &wave, const Instruction &instruction);
  void checkPath(Wave &wave, const Instruction &instruction);

  std::span<const Instruction> code;
  std::unique_ptr<Wave[]> storage;
  std::span<Wave> waves;
  std::vector<History> histories;
  /// Hazards depend only on the path, so each instruction remembers the last path checked.
  std::vector<uint64_t> checkedPath;
  Instruction indexed;

  std::optional<Lookahead> lookahead;
  /// For each wave, the steps after which to ask again whether it will end.
  std::vector<uint64_t> nextLook;
  Standstill *standstill;
  uint64_t bytesWrittenAtLook = 0;
};

} // namespace rocmlir::sim
