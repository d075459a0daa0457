// The part of a kernel that an estimate must run: whatever decides its branches and addresses.

#pragma once

#include "lib/Sim/Code/Program.h"

namespace rocmlir::sim {

struct Slice {
  /// Each goal includes those before it. `Everything` adds LDS addresses, and visits every
  /// instruction. The others save most of their work by taking no branch that depends on an MFMA.
  /// `Signalling` stands apart: it adds to the branches only the writes that others may wait for.
  enum Goal { Signalling, Branches, GlobalAddresses, Everything };

  /// An exact slice does follow every branch, and guesses nothing about which lanes are on.
  Slice(const Program &program, Goal goal, bool isExact = false);

  Goal goal;
  /// For each instruction, whether its result matters.
  std::vector<uint8_t> needed;
  /// For each instruction, the first one from there on that cannot be passed over.
  std::vector<uint32_t> nextVisited;
};

} // namespace rocmlir::sim
