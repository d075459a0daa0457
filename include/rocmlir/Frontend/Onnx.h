// Reads an ONNX model, and cuts it into kernels and the launches that run them.

#pragma once

#include "rocmlir/Runtime/Package.h"

#include <functional>
#include <map>

namespace rocmlir {

struct ModelSubgraph;

struct ModelOptions {
  std::string arch;
  /// Stores weights and activations in f16 and multiplies matrices in f16. All other arithmetic,
  /// masks and statistics stay f32, and a run in which f16 overflows fails. Without it, every value
  /// has at least the precision that the model declares.
  bool fp16 = false;
  /// By input name. These win over `dimensions`, and must agree with them.
  std::map<std::string, std::vector<int64_t>> shapes;
  /// The lengths of the model's symbolic axes, by name.
  std::map<std::string, int64_t> dimensions;
  /// Whether `shapes` must name every input, as when they come from the values to run on.
  bool needsEveryInput = false;
  /// By kernel name. Others get the compiler's default.
  std::map<std::string, std::string> perfConfigs;
  /// How many kernels compile at once; 0 is one for each core.
  unsigned threads = 0;
  /// Told of each step, from one thread at a time.
  std::function<void(const std::string &)> progress = [](const std::string &) {};
  /// If set, what `identifyModel` gave. A model that has changed since is refused.
  std::string digest;
  /// If set, a file whose winners serve the kernels that `perfConfigs` does not name.
  std::string tuningDatabase;
  /// Whether an axis that neither `shapes` nor `dimensions` gives is an error, and not left open.
  bool needsEveryShape = false;
  /// Whether axes stay open in spite of `shapes` if that lets the model skip padding.
  bool shapesAreSamples = false;
  /// Outputs with a row for each token are zero where the mask is, so that those need no work.
  bool skipPadding = false;
  /// Kernels convert and check the integer inputs, as they always do if an axis is open.
  bool serving = false;
  /// Of the device, if that has not those of a whole chip.
  int64_t computeUnits = 0;
  /// Whether the GEMMs on both sides of a normalisation do its work, where they can.
  enum class Folding { IfFaster, Always, Never } foldsNorms = Folding::IfFaster;
  /// What IfFaster asks, such as `isFoldingFaster` of Model/Model.h. Without it nothing is folded.
  std::function<bool(const ModelSubgraph &gemm, double readers)> isFoldingFaster;
  /// As `fp16`, which it excludes, but in bf16. That has the range of f32, so nothing is checked.
  bool bf16 = false;
};

/// In the error of a model that cannot be compiled with open axes.
constexpr std::string_view needsFixedSizes = "needs fixed sizes";

/// One distinct kernel, as a module in the migraphx dialect.
struct ModelSubgraph {
  std::string name;
  std::string text;
  /// False for a kernel that is written out in the rock dialect, and has no tiling to choose.
  bool isPlanned = true;
};

/// A model whose kernels are not compiled yet: a launch of kernel i stands for `subgraphs[i]`.
struct PlannedModel {
  Package package;
  std::vector<ModelSubgraph> subgraphs;
  /// The scalar that counts the tokens of a packed batch, padding included.
  std::optional<int64_t> tokens;
  /// Whether each kernel with run-time sizes has its variants among the subgraphs.
  bool hasVariants = false;
};

/// A hash of all that is read of a model, its external data included.
Result<std::string> identifyModel(const std::string &path);

Result<PlannedModel> planModel(const std::string &path, const ModelOptions &options);

} // namespace rocmlir
