#include "OpenSizes.h"

#include "ConvolutionFlags.h"

#include "rocmlir/Frontend/RunTimeSizes.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace rocmlir;

using Field = int64_t Problem::*;

static Field findField(const Problem &p, StringRef name) {
  bool isAttention = p.operation == "attention";
  if (name == "k" && p.operation == "gemm")
    return &Problem::k;
  return name == "g" ? &Problem::g
         : name == (isAttention ? "seq_len_q" : "m")
             ? (isAttention ? &Problem::seqLenQ : &Problem::m)
         : name == (isAttention ? "seq_len_k" : "n")
             ? (isAttention ? &Problem::seqLenK : &Problem::n)
             : nullptr;
}

static constexpr int64_t scaleTile = 128;

/// The gated activations that cut this axis of the result: true for halves, false for pairs.
static SmallVector<bool> listGates(const Problem &p, Field field) {
  Field rows = p.operation == "attention" ? &Problem::seqLenQ : &Problem::m;
  Field columns = p.operation == "gemm" ? &Problem::n : nullptr;
  SmallVector<bool> gates;
  for (StringRef step : p.epilogue) {
    if (step == "transpose")
      std::swap(rows, columns);
    if (columns == field && (step.ends_with(":halves") || step.ends_with(":pairs")))
      gates.push_back(step.ends_with(":halves"));
  }
  return gates;
}

static bool isNibble(StringRef storage, StringRef type) {
  StringRef stored = storage.empty() ? type : storage;
  return stored == "i4" || stored.starts_with("f4");
}

static bool hasBlocksAlongK(const Problem &p) {
  return p.scaledGemm || p.scales == "block" || p.int4GroupSize || p.mxfp4 ||
         isNibble(p.aStorage, p.aType) || isNibble(p.bStorage, p.bType);
}

/// What the size must be a multiple of, for the buffers to keep their form.
static int64_t findUnit(const Problem &p, Field field) {
  bool nibblesOfA = isNibble(p.aStorage, p.aType),
       nibblesOfB = isNibble(p.bStorage, p.bType) || p.int4GroupSize || p.mxfp4;
  bool isAttention = p.operation == "attention";
  bool hasOddRows = (p.k | p.gemmO | p.headDimQK | p.headDimV |
                     (p.int4GroupSize ? llvm::divideCeilSigned(p.k, p.int4GroupSize) : 0)) %
                    2;
  bool splitsBytes = field == (isAttention ? &Problem::seqLenQ : &Problem::m)
                         ? nibblesOfA && (hasOddRows || p.transA || p.transQ)
                         : field != &Problem::g && nibblesOfB &&
                               (hasOddRows || (isAttention ? !p.transK || p.transV
                                                           : !p.transB || (p.gemmO && p.transC)));
  int64_t unit = field == &Problem::seqLenK && p.pageSize      ? p.pageSize
                 : field == &Problem::n && p.scales == "block" ? scaleTile
                 : splitsBytes                                 ? 2
                                                               : 1;
  return unit << std::min<size_t>(listGates(p, field).size(), 8);
}

static Result<OpenProblem> openBatch(const Problem &likely) {
  OpenProblem open{likely};
  for (const std::string &name : likely.dynamic)
    if (name != "n")
      return fail("-dynamic: '", name, "' is not n, a convolution's batch");
  if (likely.dynamic.empty())
    return open;
  Convolution convolution = *describeConvolution(likely);
  convolution.batch = 1;
  SmallVector<int64_t> fixed;
  int64_t positions = 1, elements = 1;
  for (auto operand : {Convolution::Filter, Convolution::Input, Convolution::Output}) {
    Convolution::Shape shape = convolution.getShape(operand);
    llvm::append_range(fixed, shape);
    elements = std::max(elements, llvm::product_of(shape));
    positions =
        std::max(positions, llvm::product_of(ArrayRef(shape).drop_front(Convolution::FirstSpace)));
  }
  int64_t most = std::max(usualSizeLimit / positions, 2 * likely.batchSize);
  open.sizes.list.push_back({"n", 0, 1, 1, 1, likely.batchSize, most});
  if (!fitLimits(open.sizes, {{double(elements), {0}}}, rock::mostStandInElements / 16))
    return fail("-dynamic: the likely sizes are too large");
  open.sizes.choosePrimes(fixed);
  open.problem.batchSize = open.sizes.list.front().standIn();
  return open;
}

