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
  /// A workgroup that is `Waiting` reads memory again and again and finds it unchanged. One that is
  /// `Stuck` is proved to go on like that until another changes it. `Stopped` ends the launch.
  enum Outcome { Ended, Waiting, Stuck, Stopped };

  explicit Runner(const Dispatch &dispatch);

  /// Runs with all checks. `shared` is null if the launch has one workgroup.
  Outcome run(uint64_t workgroup, Coherence *shared);
  /// Runs a slice with no checks, as one of the workgroups of a rehearsal.
  Outcome rehearse(uint64_t workgroup, const Slice &slice, Rehearsal &shared);
  /// Goes on with a workgroup that waits. If it `insists`, it is not `Waiting` until it has
  /// written.
  Outcome resume(bool insists);
  /// Reports that the wait cannot end.
  void reportWaiting(uint64_t unstartedWorkgroups);

  /// Runs a slice with no checks, and ends each wave after about `length` instructions. Returns the
  /// instructions of all waves. `traces` may be null. Fails also if the workgroup `waits()` for
  /// others, which it never does once `rehearsal` is set.
  std::optional<uint64_t> trace(uint64_t workgroup, const Slice &slice, uint64_t length,
                                std::vector<Trace> *traces);
  bool waits() const { return waiter; }
  /// How many instructions `trace` has not passed over, in all its calls.
  uint64_t visited = 0;

private:
  /// The instructions that a wave ran last, and the jumps among them.
  struct History {
    uint32_t recent[32] = {};
    uint32_t jumps[2] = {};
    uint64_t jumpSteps[2] = {};
  };

  /// What an instruction that polls saw last, and how often it has run.
  struct Poll {
    uint64_t hash = 0, turns = 0;
  };

  void start(uint64_t workgroup, uint64_t firstLook);
  Outcome takeTurns();
  void passBarrier();
  /// Empty if the wave may go on.
  std::optional<Outcome> judge(Wave &wave);
  bool isPlayingBack() const;
  void notePoll(Wave &wave, const Instruction &instruction);
  bool isIdle();
  Outlook::Kind lookAhead(const Wave &wave);
  bool areOthersWaiting(const Wave &wave, bool passesBarrier);
  void advanceChecked(Wave &wave);
  void advanceTraced(Wave &wave);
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

  /// Of the trace or rehearsal that is running.
  const Slice *tracedSlice = nullptr;
  uint64_t tracedLength = 0;

  /// For each wave, by instruction.
  std::vector<std::map<uint32_t, Poll>> polls;
  /// The wave that has found memory unchanged in this round of turns, if any.
  Wave *poller = nullptr;
  /// The wave that waits, and where. Null unless the last outcome was `Waiting` or `Stuck`.
  Wave *waiter = nullptr;
  uint32_t waitIndex = 0;
  bool isStuck = false;
  /// Rounds of turns in a row that found memory unchanged, and where the last one left things.
  uint64_t idleRounds = 0, stepsWhenIdle = 0, changesWhenIdle = 0;
  /// The count of changes at which the workgroup does not give way.
  std::optional<uint64_t> insistsAt;
};

} // namespace rocmlir::sim
