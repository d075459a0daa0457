#include "rocmlir/Runtime/Kernel.h"

using namespace rocmlir;

Result<int64_t> Kernel::countWorkgroups(std::span<const uint64_t> values) const {
  Result<int64_t> count = grid ? grid->evaluate(values) : workgroups;
  if (!count)
    return fail("the grid of '", name, "': ", count.message());
  // A size of 0 leaves nothing to do.
  if (*count < (grid ? 0 : 1) || *count > INT32_MAX || workgroupSize < 1 || workgroupSize > 1024)
    return fail("'", name, "' cannot be launched as ", *count, " workgroups of ", workgroupSize,
                " threads");
  return count;
}
