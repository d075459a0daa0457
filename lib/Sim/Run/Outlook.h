// Whether a wave will pass the step limit, found without running it there with all checks.
//
// A copy of the wave runs only the instructions that decide its branches, and stores nothing. The
// answer errs towards Unknown, which leaves the wave to the step limit.

#pragma once

#include "Slice.h"
#include "Wave.h"

namespace rocmlir::sim {

struct Outlook {
  /// `Waiting` is endless unless another wave changes memory, and the wave itself changes none.
  enum Kind { Unknown, Ends, Endless, Waiting };
  Kind kind = Unknown;
  bool passesBarrier = false;
};

class Lookahead {
public:
  explicit Lookahead(const Program &program);

  /// Changes neither the wave nor its workgroup.
  Outlook from(const Wave &wave);

private:
  Outlook follow(Wave &wave, bool isEstimate) const;

  std::span<const Instruction> code;
  Slice slice;
  /// For each instruction, whether a store lies between it and the next that is visited.
  std::vector<uint8_t> reachesStore;
  std::unique_ptr<Wave> copy;
};

} // namespace rocmlir::sim
