// Runs linked AMD code objects on the host, checks them as they run,
// and estimates their cycles. Results and reports do not depend on the number of host threads,
// apart from the order of atomics and the length of waits between workgroups. No LLVM type appears
// here. The library target is RocmlirSim.
//
//   Result<CodeObject> code = CodeObject::load(bytes);
//   Memory memory;
//   uint64_t out = *memory.allocate(1024);
//   Launch launch{.grid = {4}, .block = {64}, .arguments = packPointers({out})};
//   Result<Report> report = run(*code, memory, launch);

#pragma once

#include "rocmlir/Support/Result.h"

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The shared library exports all this to the simulated HIP library.
#pragma GCC visibility push(default)
namespace rocmlir::sim {

/// One explicit argument, as the code object's metadata places it.
struct ArgumentInfo {
  std::string name;
  /// The metadata's value kind, such as "global_buffer" or "by_value".
  std::string kind;
  uint32_t offset = 0;
  uint32_t size = 0;
};

struct KernelInfo {
  std::string name;
  /// Without the hidden arguments, which a launch fills in by itself.
  std::vector<ArgumentInfo> arguments;
  uint32_t kernargBytes = 0;
  uint32_t staticLdsBytes = 0;
  uint32_t scratchBytesPerLane = 0;
  uint32_t maxWorkgroupSize = 0;
  /// VGPRs and AGPRs together.
  uint32_t vectorRegisters = 0;
  uint32_t scalarRegisters = 0;
  uint32_t spilledVectorRegisters = 0;
};

struct Program;

/// A decoded code object. Copies are cheap, and many threads may launch from one.
class CodeObject {
public:
  /// Takes a linked ELF file, and keeps no reference to `bytes`.
  static Result<CodeObject> load(std::string_view bytes);

  /// One of `listChips`.
  std::string chip() const;
  const std::vector<KernelInfo> &kernels() const;
  /// An empty name stands for the only kernel.
  Result<const KernelInfo *> kernel(std::string_view name) const;
  const Program &program() const { return *decoded; }

private:
  std::shared_ptr<const Program> decoded;
};

/// Device memory. A device address is also a host pointer, so copying is memcpy. Allocations start
/// as zeros and take host memory only where they are written. Safe to share between threads.
class Memory {
public:
  struct Allocation {
    uint64_t address = 0;
    uint64_t bytes = 0;
  };

  Memory() = default;
  Memory(const Memory &) = delete;
  Memory &operator=(const Memory &) = delete;
  ~Memory();

  Result<uint64_t> allocate(uint64_t bytes);
  /// Lets kernels reach memory of the caller's own, until it is released.
  void borrow(uint64_t address, uint64_t bytes);
  Status release(uint64_t address);
  /// The host pointer of a range, or null unless one allocation holds all of it.
  void *hostPointer(uint64_t address, uint64_t bytes) const;
  /// From the oldest to the newest.
  std::vector<Allocation> allocations() const;

private:
  mutable std::mutex mutex;
  std::vector<Allocation> live;
  /// The addresses of those that are not ours to unmap.
  std::vector<uint64_t> borrowed;
};

/// The product that the cycle model takes for a chip.
struct DeviceInfo {
  std::string name;
  std::string chip;
  uint32_t computeUnits = 0;
  uint32_t chiplets = 0;
  uint32_t ldsBytes = 0;
  uint32_t peakMegahertz = 0;
  uint64_t memoryBytes = 0;
};
Result<DeviceInfo> deviceInfo(std::string_view chip);
std::vector<std::string> listChips();

struct Dim3 {
  uint32_t x = 1, y = 1, z = 1;
  uint64_t count() const { return uint64_t(x) * y * z; }
};

struct Launch {
  /// Empty for the code object's only kernel.
  std::string kernel;
  /// In workgroups.
  Dim3 grid;
  Dim3 block;
  /// The explicit arguments at their metadata offsets. Missing bytes at the end are zeros.
  std::vector<uint8_t> arguments;
  uint32_t dynamicLdsBytes = 0;
};

/// The argument bytes of a kernel that takes only pointers.
std::vector<uint8_t> packPointers(const std::vector<uint64_t> &addresses);

struct Options {
  /// Host threads; 0 is one for each core.
  unsigned threads = 0;
  /// A wave that runs more instructions than this is reported as endless.
  uint64_t stepLimit = 50'000'000;
  /// Called as workgroups finish, from any thread but never from two at once.
  std::function<void(uint64_t done, uint64_t total)> progress;
  /// For the cycle model, and for how many workgroups can wait for each other. 0 is the count of
  /// the chip's default device.
  unsigned computeUnits = 0;
  /// Whether `run` also fills Report::timing. `estimate` always does.
  bool timing = true;
  /// Whether to fill Timing::timeline.
  bool timeline = false;
  /// For the cycle model: this much of the launch's data is not yet in the last-level cache.
  uint64_t coldBytes = 0;
  /// Other values for the fitted constants of the cycle model, by their names in the manual.
  std::map<std::string, double> constants;
};

/// A fault of the kernel. One instruction gives at most one finding of each kind.
struct Finding {
  /// "lds-race", "global-race", "missing-wait", "hazard", "out-of-bounds", "unwritten",
  /// "barrier-divergence", "endless", "trap", "misaligned" or "erratum".
  std::string kind;
  std::string message;
  std::string instruction;
  /// The instruction's address, as llvm-objdump prints it.
  uint64_t pc = 0;
  /// The first workgroup (x varies fastest) and wave that showed it.
  uint64_t workgroup = 0;
  uint32_t wave = 0;

