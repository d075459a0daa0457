// Backward liveness from the branches and addresses. An MFMA is never computed in an estimate, so
// nothing is needed on its account.

#include "Run/Slice.h"

#include <algorithm>
#include <bitset>

namespace rocmlir::sim {
namespace {

using RegisterSet = std::bitset<reg::count>;

void mark(RegisterSet &set, Registers registers, bool value = true) {
  for (unsigned number = registers.first; number < registers.end(); ++number)
    set[number] = value;
}

bool isMemory(const Instruction &instruction) { return instruction.has(Loads | Stores); }

/// Where a write may leave some lanes of a register as they were. It errs towards "may".
std::vector<bool> findDivergent(std::span<const Instruction> code) {
  std::vector<bool> divergent;
  unsigned depth = 0;
  for (const Instruction &instruction : code) {
    divergent.push_back(depth > 0);
    if (std::ranges::any_of(instruction.writes(),
                            [](Registers r) { return r.overlaps({reg::exec, 2}); }))
      depth = instruction.text.starts_with("s_or_b64") ? depth - (depth > 0) : depth + 1;
  }
  return divergent;
}

class Liveness {
public:
  Liveness(const Program &program, Slice &slice)
      : code(program.code), slice(slice), divergent(findDivergent(code)), live(code.size()),
        buffersHoldScratch(program.chip->generation == 2) {}

  void solve() {
    do {
      changed = false;
      for (size_t index = code.size() - 1; index-- > 0;)
        update(code[index]);
    } while (changed);
  }

  bool wantsAddress(const Instruction &instruction) const {
    return isMemory(instruction) && instruction.unit != Unit::Smem &&
           slice.goal >=
               (instruction.unit == Unit::Lds ? Slice::Everything : Slice::GlobalAddresses);
  }

private:
  enum Space { LdsSpace = 1, ScratchSpace = 2 };
  /// The private memories that an instruction may touch.
  unsigned spacesOf(const Instruction &instruction) const {
    if (instruction.has(Flat))
      return LdsSpace | ScratchSpace;
    if (instruction.unit == Unit::Lds || instruction.has(LoadsToLds))
      return isMemory(instruction) ? LdsSpace : 0;
    bool scratch =
        instruction.unit == Unit::Scratch || (buffersHoldScratch && instruction.has(Buffer));
    return scratch ? ScratchSpace : 0;
  }

  void update(const Instruction &instruction) {
    RegisterSet set, written;
    if (instruction.unit != Unit::Branch || instruction.has(FallsThrough))
      set = live[instruction.index + 1];
    if (instruction.has(Jumps))
      set |= live[instruction.target];
    mark(set, {reg::exec, 2});
    for (Registers registers : instruction.writes())
      mark(written, registers);

    bool steers =
        !instruction.has(Pure) && !isMemory(instruction) && instruction.unit != Unit::Wait;
    bool feeds = instruction.has(Stores | LoadsToLds) && spacesOf(instruction) & neededSpaces;
    bool needed = steers || feeds || (set & written).any();
    bool partial = divergent[instruction.index] || instruction.has(KeepsDestination) ||
                   instruction.access.half;
    for (Registers registers : instruction.writes())
      if (!partial || registers.isScalar())
        mark(set, registers, false);

    if (needed && instruction.unit != Unit::Mfma) {
      for (Registers registers : instruction.reads())
        mark(set, registers);
      if (instruction.has(Loads) && instruction.dst.count &&
          spacesOf(instruction) & ~neededSpaces) {
        neededSpaces |= spacesOf(instruction);
        changed = true;
      }
    } else if (wantsAddress(instruction)) {
      for (unsigned source : {0, 2, 3})
        mark(set, instruction.src[source]);
    }
    slice.needed[instruction.index] = needed;
    changed |= set != live[instruction.index];
    live[instruction.index] = set;
  }

  std::span<const Instruction> code;
  Slice &slice;
  std::vector<bool> divergent;
  std::vector<RegisterSet> live;
  bool buffersHoldScratch, changed = false;
  unsigned neededSpaces = 0;
};

} // namespace

Slice::Slice(const Program &program, Goal goal)
    : goal(goal), needed(program.code.size(), true), nextVisited(program.code.size()) {
  // With calls or indexed registers, the text does not say what depends on what.
  bool opaque = std::ranges::any_of(program.code, [](const Instruction &instruction) {
    return instruction.has(StartsIndexing | RelativeSource | RelativeDestination) ||
           (instruction.unit == Unit::Branch && instruction.src[0].count);
  });
  Liveness liveness(program, *this);
  if (!opaque)
    liveness.solve();
  for (uint32_t index = needed.size(), next = 0; index-- > 0;) {
    if (goal == Everything || needed[index] || liveness.wantsAddress(program.code[index]))
      next = index;
    nextVisited[index] = next;
  }
}

} // namespace rocmlir::sim
