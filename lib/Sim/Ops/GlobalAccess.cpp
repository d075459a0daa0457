// Buffer, global, flat, scratch and scalar memory instructions. No access leaves the launch's
// regions: a lane that would is reported, reads zeros and writes nothing.
//
// src[0] is the vector address, src[1] the data, src[2] the scalar base or buffer descriptor,
// src[3] the scalar offset and src[4] an atomic's second operand.

#include "Transfer.h"
#include "lib/Sim/Run/Coherence.h"
#include "lib/Sim/Run/Rehearsal.h"

#include <algorithm>
#include <cstring>

namespace rocmlir::sim {
namespace {

/// The immediates.
enum { Offset, HasVectorOffset, HasIndex };

using Addresses = std::array<uint64_t, waveSize>;

bool holds(const Region &region, uint64_t address, uint64_t bytes) {
  return address - region.address <= region.bytes &&
         bytes <= region.bytes - (address - region.address);
}

void reportOutside(Wave &wave, const Instruction &instruction, std::string_view who,
                   uint64_t address, unsigned bytes) {
  wave.report(Fault::OutOfBounds, instruction, [&] {
    std::string what =
        sentence(who, instruction.has(Stores) ? " writes " : " reads ", bytes, " bytes at ");
    constexpr int64_t near = 1 << 15;
    for (const Region &region : wave.group->dispatch.regions)
      if (int64_t offset = address - region.address;
          offset > -near && offset < int64_t(region.bytes) + near)
        return sentence(what, "offset ", offset, " of ", region.name, ", which has ", region.bytes,
                        " bytes");
    return what + (address < near ? "a null pointer" : "an address far from every buffer");
  });
}

/// Notes the cache lines that the lanes touch, and how many 64-byte requests that takes.
void traceLines(Wave &wave, const Addresses &addresses, uint64_t lanes, unsigned bytes) {
  const Dispatch &dispatch = wave.group->dispatch;
  std::vector<uint64_t> &lines = wave.trace->lines;
  size_t first = lines.size();
  uint64_t lineMask = ~uint64_t(wave.group->chip.cacheLineBytes - 1), lastPiece = ~0ull, seen = 0;
  const Region *region = dispatch.regions.data();
  for (unsigned lane : LanesOf{lanes}) {
    uint64_t address = addresses[lane];
    if (address / 64 == lastPiece && (address + bytes - 1) / 64 == lastPiece)
      continue;
    if (!holds(*region, address, 1))
      region = &dispatch.regionNear(address);
    for (uint64_t piece = address / 64; piece <= (address + bytes - 1) / 64; ++piece) {
      wave.step.extra += piece != lastPiece;
      lastPiece = piece;
      uint64_t line = (piece * 64 - region->address + region->modelAddress) & lineMask;
      uint64_t bit = 1ull << (line * 0x9e3779b97f4a7c15 >> 58);
      if (!(seen & bit) || std::find(lines.begin() + first, lines.end(), line) == lines.end())
        lines.push_back(line);
      seen |= bit;
    }
  }
  wave.step.cost += lines.size() - first;
}

/// Whether the access goes to a rehearsal's copy of memory.
bool isRehearsed(const Wave &wave, const Instruction &instruction) {
  const Rehearsal *rehearsal = wave.group->rehearsal;
  return rehearsal && !rehearsal->isOver &&
         instruction.has(instruction.has(Stores) ? Signals : DeviceScope);
}

/// Null, and the end of the launch, if the host has no room for the copy.
uint8_t *rehearsedPlace(Wave &wave, const Instruction &instruction, uint64_t address,
                        unsigned bytes) {
  const Region &region = wave.group->dispatch.regionNear(address);
  uint8_t *place = wave.group->rehearsal->copyOf(region, address, bytes);
  if (!place)
    wave.refuse(instruction, "needs a copy of its buffer, for which the host has no room");
  return place;
}

/// `inRange` are the lanes that reach memory, and `cut` those of which a buffer's range check
/// leaves only the first `kept[lane]` bytes.
void accessGlobal(Wave &wave, const Instruction &instruction, const Addresses &addresses,
                  uint64_t lanes, uint64_t inRange, uint64_t cut = 0,
                  const uint8_t *kept = nullptr) {
  const Dispatch &dispatch = wave.group->dispatch;
  unsigned bytes = instruction.access.bytes;
  for (unsigned source : {2, 3})
    wave.requireWritten(instruction, instruction.src[source], allLanes, "the address");
  Places places;
  const Region *region = &dispatch.regionNear(addresses[std::countr_zero(inRange) % waveSize]);
  uint64_t moved = 0;
  bool isScattered = false;
  for (unsigned lane : LanesOf{inRange}) {
    uint64_t address = addresses[lane];
    unsigned size = cut >> lane & 1 ? kept[lane] : bytes;
    places.pointers[lane] = reinterpret_cast<uint8_t *>(address);
    moved += size;
    if (holds(*region, address, size))
      continue;
    region = &dispatch.regionNear(address);
    isScattered = true;
    // LLVM does a 16-bit atomic on the aligned dword around it.
    bool widened = bytes == 4 && address % 4 == 0 && instruction.has(Loads);
    if (!holds(*region, address, widened ? 1 : size)) {
      reportOutside(wave, instruction, sentence("lane ", lane), address, size);
      inRange &= ~(1ull << lane);
    }
  }
  wave.group->counts.bytesRead += instruction.has(Loads) ? moved : 0;
  wave.group->counts.bytesWritten += instruction.has(Stores) ? moved : 0;
  if (wave.trace)
    traceLines(wave, addresses, inRange, bytes);
  if (!wave.needsData)
    return;

  wave.lastAddress = addresses[std::countr_zero(inRange) % waveSize];
  std::unique_lock<std::mutex> lock;
  if (Coherence *coherence = wave.group->coherence) {
    lock = coherence->begin(wave, instruction);
    if (instruction.has(Stores) || isScattered || coherence->isWritten(*region))
      for (unsigned lane : LanesOf{inRange})
        coherence->access(wave, instruction,
                          isScattered ? dispatch.regionNear(addresses[lane]) : *region,
                          addresses[lane], cut >> lane & 1 ? kept[lane] : bytes);
  }
  places.isCopy = isRehearsed(wave, instruction);
  for (unsigned lane : LanesOf{places.isCopy ? inRange : 0})
    if (!(places.pointers[lane] = rehearsedPlace(wave, instruction, addresses[lane], bytes)))
      return;

  // Lanes that are masked or cut short go through a spare place.
  uint8_t spare[waveSize][16];
  cut &= inRange;
  bool onlyStores = !instruction.has(Loads);
  places.lanes = onlyStores ? inRange : lanes;
  for (unsigned lane : LanesOf{places.lanes & (~inRange | cut)}) {
    std::memset(spare[lane], 0, 16);
    if (cut >> lane & 1)
      std::memcpy(spare[lane], places.pointers[lane], kept[lane]);
    places.pointers[lane] = spare[lane];
  }
  if (instruction.has(LoadsToLds))
    return copyToLds(wave, instruction, places);
  transfer(wave, instruction, dataRegisterOf(instruction), places);
  if (onlyStores && wave.group->checking)
    for (unsigned lane : LanesOf{cut})
      std::memcpy(reinterpret_cast<void *>(addresses[lane]), spare[lane], kept[lane]);
}

/// The low 32 bits of each address count from the start of the lane's own scratch.
void accessScratch(Wave &wave, const Instruction &instruction, const Addresses &addresses,
                   uint64_t lanes) {
  if (instruction.has(LoadsToLds))
    return wave.refuse(instruction, "from scratch is not implemented by the simulator");
  size_t perLane = wave.scratch.size() / 2 / waveSize;
  unsigned bytes = instruction.access.bytes;
  Places places;
  places.doubtOffset = perLane * waveSize;
  for (unsigned lane : LanesOf{lanes}) {
    uint64_t address = uint32_t(addresses[lane]);
    if (address + bytes <= perLane) {
      places.pointers[lane] = &wave.scratch[lane * perLane + address];
      places.lanes |= 1ull << lane;
      continue;
    }
    wave.report(Fault::OutOfBounds, instruction, [&] {
      return sentence("lane ", lane, " reaches scratch byte ", address, ", but it has ", perLane,
                      " bytes");
    });
  }
  if (wave.trace && places.lanes) {
    // The hardware interleaves the lanes' dwords, and every wave has its own lines.
    uint64_t owner = (wave.group->id * 16 + wave.id) << 23 | 1ull << 62;
    uint64_t start = uint32_t(addresses[std::countr_zero(places.lanes)]) / 4 * 256;
    unsigned span = instruction.access.dwords() * 256, line = wave.group->chip.cacheLineBytes;
    for (unsigned at = 0; at < span; at += line)
      wave.trace->lines.push_back(owner + start + at);
    wave.step.cost += span / line;
    wave.step.extra += span / 64;
  }
  if (wave.needsData)
    transfer(wave, instruction, dataRegisterOf(instruction), places);
}

Addresses flatAddresses(Wave &wave, const Instruction &instruction) {
  const Operand &vector = instruction.src[0];
  wave.requireWritten(instruction, vector, wave.exec(), "the address");
  Addresses addresses;
  addresses.fill(wave.scalar(instruction.src[2]) + instruction.immediate[Offset]);
  for (unsigned word = 0; word < vector.count; ++word) {
    const Lanes &row = wave.vector(vector.first + word);
    for (unsigned lane = 0; lane < waveSize; ++lane)
      addresses[lane] += uint64_t(row[lane]) << 32 * word;
  }
  return addresses;
}

void global(Wave &wave, const Instruction &instruction) {
  accessGlobal(wave, instruction, flatAddresses(wave, instruction), wave.exec(), wave.exec());
}

void scratch(Wave &wave, const Instruction &instruction) {
  accessScratch(wave, instruction, flatAddresses(wave, instruction), wave.exec());
}

void flat(Wave &wave, const Instruction &instruction) {
  Addresses addresses = flatAddresses(wave, instruction);
  uint64_t shared = 0, own = 0;
  for (unsigned lane : LanesOf{wave.exec()}) {
    shared |= uint64_t(addresses[lane] >> 32 == sharedAperture) << lane;
    own |= uint64_t(addresses[lane] >> 32 == privateAperture) << lane;
  }
  uint64_t rest = wave.exec() & ~shared & ~own;
  if (rest)
    accessGlobal(wave, instruction, addresses, rest, rest);
  if (own)
    accessScratch(wave, instruction, addresses, own);
  if (shared) {
    // The step's cost counts cache lines here, not LDS cycles.
    Trace::Step step = wave.step;
    LdsAccess &access =
        nextLdsAccess(wave, ldsKindOf(instruction), instruction.access.bytes, shared);
    std::ranges::copy(addresses, access.addresses);
    accessLds(wave, instruction, access, dataRegisterOf(instruction));
    wave.counter = Counter::Lds;
    wave.step = step;
  }
}

struct Descriptor {
  Descriptor(const Wave &wave, unsigned first)
      : base(wave.pair(first) & 0xffffffffffff), stride(wave.scalars[first + 1] >> 16 & 0x3fff),
        records(wave.scalars[first + 2]), swizzled(wave.scalars[first + 1] >> 31),
        perLane(wave.scalars[first + 3] >> 23 & 1), bound(wave.scalars[first + 3] >> 15 & 15) {}
  uint64_t base, stride, records;
  bool swizzled, perLane, bound;
};

void buffer(Wave &wave, const Instruction &instruction) {
  Descriptor descriptor(wave, instruction.src[2].first);
  uint64_t lanes = wave.exec(), scalarOffset = wave.scalar(instruction.src[3]);
  wave.requireWritten(instruction, instruction.src[0], lanes, "the address");
  static constexpr Lanes zeros = {};
  const Operand &vector = instruction.src[0];
  const Lanes &indices = instruction.immediate[HasIndex] ? wave.vector(vector.first) : zeros;
  const Lanes &offsets =
      instruction.immediate[HasVectorOffset] ? wave.vector(vector.end() - 1) : zeros;
  Addresses addresses;
  uint32_t highest = 0;
  for (unsigned lane = 0; lane < waveSize; ++lane) {
    uint32_t offset = offsets[lane] + instruction.immediate[Offset];
    addresses[lane] = offset;
    highest = std::max(highest, offset);
  }
  if (descriptor.perLane && descriptor.swizzled) {
    // gfx90a's scratch: the base and the scalar offset count the bytes of a whole wave.
    for (uint64_t &address : addresses)
      address += (descriptor.base + scalarOffset) / waveSize;
    --wave.group->counts.instructions[unsigned(Unit::Vmem)];
    ++wave.group->counts.instructions[unsigned(Unit::Scratch)];
    return accessScratch(wave, instruction, addresses, lanes);
  }
  if (descriptor.perLane || descriptor.swizzled) {
    if (wave.doubt[instruction.src[2].first + 1] | wave.doubt[instruction.src[2].first + 3])
      return wave.requireWritten(instruction, instruction.src[2], allLanes, "the descriptor");
    return wave.refuse(instruction,
                       "uses a swizzled buffer, which the simulator does not implement");
  }

  unsigned bytes = instruction.access.bytes;
  uint64_t inRange = descriptor.bound ? lanes : 0, cut = 0;
  uint8_t kept[waveSize];
  if (instruction.immediate[HasIndex] && descriptor.stride) {
    for (unsigned lane : LanesOf{inRange}) {
      inRange &= ~(uint64_t(indices[lane] >= descriptor.records) << lane);
      addresses[lane] += indices[lane] * descriptor.stride;
    }
  } else if (highest + scalarOffset + bytes > descriptor.records) {
    unsigned piece = instruction.access.atomic ? bytes : std::min(bytes, 4u);
    for (unsigned lane : LanesOf{inRange}) {
      uint64_t room = descriptor.records - std::min(descriptor.records, addresses[lane]);
      kept[lane] = room >= bytes ? bytes : room & -piece;
      inRange &= ~(uint64_t(kept[lane] == 0) << lane);
      cut |= uint64_t(kept[lane] < bytes) << lane;
      if (kept[lane] && kept[lane] + scalarOffset > room)
        wave.report(Fault::OutOfBounds, instruction, [&] {
          return sentence("only the scalar offset takes lane ", lane, " past the buffer's ",
                          descriptor.records, " bytes, and the range check may not count it");
        });
    }
  }
  for (uint64_t &address : addresses)
    address += descriptor.base + scalarOffset;
  accessGlobal(wave, instruction, addresses, lanes, inRange, cut, kept);
}

/// `words` holds the data of a store, and gets what a load or an atomic finds.
void moveScalars(Wave &wave, const Instruction &instruction, uint64_t address, unsigned bytes,
                 uint32_t *words) {
  Workgroup &group = *wave.group;
  std::unique_lock<std::mutex> lock;
  if (group.coherence) {
    lock = group.coherence->begin(wave, instruction);
    group.coherence->access(wave, instruction, group.dispatch.regionNear(address), address, bytes);
  }
  bool isCopy = isRehearsed(wave, instruction), writes = group.checking || isCopy;
  auto *place = isCopy ? rehearsedPlace(wave, instruction, address, bytes)
                       : reinterpret_cast<uint8_t *>(address);
  if (!place)
    return;
  if (AtomicFunction update = instruction.access.atomic) {
    std::lock_guard guard(atomicsMutex());
    uint64_t old = 0;
    std::memcpy(&old, place, bytes);
    uint64_t updated =
        update(old, wave.scalar(instruction.src[1]), wave.scalar(instruction.src[4]));
    if (writes && std::memcmp(place, &updated, bytes) != 0) {
      std::memcpy(place, &updated, bytes);
      ++group.changes;
    }
    std::memcpy(words, &old, bytes);
  } else if (instruction.has(Loads)) {
    std::memcpy(words, place, bytes);
  } else if (writes) {
    std::memcpy(place, words, bytes);
    ++group.changes;
  }
}

void scalarAccess(Wave &wave, const Instruction &instruction) {
  for (unsigned source : {2, 3})
    wave.requireWritten(instruction, instruction.src[source], allLanes, "the address");
  for (unsigned source : {1, 4})
    wave.requireWritten(instruction, instruction.src[source], allLanes, "the stored value");
  int64_t offset = int64_t(wave.scalar(instruction.src[3])) + instruction.immediate[Offset];
  uint64_t address = wave.pair(instruction.src[2].first), bytes = instruction.access.bytes;
  if (instruction.has(Buffer)) {
    Descriptor descriptor(wave, instruction.src[2].first);
    address = descriptor.base;
    bytes = std::clamp<int64_t>(descriptor.records - offset, 0, bytes) &
            -(instruction.access.atomic ? bytes : 4);
  }
  wave.lastAddress = address = (address + offset) & ~3ull;
  uint32_t words[16] = {};
  if (!instruction.has(Loads))
    std::ranges::copy(wave.wordsOf(instruction.src[1]), words);
  // LLVM widens an aligned scalar load to a power of two, which cannot cross a page.
  const Region &region = wave.group->dispatch.regionNear(address);
  if (bytes && holds(region, address,
                     instruction.has(Stores) ? bytes
                     : address % bytes       ? bytes - 3
                                             : 1))
    moveScalars(wave, instruction, address, bytes, words);
  else if (bytes)
    reportOutside(wave, instruction, "the wave", address, bytes);
  for (unsigned word = 0; word < instruction.dst.count; ++word) {
    wave.scalars[instruction.dst.first + word] = words[word];
    wave.doubt[instruction.dst.first + word] = 0;
  }
}

void invalidate(Wave &wave, const Instruction &) {
  wave.awareness.forVectors = wave.awareness.heard;
}

/// `name` is what follows "atomic_", if it is one.
void bindScope(Instruction &instruction, std::string_view name, bool isMarked) {
  if (!isMarked && !instruction.access.atomic)
    return;
  instruction.traits |= DeviceScope;
  if (instruction.has(Stores) && instruction.access.bytes <= 8 && !contains(name, "_f") &&
      !contains(name, "_bf"))
    instruction.traits |= Signals;
}

/// A compare-and-swap has the new value and then the expected one in its data.
void splitSwapData(Instruction &instruction) {
  instruction.src[1].count /= 2;
  instruction.src[4] = {{uint16_t(instruction.src[1].end()), instruction.src[1].count}};
  instruction.dst.count = instruction.dst.count ? instruction.src[1].count : 0;
}

struct Width {
  std::string_view name;
  uint8_t bytes;
  bool signExtend = false;
};
constexpr Width widths[] = {
    {"byte", 1},         {"ubyte", 1}, {"sbyte", 1, true}, {"short", 2},    {"ushort", 2},
    {"sshort", 2, true}, {"dword", 4}, {"dwordx2", 8},     {"dwordx3", 12}, {"dwordx4", 16}};

bool bindWidth(Access &access, std::string_view name) {
  access.shift = consumeBack(name, "_hi") ? 16 : 0;
  access.half = consumeBack(name, "_d16");
  const Width *width = findRow(widths, name);
  if (width) {
    access.bytes = width->bytes;
    access.signExtend = width->signExtend;
  }
  return width;
}

/// Respells such as "smax_x2" as "max_i64".
bool bindGlobalAtomic(Access &access, std::string_view name) {
  if (contains(name, "_f") || contains(name, "_bf"))
    return bindAtomic(access, name);
  const char *bits = consumeBack(name, "_x2") ? "64" : "32";
  bool isSigned = name == "smin" || name == "smax";
  if (isSigned || name.starts_with('u'))
    name.remove_prefix(1);
  return bindAtomic(access, std::string(name) + (isSigned ? "_i" : "_u") + bits);
}

} // namespace

bool bindGlobal(Instruction &instruction, const Syntax &syntax, const Chip &chip) {
  std::string_view name = syntax.name;
  instruction.run = consume(name, "buffer_")    ? buffer
                    : consume(name, "global_")  ? global
                    : consume(name, "scratch_") ? scratch
                    : consume(name, "flat_")    ? flat
                                                : nullptr;
  if (!instruction.run)
    return false;
  instruction.unit = instruction.run == scratch ? Unit::Scratch : Unit::Vmem;
  instruction.counter = Counter::Vector;
  // The simulator's memory is always coherent, so these matter only to the check of releases and
  // acquires. An invalidation is not counted by vmcnt.
  if (name.starts_with("wb") || name.starts_with("inv")) {
    instruction.run = [](Wave &, const Instruction &) {};
    if (name.starts_with("wbinvl1") || (name == "inv" && syntax.has("sc1")))
      instruction.run = invalidate;
    instruction.traits = name == "wbl2" && syntax.has("sc1") ? WritesBack : 0u;
    instruction.counter = name == "wbl2" ? Counter::Vector : Counter::None;
    return true;
  }

  bool isBuffer = instruction.run == buffer, known = false, returns = false;
  if (consume(name, "load_")) {
    returns = !consume(name, "lds_") && !syntax.has("lds");
    instruction.traits = Loads | (returns ? 0u : LoadsToLds);
    known = bindWidth(instruction.access, name) && (returns || instruction.run != scratch);
  } else if (consume(name, "store_")) {
    instruction.traits = Stores;
    known = bindWidth(instruction.access, name);
  } else if (consume(name, "atomic_")) {
    returns = syntax.has("glc") || syntax.has("sc0");
    instruction.traits = Loads | Stores;
    known = bindGlobalAtomic(instruction.access, name);
  }
  instruction.traits |= isBuffer ? Buffer : instruction.run == flat ? Flat : 0u;
  if (instruction.has(LoadsToLds))
    instruction.implicitReads[0] = {reg::m0, 1};
  // gfx90a has one L2, and every store goes through L1 to it.
  if (instruction.run != scratch)
    bindScope(instruction, name,
              chip.generation == 2 ? instruction.has(Stores) || syntax.has("glc")
                                   : syntax.has("sc1"));

  unsigned position = 0;
  bool stores = instruction.has(Stores);
  if (returns)
    instruction.dst = syntax.operand(isBuffer && stores ? position : position++);
  if (stores && isBuffer)
    instruction.src[1] = syntax.operand(position++);
  instruction.src[0] = syntax.operand(position++);
  if (stores && !isBuffer)
    instruction.src[1] = syntax.operand(position++);
  instruction.src[2] = syntax.operand(position++);
  instruction.src[3] = syntax.operand(position++);
  if (name.starts_with("cmpswap"))
    splitSwapData(instruction);
  instruction.immediate[Offset] = syntax.number("offset");
  instruction.immediate[HasVectorOffset] = syntax.has("offen");
  instruction.immediate[HasIndex] = syntax.has("idxen");
  return known && (!isBuffer || instruction.src[2].count == 4);
}

bool bindScalarAccess(Instruction &instruction, const Syntax &syntax) {
  std::string_view name = syntax.name.substr(2);
  instruction.traits = consume(name, "buffer_") ? Buffer : 0u;
  Operand data = syntax.operand(0);
  instruction.access.bytes = 4 * data.count;
  if (name.starts_with("load_dword")) {
    instruction.traits |= Loads;
    instruction.dst = data;
  } else if (name.starts_with("store_dword")) {
    instruction.traits |= Stores;
    instruction.src[1] = data;
  } else if (consume(name, "atomic_") && bindGlobalAtomic(instruction.access, name)) {
    instruction.traits |= Loads | Stores;
    instruction.src[1] = data;
    instruction.dst = syntax.has("glc") ? data : Operand();
    if (name.starts_with("cmpswap"))
      splitSwapData(instruction);
  } else {
    return false;
  }
  bindScope(instruction, name, syntax.has("glc"));
  instruction.run = scalarAccess;
  instruction.unit = Unit::Smem;
  instruction.counter = Counter::Scalar;
  instruction.src[2] = syntax.operand(1);
  instruction.src[3] = syntax.operand(2, Type::B64);
  instruction.immediate[Offset] = syntax.number("offset");
  return instruction.src[2].isScalar() && data.isScalar();
}

} // namespace rocmlir::sim
