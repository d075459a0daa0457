#include "RandomCases.h"

#include "rocmlir/Reference/HardInputs.h"

#include <tuple>

using namespace rocmlir;

/// Favours what goes wrong: 1, multiples of a vector or tile, and their neighbours.
int64_t CaseDrawer::drawLength(int64_t largest) {
  int64_t kind = between(0, 99), unit = pick({4, 8, 16, 32, 64});
  if (kind < 12)
    return kind < 6 ? 1 : between(2, 7);
  if (kind < 40 || unit > largest)
    return between(1, largest);
  int64_t multiple = unit * between(1, largest / unit);
  return kind < 85 ? multiple : multiple + pick({-1, 1});
}

void CaseDrawer::add(const std::string &flag, const std::string &value) {
  flags += (flags.empty() ? "-" : " -") + flag + (value.empty() ? "" : " ") + value;
}

void CaseDrawer::maybeAdd(int percent, std::initializer_list<const char *> switches) {
  for (const char *flag : switches)
    if (chance(percent))
      add(flag);
}

std::string CaseDrawer::drawSteps(std::initializer_list<const char *> steps, int most) {
  std::string text = pick(steps);
  for (int64_t more = between(0, most - 1); more--;)
    text += std::string(",") + pick(steps);
  return text;
}

void CaseDrawer::drawPrologues(std::initializer_list<const char *> operands) {
  for (const char *operand : operands)
    if (chance(12))
      add(operand, drawSteps({"add:0.5", "mul:0.5", "neg", "relu", "sigmoid", "bias", "rowscale",
                              "gate", "residual"},
                             2));
}

void CaseDrawer::maybeReduce(int percent) {
  if (chance(percent))
    add("reduce", pick({"sum:0", "sum:1", "sum:2", "sum:1", "sum:2", "max:1", "max:2"}));
}

void CaseDrawer::drawEpilogue(const std::string &type) {
  if (type == "i8") {
    if (chance(40))
      add("epilogue", pick({"bias", "bias,relu", "residual,out,max:-9", "to:f32,scale,to:f16",
                            "to:f32,mul:0.0001,rowbias,tanh", "transpose"}));
    return;
  }
  if (chance(25))
    add("epilogue", drawSteps({"bias", "rowbias", "residual", "scale", "mul:0.25", "neg"}, 3));
  else if (chance(35))
    add("epilogue", drawSteps({"bias", "residual", "rowscale", "gate", "relu", "gelu", "tanh",
                               "silu", "square", "min:2", "out", "transpose", "softcap:4"},
                              4));
  maybeReduce(20);
}

void CaseDrawer::drawGemm() {
  std::string type = pick({"f16", "f16", "f16", "bf16", "bf16", "f32", "f32", "i8", "i8"});
  add("operation", "gemm");
  add("t", type);
  if (chance(30))
    add("g", between(2, 3));
  // One long side, for the product's own sum or a fused one, and short others to keep it cheap.
  std::string longSide = chance(15) ? pick({"m", "n", "k", "k"}) : "";
  // Rows that start anywhere, and enough steps along k for a steady loop before the ragged one.
  bool isRagged = longSide.empty() && chance(25);
  for (const char *side : {"m", "n", "k"}) {
    int64_t usual = *side == 'k' ? (chance(20) ? 512 : 160) : chance(15) ? 272 : 128;
    add(side, isRagged           ? between(4, *side == 'k' ? 900 : 140)
              : side == longSide ? 512 + drawLength(8192)
                                 : drawLength(longSide.empty() ? usual : 32));
  }
  maybeAdd(45, {"transA", "transB"});
  maybeAdd(20, {"transC"});
  if (type != "i8") {
    drawPrologues({"prologue-a", "prologue-b"});
    if (chance(20))
      add("tc", type = pick({"f32", "f32", "f16", "bf16"}));
  }
  if (chance(5) && (type == "f32" || type == "f16"))
    add("store-method", "atomic_add");
  else
    drawEpilogue(type);
}

void CaseDrawer::drawGroups(int64_t rows) {
  if (chance(25)) {
    add("experts", between(1, 140));
    return add("grouped");
  }
  int64_t groups = between(1, 6);
  std::string sizes;
  for (int64_t group = 0; group < groups; ++group) {
    int64_t size = chance(25) ? 0 : between(0, 2 * rows / groups + 1);
    sizes +=
        (group ? "," : "") + std::to_string(chance(5) ? pick({-1, INT32_MIN, INT32_MAX}) : size);
  }
  add("group-sizes", sizes);
}

