// Serves a package at any sizes that it allows, from any number of threads and streams, with one
// copy of its weights.
//
//   auto runner = ModelRunner::create(device, package);
//   auto request = (*runner)->prepare(inputs);
//   request->setOutput(0, {type, request->getOutputShape(0), memory});
//   (*runner)->run(*request, stream);

#pragma once

#include "rocmlir/Runtime/Device.h"
#include "rocmlir/Runtime/PackageSizes.h"

namespace rocmlir {

class ModelRunner;
class Workspaces;

/// A row-major array of the caller's. `data` may be null if it has no elements.
struct Tensor {
  const ElementType *type = nullptr;
  std::span<const int64_t> shape;
  void *data = nullptr;
  bool isOnHost = false;

  int64_t countBytes() const { return type->countBytes(countElements(shape)); }
};

/// An input or an output.
struct ModelPort {
  struct Axis {
    /// A size of the model or a formula over those. Empty if the length is fixed.
    std::string name;
    SizeLimits limits;
  };
  std::string name;
  const ElementType *type = nullptr;
  std::vector<Axis> axes;
  int64_t buffer = 0;

  /// An input of integers or booleans takes any such type. Null stands for a missing array.
  Status checkType(const ElementType *given, bool isInput) const;
};

/// `side` is "input" or "output". The error lists the names that exist.
Result<size_t> findPort(std::span<const ModelPort> ports, std::string_view name,
                        std::string_view side);

/// The arrays of one call, and the sizes that follow from them. Their shapes must outlive it.
class ModelRequest {
public:
  std::span<const int64_t> getOutputShape(size_t output) const { return shapes[output]; }
  /// An output that is not set is dropped.
  Status setOutput(size_t output, const Tensor &tensor);

private:
  friend ModelRunner;
  const ModelRunner *runner = nullptr;
  std::vector<Tensor> inputs, outputs;
  std::vector<std::vector<int64_t>> shapes;
  ScalarValues values;
};

class ModelRunner {
public:
  /// Loads the kernels and uploads the weights. The device must outlive the runner.
  static Result<std::unique_ptr<ModelRunner>> create(Device &device, const Package &package);
  /// Waits for the calls that are queued.
  ~ModelRunner();

  std::span<const ModelPort> getInputs() const { return inputs; }
  std::span<const ModelPort> getOutputs() const { return outputs; }

  /// Takes one tensor for each input. Errors name the input and the limit.
  Result<ModelRequest> prepare(std::vector<Tensor> tensors) const;
  /// Queues the call, and the stream may be one that is being captured. A check that fails is then
  /// reported once, by `wait` or in place of a later call.
  ///
  /// The call instead waits, and reports its own checks, if it `waits`, has a tensor on the host,
  /// or has checks that only the host can make. One with only host tensors ignores `stream`.
  Status run(const ModelRequest &request, Stream stream, bool waits = false);
  /// Waits for every queued call and every replay of a graph. Fails if a check of theirs has.
  Status wait();

  /// Whether a graph has captured a call, and so needs the runner to stay.
  bool isCaptured() const;
  /// The device memory that it holds beside the weights.
  int64_t countWorkspaceBytes() const;

private:
  class Call;

  explicit ModelRunner(Device &device);
  Status load(const Package &whole);
  void findDistinctScratch();

  Device &device;
  /// Without the contents of its buffers or the code of its kernels.
  Package package;
  std::vector<ModelPort> inputs, outputs;
  /// For each input, the scalar that tells a kernel its type, if a kernel converts it.
  std::vector<std::optional<int64_t>> formats;
  /// The checks that are not watches, and whether the host has any check to make.
  std::vector<int64_t> checks;
  bool checksOnHost = false;

  /// Layers repeat, so a call lays out just one scratch buffer of each slot and size.
  Package distinctScratch;
  /// Each scratch buffer, and the one that stands for it there.
  std::vector<std::pair<int64_t, int64_t>> scratch;

  std::vector<std::unique_ptr<LoadedKernel>> kernels;
  std::vector<DeviceBuffer> weights;
  /// For each buffer; 0 unless it is a constant.
  std::vector<DeviceAddress> constants;
  std::unique_ptr<Workspaces> workspaces;
};

} // namespace rocmlir
