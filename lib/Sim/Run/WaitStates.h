// The wait states that software must put between instructions, since no interlock does.

#pragma once

#include "lib/Sim/Code/Chip.h"
#include "lib/Sim/Code/Instruction.h"

namespace rocmlir::sim {

/// No rule asks for more.
constexpr unsigned longestHazard = 20;

struct Hazard {
  unsigned waitStates = 0;
  const char *cause = "";
};

/// The strictest rule between two instructions of one wave. `superseded` are the registers that
/// MFMAs between the two have written: only a register's latest MFMA counts.
Hazard hazardBetween(const Instruction &earlier, const Instruction &later,
                     const RegisterSet &superseded, const Chip &chip);

} // namespace rocmlir::sim
