// What the simulator knows about each chip. None of it is shared with the compiler.

#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace rocmlir::sim {

/// How the LDS serves one kind of instruction: lanes conflict only within a phase.
struct LdsPhases {
  unsigned banks;
  std::span<const uint64_t> lanes;
};

struct Chip {
  std::string_view name;
  /// 2, 3 or 4, as in CDNA 3.
  unsigned generation;
  /// The low byte of the ELF header's flags.
  unsigned machine;
  std::string_view device;
  unsigned computeUnits, chiplets, peakMegahertz, memoryGibibytes;
  unsigned ldsBytes, ldsGranule;
  unsigned cacheLineBytes;
  /// By the dwords that a lane moves, less one.
  LdsPhases ldsReads[4], ldsWrites[4];
};

std::span<const Chip> chips();
/// For a message.
std::string nameChips();

} // namespace rocmlir::sim
