// The state of one wave, and of the workgroup and launch around it.
//
// Unwritten values. Registers, LDS and scratch start with one kind of garbage, and beside every
// value we keep its `doubt`: the bits that would differ had the garbage been zeros instead. An
// instruction with a doubtful input runs twice, once for each kind. So copying, packing or masking
// an unwritten register is silent, and a finding means that the garbage really changed an address,
// a branch or a stored value.

#pragma once

#include "Lds.h"
#include "lib/Sim/Code/Program.h"
#include "lib/Sim/Ops/Formats.h"

#include <array>

namespace rocmlir::sim {

constexpr unsigned waveSize = 64;
constexpr uint64_t allLanes = ~0ull;

struct alignas(64) Lanes : std::array<uint32_t, waveSize> {};

/// `for (unsigned lane : LanesOf{mask})`
struct LanesOf {
  uint64_t mask;
  LanesOf begin() const { return *this; }
  LanesOf end() const { return {0}; }
  unsigned operator*() const { return std::countr_zero(mask); }
  void operator++() { mask &= mask - 1; }
  bool operator==(const LanesOf &) const = default;
};

enum class Fault : uint8_t {
  LdsRace,
  MissingWait,
  Hazard,
  OutOfBounds,
  Unwritten,
  BarrierDivergence,
  Endless,
  Trap,
  Misaligned,
  Erratum,
  GlobalRace
};

/// A range of device memory that a kernel may touch.
struct Region {
  uint64_t address = 0, bytes = 0;
  /// Stands for `address` in the cache model, which must not depend on the host's addresses.
  uint64_t modelAddress = 0;
  std::string name;
};

/// All that the workgroups of one launch share. Nothing in it changes while they run.
struct Dispatch {
  const Program *program = nullptr;
  const KernelInfo *kernel = nullptr;
  const KernelEntry *entry = nullptr;
  Dim3 grid, block;
  uint32_t ldsBytes = 0;
  uint32_t computeUnits = 0;
  uint64_t stepLimit = 0;
  /// Holds the arguments and the dispatch packet.
  Memory storage;
  uint64_t kernargAddress = 0, packetAddress = 0;
  /// By address.
  std::vector<Region> regions;

  unsigned wavesPerWorkgroup() const { return (block.count() + waveSize - 1) / waveSize; }
  /// How many workgroups one compute unit holds, and what limits them.
  std::pair<uint64_t, const char *> occupancy() const;
  /// The last region that starts at or before `address`, or else the first.
  const Region &regionNear(uint64_t address) const;
};

/// What one wave did, for the cycle model.
struct Trace {
  struct Step {
    uint32_t index;
    /// How many instructions the wave had run before.
    uint32_t position;
    /// For LDS, the cycles at the banks. For global memory, how many of `lines` it touched.
    uint16_t cost;
    /// For LDS, the cycles lost to conflicts. For global memory, the 64-byte requests.
    uint16_t extra;
  };
  std::vector<Step> steps;
  /// Model addresses of cache lines, in the order of the steps.
  std::vector<uint64_t> lines;
};

struct Counts {
  uint64_t instructions[unitCount] = {};
  uint64_t ldsConflictCycles = 0, bytesRead = 0, bytesWritten = 0, matrixFlops = 0;

  Counts &operator+=(const Counts &other);
};

/// How a write reaches other workgroups: by itself, or only once its cache is written back.
enum Route : uint8_t { VectorThrough, VectorCached, ScalarThrough, ScalarCached };
/// For each Route, the number up to which a workgroup's writes have got there.
using Released = std::array<uint32_t, 4>;

/// What a wave knows of other workgroups' writes, as items of Coherence's news.
struct Awareness {
  /// All that it has read from signals, and the last of it.
  uint32_t heard = 0, latest = 0;
  /// What it had heard when it last invalidated the caches of each kind of load.
  uint32_t forVectors = 0, forScalars = 0;
};

class Coherence;
class Rehearsal;

/// The part of a workgroup's runner that instructions use.
struct Workgroup {
  explicit Workgroup(const Dispatch &dispatch)
      : dispatch(dispatch), chip(*dispatch.program->chip), lds(dispatch.ldsBytes),
        reported(dispatch.program->code.size()) {}

  const Dispatch &dispatch;
  const Chip &chip;
  Lds lds;
  uint64_t id = 0;
  /// Off when estimating: then nothing is checked and global memory is not written.
  bool checking = true;
  Counts counts;
  std::vector<Finding> findings;
  /// For each instruction, a bit for each Fault that it has shown.
  std::vector<uint16_t> reported;
  std::optional<Failure> failure;

