#pragma once

#include "rocmlir/Frontend/Problem.h"

namespace rocmlir {

/// The one that is named, else the one that the sizes stand for, else empty.
std::string chooseOperation(const Problem &problem);

} // namespace rocmlir
