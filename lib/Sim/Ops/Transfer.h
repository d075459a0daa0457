// Moves data between registers and any memory, once each lane's address has become a host pointer.

#pragma once

#include "Ops.h"

namespace rocmlir::sim {

struct Places {
  /// Valid in `lanes`.
  uint8_t *pointers[waveSize];
  uint64_t lanes = 0;
  /// From a byte to its doubt; 0 for global memory, which has none.
  ptrdiff_t doubtOffset = 0;
  /// In a rehearsal's copy of global memory, which an estimate may write.
  bool isCopy = false;
};

void loadLanes(Wave &wave, const Access &access, unsigned firstRegister, const Places &from);
void storeLanes(Wave &wave, const Access &access, unsigned firstRegister, const Places &to);
/// Workgroups on other threads may update the same words of global memory.
std::mutex &atomicsMutex();
/// The operands are src[1] and src[4]; the old value goes to dst, if there is one.
void updateLanes(Wave &wave, const Instruction &instruction, const Places &at);

/// `name` is such as "add_u32" or "pk_add_f16". Sets `atomic` and `bytes`.
bool bindAtomic(Access &access, std::string_view name);

/// Where the instruction that is running describes its next access to LDS.
LdsAccess &nextLdsAccess(Wave &wave, LdsAccess::Kind kind, unsigned bytes, uint64_t lanes);
/// Loads, stores or updates at LDS addresses, with all checks.
void accessLds(Wave &wave, const Instruction &instruction, LdsAccess &access,
               unsigned dataRegister);
/// Lands a load from global memory in LDS.
void copyToLds(Wave &wave, const Instruction &instruction, const Places &from);

inline LdsAccess::Kind ldsKindOf(const Instruction &instruction) {
  return instruction.access.atomic ? LdsAccess::Atomic
         : instruction.has(Stores) ? LdsAccess::Write
                                   : LdsAccess::Read;
}

/// The register that a load fills or a store empties.
inline unsigned dataRegisterOf(const Instruction &instruction) {
  return instruction.has(Stores) ? instruction.src[1].first : instruction.dst.first;
}

/// Does whichever of the three the instruction is.
void transfer(Wave &wave, const Instruction &instruction, unsigned dataRegister, const Places &at);

} // namespace rocmlir::sim
