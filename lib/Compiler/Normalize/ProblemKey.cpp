// The problem part of a tuning key, in rocmlir-gen's flags. It starts with rocMLIR's spelling, and
// goes on with whatever makes the kernel one of another kind than the plain product.

#include "OperandSources.h"
#include "Raiser.h"

#include "lib/Compiler/Common/KernelInfo.h"
#include "mlir/Rock/Convolutions.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rocmlir;

static constexpr int64_t usualBlock = 32;

static std::string spellElement(Value operand) {
  std::string name = spell(getElementTypeOrSelf(operand));
  return name.starts_with("f8E4") ? "fp8" : name.starts_with("f8E5") ? "bf8" : name;
}

/// The length of the blocks along K, where `values` numbers have `scales` scales. Several lengths
/// may give that count, and then the most usual is taken.
static int64_t findBlock(int64_t k, int64_t values, int64_t scales) {
  int64_t count = std::clamp<int64_t>(std::llround(double(scales) / double(values) * k), 1, k);
  int64_t least = llvm::divideCeilSigned(k, count);
  for (int64_t block : {usualBlock, int64_t(llvm::PowerOf2Ceil(least))})
    if (llvm::divideCeilSigned(k, block) == count)
      return block;
  return least;
}

static std::string spellBlock(int64_t block) {
  return block == usualBlock ? "" : " -quantBlockSize " + std::to_string(block);
}

static std::string spellStorage(StringRef flag, const OperandSources &sources) {
  return sources.narrowType ? (" -" + flag + " " + spell(sources.narrowType)).str() : "";
}

/// Empty unless B holds 4-bit weights that are widened.
static std::string spellPackedWeights(rock::GemmOp op, const OperandSources &b) {
  if (!b.narrowType || b.narrowType.getIntOrFloatBitWidth() != 4 || op.getScaleA() ||
      !isa<Float32Type, Float16Type, BFloat16Type>(getElementTypeOrSelf(op.getB())))
    return "";
  int64_t block = findBlock(op.getSizes().k, b.elements, b.scales);
  return b.narrowType.isInteger() ? " -int4-group-size " + std::to_string(block)
                                  : " -mxfp4 true" + spellBlock(block);
}

static std::string spellOperandScales(rock::GemmOp op, const OperandSources &a,
                                      const OperandSources &b) {
  constexpr int64_t tile = 128;
  auto [g, m, n, k] = op.getSizes();
  std::string transposes = llvm::formatv(" -transScaleA {} -transScaleB {}",
                                         op.getAScaleTransposed(), op.getBScaleTransposed());
  int64_t ofA = traceOperand(op.getScaleA()).elements, ofB = traceOperand(op.getScaleB()).elements;
  int64_t tilesK = llvm::divideCeilSigned(k, tile);
  if (getElementTypeOrSelf(op.getScaleA()).isF32() &&
      getElementTypeOrSelf(op.getScaleB()).isF32() && ofA == a.elements / k * tilesK &&
      ofB == b.elements / k / n * tilesK * llvm::divideCeilSigned(n, tile))
    return " -scales block" + transposes;
  // Scales that are stored in full do not show their blocks.
  return llvm::formatv(" -scaledGemm -scale_a_dtype {} -scale_b_dtype {}{}{}",
                       spellElement(op.getScaleA()), spellElement(op.getScaleB()), transposes,
                       ofA == a.elements ? "" : spellBlock(findBlock(k, a.elements, ofA)));
}

static int64_t countChoices(rock::GatherOp gather) {
  return shapeOf(gather.getSource())[gather.getAxisIndex()];
}

static std::string spellGemm(rock::GemmOp op) {
  std::string aType = spellElement(op.getA()), bType = spellElement(op.getB());
  OperandSources a = traceOperand(op.getA()), b = traceOperand(op.getB());
  auto [g, m, n, k] = op.getSizes();
  std::string text = llvm::formatv(
      "-t {} -out_datatype {} -transA {} -transB {}{} -g {} -m {} -n {} -k {}",
      aType != bType || aType == "fp8" || aType == "bf8" ? aType + "_" + bType : aType,
      spellElement(op.getC()), op.getATransposed(), op.getBTransposed(),
      op.getScaleA() ? spellOperandScales(op, a, b) : "", g, m, n, k);
  if (op.getGroupSizes())
    text += llvm::formatv(" -experts {} -grouped true",
                          rock::getMatrixShape(op.getB(), op.getBTransposed()).batch);
  else if (b.gather)
    text += " -experts " + std::to_string(countChoices(b.gather));
  if (a.gather)
    text += " -gather-from " + std::to_string(countChoices(a.gather));
  text += spellStorage("a_storage", a);
  if (std::string packed = spellPackedWeights(op, b); !packed.empty())
    return text + packed;
  return text + spellStorage("b_storage", b);
}

/// Pages, or a list of keys.
static std::string spellCache(rock::AttentionOp op, OperandSources keys) {
  if (!keys.gather)
    return "";
  int64_t keySize = op.getNumHeadsKV() * op.getSizes().k;
  int64_t keysPerIndex = ShapedType::getNumElements(shapeOf(keys.gather)) / keySize /
                         traceOperand(keys.gather.getIndices()).elements;
  if (keysPerIndex > 1 || keys.gather.getAxisIndex() == 0)
    return " -page-size " + std::to_string(std::max<int64_t>(keysPerIndex, 1));
  int64_t batch = op.getSizes().g / op.getNumHeadsQ(), choices = countChoices(keys.gather);
  // A row of padding may stand for entries that name no key.
  if (auto view = keys.gather.getSource().getDefiningOp<rock::TransformOp>();
      view && llvm::any_of(view.getTransform().getSteps(), [](rock::TransformAttr step) {
        return step.getKind() == rock::TransformKind::Pad;
      }))
    choices = std::max<int64_t>(choices - 1, 1);
  bool isShared = batch > 1 && keys.elements < 2 * choices * keySize;
  return " -gather-from " + std::to_string(choices) + (isShared ? " -shared-pool true" : "");
}

