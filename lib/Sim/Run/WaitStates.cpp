// The counts are those of LLVM 22's hazard recognizer, and three that it is reported to miss: wide
// buffer stores with a register offset, different MFMAs on one accumulator, and the 20th wait state
// of the longest MFMAs. Three of its counts are lowered to what AMD's own kernels depend on.

#include "WaitStates.h"

#include <algorithm>

namespace rocmlir::sim {
namespace {

constexpr Registers vcc{reg::vcc, 2}, exec{reg::exec, 2}, m0{reg::m0, 1};

bool anyOverlap(std::span<const Registers> list, Registers registers) {
  return std::ranges::any_of(list, [&](Registers other) { return other.overlaps(registers); });
}

class Rules {
public:
  Rules(const Instruction &earlier, const Instruction &later, const RegisterSet &superseded,
        const Chip &chip)
      : earlier(earlier), later(later), superseded(superseded), generation(chip.generation) {}

  Hazard apply() {
    if (earlier.unit == Unit::Mfma)
      afterMatrix();
    else if (earlier.unit == Unit::Valu)
      for (Registers written : earlier.writes())
        written.isVector() ? afterVectorWrite(written) : afterScalarWrite(written);
    else if (earlier.unit == Unit::Salu)
      need(anyOverlap(earlier.writes(), m0) && (later.has(RelativeSource | RelativeDestination) ||
                                                (later.has(LoadsToLds) && !later.has(Buffer))),
           1, "a scalar write of M0");
    else if (isVectorMemory(earlier) && earlier.has(Stores))
      afterStore();
    return strictest;
  }

private:
  static bool isVectorMemory(const Instruction &instruction) {
    return instruction.unit == Unit::Vmem || instruction.unit == Unit::Scratch;
  }
  bool laterIs(Unit unit) const { return later.unit == unit; }
  bool laterReads(Registers registers) const { return anyOverlap(later.reads(), registers); }
  bool laterOverwrites(Registers registers) const {
    return laterIs(Unit::Valu) && anyOverlap(later.writes(), registers);
  }
  /// Whether any of the registers still holds the earlier MFMA's result.
  bool holdsResult(Registers registers) const {
    for (unsigned number = std::max(registers.first, earlier.dst.first);
         number < std::min(registers.end(), earlier.dst.end()); ++number)
      if (!superseded[number])
        return true;
    return false;
  }
  void need(bool applies, unsigned waitStates, const char *cause) {
    if (applies && waitStates > strictest.waitStates)
      strictest = {waitStates, cause};
  }

  void afterVectorWrite(Registers written) {
    if (!laterReads(written))
      return;
    need(laterIs(Unit::Mfma) || later.has(Dpp | LaneSwap),
         earlier.has(LaneSwap) && later.has(LaneSwap) ? 1 : 2, "a VALU write of its operand");
    if (generation < 3 || !laterIs(Unit::Valu))
      return;
    need(later.has(ReadsLane), 1, "a VALU write of its operand");
    need(earlier.has(Transcendental) && !later.has(Transcendental), 1, "a transcendental result");
    need(earlier.dst.bits != 32 && earlier.dst.shift, 1, "a write to part of its operand");
  }

  void afterScalarWrite(Registers written) {
    if (written.overlaps(exec)) {
      const char *cause = "a VALU write of EXEC";
      need(later.has(Dpp), 5, cause);
      need(laterIs(Unit::Mfma) || later.has(LaneSwap), 4, cause);
      need(generation >= 3 && later.has(ReadsLane | WritesLane), 4, cause);
    }
    const char *cause = "a VALU write of its scalar operand";
    need(isVectorMemory(later) && laterReads(written) && !written.overlaps(m0), 5, cause);
    need(later.has(ReadsLane | WritesLane) && written.overlaps(later.src[1]), 4, cause);
    need(later.has(DivideFma) && written.overlaps(vcc), 4, cause);
    bool onlySelects = later.has(Selects) && !written.overlaps(exec) &&
                       !written.overlaps(later.src[0]) && !written.overlaps(later.src[1]);
    need(generation >= 3 && laterIs(Unit::Valu) && laterReads(written), onlySelects ? 1 : 2, cause);
  }

  void afterStore() {
    bool registerOffset = earlier.has(Buffer) && earlier.src[3].count;
    need(earlier.access.bytes > 8 && laterOverwrites(earlier.src[1]),
         (generation >= 3 ? 2 : 1) - registerOffset,
         "a wide store of the register that it overwrites");
  }

  void afterMatrix() {
    unsigned passes = earlier.cycles / 4;
    bool isDouble = earlier.has(DoubleMatrix), isSingle = earlier.has(SingleMatrix);
    bool smallDouble = isDouble && earlier.dst.count == 2;
    unsigned untilResult = smallDouble ? 6
                           : isDouble  ? passes + 3
                           : isSingle && generation >= 3
                               ? passes + 2
                               : passes + 3 + (generation == 4 && passes > 2);
    const char *cause = "the MFMA that writes its operand";
    if (!laterIs(Unit::Mfma)) {
      bool reads = std::ranges::any_of(later.reads(), [&](Registers r) { return holdsResult(r); });
      need(reads, untilResult, cause);
      need(reads && isDouble && !laterIs(Unit::Valu), smallDouble ? 9 : 18, cause);
      need(laterIs(Unit::Valu) && holdsResult(later.dst),
           isDouble ? std::min(untilResult, 11u) : untilResult,
           "the MFMA whose result it overwrites");
      need(laterOverwrites(earlier.src[2]) && !isDouble && !(isSingle && generation >= 3),
           passes - 1, "the MFMA whose accumulator input it overwrites");
      return;
    }
    for (unsigned source : {0, 1, 3, 4})
      need(holdsResult(later.src[source]), untilResult, cause);
    Registers accumulator = later.src[2];
    if (!holdsResult(accumulator))
      return;
    bool laterIsNarrow = !later.has(SingleMatrix | DoubleMatrix);
    if (accumulator == earlier.dst) {
      bool sameOpcode = earlier.row == later.row && earlier.flops == later.flops;
      need(generation >= 3 && passes == 2, 2, cause);
      need(smallDouble && later.has(DoubleMatrix), 4, cause);
      need(generation == 4 && !sameOpcode && !isSingle && !isDouble, passes + 1,
           "a different MFMA on the same accumulator");
    } else if (isDouble) {
      need(later.has(DoubleMatrix), smallDouble ? 4 : passes + 1, cause);
    } else if (generation == 2 || isSingle) {
      need(generation == 2 || !laterIsNarrow, passes, cause);
    } else {
      need(true, passes + 1 + (generation == 4 && (laterIsNarrow || passes > 2)), cause);
    }
  }

  const Instruction &earlier, &later;
  const RegisterSet &superseded;
  unsigned generation;
  Hazard strictest;
};

} // namespace

Hazard hazardBetween(const Instruction &earlier, const Instruction &later,
                     const RegisterSet &superseded, const Chip &chip) {
  return Rules(earlier, later, superseded, chip).apply();
}

} // namespace rocmlir::sim