/// A GEMM as language models have them: narrow weights, experts, and a gated activation.
void CaseDrawer::drawLinearLayer() {
  add("operation", "gemm");
  int64_t format = between(0, 99), rows = drawLength(112);
  if (format < 55) {
    add("t", pick({"f16", "bf16"}));
    if (format < 15)
      add("int4-group-size", pick({16, 32, 128}));
    else if (format < 30)
      add("mxfp4");
  } else {
    std::string type, scales;
    if (format < 85) {
      add("t", type = pick({"fp8", "fp8", "bf8", "fp8_bf8"}));
      add("scales", scales = pick({"none", "tensor", "row", "block", "block"}));
    } else {
      add("t", type = pick({"f4E2M1FN", "f4E2M1FN", "fp8_f4E2M1FN", "fp8"}));
      add("scaledGemm");
    }
    if (type != "f4E2M1FN")
      add("force-f8-types", pick({"fnuz", "ocp"}));
    if (scales.empty() || scales == "block")
      maybeAdd(40, {"transScaleA", "transScaleB"});
  }
  bool isGated = chance(50), isGrouped = chance(60);
  add("m", rows);
  add("n", isGated ? 2 * drawLength(80) : drawLength(144));
  // Scales come for up to 16 steps at once.
  add("k", drawLength(rows <= 64 && chance(30) ? 9000 : 288));
  maybeAdd(70, {"transB"});
  maybeAdd(12, {"transA", "transC"});
  if (isGrouped)
    drawGroups(rows);
  if (chance(20))
    add("gather-from", between(1, 2 * rows));
  if (chance(40))
    add("epilogue", isGrouped ? "expertbias" : "bias");
  if (isGated) {
    std::string activation = pick({"swiglu:", "clamped-swiglu:", "geglu:"});
    add("epilogue", activation + pick({"pairs", "halves"}));
  }
  if (chance(25))
    add("epilogue", drawSteps({"rowscale", "residual", "out", "transpose"}, 2));
  maybeReduce(8);
}

std::string CaseDrawer::drawLayout(std::string axes) {
  for (int64_t last = std::ssize(axes) - 1; last > 0; --last)
    std::swap(axes[last], axes[between(0, last)]);
  return axes;
}

void CaseDrawer::drawConvolution() {
  bool isBackward = chance(30), isDepthwise = chance(15), hasDepth = chance(15);
  std::string type = isBackward ? pick({"f16", "bf16", "f32"})
                                : pick({"f16", "f16", "f16", "bf16", "f32", "i8", "fp8"});
  int64_t groups = isDepthwise ? drawLength(40) : chance(25) ? between(2, 3) : 1;
  add("operation", isBackward ? "conv_bwd_data" : "conv");
  add("t", type);
  add("g", groups);
  add("batchsize", between(1, 3));
  int64_t widest = hasDepth || groups > 1 ? 24 : 72;
  add("in_channels", groups * (isDepthwise ? 1 : drawLength(widest)));
  add("out_channels", groups * (isDepthwise ? pick({1, 1, 2}) : drawLength(widest)));
  for (char letter : std::string(hasDepth ? "hwd" : "hw")) {
    std::string axis(1, letter);
    int64_t window = pick({1, 1, 2, 3, 3, 3, hasDepth ? 2 : 5}), dilation = pick({1, 1, 1, 2, 3});
    int64_t low = chance(60) ? between(0, window) : 0, high = chance(70) ? low : between(0, 2);
    int64_t least = std::max<int64_t>(dilation * (window - 1) + 1 - low - high, 1);
    add("in_" + axis, least + between(0, hasDepth ? 4 : 11));
    add("fil_" + axis, window);
    add("conv_stride_" + axis, pick({1, 1, 1, 2, 2, 3, 4}));
    add("dilation_" + axis, dilation);
    add("padding_" + axis + "_l", low);
    add("padding_" + axis + "_r", high);
  }
  std::string space = hasDepth ? "012" : "01";
  int64_t order = between(0, 99);
  for (auto [flag, outer, inner] :
       {std::tuple("fil_layout", "gk", "c"), {"in_layout", "n", "gc"}, {"out_layout", "n", "gk"}})
    if (order < 80)
      add(flag, order < 55 ? outer + space + inner : drawLayout(outer + space + inner));
  if (isBackward && chance(10))
    return add("kernel_id", 0);
  if (type != "i8" && type != "fp8")
    drawPrologues({"prologue-a", "prologue-b"});
  drawEpilogue(type);
  if (!isDepthwise && groups == 1 && chance(15))
    add("parts", pick({2, 3, 8}));
  if (!isBackward && flags.find(" -reduce") == flags.npos && chance(20))
    add("dynamic", "n");
}

