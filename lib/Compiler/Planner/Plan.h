// What follows from a problem and a perf_config. Planning is arithmetic and builds no IR, so it
// can judge thousands of candidates, and whatever it accepts compiles.

#pragma once

#include "KernelProblem.h"
#include "StageTimes.h"

namespace rocmlir {

/// How one operand's tile of rows by k gets from global memory into LDS.
struct Staging {
  Point shape{};
  int bits = 0;
  /// The axis that is contiguous in LDS.
  int ldsAxis = 1;
  /// Elements that a thread copies straight into LDS at a time; 0 to go through registers.
  int64_t directVector = 0;
  CopyShape copy;
  /// A matrix instruction reads the tile itself, and dictates the swizzle.
  bool isReadByMma = false;
  /// Of an element in global memory.
  int storedBits = bits;
  /// No two waves need the same rows, so each loads its own and widens them just before their use.
  bool bypassesLds = false;
  /// Each of these shares of its rows has a buffer of its own.
  int64_t parts = 1;
  /// Rows of one step would be much less than a cache line, so `shape` covers this many steps. It
  /// then has a single buffer.
  int64_t stepsAtOnce = 1;
  /// Above 0, a copier brings it into a ring of this many buffers, wherever it proves to be a box.
  int64_t slots = 0;
  /// The workgroups of a cluster that need the same tile, and how far apart their numbers are.
  int64_t sharers = 1, sharerDistance = 1;

  int64_t bytes() const { return shape[0] * shape[1] * bits / 8; }
  int64_t ldsBytes() const { return bypassesLds ? 0 : bytes(); }
  SharedLayout sharedLayout() const;
};

struct ProductPlan {
  const MmaAtom *atom = nullptr;
  /// Of one slice of the k tile: the part that is read from LDS and multiplied at a time.
  MmaTiling tiling{};
  int64_t slices = 1;
  Staging a, b;
  /// A slice is multiplied in four parts, so that no operand needs a second set of registers.
  bool isQuartered = false;
  /// The LDS has room for one more buffer of a, whose copy then starts half an iteration sooner.
  bool hasSpareBuffer = false;
  /// Instead of that; see TwoPhases.h.
  bool hasTwoPhases = false;
  /// Of rock.scaled operands: one for each row and block. Empty if they do not pass through LDS.
  Staging scalesOfA, scalesOfB;
  /// Subnormals of a or of b need a product of their own; see MatrixTraits::mayFlush.
  bool guardsA = false, guardsB = false;

  ProductCut cut() const { return {int(slices), isQuartered, hasSpareBuffer}; }
  /// The tiling of one rock.tile_mma.
  MmaTiling part() const;
  /// Whether a, and not b, is the operand whose halves are taken one after the other.
  bool isTall() const;
  /// The layout of all parts' sums together.
  Layout sums() const;

  bool bypassesLds() const { return a.bypassesLds || b.bypassesLds; }
  bool isAsync() const { return atom->completion == MmaAtom::Completion::Asynchronous; }
  /// The registers in which an instruction with a `longestSum` makes a part of `sums` at a time.
  static int64_t countShortSums(int64_t sums);
  int64_t k() const { return tiling.k * slices; }
  int64_t ldsBytes() const {
    return a.ldsBytes() + b.ldsBytes() + scalesOfA.bytes() + scalesOfB.bytes();
  }
  /// The matrix instructions that one issuer needs for a slice, along m, n and k.
  std::array<int64_t, 3> steps() const;
};

/// The 32-bit registers of one lane that hold tiles during the main loop.
struct RegisterUse {
  /// The accumulators of the last product.
  int64_t sums = 0;
  /// What the first product multiplies: fragments from LDS, or attention's queries.
  int64_t operands = 0;
  /// Attention: scores, the weights made of them, and what their fused ops read.
  int64_t scores = 0;
  /// Tiles on their way from global memory to LDS.
  int64_t loads = 0;
  /// Addresses, masks and temporaries.
  int64_t spare = 0;

