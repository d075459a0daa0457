// Backward liveness from the branches and addresses. An MFMA is never computed in an estimate, so
// nothing is needed on its account.

#include "Slice.h"

#include <algorithm>
#include <utility>

namespace rocmlir::sim {
namespace {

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

/// Calls `visit` with each instruction that may run next.
template <typename Visit>
void forSuccessors(const Instruction &instruction, Visit visit) {
  if (instruction.unit != Unit::Branch || instruction.has(FallsThrough))
    visit(instruction.index + 1);
  if (instruction.has(Jumps))
    visit(instruction.target);
}

/// What a wave can reach without a call or a return. Clang leaves functions that nothing calls.
std::vector<bool> findReachable(const Program &program) {
  std::vector<bool> reached(program.code.size());
  std::vector<uint32_t> pending;
  for (const KernelEntry &entry : program.entries)
    pending.push_back(entry.firstInstruction);
  while (!pending.empty()) {
    uint32_t index = pending.back();
    pending.pop_back();
    if (index + 1 >= reached.size() || reached[index])
      continue;
    reached[index] = true;
    forSuccessors(program.code[index], [&](uint32_t next) { pending.push_back(next); });
  }
  return reached;
}

/// Whether a wave can end from `start` if it takes none of the `untaken` branches.
bool canEnd(std::span<const Instruction> code, uint32_t start, const std::vector<bool> &untaken) {
  std::vector<bool> seen(code.size());
  for (std::vector<uint32_t> pending = {start}; !pending.empty();) {
    const Instruction &instruction = code[pending.back()];
    pending.pop_back();
    if (instruction.unit == Unit::Branch && !instruction.has(Jumps))
      return true;
    forSuccessors(instruction, [&](uint32_t next) {
      if (next + 1 < code.size() && !seen[next] &&
          (!untaken[instruction.index] || next == instruction.index + 1)) {
        seen[next] = true;
        pending.push_back(next);
      }
    });
  }
  return false;
}

/// The branches that depend on an MFMA's result, less those that a wave needs in order to end.
std::vector<bool> findOptionalBranches(std::span<const Instruction> code) {
  std::vector<RegisterSet> derived(code.size());
  std::vector<bool> optional(code.size());
  for (bool changed = true; std::exchange(changed, false);)
    for (const Instruction &instruction : code.first(code.size() - 1)) {
      RegisterSet set = derived[instruction.index], read;
      for (Registers registers : instruction.reads())
        mark(read, registers);
      bool depends = instruction.unit == Unit::Mfma || (set & read).any();
      // LLVM reads any lane of any register to stand for an undefined scalar, such as a loop's
      // counter on the way out of it.
      depends &= !instruction.text.starts_with("v_readfirstlane");
      optional[instruction.index] = depends && instruction.has(Jumps);
      for (Registers registers : instruction.writes())
        mark(set, registers, depends);
      forSuccessors(instruction, [&](uint32_t next) {
        changed |= next <= instruction.index && (set & ~derived[next]).any();
        derived[next] |= set;
      });
    }
  for (size_t index = 0; index < code.size(); ++index)
    optional[index] = optional[index] && canEnd(code, index + 1, optional);
  return optional;
}

class Liveness {
public:
  Liveness(const Program &program, Slice &slice, bool isExact)
      : code(program.code), slice(slice),
        divergent(isExact ? std::vector<bool>(code.size(), true) : findDivergent(code)),
        untaken(isExact || slice.goal == Slice::Everything ? std::vector<bool>(code.size())
                                                           : findOptionalBranches(code)),
        live(code.size()), buffersHoldScratch(program.chip->generation == 2) {}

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
    forSuccessors(instruction, [&](uint32_t next) { set |= live[next]; });
    mark(set, {reg::exec, 2});
    for (Registers registers : instruction.writes())
      mark(written, registers);

    bool steers =
        !instruction.has(Pure) && !isMemory(instruction) && instruction.unit != Unit::Wait;
    bool feeds = instruction.has(Stores | LoadsToLds) && spacesOf(instruction) & neededSpaces;
    feeds |= slice.goal == Slice::Signalling && instruction.has(Signals);
    bool needed = (steers && !untaken[instruction.index]) || feeds || (set & written).any();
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
  std::vector<bool> divergent, untaken;
  std::vector<RegisterSet> live;
  bool buffersHoldScratch, changed = false;
  unsigned neededSpaces = 0;
};

} // namespace

Slice::Slice(const Program &program, Goal goal, bool isExact)
    : goal(goal), needed(program.code.size(), true), nextVisited(program.code.size()) {
  // With calls or indexed registers, the text does not say what depends on what.
  std::vector<bool> reachable = findReachable(program);
  bool opaque = std::ranges::any_of(program.code, [&](const Instruction &instruction) {
    return reachable[instruction.index] &&
           (instruction.has(StartsIndexing | RelativeSource | RelativeDestination) ||
            (instruction.unit == Unit::Branch && instruction.src[0].count));
  });
  Liveness liveness(program, *this, isExact);
  if (!opaque)
    liveness.solve();
  for (uint32_t index = needed.size(), next = 0; index-- > 0;) {
    if (goal == Everything || needed[index] || liveness.wantsAddress(program.code[index]))
      next = index;
    nextVisited[index] = next;
  }
}

} // namespace rocmlir::sim
