// What the compiler knows about each chip. Shared code reads these tables and never a chip's name.

#pragma once

#include "rocmlir/Core/MmaTiling.h"
#include "rocmlir/Core/SharedLayout.h"
#include "rocmlir/Support/Result.h"

#include "llvm/ADT/StringRef.h"

#include <vector>

namespace rocmlir {

enum class Vendor { AMD, NVIDIA };

/// One matrix instruction. Its issuing scope is the number of threads in `shape`.
struct MmaAtom {
  /// A plain multiply-add is an atom too, for kernels that ask for no matrix unit.
  enum class Unit { Matrix, Vector };
  enum class Source { Registers, Lds };
  enum class Completion { InOrder, Asynchronous };

  /// Element types as MLIR spells them.
  llvm::StringRef aType, bType, accumulatorType;
  MmaShape shape;
  /// How long it holds one SIMD's unit.
  int cycles;
  Unit unit = Unit::Matrix;
  Source source = Source::Registers;
  Completion completion = Completion::InOrder;
  /// If above 0, it multiplies runs of this many summed elements by a scale each.
  int64_t scaleBlock = 0;
  /// If above 0, its sums keep fewer bits than their type, and may hold only this many products.
  int64_t longestSum = 0;

  /// Such as "16x16x16_f16_f16".
  std::string name() const;
};

/// An instruction by which one lane copies a whole box between global memory and LDS; see Box.h.
struct CopyAtom {
  /// In bytes: what lines start and end on, and the shortest and the longest that it swizzles.
  int64_t grain, shortestLine, longestLine;
  int64_t mostLines;
  /// The waves that hand over their registers together, and what each of their lanes keeps.
  int64_t copierWaves, copierRegisters;
};

/// What the choice of a default perf_config assumes of a chip.
struct ChipCosts {
  /// Of a global load, in the usual mix of hits and misses.
  double loadLatency = 550;
  /// Power lowers the clock. Cycles lost for each of a matrix unit's, and for each byte from L2.
  double matrixPower = 0, trafficPower = 0;
  /// Cycles for which a matrix instruction keeps the vector unit from other work.
  double matrixBlocksVector = 1;
  /// Whether an f32 matrix instruction keeps it from all other work.
  bool f32BlocksVector = false;
  /// What one compute unit takes in a cycle: from L2 alone, and when all do from L2, from the
  /// last-level cache and from memory.
  double peakBytes = 64, sharedBytes = 52, lastLevelBytes = 16, memoryBytes = 16;
  /// The sizes of one chiplet's L2 and of the last-level cache.
  double l2Size = 50 << 20, lastLevelSize = 0;
  /// Cycles of the LDS for a byte that is read, and for one that is written from registers.
  double ldsRead = 0.0078, ldsWrite = 0.016;
  double lineBytes = 128;
  /// From one workgroup's start to the next on the whole chip, where that is known.
  double workgroupCycles = 0;
};

struct Chip {
  llvm::StringRef name;
  Vendor vendor;
  int waveSize;
  /// Of the usual card; a kernel's attributes can say otherwise.
  int computeUnits, chiplets;
  int simdsPerUnit = 4, wavesPerSimd = 8;
  /// 32-bit registers of one lane: shared by a SIMD's waves, and the most that one wave can use.
  int registersPerSimd = 512, registersPerWave = 512;
  /// Of those, the ones that every instruction can name.
  int generalRegisters = 256;
  int64_t ldsBytes;
  /// What each further workgroup on a compute unit takes of them, beside its own.
  int64_t reservedLdsBytes = 0;
  /// What one compute unit takes from L2 in a cycle.
  int cacheBytesPerCycle;
  /// Issue cycles of one plain and one transcendental instruction.
  int aluCycles = 4, transcendentalCycles = 16;
  /// Global accesses wider than this need only be aligned to it.
  int globalAlignmentBytes;
  /// Bytes a lane that a copy from global memory straight into LDS can move, widest first.
  llvm::SmallVector<int> directCopyBytes;
  std::optional<CopyAtom> boxCopy;
  /// Whether a kernel can start, and fill L2, while the one before it runs.
  bool startsEarly = false;
  /// How many workgroups can start together and reach each other's LDS.
  int64_t largestCluster = 1;
  /// Above 0, about this many workgroups with neighbouring numbers run in one group of compute
  /// units, which asks L2 only once for a line that several of them want at the same time.
  int64_t unitsInGroup = 0;
  /// The `features` of a rock op that names none.
  llvm::SmallVector<llvm::StringRef> features;
  /// What fp8 and bf8 stand for: the OCP encodings, or else FNUZ.
  bool hasOcpFloat8;
  /// Whether instructions issue in the order we emit them, so that interleaving is our job.
  bool keepsInstructionOrder;
  /// Whether a large slice is multiplied in quarters, which saves registers if that order holds.
  bool quartersProducts = false;
  /// Whether scales can stay apart from narrow operands, and meet the instruction or its sums.
  bool multipliesScaledOperands = false;
  /// Whether one instruction exchanges rows of 16 or 32 lanes between two registers.
  bool swapsLaneRows = false;
  /// Whether a global access is fast only if lanes with neighbouring numbers touch neighbouring
  /// bytes.
  bool coalescesNeighbours = false;
  /// Small floats that one instruction widens, and whether it can also scale and round them.
  llvm::SmallVector<llvm::StringRef> widenedTypes;
  bool widensWithScale = false;
  bool roundsToBf16 = false;
  /// Whether the matrix unit reads a subnormal f16 as 0.
  bool flushesSubnormals = false;
  /// Whether a form of v_pk_fma_f32 gives wrong results; see Backend/AMDGPU/Workarounds.h.
  bool hasFaultyPackedFma = false;
  ChipCosts costs;
  std::vector<MmaAtom> atoms;
  std::vector<MatrixRead> matrixReads;
  /// For accesses of up to 4, of 8 and of 16 bytes a lane.
  std::array<BankRule, 3> readRules, writeRules;

  const BankRule &bankRule(bool write, int64_t bytes) const;
  const MmaAtom *findAtom(llvm::StringRef atomName) const;
  /// Waves that fit on a SIMD when each uses `registers`.
  int occupancy(int64_t registers) const;
};

llvm::ArrayRef<const Chip *> allChips();

struct Target {
  const Chip *chip = nullptr;
  std::string triple;
  /// Sorted by name, each with its sign behind it: "sramecc+".
  std::vector<std::string> features;

  /// Such as "amdgcn-amd-amdhsa:gfx942:sramecc+:xnack-".
  std::string canonical() const;
  /// Such as "+sramecc,-xnack".
  std::string llvmFeatures() const;
};

/// Reads `[TRIPLE:]CHIP[:feature(+|-)]...`.
Result<Target> parseTarget(llvm::StringRef text);

} // namespace rocmlir
