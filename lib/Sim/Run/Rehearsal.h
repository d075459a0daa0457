// Lets an estimate trace a workgroup alone although it waits for others.
//
// The whole launch first runs only its branches and signals, on a copy of memory. What each wave
// then read at device scope is played back to it in later traces, so its waits end as they did.

#pragma once

#include "Wave.h"

#include <set>

namespace rocmlir::sim {

class Rehearsal {
public:
  /// Where the copy keeps these bytes of `region`; null if the host has no room.
  uint8_t *copyOf(const Region &region, uint64_t address, unsigned bytes);

  /// Notes what the instruction has just loaded.
  void record(Wave &wave, const Instruction &instruction);
  /// Replaces what it has just loaded by its `turn`th record, or by its last one.
  void playBack(Wave &wave, const Instruction &instruction, uint64_t turn) const;

  bool isOver = false;

private:
  Memory storage;
  /// By the address of the region.
  std::map<uint64_t, uint8_t *> copies;
  /// The addresses of the pages that have been copied.
  std::set<uint64_t> pages;
  /// By workgroup, wave and instruction.
  std::map<std::tuple<uint64_t, unsigned, uint32_t>, std::vector<uint32_t>> records;
};

} // namespace rocmlir::sim
