// Defaults and limits of a problem. One that passes builds without overflow.

#include "Resolve.h"

#include "ConvolutionFlags.h"
#include "NamedOps.h"

#include "rocmlir/Core/LoopSchedule.h"
#include "rocmlir/Core/Target.h"
#include "rocmlir/Support/Try.h"

using namespace llvm;
using namespace rocmlir;

namespace {

constexpr int64_t largestExtent = INT32_MAX;
constexpr double mostElements = 0x1p48;
/// Block tables and index lists are written out as sample values.
constexpr int64_t longestList = 1 << 22;

using Named = std::pair<const char *, int64_t>;

Status requireAtLeast(int64_t least, ArrayRef<Named> sizes) {
  for (auto [flag, size] : sizes)
    if (size < least || size > largestExtent)
      return fail("-", flag, " must be ", size == 0 ? "given, and " : "", "from ", least, " to ",
                  largestExtent);
  return ok();
}

/// `extents` are such that every buffer is the batch times two of them.
Status requireAddressable(double batch, SmallVector<int64_t> extents) {
  llvm::sort(extents, std::greater());
  if (batch > largestExtent || batch * extents[0] * extents[1] > mostElements)
    return fail("the problem is too large: the limits are 2^31 - 1 matrices in a batch and 2^48 "
                "elements in a tensor");
  return ok();
}

Status resolveOperation(Problem &p) {
  p.operation = chooseOperation(p);
  if (p.operation == "conv_bwd_weight")
    return fail("conv_bwd_weight is not supported: this compiler is for inference, and computes no "
                "gradient of a filter");
  if (p.operation == "conv_gemm")
    return fail("conv_gemm is not supported: a convolution and a GEMM need a kernel each");
  if (!is_contained({"gemm", "attention", "gemm_gemm", "conv", "conv_bwd_data"}, p.operation))
    return fail(p.operation.empty() ? "give -operation"
                                    : "-operation: '" + p.operation + "' is not",
                " conv, conv_bwd_data, gemm, attention or gemm_gemm");
  if (p.kernelName.empty() && !isConvolution(p))
    p.kernelName = "rock_" + p.operation;

  bool isPreset = std::exchange(p.presetSizes, false);
  if (isPreset && isConvolution(p)) {
    p.g = 1;
    p.batchSize = p.outChannels = 128;
    p.inChannels = 8;
    p.windows = {{{32, 3}, {32, 3}, {}}};
  } else if (isPreset) {
    p.g = p.numHeadsQ = p.numHeadsKV = 1;
    p.m = p.seqLenQ = p.seqLenK = 1024;
    p.k = p.gemmO = 769;
    p.n = 512;
    p.headDimQK = p.headDimV = 32;
  }
  return ok();
}

bool isNarrowFloat(StringRef type) { return type.starts_with("f8") || type.starts_with("f4"); }

Status resolveTypes(Problem &p, bool ocp) {
  bool isGemm = p.operation == "gemm" || isConvolution(p);
  if (p.type.empty() && p.aType.empty() && !isGemm)
    return fail("-t must be given for ", p.operation);
  auto [first, second] = StringRef(p.type).split('_');
  if (p.aType.empty())
    p.aType = first.empty() ? "f32" : first;
  if (p.bType.empty())
    p.bType = !second.empty() ? second.str() : first.empty() ? p.aType : first.str();

  // Backward, the output is the operand that is read.
  if (p.outType.empty() && p.operation == "conv_bwd_data")
    p.outType = first.empty() ? p.aType : first.str();

  const std::pair<const char *, std::string *> types[] = {{"A", &p.aType},
                                                          {"B", &p.bType},
                                                          {"the result", &p.outType},
                                                          {"the softmax", &p.softmaxType}};
  for (auto [what, type] : types) {
    if (type == &p.outType && type->empty())
      continue;
    Result<std::string> name = resolveTypeName(*type, ocp);
    if (!name)
      return fail("the flag for ", what, " ", name.message());
    *type = *name;
  }

  for (std::string *storage : {&p.aStorage, &p.bStorage}) {
    if (storage->empty() || *storage == "i4" || *storage == "i8")
      continue;
    Result<std::string> name = resolveTypeName(*storage, ocp);
    if (!name || !isNarrowFloat(*name))
      return fail("the storage type '", *storage, "' is not i4, i8 or a float of 4 or 8 bits");
    *storage = *name;
  }

  if (!p.outType.empty())
    return ok();
  if (isNarrowFloat(p.aType) && isNarrowFloat(p.bType))
    p.outType = isGemm ? "f32" : "f16";
  else if (p.aType != p.bType)
    return fail("inputs of ", p.aType, " and ", p.bType, " need an -out_dtype");
  else if (p.aType == "i8")
    p.outType = !isGemm ? "f16" : p.scales == "none" ? "i32" : "f32";
  else
    p.outType = p.aType;
  return ok();
}

Status checkGroups(const Problem &p) {
  if (p.experts < 1)
    return fail("-grouped needs -experts");
  if (p.experts > longestList)
    return fail("a list of counts may have at most ", longestList, " entries");
  if (p.g != 1)
    return fail("-grouped needs -g 1; -m counts the rows of all experts");
  if (!p.groupSizes.empty() && std::ssize(p.groupSizes) != p.experts)
    return fail("-group-sizes needs one value for each of the ", p.experts, " experts, but has ",
                p.groupSizes.size());
  for (int64_t size : p.groupSizes)
    if (!isInt<32>(size))
      return fail("-group-sizes: ", size, " does not fit an i32");
  return ok();
}

Status checkGemms(const Problem &p) {
  bool twoGemms = p.operation == "gemm_gemm";
  ROCMLIR_TRY(requireAtLeast(1, {{"m", p.m},
                                 {"k", p.k},
                                 {"n", p.n},
                                 {"gemmO", twoGemms ? p.gemmO : 1},
                                 {"quantBlockSize", p.quantBlockSize}}));
  ROCMLIR_TRY(requireAtLeast(0, {{"int4-group-size", p.int4GroupSize},
                                 {"experts", p.experts},
                                 {"gather-from", p.gatherFrom}}));
  if (p.scaledGemm + (p.scales != "none") + (p.int4GroupSize > 0) + p.mxfp4 > 1)
    return fail(p.mxfp4 ? "-mxfp4, " : "",
                "-scaledGemm, -scales and -int4-group-size exclude one another");
  if ((p.int4GroupSize || p.mxfp4) && !is_contained({"f32", "f16", "bf16"}, p.bType))
    return fail(p.mxfp4 ? "-mxfp4" : "-int4-group-size",
                " needs -t f32, f16 or bf16, the type that B is unpacked to");
  if (p.grouped)
    ROCMLIR_TRY(checkGroups(p));
  if (p.gatherFrom && p.g * p.m > longestList)
    return fail("an index list may have at most ", longestList, " entries");
  if (p.experts && p.g > longestList)
    return fail("-experts allows at most ", longestList, " batches");
  return requireAddressable(std::max(p.g, p.experts),
                            {std::max(p.m, p.gatherFrom), p.n, p.k, twoGemms ? p.gemmO : 1});
}

/// Also names the kernel, after its layouts.
Status resolveConvolution(Problem &p) {
  ROCMLIR_TRY(requireAtLeast(1, {{"batchsize", p.batchSize},
                                 {"in_channels", p.inChannels},
                                 {"out_channels", p.outChannels}}));
  Result<Convolution> convolution = describeConvolution(p);
  ROCMLIR_TRY(convolution);
  if (convolution->phase && (!p.epilogue.empty() || !p.reduce.empty()))
    return fail("-kernel_id writes a part of the result, so nothing can be fused after it");
  if (is_contained(p.prologueA, "transpose") || is_contained(p.prologueB, "transpose"))
    return fail("an operand of a convolution cannot be transposed; give it another layout");
  std::string name = "rock_" + p.operation;
  for (auto [operand, letters] : {std::pair(Convolution::Filter, "gkc012"),
                                  {Convolution::Input, "gnc012"},
                                  {Convolution::Output, "gnk012"}}) {
    double elements = 1;
    for (int64_t length : convolution->getShape(operand))
      elements *= double(length);
    if (elements > mostElements)
      return fail("the problem is too large: a tensor may have 2^48 elements");
    name += '_';
    for (int64_t axis : convolution->orders[operand])
      name += letters[axis];
  }
  if (p.kernelName.empty())
    p.kernelName = name;
  return ok();
}

Status checkPositions(const Problem &p, const char *flag, ArrayRef<int64_t> values, int64_t most) {
  if (!values.empty() && std::ssize(values) != p.g)
    return fail("-", flag, " needs one value for each of the ", p.g, " batches, but has ",
                values.size());
  for (int64_t value : values)
    if (value < 0 || value > most)
      return fail("-", flag, ": ", value, " is not from 0 to ", most);
  return ok();
}

Status checkAttention(const Problem &p) {
  ROCMLIR_TRY(requireAtLeast(1, {{"seq_len_q", p.seqLenQ},
                                 {"seq_len_k", p.seqLenK},
                                 {"head_dim_qk", p.headDimQK},
                                 {"head_dim_v", p.headDimV},
                                 {"num_heads_q", p.numHeadsQ},
                                 {"num_heads_kv", p.numHeadsKV},
                                 {"split_kv", p.splitKV}}));
  ROCMLIR_TRY(requireAtLeast(0, {{"sliding_window_size", p.slidingWindowSize},
                                 {"causal-window", p.causalWindow},
                                 {"page-size", p.pageSize},
                                 {"gather-from", p.gatherFrom}}));
  ROCMLIR_TRY(checkPositions(p, "current_seq_len", p.currentSeqLen, p.seqLenK - 1));
  ROCMLIR_TRY(checkPositions(p, "prefix_offset", p.prefixOffset, largestExtent));
  if (p.numHeadsQ % p.numHeadsKV != 0)
    return fail("-num_heads_kv (", p.numHeadsKV, ") must divide -num_heads_q (", p.numHeadsQ, ")");
  if (p.slidingWindowSize && p.currentSeqLen.empty())
    return fail("-sliding_window_size needs -current_seq_len");
  if (p.splitKV > 1 && !p.returnLse)
    return fail("-split_kv above 1 needs -return_lse");
  if (p.sharedKV && p.headDimV > p.headDimQK)
    return fail("-shared-kv needs -head_dim_v to be at most -head_dim_qk");
  if (p.sharedPool && !p.gatherFrom)
    return fail("-shared-pool needs -gather-from");
  if (p.pageSize && p.gatherFrom)
    return fail("-page-size and -gather-from exclude one another");
  if ((p.pageSize || p.gatherFrom) &&
      p.g * divideCeilSigned(p.seqLenK, std::max<int64_t>(p.pageSize, 1)) > longestList)
    return fail("a block table or index list may have at most ", longestList, " entries");
  int64_t storedKeys = std::max(p.seqLenK + p.pageSize, p.gatherFrom);
  return requireAddressable(double(p.g) * p.numHeadsQ * p.splitKV,
                            {p.seqLenQ, storedKeys, p.headDimQK, p.headDimV});
}

} // namespace

