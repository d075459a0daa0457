// Device memory as anonymous mappings. Each has a gap after it, so that an overrun lands in no
// other buffer and is always seen.

#include "rocmlir/Sim/Sim.h"

#include <algorithm>
#include <sys/mman.h>

namespace rocmlir::sim {

static constexpr uint64_t gapBytes = 1 << 24;

static void unmap(Memory::Allocation allocation) {
  munmap(reinterpret_cast<void *>(allocation.address), allocation.bytes + gapBytes);
}

Memory::~Memory() {
  for (Allocation allocation : live)
    if (!std::erase(borrowed, allocation.address))
      unmap(allocation);
}

Result<uint64_t> Memory::allocate(uint64_t bytes) {
  void *pointer = bytes >> 40 ? MAP_FAILED
                              : mmap(nullptr, bytes + gapBytes, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pointer == MAP_FAILED)
    return fail("cannot allocate ", bytes, " bytes of simulated device memory");
  std::lock_guard lock(mutex);
  live.push_back({reinterpret_cast<uint64_t>(pointer), bytes});
  return live.back().address;
}

void Memory::borrow(uint64_t address, uint64_t bytes) {
  std::lock_guard lock(mutex);
  live.push_back({address, bytes});
  borrowed.push_back(address);
}

Status Memory::release(uint64_t address) {
  std::lock_guard lock(mutex);
  auto found = std::ranges::find(live, address, &Allocation::address);
  if (found == live.end())
    return fail("no allocation starts at 0x", std::hex, address);
  if (!std::erase(borrowed, address))
    unmap(*found);
  live.erase(found);
  return ok();
}

void *Memory::hostPointer(uint64_t address, uint64_t bytes) const {
  std::lock_guard lock(mutex);
  for (Allocation allocation : live)
    if (uint64_t offset = address - allocation.address;
        offset <= allocation.bytes && bytes <= allocation.bytes - offset)
      return reinterpret_cast<void *>(address);
  return nullptr;
}

std::vector<Memory::Allocation> Memory::allocations() const {
  std::lock_guard lock(mutex);
  return live;
}

} // namespace rocmlir::sim