  /// This decides which perf_configs are refused, so no fit may change it.
  int64_t least() const { return sums + operands + scores + loads + spare; }
};

struct Plan {
  PerfConfig config;
  int64_t threads = 0, workgroups = 0;
  int64_t ldsBytes = 0;
  RegisterUse registers;
  /// How many waves must fit on a SIMD, and how many workgroups do fit on a compute unit.
  int64_t wavesPerSimd = 1, residentWorkgroups = 1;
  /// Workgroups along m, and along n or, in attention, the output's columns.
  int64_t tilesM = 1, tilesN = 1;
  /// Iterations of the main loop, at most.
  int64_t steps = 1;
  /// The tiles that a workgroup computes, which only whole sums make more than one.
  double visits = 1;
  /// In the order in which they run: one in a GEMM, two in attention, none in a kernel of rows.
  llvm::SmallVector<ProductPlan, 2> products;
  /// GEMM: for the last steps, if the problem has a `bulk`. Only its way into LDS differs.
  std::optional<ProductPlan> tail;
  /// GEMM: the product is computed transposed, because the output is contiguous along m.
  bool isSwapped = false;
  /// Results go through LDS on their way out, since the accumulator's runs are too short.
  bool stagesStores = false;
  /// With a copier: the LDS through which panels of the result leave as boxes, if any.
  int64_t sendBytes = 0;
  /// And the LDS for the rings of `fusedInputs`, and whether that has room for their matrices.
  int64_t inputBytes = 0;
  bool copiesMatrices = false;
  /// Or they need none, because they wait in registers during the product.
  bool holdsInputs = false;
  /// And the registers that a lane may have. Above `launchRegisters`, they come from the copier.
  int64_t registerBudget = 0, launchRegisters = 0;
  /// Above 0, only this many workgroups start, and they take the tiles of `workgroups` in turn.
  int64_t persistentWorkgroups = 0;
  /// GEMM: no registers are free for the epilogue to begin during the last products.
  bool delaysEpilogue = false;
  /// Attention: the head is too large for the queries to stay in registers.
  bool streamsQueries = false;
  /// Attention: where they stay in LDS instead, for an instruction that reads them there.
  std::optional<Staging> queriesInLds;
  /// Attention: the values are read from the keys' tile in LDS, and have none of their own.
  bool sharesKeys = false;

  /// Of the result of the last product.
  PerAxis tile() const {
    return {1, config.m, products.size() > 1 ? products.back().tiling.n : config.n};
  }
  bool hasCopier() const { return config.schedule->hasCopier; }
  /// The registers of a lane, beyond which it spills.
  int64_t countBudget(const Chip &chip) const {
    return hasCopier()
               ? registerBudget
               : std::min<int64_t>(chip.generalRegisters, chip.registersPerSimd / wavesPerSimd);
  }
  /// Whether the main loop runs some stages ahead of others.
  bool overlaps() const { return config.schedule->overlaps && !streamsQueries; }
};

/// The reason if the config does not apply.
Result<Plan> makePlan(const KernelProblem &problem, const PerfConfig &config);

/// The plan for a spelled perf_config. Says at the kernel why there is none.
mlir::FailureOr<Plan> planFor(mlir::func::FuncOp kernel, const KernelProblem &problem,
                              llvm::StringRef text);

/// The size of the grid. For a grouped GEMM it is the most that any sizes need, and so more than
/// the plan's own count of the workgroups that are likely to have rows.
int64_t countWorkgroups(const KernelProblem &problem, const Plan &plan);

/// The same with run-time sizes, as a formula with a symbol for each.
mlir::AffineMap spellGrid(const KernelProblem &problem, const Plan &plan,
                          mlir::MLIRContext *context);

/// The configs that are worth timing, by estimated cycles. `limit` bounds their number, and a
/// larger limit only adds to the list. The first never splits K.
std::vector<PerfConfig> rankConfigs(const KernelProblem &problem, size_t limit);

/// The default among the configs that need clearly fewer registers than `spilled`, if any does.
std::optional<PerfConfig> chooseLighterThan(const KernelProblem &problem, const Plan &spilled);

} // namespace rocmlir
