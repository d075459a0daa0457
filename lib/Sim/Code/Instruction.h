// An instruction, decoded once: its handler, its operands with their modifiers folded in, and the
// registers that it reads and writes. Checks and the cycle model need nothing else about it.

#pragma once

#include <bitset>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace rocmlir::sim {

struct Wave;
struct Instruction;

/// One numbering covers all registers. Scalars keep their hardware numbers.
namespace reg {
constexpr unsigned flatScratch = 102, vcc = 106, m0 = 124, exec = 126, scc = 128;
constexpr unsigned firstVector = 136, firstAccumulator = firstVector + 256;
constexpr unsigned count = firstVector + 512;
} // namespace reg

/// The upper halves of the flat addresses that mean LDS and scratch. No host pointer has them.
constexpr uint32_t sharedAperture = 0x10000000, privateAperture = 0x20000000;

struct Registers {
  uint16_t first = 0, count = 0;

  unsigned end() const { return first + count; }
  bool isVector() const { return count && first >= reg::firstVector; }
  bool isScalar() const { return count && first < reg::firstVector; }
  bool overlaps(Registers other) const {
    return count && other.count && first < other.end() && other.first < end();
  }
  bool operator==(const Registers &) const = default;
};

using RegisterSet = std::bitset<reg::count>;

inline void mark(RegisterSet &set, Registers registers, bool value = true) {
  for (unsigned number = registers.first; number < registers.end(); ++number)
    set[number] = value;
}

/// Registers, or a constant if `count` is 0.
struct Operand : Registers {
  /// The field that SDWA or op_sel picks.
  uint8_t shift = 0, bits = 32;
  bool signExtend = false, negate = false, absolute = false;
  /// An f16 that a mixed-precision instruction widens.
  bool widen = false;
  uint64_t value = 0;
};

enum class Unit : uint8_t { Mfma, Valu, Salu, Smem, Lds, Vmem, Scratch, Branch, Barrier, Wait };
constexpr const char *unitNames[] = {"mfma", "valu",    "salu",   "smem",    "lds",
                                     "vmem", "scratch", "branch", "barrier", "wait"};
constexpr unsigned unitCount = std::size(unitNames);

/// The queue that an instruction completes through. Scalar loads share lgkmcnt with LDS.
enum class Counter : uint8_t { None, Vector, Lds, Scalar };

enum Trait : uint32_t {
  /// Registers in, registers out and no other effect: it may be run twice.
  Pure = 1 << 0,
  /// Reads lanes that EXEC has turned off.
  CrossLane = 1 << 1,
  /// Part of the destination survives.
  KeepsDestination = 1 << 2,
  Transcendental = 1 << 3,
  Dpp = 1 << 4,
  LaneSwap = 1 << 5,
  ReadsLane = 1 << 6,
  WritesLane = 1 << 7,
  DivideFma = 1 << 8,
  PackedF32 = 1 << 9,
  Loads = 1 << 10,
  Stores = 1 << 11,
  LoadsToLds = 1 << 12,
  Buffer = 1 << 13,
  Flat = 1 << 14,
  /// An MFMA on f32 or f64 inputs.
  SingleMatrix = 1 << 15,
  DoubleMatrix = 1 << 16,
  /// M0 is added to the number of the source or destination register.
  RelativeSource = 1 << 17,
  RelativeDestination = 1 << 18,
  Jumps = 1 << 19,
  FallsThrough = 1 << 20,
  WaitsForCounters = 1 << 21,
  SetsPriority = 1 << 22,
  StartsIndexing = 1 << 23,
  /// A packed f32 FMA whose low result multiplies a low half by the second operand's high half.
  CrossesFactorHalves = 1 << 24,
  /// Reads or writes where all compute units see the same memory, past any cache that they do not.
  DeviceScope = 1 << 25,
  /// A write that can serve as a flag: at device scope, of at most 8 bytes, and no float atomic.
  Signals = 1 << 26,
  /// Writes L2's changed lines back to memory.
  WritesBack = 1 << 27,
  /// src[2] is a mask that picks between the other two.
  Selects = 1 << 28,
};

using AtomicFunction = uint64_t (*)(uint64_t old, uint64_t data, uint64_t second);

/// What one lane of a memory instruction moves.
struct Access {
  uint8_t bytes = 0;
  bool signExtend = false;
  /// A d16 form: only the 16 bits at `shift` of the register take part.
  bool half = false;
  uint8_t shift = 0;
  AtomicFunction atomic = nullptr;

  unsigned dwords() const { return (bytes + 3) / 4; }
};

using Handler = void (*)(Wave &, const Instruction &);

struct Instruction {
  Handler run = nullptr;
  /// The row of the handler's own table.
  const void *row = nullptr;
  uint32_t traits = 0;
  Unit unit = Unit::Salu;
  Counter counter = Counter::None;
  uint8_t waitStates = 1;
  /// How long a VALU or MFMA instruction holds its pipe.
  uint8_t cycles = 4;
  uint8_t readCount = 0, writeCount = 0;
  Registers readList[10], writeList[4];

  /// `flagOut` is a carry or compare mask. Memory instructions keep the address in src[0] and the
  /// data in src[1].
  Operand dst, flagOut, src[6];
  Registers implicitReads[2], implicitWrites[2];
  /// Offsets, counts or selectors, as the handler defines them.
  int32_t immediate[3] = {};
  Access access;
  bool clamp = false;
  float outputScale = 1;
  uint32_t flops = 0;
  /// For DPP and swizzles, the lane that each lane reads; -1 for none.
  std::vector<int8_t> sourceLanes;
  uint64_t writableLanes = ~0ull;

  /// Positions in Program::code.
  uint32_t index = 0, target = 0;
  uint32_t pc = 0, size = 0;
  std::string text;

  bool has(uint32_t anyOf) const { return traits & anyOf; }
  /// Whether its result can show what another workgroup has just written.
  bool polls() const { return has(DeviceScope) && dst.count; }
  std::span<const Registers> reads() const { return {readList, readCount}; }
  std::span<const Registers> writes() const { return {writeList, writeCount}; }
  /// Fills reads() and writes() from the operands.
  void listRegisters();
};

/// "v3", "a0", "s12", "vcc_lo".
std::string registerName(unsigned number);

} // namespace rocmlir::sim
