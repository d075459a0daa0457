// The ds_* instructions, and the checks on every access to LDS.

#include "Transfer.h"

#include <algorithm>
#include <cstring>

namespace rocmlir::sim {
namespace {

/// Drops and reports the lanes that reach outside the workgroup's allocation, and counts conflicts.
Places locate(Wave &wave, const Instruction &instruction, LdsAccess &access) {
  Workgroup &group = *wave.group;
  uint32_t size = group.dispatch.ldsBytes, highest = 0;
  uint8_t *data = group.lds.data();
  Places places;
  for (unsigned lane = 0; lane < waveSize; ++lane) {
    highest = std::max(highest, access.addresses[lane]);
    places.pointers[lane] = data + access.addresses[lane];
  }
  if (uint64_t(highest) + access.bytes > size)
    for (unsigned lane : LanesOf{access.lanes})
      if (uint64_t(access.addresses[lane]) + access.bytes > size) {
        access.lanes &= ~(1ull << lane);
        wave.report(Fault::OutOfBounds, instruction, [&] {
          return sentence("lane ", lane, " reaches LDS byte ", access.addresses[lane],
                          ", but the workgroup has ", size, " bytes");
        });
      }
  places.lanes = access.lanes;
  places.doubtOffset = group.lds.doubtOffset();

  if (access.kind != LdsAccess::DirectWrite) {
    const LdsPhases *byWidth =
        access.kind == LdsAccess::Read ? group.chip.ldsReads : group.chip.ldsWrites;
    const LdsPhases &phases = byWidth[(access.bytes - 1) / 4];
    unsigned cycles = group.lds.bankCycles(access, phases), lost = cycles - phases.lanes.size();
    group.counts.ldsConflictCycles += lost;
    wave.step.cost += cycles;
    wave.step.extra += lost;
  }
  return places;
}

/// Runs `move` and checks the access against those of the other waves.
template <typename Move>
void moveChecked(Wave &wave, const Instruction &instruction, const LdsAccess &access,
                 const Places &places, Move move) {
  if (!wave.group->checking)
    return move();
  bool writes = access.kind == LdsAccess::Write || access.kind == LdsAccess::DirectWrite;
  uint8_t before[waveSize][16];
  if (writes)
    for (unsigned lane : LanesOf{places.lanes})
      std::memcpy(before[lane], places.pointers[lane], 16);
  move();
  auto changed = [&](unsigned lane) {
    return std::memcmp(before[lane], places.pointers[lane], access.bytes) != 0;
  };
  std::optional<Lds::Clash> clash = wave.group->lds.record(access, wave.id, changed);
  if (!clash)
    return;
  bool own = clash->wave == wave.id;
  wave.report(own ? Fault::MissingWait : Fault::LdsRace, instruction, [&] {
    std::string what = sentence(writes ? "writes" : "reads", " LDS byte ", clash->address);
    if (own)
      return what + " before the s_waitcnt vmcnt for the load that fills it";
    return sentence(what, ", which ",
                    clash->wave ? sentence("wave ", *clash->wave) : "another wave",
                    clash->kind == LdsAccess::Read    ? " reads"
                    : clash->kind == LdsAccess::Write ? " writes"
                                                      : " is loading from global memory",
                    ", with no s_waitcnt and barrier between the two");
  });
}

LdsAccess &addressed(Wave &wave, const Instruction &instruction, uint32_t offset) {
  LdsAccess &access =
      nextLdsAccess(wave, ldsKindOf(instruction), instruction.access.bytes, wave.exec());
  wave.requireWritten(instruction, instruction.src[0], access.lanes, "the address");
  const Lanes &base = wave.vector(instruction.src[0].first);
  for (unsigned lane = 0; lane < waveSize; ++lane)
    access.addresses[lane] = base[lane] + offset;
  return access;
}

void single(Wave &wave, const Instruction &instruction) {
  accessLds(wave, instruction, addressed(wave, instruction, instruction.immediate[0]),
            dataRegisterOf(instruction));
}

void paired(Wave &wave, const Instruction &instruction) {
  // Both addresses are formed first, since a read may overwrite their register.
  LdsAccess &first = addressed(wave, instruction, instruction.immediate[0]);
  LdsAccess &second = addressed(wave, instruction, instruction.immediate[1]);
  accessLds(wave, instruction, first, dataRegisterOf(instruction));
  accessLds(wave, instruction, second,
            instruction.has(Stores) ? instruction.src[4].first
                                    : instruction.dst.first + instruction.access.dwords());
}

/// Within 16 lanes that fetch a tile of 16 columns, lane c receives column c.
template <unsigned Bits>
void transposeTiles(Lanes *rows) {
  constexpr unsigned count = 64 / Bits, perWord = 32 / Bits;
  Lanes result[2] = {};
  for (unsigned lane = 0; lane < waveSize; ++lane)
#pragma unroll
    for (unsigned n = 0; n < count; ++n) {
      unsigned from = lane / 16 * 16 + n * (16 / count) + lane % 16 / count, e = lane % count;
      result[n / perWord][lane] |= (rows[e / perWord][from] >> e % perWord * Bits & lowBits(Bits))
                                   << n % perWord * Bits;
    }
  std::copy_n(result, 2, rows);
}

template <unsigned Bits>
void transposed(Wave &wave, const Instruction &instruction) {
  LdsAccess &access = addressed(wave, instruction, instruction.immediate[0]);
  uint32_t lowest = 0;
  for (uint32_t address : access.addresses)
    lowest |= address % 8;
  if (access.lanes && (access.lanes != allLanes || lowest))
    wave.report(Fault::Misaligned, instruction, [] {
      return "a transposing read needs all 64 lanes, at addresses that are multiples of 8";
    });
  if (!access.lanes)
    return;
  unsigned first = instruction.dst.first;
  accessLds(wave, instruction, access, first);
  transposeTiles<Bits>(&wave.vector(first));
  if (!(wave.doubt[first] | wave.doubt[first + 1]))
    return;
  Lanes doubts[2];
  for (unsigned i = 0; i < 2 * waveSize; ++i)
    doubts[i % 2][i / 2] = wave.doubtOf(first + i % 2, i / 2);
  transposeTiles<Bits>(doubts);
  for (unsigned i = 0; i < 2 * waveSize; ++i)
    wave.setDoubt(first + i % 2, i / 2, doubts[i % 2][i / 2]);
}

} // namespace

LdsAccess &nextLdsAccess(Wave &wave, LdsAccess::Kind kind, unsigned bytes, uint64_t lanes) {
  Queue::Entry &entry = (kind == LdsAccess::DirectWrite ? wave.vectorQueue : wave.ldsQueue).next();
  LdsAccess &access = entry.lds[entry.ldsCount++];
  access.kind = kind;
  access.bytes = bytes;
  access.lanes = lanes;
  return access;
}

void accessLds(Wave &wave, const Instruction &instruction, LdsAccess &access,
               unsigned dataRegister) {
  uint64_t wanted = access.lanes;
  Places places = locate(wave, instruction, access);
  if (!wave.needsData)
    return;
  moveChecked(wave, instruction, access, places,
              [&] { transfer(wave, instruction, dataRegister, places); });
  if (access.kind == LdsAccess::Read)
    for (unsigned lane : LanesOf{wanted & ~access.lanes})
      for (unsigned word = 0; word < instruction.access.dwords(); ++word) {
        wave.vector(dataRegister + word)[lane] = 0;
        wave.setDoubt(dataRegister + word, lane, 0);
      }
}

void copyToLds(Wave &wave, const Instruction &instruction, const Places &from) {
  // Each lane fills a whole dword, and three dwords take the room of four.
  const Access &loaded = instruction.access;
  LdsAccess &access = nextLdsAccess(wave, LdsAccess::DirectWrite, 4 * loaded.dwords(), from.lanes);
  wave.requireWritten(instruction, {reg::m0, 1}, allLanes, "the LDS address");
  for (unsigned lane = 0; lane < waveSize; ++lane)
    access.addresses[lane] =
        wave.scalars[reg::m0] + instruction.immediate[0] + lane * (loaded.bytes > 4 ? 16 : 4);
  Places places = locate(wave, instruction, access);
  moveChecked(wave, instruction, access, places, [&] {
    for (unsigned lane : LanesOf{places.lanes}) {
      uint8_t *to = places.pointers[lane];
      if (loaded.bytes == 16) {
        std::memcpy(to, from.pointers[lane], 16);
        std::memset(to + places.doubtOffset, 0, 16);
        continue;
      }
      uint32_t words[3] = {};
      std::memcpy(words, from.pointers[lane], loaded.bytes);
      if (loaded.signExtend)
        words[0] = signExtend(words[0], 8 * loaded.bytes);
      std::memcpy(to, words, access.bytes);
      std::memset(to + places.doubtOffset, 0, access.bytes);
    }
  });
}

bool bindLds(Instruction &instruction, const Syntax &syntax) {
  std::string_view name = syntax.name.substr(3);
  Access &access = instruction.access;
  instruction.unit = Unit::Lds;
  instruction.counter = Counter::Lds;
  instruction.run = single;
  instruction.immediate[0] = syntax.number("offset");
  bool reads = consume(name, "read"), returns = reads;
  if (reads || consume(name, "write")) {
    instruction.traits = reads ? Loads : Stores;
    bool isPair = consume(name, "2");
    unsigned stride = consume(name, "st64") ? 64 : 1;
    access.signExtend = consume(name, "_i");
    consume(name, "_b") || consume(name, "_u");
    access.bytes = consumeNumber(name) / 8;
    access.half = consume(name, "_d16");
    access.shift = consume(name, "_hi") ? 16 : 0;
    if (isPair) {
      instruction.run = paired;
      instruction.immediate[0] = syntax.number("offset0") * stride * access.bytes;
      instruction.immediate[1] = syntax.number("offset1") * stride * access.bytes;
    }
    instruction.run = consume(name, "_tr_b16")  ? transposed<16>
                      : consume(name, "_tr_b8") ? transposed<8>
                      : consume(name, "_tr_b4") ? transposed<4>
                                                : instruction.run;
    if (!name.empty() || !access.bytes)
      return false;
  } else {
    std::string atomic(name);
    if ((returns = contains(name, "_rtn")))
      atomic.erase(name.find("_rtn"), 4);
    if (name.starts_with("wrxchg_"))
      atomic.replace(0, 6, "swap");
    instruction.traits = Loads | Stores;
    if (!bindAtomic(access, atomic))
      return false;
  }
  if (returns)
    instruction.dst = syntax.operand(0);
  instruction.src[0] = syntax.operand(returns);
  instruction.src[1] = syntax.operand(returns + 1);
  instruction.src[4] = syntax.operand(returns + 2);
  return !syntax.has("gds");
}

} // namespace rocmlir::sim