  /// Either may be null. The first serves checked runs, and the second estimates.
  Coherence *coherence = nullptr;
  Rehearsal *rehearsal = nullptr;
  /// Grows whenever global memory, or a rehearsal's copy of it, may have changed.
  uint64_t changes = 0;
  /// The number of the latest write to global memory, and of the latest before an s_dcache_wb.
  uint32_t writes = 0, scalarWritesFlushed = 0;
  Released released = {};
  /// What items of news say, by the writing workgroup.
  std::map<uint32_t, std::map<uint32_t, Released>> unpackedNews;
};

/// The operations in flight on one counter. They complete in order.
struct Queue {
  struct Entry {
    Registers destination;
    /// What it does to LDS; a read2 or write2 has two parts.
    LdsAccess lds[2];
    uint8_t ldsCount = 0;
    /// The workgroup's writes up to this number are done with it, and perhaps written back.
    uint32_t writes = 0;
    bool writesBack = false;
  };
  static constexpr unsigned capacity = 64;
  Entry entries[capacity];
  uint32_t issued = 0, completed = 0;

  /// Where the instruction that is running describes itself.
  Entry &next() { return entries[issued % capacity]; }
};

struct Wave {
  enum State { Running, Yielded, AtBarrier, Ended, Aborted };

  Workgroup *group = nullptr;
  unsigned id = 0;
  State state = Running;
  /// The position of the next instruction.
  uint32_t next = 0;
  uint64_t steps = 0;
  /// The MODE register, and the operands that s_set_gpr_idx_on has made relative to M0.
  uint32_t mode = 0, indexedOperands = 0;

  uint32_t scalars[reg::firstVector];
  Lanes vectors[512];
  /// Of a scalar, its doubtful bits. Of a vector, the lanes where `laneDoubt` is valid and not 0.
  uint64_t doubt[reg::count];
  Lanes laneDoubt[512];
  /// Each lane's bytes in turn, then the doubt of all of them.
  std::vector<uint8_t> scratch;

  Queue vectorQueue, ldsQueue;
  /// The Counter that a register's load is in flight on, and the load's number there.
  Counter awaited[reg::count];
  uint32_t awaitedNumber[reg::count];
  /// The counter of the instruction that is running; flat accesses choose theirs by address.
  Counter counter = Counter::None;

  Awareness awareness;
  /// The first address of the latest access to global memory.
  uint64_t lastAddress = 0;

  Trace *trace = nullptr;
  Trace::Step step = {};
  /// Off while an estimate runs a memory instruction only for its addresses.
  bool needsData = true;

  Lanes &vector(unsigned number) { return vectors[number - reg::firstVector]; }
  std::span<uint32_t> wordsOf(Registers registers) {
    return registers.isVector()
               ? std::span(vector(registers.first).data(), registers.count * waveSize)
               : std::span(scalars + registers.first, registers.count);
  }
  uint64_t pair(unsigned number) const {
    return scalars[number] | uint64_t(scalars[number + 1]) << 32;
  }
  uint64_t exec() const { return pair(reg::exec); }
  uint64_t scalar(const Operand &operand) const {
    return operand.count == 0   ? operand.value
           : operand.count == 1 ? scalars[operand.first]
                                : pair(operand.first);
  }
  void setScalar(Registers to, uint64_t value) {
    if (to.count > 0)
      scalars[to.first] = value;
    if (to.count > 1)
      scalars[to.first + 1] = value >> 32;
  }
  /// One lane of an operand's `word`th register.
  uint32_t lane(const Operand &operand, unsigned lane, unsigned word = 0) {
    return operand.isVector() ? vector(operand.first + word)[lane]
                              : uint32_t(scalar(operand) >> (word ? 32 : 0));
  }

  uint32_t doubtOf(unsigned number, unsigned lane) const {
    return doubt[number] >> lane & 1 ? laneDoubt[number - reg::firstVector][lane] : 0;
  }
  void setDoubt(unsigned number, unsigned lane, uint32_t bits) {
    laneDoubt[number - reg::firstVector][lane] = bits;
    doubt[number] = (doubt[number] & ~(1ull << lane)) | uint64_t(bits != 0) << lane;
  }
  /// Reports if garbage decides `registers` in any of `lanes`. `use` is such as "the address".
  void requireWritten(const Instruction &instruction, Registers registers, uint64_t lanes,
                      const char *use);

  /// Lets all but the newest `left` operations of a counter complete.
  void wait(Counter on, unsigned left);

  /// `describe` is called only for an instruction's first fault of each kind.
  template <typename Describe>
  void report(Fault fault, const Instruction &instruction, Describe describe) {
    if (!(group->reported[instruction.index] >> unsigned(fault) & 1))
      addFinding(fault, instruction, describe());
  }
  void addFinding(Fault fault, const Instruction &instruction, std::string message);
  /// Stops the launch with an error: the simulator, not the kernel, is at fault.
  void refuse(const Instruction &instruction, std::string_view why);
};

/// Joins the parts as a stream would.
template <typename... Parts>
std::string sentence(const Parts &...parts) {
  return fail(parts...).message;
}

} // namespace rocmlir::sim