std::string rocmlir::chooseOperation(const Problem &p) {
  if (!p.operation.empty())
    return p.operation;
  return p.seqLenQ                      ? "attention"
         : p.gemmO                      ? "gemm_gemm"
         : p.m                          ? "gemm"
         : p.batchSize || p.presetSizes ? "conv"
                                        : "";
}

Result<Problem> rocmlir::resolveProblem(Problem p) {
  ROCMLIR_TRY(resolveOperation(p));
  if (p.arch.empty())
    return fail("-arch must be given, such as -arch gfx942");
  Result<Target> target = parseTarget(p.arch);
  ROCMLIR_TRY(target);
  ROCMLIR_TRY(
      resolveTypes(p, p.f8Family == "arch" ? target->chip->hasOcpFloat8 : p.f8Family == "ocp"));
  ROCMLIR_TRY(requireAtLeast(1, {{"g", p.g}}));
  ROCMLIR_TRY(requireAtLeast(
      0, {{"num_cu", p.numCU}, {"num_chiplets", p.numChiplets}, {"parts", p.parts}}));
  if (const LoopSchedule *schedule = findSchedule(p.scheduleVersion); !schedule || schedule->isOurs)
    return fail("-schedule_version must be 1, 2, 3 or 4");
  p.grouped |= !p.groupSizes.empty();
  if (!p.experts)
    p.experts = std::ssize(p.groupSizes);
  bool takesEpilogue = p.operation == "gemm" || (isConvolution(p) && p.kernelId < 0);
  if (!p.fusibleSplitK && takesEpilogue && p.epilogue.empty() && !isNarrowFloat(p.outType))
    p.epilogue = {"relu"};
  p.transC |= p.transO && p.operation == "gemm";
  p.causal |= !p.prefixOffset.empty() || p.causalWindow;
  ROCMLIR_TRY(p.operation == "attention" ? checkAttention(p)
              : isConvolution(p)         ? resolveConvolution(p)
                                         : checkGemms(p));
  return p;
}