void CaseDrawer::drawGemmGemm() {
  add("operation", "gemm_gemm");
  add("t", pick({"f16", "f16", "bf16", "f32"}));
  add("g", between(1, 2));
  for (const char *length : {"m", "n", "k", "gemmO"})
    add(length, drawLength(112));
  maybeAdd(30, {"transA", "transB", "transC", "transO"});
  drawPrologues({"prologue-a", "prologue-b", "prologue-c"});
  if (chance(60))
    add("scores", drawSteps({"bias", "relu", "sigmoid", "add:1", "gelu", "gate", "rowbias"}, 2));
  if (chance(30))
    add("epilogue", drawSteps({"bias", "residual", "relu", "mul:0.25", "out"}, 2));
  maybeReduce(8);
}

void CaseDrawer::drawMasks(int64_t batch, int64_t keys) {
  auto addPerBatch = [&](const char *flag) {
    std::string values;
    for (int64_t g = 0; g < batch; ++g)
      values += (g ? "," : "") + std::to_string(between(0, keys - 1));
    add(flag, values);
  };
  if (chance(12))
    addPerBatch("prefix_offset");
  else
    maybeAdd(35, {"causal"});
  if (chance(12))
    add("causal-window", between(1, keys));
  if (!chance(30))
    return;
  addPerBatch("current_seq_len");
  if (keys > 1 && chance(40))
    add("sliding_window_size", between(1, keys - 1));
}

void CaseDrawer::drawCache(bool mayShare) {
  if (chance(12)) {
    add("page-size", pick({1, 5, 16, 64}));
  } else if (chance(12)) {
    add("gather-from", between(1, 200));
    maybeAdd(40, {"shared-pool"});
  }
  if (mayShare && chance(15))
    add("shared-kv");
  else
    maybeAdd(20, {"transV"});
}

void CaseDrawer::drawAttention() {
  std::string type = pick({"f16", "f16", "f16", "bf16", "bf16", "f32", "i8"});
  bool isLong = chance(12);
  int64_t batch = between(1, 2);
  int64_t keys = isLong ? 512 + drawLength(3072) : drawLength(chance(25) ? 320 : 128);
  add("operation", "attention");
  add("t", type);
  add("g", batch);
  bool manyHeads = !isLong && chance(35);
  if (manyHeads) {
    int64_t sharedHeads = between(1, 2);
    add("num_heads_kv", sharedHeads);
    add("num_heads_q", sharedHeads * between(1, 4));
  }
  add("seq_len_q", chance(12) ? 1 : drawLength(isLong ? 16 : manyHeads ? 48 : 144));
  add("seq_len_k", keys);
  int64_t headSize = chance(45) ? pick({16, 32, 64, 64, 80, 96, 128}) : drawLength(100);
  add("head_dim_qk", headSize);
  int64_t valueSize = chance(60) ? headSize : drawLength(128);
  add("head_dim_v", valueSize);
  drawCache(valueSize <= headSize && type != "i8");
  maybeAdd(55, {"transK"});
  maybeAdd(20, {"transQ", "transO", "with-attn-scale", "with-attn-bias", "sinks"});
  if (chance(40))
    add("attn-scale", pick({"0.125", "0.25", "-0.5"}));
  if (type != "f32" && chance(15))
    add("softmax_dtype", type == "bf16" ? "bf16" : "f16");
  drawMasks(batch, keys);
  if (type != "i8")
    drawPrologues({"prologue-a", "prologue-b", "prologue-c"});
  if (chance(15))
    add("scores", drawSteps({"softcap:3", "bias", "rowbias", "relu", "neg", "add:2"}, 2));
  if (chance(15)) {
    add("return_lse");
    add("split_kv", between(2, 5));
    return;
  }
  maybeAdd(30, {"return_lse"});
  if (chance(15))
    add("epilogue", drawSteps({"bias", "residual", "relu", "gate", "out", "transpose"}, 2));
  maybeReduce(6);
}

