// AMD code objects, alone or in an offload bundle: loaded, decoded and run for a few steps.

#include "Fuzz.h"
#include "Mutation.h"
#include "rocmlir/Runtime/Bundle.h"
#include "rocmlir/Sim/Sim.h"

using namespace rocmlir;

static bool tryCodeObject(std::string_view bytes) {
  Result<sim::CodeObject> code = sim::CodeObject::load(bytes);
  if (!fuzz::isAccepted(code))
    return false;
  const sim::KernelInfo &kernel = code->kernels().front();
  sim::Memory memory;
  std::vector<uint64_t> pointers(std::min<size_t>(kernel.arguments.size(), kernel.kernargBytes / 8),
                                 *memory.allocate(1 << 16));
  sim::Launch launch{.kernel = kernel.name,
                     .block = {std::min(kernel.maxWorkgroupSize, 128u)},
                     .arguments = sim::packPointers(pointers)};
  Result<sim::Report> report = sim::run(*code, memory, launch, {.threads = 1, .stepLimit = 500});
  if (fuzz::isAccepted(report))
    fuzz::require(!report->toJson().empty() && !report->summary().empty(), "a run has a report");
  return true;
}

bool fuzz::tryInput(std::string_view input) {
  if (!isBundle(input))
    return tryCodeObject(input);
  Result<std::vector<BundleEntry>> entries = readBundle(input);
  if (!isAccepted(entries))
    return false;
  Result<std::vector<BundleEntry>> again = readBundle(writeBundle(*entries));
  require(again && again->size() == entries->size(), "a bundle reads as it was written");
  Result<std::string> chosen = chooseBundleEntry(input, "gfx942:sramecc+:xnack-");
  return isAccepted(chosen) && tryCodeObject(*chosen);
}

/// Half of the changes go to the machine code, which is a small part of the file.
extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t capacity, unsigned seed) {
  fuzz::Dice dice(seed);
  constexpr std::string_view endProgram("\x00\x00\x81\xBF", 4);
  size_t end = std::string_view(data, size).find(endProgram), back = 4 * (2 + dice.below(16));
  if (dice.oneIn(2) || end == std::string_view::npos || end < back)
    return LLVMFuzzerMutate(data, size, capacity);
  for (size_t flips = 1 + dice.below(6); flips--;)
    data[end - back + dice.below(8)] ^= char(1 << dice.below(8));
  return size;
}