  /// One line for a person.
  std::string toString() const;
};

/// The innermost loop with the most matrix work. Counts are for one trip of one wave.
struct HotLoop {
  uint64_t firstPc = 0, lastPc = 0;
  std::map<std::string, double> instructions;
  double matrixFlops = 0;
  double ldsConflictCycles = 0;
  /// With all the waves that share the compute unit running.
  double cyclesPerTrip = 0;
  /// From 0 to 1.
  double mfmaBusy = 0;
  /// The share of a wave's time in the loop, by cause.
  std::map<std::string, double> stalls;
};

/// The cycle model's estimate of one launch.
struct Timing {
  std::string device;
  uint64_t cycles = 0;
  /// At `megahertz`, with the fixed cost of a launch.
  double microseconds = 0;
  /// The clock that the chip is expected to hold under this load.
  double megahertz = 0;
  double teraflops = 0;
  /// From 0 to 1, over all compute units and the whole launch.
  double mfmaBusy = 0;
  /// The share of a wave's time, by cause.
  std::map<std::string, double> stalls;
  uint32_t workgroupsPerCu = 0;
  double wavesPerSimd = 0;
  /// "registers", "lds", "waves" or "grid".
  std::string occupancyLimit;
  /// Workgroups over the number that the chip holds at once.
  double rounds = 0;
  double l2HitRate = 0;
  /// The cycles that the matrix pipes or the memory alone would need, and which of the two.
  uint64_t rooflineCycles = 0;
  std::string rooflineBound;
  std::optional<HotLoop> hotLoop;
  /// One compute unit's waves, as JSON that opens in Perfetto.
  std::string timeline;
};

struct Report {
  std::string kernel;
  std::string chip;
  /// Whether the counts are scaled up from a sample of workgroups.
  bool sampled = false;
  std::vector<Finding> findings;
  /// Executed by all waves: "mfma", "valu", "salu", "smem", "lds", "vmem", "scratch", "branch",
  /// "barrier" and "wait".
  std::map<std::string, uint64_t> instructions;
  uint64_t ldsConflictCycles = 0;
  uint64_t globalBytesRead = 0;
  uint64_t globalBytesWritten = 0;
  uint64_t matrixFlops = 0;
  Timing timing;

  /// A JSON object with `findings`, `instructions`, `lds_conflict_cycles`, `global_bytes`,
  /// `cycles` and all the rest but the timeline.
  std::string toJson() const;
  /// A few lines for a person: counts, and why the kernel takes its time.
  std::string summary() const;
};

/// Runs every workgroup with all checks. A fault of the kernel is a finding in the report; a
/// failure means a launch that hardware would refuse, or an instruction that is not implemented.
Result<Report> run(const CodeObject &code, Memory &memory, const Launch &launch,
                   const Options &options = {});

/// Times the launch from a sample of workgroups. It computes no result and leaves `memory` alone.
Result<Report> estimate(const CodeObject &code, const Memory &memory, const Launch &launch,
                        const Options &options = {});

/// An Options::progress that draws on standard error, if that is a terminal and the run is long.
std::function<void(uint64_t, uint64_t)> terminalProgress();

} // namespace rocmlir::sim
#pragma GCC visibility pop