Result<OpenProblem> rocmlir::openSizes(const Problem &likely) {
  if (isConvolution(likely))
    return openBatch(likely);
  const Problem &p = likely;
  OpenProblem open{likely};
  SmallVector<Field> fields;
  for (const std::string &name : p.dynamic) {
    Field field = findField(p, name);
    if (!field)
      return fail("-dynamic: '", name, "' is not ",
                  p.operation == "attention" ? "g, seq_len_q or seq_len_k"
                  : p.operation == "gemm"    ? "g, m, n or k"
                                             : "g, m or n");
    if (field == &Problem::k && hasBlocksAlongK(p))
      return fail("-dynamic: k must be fixed with 4-bit numbers, or with scales for blocks of it");
    if (field == &Problem::g && p.grouped)
      return fail("-dynamic: a grouped GEMM has no batches; -m counts the rows of all experts");
    if (llvm::is_contained(fields, field))
      continue;
    fields.push_back(field);
    int64_t unit = findUnit(p, field), expected = llvm::alignTo(p.*field, unit);
    bool isRowsOnly = field == &Problem::m && !p.transA && !p.transC && !p.transO &&
                      !llvm::is_contained(p.epilogue, "transpose");
    constexpr int64_t mostBatches = 1 << 16;
    int64_t most = field == &Problem::g ? mostBatches
                   : isRowsOnly         ? usualSizeLimit
                                        : usualStrideLimit;
    open.sizes.list.push_back({name, 0, unit, unit, unit, expected,
                               std::min(std::max(most, 2 * expected), int64_t(1) << 30)});
  }

  auto productOf = [&](ArrayRef<Field> factors) {
    SizeProduct product;
    for (Field factor : factors) {
      const auto *found = llvm::find(fields, factor);
      product.coefficient *=
          double(found == fields.end() ? std::max<int64_t>(p.*factor, 1)
                                       : open.sizes.list[found - fields.begin()].unit);
      if (found != fields.end())
        product.sizes.push_back(int(found - fields.begin()));
    }
    return product;
  };
  using P = Problem;
  SmallVector<SizeProduct> products;
  for (auto [a, b] : {std::pair(&P::m, &P::n),
                      {&P::m, &P::k},
                      {&P::n, &P::k},
                      {&P::m, &P::gemmO},
                      {&P::n, &P::gemmO},
                      {&P::seqLenQ, &P::seqLenK},
                      {&P::seqLenQ, &P::headDimQK},
                      {&P::seqLenQ, &P::headDimV},
                      {&P::seqLenK, &P::headDimQK},
                      {&P::seqLenK, &P::headDimV}})
    products.push_back(
        productOf({&P::g, &P::numHeadsQ, &P::splitKV, &P::parts, &P::experts, a, b}));
  if (!fitLimits(open.sizes, products, rock::mostStandInElements / 16))
    return fail("-dynamic: the likely sizes are too large");
  open.sizes.choosePrimes({p.g,
                           p.m,
                           p.n,
                           p.k,
                           p.gemmO,
                           p.seqLenQ,
                           p.seqLenK,
                           p.headDimQK,
                           p.headDimV,
                           p.numHeadsQ,
                           p.splitKV,
                           p.experts,
                           p.experts + 1,
                           p.gatherFrom,
                           p.gatherFrom + 1,
                           p.quantBlockSize,
                           p.int4GroupSize,
                           p.pageSize,
                           p.slidingWindowSize,
                           p.causalWindow,
                           llvm::divideCeilSigned(p.seqLenK, std::max<int64_t>(p.pageSize, 1))});

  for (auto [field, size] : llvm::zip_equal(fields, open.sizes.list)) {
    open.problem.*field = size.standIn();
    SmallVector<bool> gates = listGates(p, field);
    int64_t halves = 1, rest = size.standIn() >> gates.size();
    for (bool takesHalves : llvm::reverse(gates)) {
      (takesHalves ? halves : rest) *= 2;
      if (halves > 1)
        open.digits[halves * rest] = {halves, rest};
    }
    if (halves > 1 && field == &Problem::n && p.scales == "block")
      open.digits[halves * rest / scaleTile] = {halves, rest / scaleTile};
  }
  return open;
}
