#include "rocmlir/Runtime/Kernel.h"

#include "rocmlir/Runtime/ElementTypes.h"
#include "rocmlir/Support/Try.h"

#include <algorithm>

using namespace rocmlir;

std::string SizeLimits::findFault(int64_t value) const {
  return value < least      ? "at least " + std::to_string(least)
         : value > most     ? "at most " + std::to_string(most)
         : value % multiple ? "a multiple of " + std::to_string(multiple)
                            : "";
}

Result<int64_t> rocmlir::countElements(std::span<const Formula> lengths,
                                       std::span<const uint64_t> values) {
  constexpr int64_t mostElements = int64_t(1) << 40;
  int64_t count = 1;
  for (const Formula &formula : lengths) {
    Result<int64_t> length = formula.evaluate(values);
    ROCMLIR_TRY(length);
    if (*length < 0 || __builtin_mul_overflow(count, *length, &count) || count > mostElements)
      return fail("at these sizes it has a negative length, or more than 2^40 elements");
  }
  return count;
}

Result<int64_t> KernelArgument::countBytes(std::span<const uint64_t> values) const {
  if (lengths.empty())
    return bytes;
  Result<const ElementType *> type = ElementType::get(elementType);
  Result<int64_t> count = type ? countElements(lengths, values) : type.failure();
  return count ? (*type)->countBytes(*count) : count;
}

bool Kernel::leavesParts() const {
  return std::ranges::any_of(arguments, [](const KernelArgument &argument) {
    return argument.isWorkspace && argument.written;
  });
}

Result<int64_t> Kernel::countWorkgroups(std::span<const uint64_t> values) const {
  for (size_t i = 0; i < arguments.size() && i < values.size(); ++i)
    if (const std::optional<SizeLimits> &limits = arguments[i].limits)
      if (std::string fault = limits->findFault(int32_t(values[i])); !fault.empty())
        return fail("'", name, "' needs ", arguments[i].name, " to be ", fault, ", not ",
                    int32_t(values[i]));
  Result<int64_t> count = grid ? grid->evaluate(values) : workgroups;
  if (!count)
    return fail("the grid of '", name, "': ", count.message());
  // A size of 0 leaves nothing to do.
  if (*count < (grid ? 0 : 1) || *count > INT32_MAX || workgroupSize < 1 || workgroupSize > 1024)
    return fail("'", name, "' cannot be launched as ", *count, " workgroups of ", workgroupSize,
                " threads");
  return count;
}
