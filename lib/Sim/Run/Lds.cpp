#include "Lds.h"

#include "Wave.h"

#include <algorithm>
#include <cstring>

namespace rocmlir::sim {
namespace {

// A byte's reader or writer is 0 for nobody, a wave's number plus one, or one of these.
constexpr uint8_t several = 0x20, inFlight = 0x40, atomically = 0x80;

using Bytes2 = uint8_t __attribute__((vector_size(2)));
using Bytes4 = uint8_t __attribute__((vector_size(4)));
using Bytes8 = uint8_t __attribute__((vector_size(8)));
using Bytes16 = uint8_t __attribute__((vector_size(16)));

template <typename Bytes>
Bytes load(const uint8_t *from) {
  Bytes bytes;
  std::memcpy(&bytes, from, sizeof bytes);
  return bytes;
}

std::optional<unsigned> waveOf(uint8_t mark) {
  return mark & (several | atomically) ? std::nullopt : std::optional((mark & ~inFlight) - 1u);
}

} // namespace

// The odd stride keeps a byte's four planes out of one set of the host's cache.
Lds::Lds(uint32_t bytes) : stride((bytes + 4095) / 4096 * 4096 + 1088), planes(4 * stride) {}

void Lds::reset() {
  std::memset(data(), 0xff, 2 * stride);
  passBarrier();
}

void Lds::passBarrier() { std::memset(readers(), 0, 2 * stride); }

/// The common case, a whole lane at a time: no other wave is involved. Safe to repeat bytewise.
template <typename Bytes>
bool Lds::recordIfAlone(const LdsAccess &access, uint8_t self) {
  uint8_t *read = readers(), *written = writers();
  Bytes none = {}, me = none + self, others = {};
  auto foreign = [&](Bytes marks) { return Bytes((marks != none) & (marks != me)); };
  if (access.kind == LdsAccess::Read) {
    for (unsigned lane : LanesOf{access.lanes}) {
      uint32_t address = access.addresses[lane];
      others |= foreign(load<Bytes>(written + address));
      Bytes marks = me | (foreign(load<Bytes>(read + address)) & several);
      std::memcpy(read + address, &marks, sizeof marks);
    }
    return std::memcmp(&others, &none, sizeof none) == 0;
  }
  for (unsigned lane : LanesOf{access.lanes})
    others |= foreign(load<Bytes>(written + access.addresses[lane])) |
              foreign(load<Bytes>(read + access.addresses[lane]));
  if (std::memcmp(&others, &none, sizeof none) != 0)
    return false;
  Bytes marks = access.kind == LdsAccess::DirectWrite ? me | inFlight : me;
  for (unsigned lane : LanesOf{access.lanes})
    std::memcpy(written + access.addresses[lane], &marks, sizeof marks);
  return true;
}

std::optional<Lds::Clash> Lds::record(const LdsAccess &access, unsigned wave,
                                      llvm::function_ref<bool(unsigned)> changed) {
  uint8_t self = wave + 1;
  if (access.kind != LdsAccess::Atomic &&
      ((access.bytes == 16 && recordIfAlone<Bytes16>(access, self)) ||
       (access.bytes == 8 && recordIfAlone<Bytes8>(access, self)) ||
       (access.bytes == 4 && recordIfAlone<Bytes4>(access, self)) ||
       (access.bytes == 2 && recordIfAlone<Bytes2>(access, self))))
    return std::nullopt;

  std::optional<Clash> clash;
  uint8_t flight = access.kind == LdsAccess::DirectWrite ? inFlight : 0;
  for (unsigned lane : LanesOf{access.lanes})
    for (uint32_t at = access.addresses[lane], end = at + access.bytes; at < end; ++at) {
      uint8_t &reader = readers()[at], &writer = writers()[at];
      // Direct writes of one wave land in order.
      bool otherWriter = writer && writer != self && writer != (self | flight);
      bool otherReader = reader && reader != self;
      Clash withWriter{at, waveOf(writer),
                       writer & inFlight ? LdsAccess::DirectWrite : LdsAccess::Write};
      if (access.kind == LdsAccess::Read || access.kind == LdsAccess::Atomic) {
        // A compare-and-swap loop starts with a plain read, so atomics clash only with writes. Of
        // several waves that wrote one value, this wave may be one.
        if (otherWriter && writer != atomically && writer != several)
          clash = withWriter;
        if (access.kind == LdsAccess::Read)
          reader = otherReader ? self | several : self;
        else
          writer = atomically;
        continue;
      }
      bool repeats = otherWriter && !changed(lane);
      if (otherWriter && !repeats)
        clash = withWriter;
      else if (otherReader && !repeats)
        clash = {at, waveOf(reader), LdsAccess::Read};
      writer = (repeats ? several : self) | flight;
    }
  return clash;
}

void Lds::complete(const LdsAccess &access) {
  for (unsigned lane : LanesOf{access.lanes}) {
    uint8_t *marks = writers() + access.addresses[lane];
    for (unsigned word = 0; word < access.bytes; word += 4) {
      Bytes4 landed = load<Bytes4>(marks + word) & uint8_t(~inFlight);
      std::memcpy(marks + word, &landed, 4);
    }
  }
}

unsigned Lds::bankCycles(const LdsAccess &access, const LdsPhases &phases) {
  // Moving all lanes by whole dwords changes nothing, so the hash leaves that out.
  uint32_t origin = access.addresses[std::countr_zero(access.lanes) % waveSize] & ~3u;
  uint64_t hashes[4] = {access.lanes, access.bytes, phases.banks, uintptr_t(phases.lanes.data())};
  auto mix = [](uint64_t hash, uint64_t value) {
    return (std::rotl(hash, 29) ^ value) * 0x9e3779b97f4a7c15;
  };
  for (unsigned lane = 0; lane < waveSize; lane += 8)
    for (unsigned i = 0; i < 4; ++i)
      hashes[i] = mix(hashes[i], uint64_t(access.addresses[lane + 2 * i] - origin) << 32 |
                                     (access.addresses[lane + 2 * i + 1] - origin));
  uint64_t hash = mix(mix(mix(hashes[0], hashes[1]), hashes[2]), hashes[3]);
  Remembered &slot = remembered[hash >> 54];
  if (slot.hash == hash)
    return slot.cycles;

  unsigned cycles = 0;
  for (uint64_t phase : phases.lanes) {
    uint32_t served[64][64];
    unsigned depth[64] = {}, deepest = 1;
    for (unsigned lane : LanesOf{phase & access.lanes}) {
      uint32_t address = access.addresses[lane];
      for (uint32_t dword = address / 4; dword <= (address + access.bytes - 1) / 4; ++dword) {
        unsigned bank = dword % phases.banks;
        uint32_t *end = served[bank] + depth[bank];
        if (std::find(served[bank], end, dword) == end) {
          *end = dword;
          deepest = std::max(deepest, ++depth[bank]);
        }
      }
    }
    cycles += deepest;
  }
  slot = {hash, cycles};
  return cycles;
}

} // namespace rocmlir::sim
