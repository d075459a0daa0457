#pragma once

#include "rocmlir/Core/Target.h"

namespace rocmlir {

std::vector<Chip> makeAmdChips();
std::vector<Chip> makeNvidiaChips();

/// Adds the atoms that multiply and add on the vector unit, one element a lane.
void addVectorAtoms(Chip &chip);

} // namespace rocmlir
