// Runs workgroups, one at a time. Waves take turns from barrier to barrier; since every race is
// reported, no other order could give another result.

#pragma once

#include "Run/Hazards.h"
#include "Run/Wave.h"

namespace rocmlir::sim {

/// Checks a launch against the kernel and the chip, and lays out its arguments.
Result<std::unique_ptr<Dispatch>> prepare(const CodeObject &code, const Memory &memory,
                                          const Launch &launch, const Options &options);

/// Gives a wave the registers that the hardware and its descriptor promise at entry.
void initializeWave(Wave &wave);

class Runner : public Workgroup {
public:
  explicit Runner(const Dispatch &dispatch);

  /// Runs with all checks. Returns false if the launch should stop.
  bool run(uint64_t workgroup);
  /// Records what each wave does, with no checks. Only the instructions marked in `needed` compute.
  bool trace(uint64_t workgroup, const std::vector<uint8_t> &needed, std::vector<Trace> &traces);

private:
  /// The instructions that a wave ran last, and the jumps among them.
  struct History {
    uint32_t recent[32] = {};
    uint32_t jumps[2] = {};
    uint64_t jumpSteps[2] = {};
  };

  void start(uint64_t workgroup);
  template <typename Advance>
  bool takeTurns(Advance advance);
  void passBarrier();
  bool withinStepLimit(Wave &wave);
  void advanceChecked(Wave &wave);
  void advanceTraced(Wave &wave, const std::vector<uint8_t> &needed);
  const Instruction &resolveIndexing(Wave &wave, const Instruction &instruction);
  void checkPath(Wave &wave, const Instruction &instruction);

  std::span<const Instruction> code;
  std::unique_ptr<Wave[]> storage;
  std::span<Wave> waves;
  std::vector<History> histories;
  /// Hazards depend only on the path, so each instruction remembers the last path checked.
  std::vector<uint64_t> checkedPath;
  Instruction indexed;
};

} // namespace rocmlir::sim
