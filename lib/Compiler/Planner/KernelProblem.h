// All that planning needs to know about a kernel, read off its normalised form.

#pragma once

#include "RaggedAxis.h"
#include "SizedAxes.h"
#include "WholeSums.h"
#include "rocmlir/Core/PerfConfig.h"
#include "rocmlir/Core/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rocmlir {

/// On a rock.gridwise_gemm: batch b sums only share b % this of the steps along k.
inline constexpr llvm::StringLiteral depthSharesAttrName = "rock.depth_shares";

/// How a matrix of rows (axis 0) by summed elements (axis 1) lies in global memory.
struct MatrixTraits {
  std::string type;
  int bits = 32;
  int contiguousAxis = 1;
  /// The aligned run along that axis, up to 16 bytes.
  int64_t vector = 1;
  /// What keeps the run shorter than that: gaps between elements, an edge, or where runs start.
  enum class RunLimit { None, Stride, Edge, Alignment } runLimit = RunLimit::None;
  /// In bytes, up to those of a cache line: what the starts of all its lines are multiples of.
  int64_t lineAlignment = 0;
  /// It can be copied as it is: no op is fused into it, and its tiles are compact.
  bool isPlain = false;
  /// And its tiles are boxes, which the chip's CopyAtom can copy.
  bool isBox = false;
  /// It lies in an argument that is marked rock.constant.
  bool isConstant = false;
  /// Of an element in memory, which fused ops may widen.
  int storedBits = 32;
  std::string storedType;
  /// Each row of a matrix instruction has the same values, as with a scale for a whole block.
  bool repeatsRows = false;
  /// Lanes can trade what they have loaded of it: it has no gather, and no element above a dword.
  bool canBeTraded = false;
  /// Smaller tensors, such as scales, of which each row has a cache line of its own.
  int64_t sideLines = 0;
  /// The matrix unit would read its subnormals as 0, and they must count.
  bool mayFlush = false;
};

struct KernelProblem {
  Recipe recipe;
  const Chip *chip;
  int64_t computeUnits, chiplets;
  bool allowsDirectCopies = false;
  const LoopSchedule *forcedSchedule = nullptr;

  /// (batch x m x k) * (k x n), in attention then * (n x o). Rows: m rows of n elements.
  int64_t batch = 1, m = 1, n = 1, k = 1, o = 1;
  /// With run-time sizes those are the likely ones, and `batch` counts the outer digits of all
  /// axes.
  mlir::rock::Sizes sizes;
  /// Set only with run-time sizes.
  SizedAxes axes;
  /// Above 0, a grouped GEMM of that many groups and rows. `batch` and `m` are then what to plan
  /// for: the groups that are likely to have rows, and how many the fuller ones have.
  int64_t groups = 0, groupedRows = 0;
  MatrixTraits a, b, values, output;
  /// If a and b are rock.scaled: the summed elements that share a scale, and the scales.
  int64_t scaleBlock = 0;
  MatrixTraits scalesOfA, scalesOfB;
  /// 2 if each element of a and b is a byte that holds two floats. A perf_config counts the floats.
  int64_t packing = 1;
  /// The matrix instructions for the first and the second product.
  struct AtomChoice {
    const MmaAtom *atom;
    int64_t m, n, k, issuerWaves;
  };
  llvm::SmallVector<AtomChoice> firstAtoms, secondAtoms;
  /// Tiles that the fused ops of the scores read, and instructions that they take for an element.
  int64_t scoreReads = 0, scoreOps = 0;
  /// What those that differ for each query, such as a bias, hold for one score.
  int64_t scoreBits = 0;
  /// With run-time sizes: the shortest run along the keys that one of them is read in, or 0.
  int64_t scoreVector = 0;
  /// What a copier could bring of the inputs of those ops, or in a GEMM of the epilogue's.
  struct FusedInput {
    int bits;
    /// Otherwise all rows have the same line.
    bool isMatrix;
  };
  llvm::SmallVector<FusedInput> fusedInputs;

  /// GEMM: see depthSharesAttrName. `k` is that of one share.
  int64_t depthShares = 1;
  /// GEMM: m, n and k, where their last runs may be moved back.
  RaggedAxis rows, columns, depth;
  /// GEMM: where an edge that comes at run time cuts the operands' runs, only the last steps along
  /// k heed it, in a loop of their own. These are the operands as the steps before them see them.
  struct Bulk {
    MatrixTraits a, b;
    /// Above 1, runs of this length along the rows may reach beyond the last. That is memory of
    /// the next few k, and goes to sums that are not stored.
    int64_t rowRunOfA = 1, rowRunOfB = 1;
  };
  std::optional<Bulk> bulk;
  /// GEMM: ops on the product's result read a matrix as large as it, such as a residual.
  bool epilogueReadsMatrix = false;
  /// About how many instructions those ops take for an element.
  int64_t epilogueOps = 0;
  /// The reductions of inputs that they need, and whether waves have to combine their own results.
  int64_t rowReductions = 0;
  bool reducesResult = false;
  /// GEMM: above 0, a tile must hold whole runs of this many columns; see ColumnRuns.h.
  int64_t columnRun = 0;

  /// Query heads that share their keys and are laid side by side along m.
  int64_t foldedHeads = 1;
  int64_t splits = 1;
  bool isCausal = false, hasSoftmax = false;
  /// Each value is the start of its key, in the same place in memory.
  bool valuesStartKeys = false;
  /// Above 0, a query sees at most that many keys.
  int64_t causalWindow = 0;
  /// Attention: the results, and the keys, are those of packed sequences.
  bool packsQueries = false, packsKeys = false;
  bool reducesRows = false;
  /// Rows: all of them read the same table, which has several numbers for each column.
  bool sharesTable = false;
  /// Rows: what they all read for one column, as of a norm's gain and bias.
  int64_t columnBits = 0;

  /// If any, workgroups do not share out tiles but the sums that follow the product.
  std::vector<WholeSums> wholeSums;

  bool maySuggestSplitK = false;
  /// Parts would be rounded to 16 bits, or could overflow, so a split in the config is not made.
  bool ignoresSplitK = false;
  /// Why split-K would change the result; empty if it would not.
  std::string splitKObstacle;
  /// Whether it is the fused ops that stand in the way, and not the problem's own types.
  bool fusionsForbidSplitK = false;

  /// Plans for these values of the run-time sizes from now on.
  void expect(llvm::ArrayRef<int64_t> values);
  /// Whether one workgroup takes all the columns of its rows, so that it reduces them only once.
  bool walksRows() const { return reducesRows && !sizes.empty(); }
  /// The longest that a kernel without a product reduces, as its types show it.
  int64_t longestReduction = 1;
};

mlir::FailureOr<KernelProblem> describeProblem(mlir::func::FuncOp kernel);

} // namespace rocmlir
