#pragma once

#include "rocmlir/Target/Target.h"

namespace rocmlir {

std::vector<Chip> makeAmdChips();
std::vector<Chip> makeNvidiaChips();

/// Adds the atoms that multiply and add on the vector unit, one element a lane.
void addVectorAtoms(Chip &chip);

} // namespace rocmlir
