// The flags that describe a problem.

#include "rocmlir/Frontend/Problem.h"

#include "ConvolutionFlags.h"
#include "NamedOps.h"
#include "Resolve.h"

#include "rocmlir/Support/Try.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace rocmlir;

static void addTargetFlags(FlagSet &flags, Problem &p) {
  flags.section("Target and tuning");
  flags.add("arch", p.arch, "TARGET", "Such as gfx942, gfx950:sramecc+:xnack- or sm_90");
  flags.add("num_cu", p.numCU, "Compute units");
  flags.add("num_chiplets", p.numChiplets, "Chiplets");
  for (StringRef name : {"mfma", "wmma", "dot", "atomic_add", "atomic_add_f16", "atomic_add_bf16",
                         "atomic_fmax_f32", "direct_to_lds_32b", "direct_to_lds_128b"})
    flags.addChoice(name, p.features[name.str()], "infer|on|off", "Edits the op's features");
  flags.addChoice("force-f8-types", p.f8Family, "arch|nanoo|fnuz|ocp",
                  "What fp8 and bf8 stand for");
  flags.add("perf_config", p.perfConfig, "CONFIG", "Replaces the default tuning");
  flags.add("schedule_version", p.scheduleVersion, "1 to 4, for a kernel with no perf_config");
  flags.add("parts", p.parts, "Splits the sum N ways, with a merge; 1 never splits");
  flags.add("reverse_grid", "", "Accepted for rocMLIR's scripts; the planner orders workgroups",
            [](StringRef) { return ok(); });
  flags.add("disable-split-k-for-tuning", p.disableSplitKForTuning, "The tuner may not split K");
  flags.add("fusible_split_k", p.fusibleSplitK, "False, as in tuning keys, fuses a relu");
}

static void addGemmFlags(FlagSet &flags, Problem &p) {
  flags.section("gemm and gemm_gemm");
  flags.add("m", p.m, "Rows of A");
  flags.add("k", p.k, "Columns of A and rows of B");
  flags.add("n", p.n, "Columns of B");
  flags.add("gemmO", p.gemmO, "Columns of C in (A * B) * C");
  flags.add("transA", p.transA, "A is stored K x M");
  flags.add("transB", p.transB, "B is stored N x K");
  flags.add("transC", p.transC, "C is stored transposed");
  flags.addChoice("store-method", p.storeMethod, "set|atomic_add", "How the result is stored");
  flags.section("gemm only");
  flags.add("scaledGemm", p.scaledGemm, "A and B have a scale for each block along K");
  flags.add("quantBlockSize", p.quantBlockSize, "The length of such a block (32)");
  flags.addChoice("scale_a_dtype", p.scaleAType, "f8E8M0FNU|f32", "The type of A's scales");
  flags.addChoice("scale_b_dtype", p.scaleBType, "f8E8M0FNU|f32", "The type of B's scales");
  flags.add("transScaleA", p.transScaleA, "A's scales are stored transposed");
  flags.add("transScaleB", p.transScaleB, "B's scales are stored transposed");
  flags.addChoice("scales", p.scales, "none|tensor|row|block",
                  "f32 scales: one each, by row and column, or by 1x128 and 128x128");
  flags.add("int4-group-size", p.int4GroupSize, "B is int4, with a scale and zero point a group");
  flags.add("mxfp4", p.mxfp4, "B is f4E2M1FN, with an f8E8M0FNU scale a block, and A has none");
  flags.add("experts", p.experts, "B holds N matrices; each batch picks one at run time");
  flags.add("grouped", p.grouped, "With -experts: rows are sorted by expert, with run-time counts");
  flags.add("group-sizes", p.groupSizes, "Those counts, for tests; implies -grouped and -experts");
}

