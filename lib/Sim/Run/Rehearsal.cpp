#include "Rehearsal.h"

#include <algorithm>
#include <cstring>

namespace rocmlir::sim {

uint8_t *Rehearsal::copyOf(const Region &region, uint64_t address, unsigned bytes) {
  constexpr uint64_t pageBytes = 4096;
  uint8_t *&copy = copies[region.address];
  if (!copy) {
    Result<uint64_t> start = storage.allocate(region.bytes);
    if (!start)
      return nullptr;
    copy = reinterpret_cast<uint8_t *>(*start);
  }
  uint64_t offset = address - region.address, end = std::min(offset + bytes, region.bytes);
  for (uint64_t page = offset / pageBytes * pageBytes; page < end; page += pageBytes)
    if (pages.insert(region.address + page).second)
      std::memcpy(copy + page, reinterpret_cast<const void *>(region.address + page),
                  std::min(pageBytes, region.bytes - page));
  return copy + offset;
}

void Rehearsal::record(Wave &wave, const Instruction &instruction) {
  std::span<uint32_t> words = wave.wordsOf(instruction.dst);
  std::vector<uint32_t> &all = records[{wave.group->id, wave.id, instruction.index}];
  all.insert(all.end(), words.begin(), words.end());
}

void Rehearsal::playBack(Wave &wave, const Instruction &instruction, uint64_t turn) const {
  auto found = records.find({wave.group->id, wave.id, instruction.index});
  if (found == records.end())
    return;
  std::span<uint32_t> words = wave.wordsOf(instruction.dst);
  const std::vector<uint32_t> &all = found->second;
  std::copy_n(&all[std::min(turn * words.size(), all.size() - words.size())], words.size(),
              words.begin());
}

} // namespace rocmlir::sim
