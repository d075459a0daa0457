#include "Transfer.h"

#include <algorithm>
#include <cstring>

namespace rocmlir::sim {
namespace {

template <typename T>
T read(const uint8_t *from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

/// T is a signed or unsigned type of one or two bytes.
template <typename T>
void loadNarrow(Wave &wave, const Access &access, unsigned number, const Places &from) {
  uint32_t field = access.half ? 0xffffu << access.shift : ~0u, shift = access.shift;
  auto merged = [=](uint32_t old, const uint8_t *pointer) {
    return (old & ~field) | (uint32_t(read<T>(pointer)) << shift & field);
  };
  Lanes &row = wave.vector(number);
  ptrdiff_t doubtOffset = from.doubtOffset;
  T doubt = 0;
  for (unsigned lane : LanesOf{from.lanes}) {
    row[lane] = merged(row[lane], from.pointers[lane]);
    doubt |= read<T>(from.pointers[lane] + doubtOffset);
  }
  if (!access.half)
    wave.doubt[number] &= ~from.lanes;
  constexpr uint8_t certain[2] = {};
  for (unsigned lane : LanesOf{from.lanes & (doubt && doubtOffset ? allLanes : wave.doubt[number])})
    wave.setDoubt(number, lane,
                  merged(wave.doubtOf(number, lane),
                         doubtOffset ? from.pointers[lane] + doubtOffset : certain));
}

template <unsigned Dwords>
void loadDwords(Wave &wave, unsigned first, const Places &from) {
  Lanes *rows = &wave.vector(first);
  ptrdiff_t doubtOffset = from.doubtOffset;
  uint32_t doubt = 0;
  for (unsigned lane : LanesOf{from.lanes}) {
    const uint8_t *pointer = from.pointers[lane];
    for (unsigned word = 0; word < Dwords; ++word) {
      rows[word][lane] = read<uint32_t>(pointer + 4 * word);
      doubt |= read<uint32_t>(pointer + doubtOffset + 4 * word);
    }
  }
  for (unsigned word = 0; word < Dwords; ++word) {
    wave.doubt[first + word] &= ~from.lanes;
    if (doubt && doubtOffset)
      for (unsigned lane : LanesOf{from.lanes})
        wave.setDoubt(first + word, lane,
                      read<uint32_t>(from.pointers[lane] + doubtOffset + 4 * word));
  }
}

template <unsigned Bytes>
void storeBytes(Wave &wave, unsigned first, unsigned shift, const Places &to) {
  constexpr unsigned dwords = (Bytes + 3) / 4;
  const Lanes *rows = &wave.vector(first);
  uint64_t doubtful = 0;
  for (unsigned word = 0; word < dwords; ++word)
    doubtful |= wave.doubt[first + word];
  ptrdiff_t doubtOffset = to.doubtOffset;
  for (unsigned lane : LanesOf{to.lanes}) {
    uint32_t values[dwords], doubts[dwords] = {};
    for (unsigned word = 0; word < dwords; ++word)
      values[word] = rows[word][lane] >> (Bytes < 4 ? shift : 0);
    uint8_t *pointer = to.pointers[lane];
    std::memcpy(pointer, values, Bytes);
    if (!doubtOffset)
      continue;
    if (doubtful)
      for (unsigned word = 0; word < dwords; ++word)
        doubts[word] = wave.doubtOf(first + word, lane) >> shift;
    std::memcpy(pointer + doubtOffset, doubts, Bytes);
  }
}

template <typename Add>
uint64_t addHalves(uint64_t a, uint64_t b, Add add) {
  return add(a & 0xffff, b & 0xffff) | add(a >> 16, b >> 16) << 16;
}

struct AtomicOp {
  std::string_view name;
  AtomicFunction update;
};

#define OP(result) [](uint64_t old, uint64_t a, uint64_t b) -> uint64_t { return result; }

/// A name with no type serves unsigned integers of both widths.
constexpr AtomicOp atomicOps[] = {
    {"swap", OP(a)},
    {"cmpswap", OP(old == b ? a : old)},
    {"cmpst", OP(old == a ? b : old)},
    {"add", OP(old + a)},
    {"sub", OP(old - a)},
    {"rsub", OP(a - old)},
    {"inc", OP(old >= a ? 0 : old + 1)},
    {"dec", OP(old == 0 || old > a ? a : old - 1)},
    {"min", OP(std::min(old, a))},
    {"max", OP(std::max(old, a))},
    {"and", OP(old & a)},
    {"or", OP(old | a)},
    {"xor", OP(old ^ a)},
    {"mskor", OP((old & ~a) | b)},
    {"min_i32", OP(std::min<int32_t>(old, a))},
    {"max_i32", OP(std::max<int32_t>(old, a))},
    {"min_i64", OP(std::min<int64_t>(old, a))},
    {"max_i64", OP(std::max<int64_t>(old, a))},
    {"add_f32", OP(bitsOf(asFloat(old) + asFloat(a)))},
    {"min_f32", OP(bitsOf(std::fmin(asFloat(old), asFloat(a))))},
    {"max_f32", OP(bitsOf(std::fmax(asFloat(old), asFloat(a))))},
    {"add_f64", OP(bitsOf(asDouble(old) + asDouble(a)))},
    {"min_f64", OP(bitsOf(std::fmin(asDouble(old), asDouble(a))))},
    {"max_f64", OP(bitsOf(std::fmax(asDouble(old), asDouble(a))))},
    {"pk_add_f16", OP(addHalves(old, a,
                                [](uint32_t x, uint32_t y) -> uint32_t {
                                  return bitsOf(Half(asHalf(x) + asHalf(y)));
                                }))},
    {"pk_add_bf16",
     OP(addHalves(old, a,
                  [](uint32_t x, uint32_t y) { return toBf16(fromBf16(x) + fromBf16(y)); }))},
};
#undef OP

} // namespace

void loadLanes(Wave &wave, const Access &access, unsigned first, const Places &from) {
  if (access.bytes >= 4) {
    constexpr std::array loads = {loadDwords<1>, loadDwords<2>, loadDwords<3>, loadDwords<4>};
    return loads[access.dwords() - 1](wave, first, from);
  }
  constexpr std::array loads = {loadNarrow<uint8_t>, loadNarrow<int8_t>, loadNarrow<uint16_t>,
                                loadNarrow<int16_t>};
  loads[2 * (access.bytes - 1) + access.signExtend](wave, access, first, from);
}

void storeLanes(Wave &wave, const Access &access, unsigned first, const Places &to) {
  constexpr std::array stores = {storeBytes<1>, storeBytes<2>,  storeBytes<4>,
                                 storeBytes<8>, storeBytes<12>, storeBytes<16>};
  stores[access.bytes < 4 ? access.bytes - 1 : access.dwords() + 1](wave, first, access.shift, to);
}

std::mutex &atomicsMutex() {
  static std::mutex mutex;
  return mutex;
}

void updateLanes(Wave &wave, const Instruction &instruction, const Places &at) {
  std::unique_lock lock(atomicsMutex(), std::defer_lock);
  if (!at.doubtOffset)
    lock.lock();
  const Access &access = instruction.access;
  auto operand = [&](const Operand &from, unsigned lane) {
    return wave.lane(from, lane) |
           (access.bytes == 8 ? uint64_t(wave.lane(from, lane, 1)) << 32 : 0);
  };
  for (unsigned lane : LanesOf{at.lanes}) {
    uint8_t *pointer = at.pointers[lane];
    auto readValue = [&](const uint8_t *from) {
      return access.bytes == 8 ? read<uint64_t>(from) : read<uint32_t>(from);
    };
    uint64_t old = readValue(pointer),
             doubt = at.doubtOffset ? readValue(pointer + at.doubtOffset) : 0;
    uint64_t data = operand(instruction.src[1], lane), second = operand(instruction.src[4], lane);
    uint64_t updated = access.atomic(old, data, second);
    if (doubt) {
      uint64_t newDoubt = updated ^ access.atomic(old ^ doubt, data, second);
      std::memcpy(pointer + at.doubtOffset, &newDoubt, access.bytes);
    }
    if (wave.group->checking || at.doubtOffset || at.isCopy) {
      wave.group->changes += !at.doubtOffset && std::memcmp(pointer, &updated, access.bytes) != 0;
      std::memcpy(pointer, &updated, access.bytes);
    }
    for (unsigned word = 0; word < instruction.dst.count; ++word) {
      wave.vector(instruction.dst.first + word)[lane] = old >> 32 * word;
      wave.setDoubt(instruction.dst.first + word, lane, doubt >> 32 * word);
    }
  }
}

void transfer(Wave &wave, const Instruction &instruction, unsigned dataRegister, const Places &at) {
  const Access &access = instruction.access;
  if (access.atomic) {
    wave.requireWritten(instruction, instruction.src[1], at.lanes, "the atomic's operand");
    return updateLanes(wave, instruction, at);
  }
  if (!instruction.has(Stores))
    return loadLanes(wave, access, dataRegister, at);
  if (!at.doubtOffset) {
    if (!wave.group->checking && !at.isCopy)
      return;
    wave.group->changes += at.lanes != 0;
    uint64_t lanes = at.lanes;
    if (access.bytes < 4)
      for (unsigned lane : LanesOf{lanes & wave.doubt[dataRegister]})
        if (!(wave.doubtOf(dataRegister, lane) >> access.shift & lowBits(8 * access.bytes)))
          lanes &= ~(1ull << lane);
    wave.requireWritten(instruction, instruction.src[1], lanes, "the stored value");
  }
  storeLanes(wave, access, dataRegister, at);
}

bool bindAtomic(Access &access, std::string_view name) {
  access.bytes = name.ends_with("64") ? 8 : 4;
  const AtomicOp *op = findRow(atomicOps, name);
  if (!op && (contains(name, "_u") || contains(name, "_b")))
    op = findRow(atomicOps, name.substr(0, name.rfind('_')));
  access.atomic = op ? op->update : nullptr;
  return op;
}

} // namespace rocmlir::sim