static void addAttentionFlags(FlagSet &flags, Problem &p) {
  flags.section("attention");
  flags.add("seq_len_q", p.seqLenQ, "Queries");
  flags.add("seq_len_k", p.seqLenK, "Keys");
  flags.add("head_dim_qk", p.headDimQK, "The head size of Q and K");
  flags.add("head_dim_v", p.headDimV, "The head size of V");
  auto addBoth = [&](StringRef name, StringRef help, int64_t &first, int64_t &second) {
    flags.add(name, "N", help, [&](StringRef value) -> Status {
      if (value.getAsInteger(10, first))
        return fail("'", value.str(), "' is not a whole number");
      second = first;
      return ok();
    });
  };
  addBoth("seq_len", "Both lengths", p.seqLenQ, p.seqLenK);
  addBoth("head_dim", "Both head sizes", p.headDimQK, p.headDimV);
  flags.add("num_heads_q", p.numHeadsQ, "Query heads (1)");
  flags.add("num_heads_kv", p.numHeadsKV, "Key and value heads (1); divides the query heads");
  flags.add("transQ", p.transQ, "Q is stored D x Sq");
  flags.add("transK", p.transK, "K is stored Sk x D, as most frameworks do");
  flags.add("transV", p.transV, "V is stored Dv x Sk");
  flags.add("transO", p.transO, "The result is stored transposed; also for gemm and gemm_gemm");
  flags.add("attn-scale", p.attnScale, "Multiplies the scores by a constant");
  flags.add("with-attn-scale", p.withAttnScale, "Multiplies the scores by a tensor of their size");
  flags.add("with-attn-bias", p.withAttnBias, "Then adds a tensor of their size");
  flags.add("transBias", p.transBias, "That tensor is stored Sk x Sq");
  flags.add("causal", p.causal, "Query i sees keys up to i");
  flags.add("causal-window", p.causalWindow, "Query i sees only the N keys up to its last");
  flags.add("prefix_offset", p.prefixOffset, "For each batch: query i sees keys up to i + N");
  flags.add("current_seq_len last_valid_kv_index", p.currentSeqLen,
            "For each batch: the last valid key");
  flags.add("sliding_window_size sliding_window_look_back", p.slidingWindowSize,
            "Only N keys before that one count");
  flags.add("sinks", p.sinks,
            "An f32 score for each query head joins the softmax, without a value");
  flags.add("return_lse", p.returnLse, "Adds the log-sum-exp output");
  flags.add("split_kv", p.splitKV, "Splits the keys N ways; the caller merges the results");
  flags.add("softmax_dtype", p.softmaxType, "TYPE", "The type of the softmax (f32)");
  flags.add("shared-kv", p.sharedKV, "V is the start of each key, as in MLA decoding");
  flags.add("page-size", p.pageSize, "K and V are pages of N keys, with a block table");
  flags.add("gather-from", p.gatherFrom,
            "K and V hold N keys, or a gemm's A N rows; a list picks some");
  flags.add("shared-pool", p.sharedPool, "All batches gather from the same keys");
}

void rocmlir::addProblemFlags(FlagSet &flags, Problem &p) {
  flags.section("Problem");
  flags.add("operation", p.operation, "conv|conv_bwd_data|gemm|attention|gemm_gemm",
            "What to build");
  flags.add("t dtype", p.type, "TYPE", "f32, f16, bf16, i8, fp8, bf8, f4E2M1FN, ... or A_B");
  flags.add("ta a_dtype tf fil_dtype", p.aType, "TYPE", "The type of A, Q or the filter");
  flags.add("tb b_dtype ti in_dtype", p.bType, "TYPE", "The type of the other inputs");
  flags.add("tc c_dtype to out_dtype out_datatype", p.outType, "TYPE", "The type of the result");
  flags.add("a_storage", p.aStorage, "TYPE", "A or Q lies in memory as i4, i8 or a narrow float");
  flags.add("b_storage", p.bStorage, "TYPE", "The same for the other inputs");
  flags.add("g groupsize", p.g, "Batches, or a convolution's groups (1)");
  flags.add("dynamic", p.dynamic,
            "Those of g, m, n, k, seq_len_q and seq_len_k that come at run time");
  flags.add("p", p.presetSizes, "Preset sizes");
  flags.add("kernel-name", p.kernelName, "NAME", "Instead of rock_gemm and the like");
  addTargetFlags(flags, p);
  addGemmFlags(flags, p);
  addAttentionFlags(flags, p);
  addConvolutionFlags(flags, p);

  flags.section("Fusions, whose steps are\n  " + listFusionSteps("\n  "));
  flags.add("prologue prologue-a", p.prologueA, "Steps on A or Q");
  flags.add("prologue-b", p.prologueB, "Steps on B or K");
  flags.add("prologue-c", p.prologueC, "Steps on V, or on C in (A * B) * C");
  flags.add("scores", p.scores, "Steps between the two products");
  flags.add("epilogue", p.epilogue, "Steps on the result");
  flags.add("reduce", p.reduce, "sum|max:AXIS",
            "Then reduces batches (0), rows (1) or columns (2)");
}

