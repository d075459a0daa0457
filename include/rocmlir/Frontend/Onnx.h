// Reads an ONNX model, and cuts it into kernels and the launches that run them.

#pragma once

#include "rocmlir/Runtime/Package.h"

#include <functional>
#include <map>

namespace rocmlir {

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
};

/// One distinct kernel, as a module in the migraphx dialect.
struct ModelSubgraph {
  std::string name;
  std::string text;
};

/// A model whose kernels are not compiled yet: a launch of kernel i stands for `subgraphs[i]`.
struct PlannedModel {
  Package package;
  std::vector<ModelSubgraph> subgraphs;
};

/// A hash of all that is read of a model, its external data included.
Result<std::string> identifyModel(const std::string &path);

Result<PlannedModel> planModel(const std::string &path, const ModelOptions &options);

} // namespace rocmlir
