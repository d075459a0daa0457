// Target strings, such as amdgcn-amd-amdhsa:gfx942:sramecc+:xnack-.

#include "rocmlir/Core/Target.h"
#include "Fuzz.h"

bool rocmlir::fuzz::tryInput(std::string_view input) {
  Result<Target> target = parseTarget(input);
  if (!isAccepted(target))
    return false;
  Result<Target> again = parseTarget(target->canonical());
  require(again && again->chip == target->chip && again->llvmFeatures() == target->llvmFeatures(),
          "the canonical spelling names the same target");
  return true;
}