static bool namesFloat8Family(const Problem &p) {
  return any_of(ArrayRef<StringRef>{p.type, p.aType, p.bType, p.outType, p.aStorage, p.bStorage},
                [](StringRef type) { return type.contains("fp8") || type.contains("bf8"); });
}

Status rocmlir::checkProblemFlags(const FlagSet &flags, const Problem &p) {
  std::string operation = chooseOperation(p), foreign = "does not apply to " + operation;
  bool isGemm = operation == "gemm", isAttention = operation == "attention";
  bool isChain = operation == "gemm_gemm", isBackward = operation == "conv_bwd_data";
  bool isConvolution = isBackward || operation == "conv";
  // The missing or unknown operation is the better message.
  if (!isGemm && !isAttention && !isChain && !isConvolution)
    return ok();
  return flags.check({
      {flags.namesIn("gemm and gemm_gemm"), isGemm || isChain, foreign},
      {flags.namesIn("conv"), isConvolution, foreign},
      {"kernel_id", isBackward || p.kernelId == 0, foreign},
      {flags.namesIn("gemm only"), isGemm, foreign},
      {"fusible_split_k", isGemm || isConvolution, foreign},
      {flags.namesIn("attention", "transO gather-from"), isAttention, foreign},
      {"gemmO", isChain, foreign},
      {"scores prologue-c", isAttention || isChain, foreign},
      {"transO", !isConvolution, foreign},
      {"transBias", p.withAttnBias, "needs -with-attn-bias"},
      {"gather-from", isGemm || isAttention, foreign},
      {"parts", !isChain, foreign},
      {"t", p.aType.empty() || p.bType.empty() || p.type == p.aType || p.type == p.bType,
       "is replaced by the types of both inputs"},
      {"force-f8-types", namesFloat8Family(p), "needs a type that is spelt fp8 or bf8"},
      {"schedule_version", p.perfConfig.empty(), "cannot go with -perf_config, which has its own"},
      {"fusible_split_k", p.epilogue.empty(), "cannot go with -epilogue, whose steps decide that"},
      {"quantBlockSize", p.scaledGemm || p.mxfp4, "needs -scaledGemm or -mxfp4"},
      {"scale_a_dtype scale_b_dtype", p.scaledGemm, "needs -scaledGemm"},
      {"transScaleA transScaleB", p.scaledGemm || p.scales == "block",
       "needs -scaledGemm or -scales block"},
      {"b_storage", !p.int4GroupSize && !p.mxfp4, "cannot go with -int4-group-size or -mxfp4"},
      {"transV", !p.sharedKV, "cannot go with -shared-kv, where V lies as the keys do"},
  });
}

Status rocmlir::checkProblemFlagsForFile(const FlagSet &flags) {
  for (StringRef section : {"Problem", "Target", "gemm", "attention", "conv", "Fusions"})
    ROCMLIR_TRY(flags.check({{flags.namesIn(section, "arch num_cu num_chiplets perf_config"), false,
                              "describes a kernel to build, so it cannot go with an input file"}}));
  return ok();
}

Result<Problem> rocmlir::parseProblem(ArrayRef<std::string> words, Problem defaults) {
  FlagSet flags;
  addProblemFlags(flags, defaults);
  Result<std::vector<std::string>> translated = translateConvolutionKey(words);
  ROCMLIR_TRY(translated);
  Result<std::vector<std::string>> others = flags.parse(*translated);
  if (!others)
    return others.failure();
  if (!others->empty())
    return fail("'", others->front(), "' is not a flag");
  ROCMLIR_TRY(checkProblemFlags(flags, defaults));
  return defaults;
}

Result<Problem> rocmlir::parseProblem(StringRef line, Problem defaults) {
  SmallVector<StringRef> words;
  SplitString(line, words);
  return parseProblem(std::vector<std::string>(words.begin(), words.end()), std::move(defaults));
}
