#include "Scratch.h"

#include <algorithm>
#include <map>

using namespace rocmlir;

namespace {

struct Life {
  PackageBuffer *buffer;
  size_t first, last;

  bool overlaps(const Life &other) const { return other.first <= last && first <= other.last; }
};
/// The largest first.
using Lives = std::multimap<int64_t, Life, std::greater<>>;

/// Puts each buffer into the lowest gap that is free while it lives.
void assignOffsets(Package &package, const Lives &lives) {
  std::multimap<int64_t, Life> byOffset;
  for (const auto &[bytes, life] : lives) {
    int64_t offset = 0;
    for (const auto &[start, other] : byOffset) {
      if (start >= offset + bytes)
        break;
      int64_t end = start + other.buffer->bytes() + arenaAlignment - 1;
      if (life.overlaps(other))
        offset = std::max(offset, end / arenaAlignment * arenaAlignment);
    }
    life.buffer->arenaOffset = offset;
    package.arenaBytes = std::max(package.arenaBytes, offset + bytes);
    byOffset.emplace(offset, life);
  }
}

void assignSlots(const Lives &lives) {
  std::vector<std::vector<Life>> slots;
  for (const auto &[bytes, life] : lives) {
    auto isFree = [&](const std::vector<Life> &slot) {
      return std::ranges::none_of(slot, [&](const Life &other) { return life.overlaps(other); });
    };
    size_t slot = std::ranges::find_if(slots, isFree) - slots.begin();
    slots.resize(std::max(slots.size(), slot + 1));
    slots[slot].push_back(life);
    life.buffer->slot = slot;
  }
}

} // namespace

void model::placeScratch(Package &package, bool hasSizes) {
  std::map<int64_t, Life> lives;
  for (size_t step = 0; step < package.launches.size(); ++step)
    for (int64_t index : package.launches[step].buffers)
      if (PackageBuffer &buffer = package.buffers[index];
          buffer.role == PackageBuffer::Role::Scratch)
        lives.try_emplace(index, Life{&buffer, step}).first->second.last = step;
  Lives bySize;
  for (const auto &[index, life] : lives)
    bySize.emplace(life.buffer->bytes(), life);
  if (hasSizes)
    assignSlots(bySize);
  else
    assignOffsets(package, bySize);
}