static std::string spellAttention(rock::AttentionOp op) {
  auto [heads, queries, keyCount, headQk, headV] = op.getSizes();
  std::string text = llvm::formatv(
      "-t {} -transQ {} -transK {} -transV {} -transO {} -causal {} -return_lse {} -split_kv {} "
      "-num_heads_q {} -num_heads_kv {} -g {} -seq_len_q {} -seq_len_k {} -head_dim_qk {} "
      "-head_dim_v {}",
      spellElement(op.getQueries()), op.getQTransposed(), op.getKTransposed(), op.getVTransposed(),
      op.getOTransposed(), op.getCausal(), bool(op.getLse()), op.getSplitKV(), op.getNumHeadsQ(),
      op.getNumHeadsKV(), heads / op.getNumHeadsQ(), queries, keyCount, headQk, headV);
  if (op.getSlidingWindowSize())
    text += " -sliding_window_size " + std::to_string(*op.getSlidingWindowSize());
  if (op.getCausalWindow())
    text += " -causal-window " + std::to_string(op.getCausalWindow());
  if (op.getSinks())
    text += " -sinks true";
  OperandSources keys = traceOperand(op.getKeys());
  return text + spellCache(op, keys) + spellStorage("a_storage", traceOperand(op.getQueries())) +
         spellStorage("b_storage", keys.narrowType ? keys : traceOperand(op.getValues()));
}

/// rocMLIR's key leaves out high padding, the third axis and the result's type. They follow it.
static std::string spellConvolution(Operation *op) {
  const Convolution convolution = *rock::readConvolution(op);
  Value filter = op->getOperand(Convolution::Filter), data = op->getOperand(convolution.getData());
  std::string dataType = spellElement(data), filterType = spellElement(filter),
              resultType = spellElement(op->getOperand(convolution.getResult()));
  bool isFloat8 = dataType == "fp8" || dataType == "bf8";
  bool isPlain = llvm::is_contained({"f32", "f16", "bf16", "i8"}, dataType);
  std::string kind = !isPlain             ? dataType + "_" + filterType
                     : dataType == "f32"  ? ""
                     : dataType == "f16"  ? "fp16"
                     : dataType == "bf16" ? "bfp16"
                                          : "int8";
  auto layouts = llvm::map_to_vector(convolution.orders, [](ArrayRef<int64_t> order) {
    std::string letters;
    for (int64_t axis : order)
      letters += "GNC012"[axis];
    return letters;
  });
  const WindowAxis &h = convolution.axes[0], &w = convolution.axes[1];
  std::string text = llvm::formatv(
      "conv{} -F {} -f {} -I {} -O {} -n {} -c {} -H {} -W {} -k {} -y {} -x {} -p {} -q {} -u {} "
      "-v {} -l {} -j {} -g {}",
      kind, convolution.isBackward ? 2 : 1, layouts[0], layouts[1], layouts[2], convolution.batch,
      convolution.groups * convolution.inChannels, h.input, w.input,
      convolution.groups * convolution.outChannels, h.window, w.window, h.low, w.low, h.stride,
      w.stride, h.dilation, w.dilation, convolution.groups);
  if (convolution.axes.size() > 2) {
    const WindowAxis &d = convolution.axes[2];
    text += llvm::formatv(" -in_d {} -fil_d {} -padding_d {} -conv_stride_d {} -dilation_d {}",
                          d.input, d.window, d.low, d.stride, d.dilation);
  }
  for (auto [letter, axis] : llvm::zip(StringRef("hwd"), convolution.axes))
    if (axis.high != axis.low)
      text += llvm::formatv(" -padding_{}_r {}", letter, axis.high);
  if (convolution.phase)
    text += " -kernel_id " + std::to_string(*convolution.phase);
  if (isPlain && filterType != dataType)
    text += " -fil_dtype " + filterType;
  if (resultType != (isFloat8 ? "f32" : dataType == "i8" ? "i32" : dataType))
    text += (convolution.isBackward ? " -in_dtype " : " -out_dtype ") + resultType;
  return text + spellStorage("a_storage", traceOperand(filter)) +
         spellStorage("b_storage", traceOperand(data));
}

std::string rocmlir::spellProblem(Operation *product) {
  if (rock::isConvolution(product))
    return spellConvolution(product);
  if (auto gemm = dyn_cast<rock::GemmOp>(product))
    return spellGemm(gemm);
  if (auto attention = dyn_cast<rock::AttentionOp>(product))
    return spellAttention(attention);
  auto op = cast<rock::GemmElementwiseGemmOp>(product);
  auto [g, m, n, k, o] = op.getSizes();
  OperandSources b = traceOperand(op.getB());
  return llvm::formatv(
      "-t {} -transA {} -transB {} -transC {} -transO {} -g {} -m {} -n {} -k {} -gemmO {}{}{}",
      spellElement(op.getA()), op.getATransposed(), op.getBTransposed(), op.getCTransposed(),
      op.getOTransposed(), g, m, n, k, o, spellStorage("a_storage", traceOperand(op.getA())),
      spellStorage("b_storage", b.narrowType ? b : traceOperand(op.getC())));
}