std::string CaseDrawer::drawProblem(const std::string &arch) {
  flags.clear();
  add("arch", arch);
  hasTwoProducts = false;
  if (chance(15)) {
    drawConvolution();
    return flags;
  }
  int64_t kind = between(0, 99);
  hasTwoProducts = kind >= 55;
  if (kind < 17)
    drawLinearLayer();
  else if (!hasTwoProducts)
    drawGemm();
  else if (kind < 90)
    drawAttention();
  else
    drawGemmGemm();
  bool maySplit = kind < 90;
  for (const char *word : {" -group", " -split_kv"})
    maySplit &= flags.find(word) == flags.npos;
  // With run-time sizes, a merge cannot store results that have different rows.
  auto has = [&](const char *word) { return flags.find(word) != flags.npos; };
  bool hasSeveralResults = has(" -return_lse") || has(" out") || has(",out");
  maySplit &= !hasSeveralResults || !(has(" -reduce") || has("transpose") || has("glu:"));
  if (maySplit && chance(20))
    add("parts", pick({2, 2, 3, 3, 5, 8, 17, 40}));
  if (chance(10)) {
    add("num_cu", pick({4, 80, 228}));
    add("num_chiplets", pick({1, 2, 4}));
  }
  if (chance(30)) {
    bool isAttention = hasTwoProducts && kind < 90, keepsBatch = false;
    // Groups have no batches, and a batch of nibbles may end within a byte.
    for (const char *word : {" -group", "f4", "fp4", "int4", " i4"})
      keepsBatch |= flags.find(word) != flags.npos;
    std::string open = isAttention ? pick({"seq_len_q", "seq_len_k", "seq_len_q,seq_len_k"})
                                   : pick({"m", "n", "m,n"});
    if (kind >= 17 && !hasTwoProducts && chance(50))
      open += ",k";
    add("dynamic", open + (!keepsBatch && chance(40) ? ",g" : ""));
  }
  return flags;
}

std::vector<std::string> CaseDrawer::drawDataKinds() {
  std::vector<std::string> all = listDataKinds();
  std::vector<std::string> kinds{all[between(0, std::ssize(all) - 1)]};
  for (const char *milder : {"positive", "uniform"})
    if (kinds.front() != milder)
      kinds.emplace_back(milder);
  return kinds;
}

/// Large enough to be multiplied in quarters, and copied in two phases where the chip can.
std::string CaseDrawer::drawLargeTile() {
  int64_t mPerWave = pick({32, 64, 64, 96, 128}), nPerWave = pick({32, 64, 64, 128});
  std::string text = "v5:";
  for (int64_t field : std::initializer_list<int64_t>{
           mPerWave * pick({1, 2}), nPerWave * pick({1, 2}), pick({32, 64, 128, 256}), mPerWave,
           nPerWave, 16, pick({1, 1, 1, 2}), pick({2, 4, 4, 4, 5}), pick({0, 0, 1})})
    text += std::to_string(field) + ",";
  return text + "0,0";
}

std::string CaseDrawer::drawPerfConfig() {
  if (!hasTwoProducts && chance(20))
    return drawLargeTile();
  int64_t instruction = pick({16, 32});
  int64_t mPerWave = instruction * pick({1, 1, 2, 2, 3}), nPerWave = instruction * pick({1, 2, 3});
  int64_t m = mPerWave * pick({1, 1, 2, 3, 4}), n = nPerWave * pick({1, 2, 2, 4});
  int64_t kpackPerBlock = pick({2, 4, 4, 8, 16}), kpack = pick({1, 2, 4, 4, 8, 8, 16});
  int64_t splitK = chance(25) ? between(2, 5) : 1, schedule = between(1, 4);
  int64_t swizzle = between(0, 2), wavesPerEU = pick({0, 0, 0, 1, 2});
  std::string text = hasTwoProducts ? "attn:v3:" : "v4:";
  auto append = [&](std::initializer_list<int64_t> fields) {
    for (int64_t field : fields)
      text += (text.back() == ':' ? "" : ",") + std::to_string(field);
  };
  append({m});
  if (hasTwoProducts)
    append({m * between(1, 2)});
  append({n, kpackPerBlock, mPerWave, nPerWave, instruction, kpack, splitK, schedule, swizzle,
          wavesPerEU});
  if (hasTwoProducts)
    append({1});
  else
    append({pick({0, 0, 1, 3, 8}), 1, 1});
  return text;
}
