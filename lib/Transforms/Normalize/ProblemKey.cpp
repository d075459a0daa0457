#include "Raiser.h"

#include "rocmlir/Analysis/KernelInfo.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rocmlir;

static std::string spellElement(Value operand) {
  std::string name = spell(getElementTypeOrSelf(operand));
  return name.starts_with("f8E4") ? "fp8" : name.starts_with("f8E5") ? "bf8" : name;
}

static std::string spellGemm(rock::GemmOp op) {
  std::string a = spellElement(op.getA()), b = spellElement(op.getB()), scales;
  if (op.getScaleA())
    scales = llvm::formatv(
        " -scaledGemm -scale_a_dtype {} -scale_b_dtype {} -transScaleA {} -transScaleB {}",
        spellElement(op.getScaleA()), spellElement(op.getScaleB()), op.getAScaleTransposed(),
        op.getBScaleTransposed());
  auto [g, m, n, k] = op.getSizes();
  std::string groups;
  if (op.getGroupSizes())
    groups = llvm::formatv(" -experts {} -grouped true",
                           rock::getMatrixShape(op.getB(), op.getBTransposed()).batch);
  return llvm::formatv("-t {} -out_datatype {} -transA {} -transB {}{} -g {} -m {} -n {} -k {}{}",
                       a != b || a == "fp8" || a == "bf8" ? a + "_" + b : a,
                       spellElement(op.getC()), op.getATransposed(), op.getBTransposed(), scales, g,
                       m, n, k, groups);
}

static std::string spellAttention(rock::AttentionOp op) {
  auto [heads, queries, keys, headQk, headV] = op.getSizes();
  std::string text = llvm::formatv(
      "-t {} -transQ {} -transK {} -transV {} -transO {} -causal {} -return_lse {} -split_kv {} "
      "-num_heads_q {} -num_heads_kv {} -g {} -seq_len_q {} -seq_len_k {} -head_dim_qk {} "
      "-head_dim_v {}",
      spellElement(op.getQueries()), op.getQTransposed(), op.getKTransposed(), op.getVTransposed(),
      op.getOTransposed(), op.getCausal(), bool(op.getLse()), op.getSplitKV(), op.getNumHeadsQ(),
      op.getNumHeadsKV(), heads / op.getNumHeadsQ(), queries, keys, headQk, headV);
  if (op.getSlidingWindowSize())
    text += " -sliding_window_size " + std::to_string(*op.getSlidingWindowSize());
  if (op.getCausalWindow())
    text += " -causal-window " + std::to_string(op.getCausalWindow());
  return text;
}

std::string rocmlir::spellProblem(Operation *product) {
  if (auto gemm = dyn_cast<rock::GemmOp>(product))
    return spellGemm(gemm);
  if (auto attention = dyn_cast<rock::AttentionOp>(product))
    return spellAttention(attention);
  auto op = cast<rock::GemmElementwiseGemmOp>(product);
  auto [g, m, n, k, o] = op.getSizes();
  return llvm::formatv(
      "-t {} -transA {} -transB {} -transC {} -transO {} -g {} -m {} -n {} -k {} -gemmO {}",
      spellElement(op.getA()), op.getATransposed(), op.getBTransposed(), op.getCTransposed(),
      op.getOTransposed(), g, m, n, k, o);
}
