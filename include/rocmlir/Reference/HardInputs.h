// Random inputs that look like the data on which kernels go wrong. Uniform numbers are too mild:
// their errors cancel, and none of them is near a limit of its type.

#pragma once

#include "rocmlir/Runtime/Package.h"

namespace rocmlir {

/// The first is "uniform", which a package's seeds give by themselves.
std::vector<std::string> listDataKinds();

/// Gives data of that kind to each buffer that would be random. Indices and lengths keep theirs.
Status drawInputs(Package &package, std::string_view kind);

} // namespace rocmlir
