// From a description of a problem to a module with its kernel.
// Nothing here prints or uses global state, so many threads may generate at once.
//
//   Result<Problem> problem = parseProblem("-operation gemm -arch gfx942 -t f16 -m 8 -n 8 -k 8");
//   Result<OwningOpRef<ModuleOp>> module = generateProblem(context, *problem);
//
// Each field is the rocmlir-gen flag of the same meaning; docs/commands.md describes them.

#pragma once

#include "rocmlir/Support/Flags.h"

#include "mlir/IR/BuiltinOps.h"

#include <array>
#include <map>

namespace rocmlir {

/// The flags of one axis of a convolution. The sides' padding is -1 unless it is given.
struct WindowFlags {
  int64_t input = 0, window = 0, output = 0, stride = 1, dilation = 1;
  int64_t padding = 0, low = -1, high = -1;
};

struct Problem {
  /// "gemm", "attention", "gemm_gemm", "conv" or "conv_bwd_data". If empty, the sizes that are
  /// given decide.
  std::string operation;
  /// If empty, "rock_" and the operation.
  std::string kernelName;

  std::string arch;
  int64_t numCU = 0;
  int64_t numChiplets = 0;
  /// "infer", "on" or "off", by the name of the feature.
  std::map<std::string, std::string> features;
  std::string f8Family = "arch";
  std::string perfConfig;
  int64_t scheduleVersion = 1;
  bool disableSplitKForTuning = false;
  std::string storeMethod = "set";
  bool presetSizes = false;

  /// The type of both inputs, or "A_B". The three that follow override it.
  std::string type;
  std::string aType, bType, outType;
  int64_t g = 1;

  int64_t m = 0, n = 0, k = 0, gemmO = 0;
  bool transA = false, transB = false, transC = false, transO = false;
  bool scaledGemm = false;
  int64_t quantBlockSize = 32;
  std::string scaleAType = "f8E8M0FNU", scaleBType = "f8E8M0FNU";
  bool transScaleA = false, transScaleB = false;
  /// "none", "tensor", "row" or "block": f32 scales of A and B.
  std::string scales = "none";
  /// Above 0, B holds 4-bit integers, with a scale and a zero point for each group along K.
  int64_t int4GroupSize = 0;
  /// Above 0, B holds that many matrices, and each batch picks one at run time.
  int64_t experts = 0;

  int64_t seqLenQ = 0, seqLenK = 0, headDimQK = 0, headDimV = 0;
  int64_t numHeadsQ = 1, numHeadsKV = 1;
  bool transQ = false, transK = false, transV = false;
  bool withAttnScale = false, withAttnBias = false;
  std::optional<double> attnScale;
  bool causal = false;
  std::vector<int64_t> currentSeqLen, prefixOffset;
  int64_t slidingWindowSize = 0;
  bool returnLse = false;
  int64_t splitKV = 1;
  std::string softmaxType = "f32";
  /// V is the first headDimV values of each key.
  bool sharedKV = false;
  /// Above 0, K and V are pools of pages of that many keys, reached through a block table.
  int64_t pageSize = 0;
  /// Above 0, K and V hold that many keys, of which an index list picks seqLenK. In a GEMM, A holds
  /// that many rows, of which it picks m.
  int64_t gatherFrom = 0;

  /// Fused steps such as "bias", "relu" or "mul:0.5": on the three inputs, on the first of two
  /// products, and on the result.
  std::vector<std::string> prologueA, prologueB, prologueC, scores, epilogue;
  /// "sum:AXIS" or "max:AXIS", after the epilogue.
  std::string reduce;

  /// B holds f4E2M1FN, with an f8E8M0FNU scale for each quantBlockSize along K.
  bool mxfp4 = false;
  /// The rows of A are sorted by expert, and a run-time count says how many each has.
  bool grouped = false;
  /// The counts that a test should use. If empty, the rows are dealt out at random.
  std::vector<int64_t> groupSizes;
  bool sinks = false;
  /// Above 0, a query sees at most that many keys.
  int64_t causalWindow = 0;
  /// All batches gather from one set of keys.
  bool sharedPool = false;
  /// If false, a GEMM with no epilogue gets one that forbids split K, as its tuning key then says.
  bool fusibleSplitK = true;
  /// If not empty, the narrow type in which A or Q, and the other inputs, lie in memory.
  std::string aStorage, bStorage;
  /// Those of "g", "m", "n", "k", "seq_len_q" and "seq_len_k" that are given at run time, where
  /// "n" is a convolution's batch. Their fields then say what is likely.
  std::vector<std::string> dynamic;
  /// Above 0, the parts that the product's sum is split into.
  int64_t parts = 0;

  /// Of a convolution, whose filter is A and whose groups are `g`. Channels count all groups.
  int64_t batchSize = 0, inChannels = 0, outChannels = 0;
  /// Height, width and depth.
  std::array<WindowFlags, 3> windows;
  std::string filterLayout = "gkcyx", inputLayout = "ngchw", outputLayout = "ngkhw";
  /// From 0, the only phase of conv_bwd_data to compute, unless `usesV4R1` is false.
  int64_t kernelId = -1;
  bool usesV4R1 = true;
  bool transBias = false;
};

/// Adds rocmlir-gen's problem flags, which write to `problem`.
void addProblemFlags(FlagSet &flags, Problem &problem);

/// Refuses those of the parsed flags that have no effect on `problem`.
Status checkProblemFlags(const FlagSet &flags, const Problem &problem);
/// Refuses those that only describe a kernel to build, for when the kernel comes from a file.
Status checkProblemFlagsForFile(const FlagSet &flags);

/// Replaces a convolution's key, `convfp16 -F 1 -n 8 ...`, by flags. Other words stay as they are.
Result<std::vector<std::string>> translateConvolutionKey(llvm::ArrayRef<std::string> words);

/// Reads those flags, or the problem part of a tuning key, on top of `defaults`.
Result<Problem> parseProblem(llvm::ArrayRef<std::string> words, Problem defaults = {});
Result<Problem> parseProblem(llvm::StringRef line, Problem defaults = {});

/// Fills in what was left to defaults, spells each type as MLIR does, and checks every limit.
Result<Problem> resolveProblem(Problem problem);

/// Resolves `problem` and builds its kernel, whose arguments are flat memrefs. Loads the dialects
/// that it needs. The perf_config is recorded unread.
Result<mlir::OwningOpRef<mlir::ModuleOp>> generateProblem(mlir::MLIRContext &context,
                                                          const Problem &problem);

} // namespace rocmlir
