// Where a HIP library may be, and whether there is an AMD GPU to need one.

#pragma once

#include <string>
#include <vector>

namespace rocmlir {

/// The paths of the copies that the process has, in the order in which it loaded them.
std::vector<std::string> listLoadedHipLibraries();
/// Files that exist and then names for the loader, best first.
std::vector<std::string> listInstalledHipLibraries();
/// What shows that the machine has one, such as "/dev/kfd". Empty if nothing does.
std::string findSignOfAmdGpu();

} // namespace rocmlir
