// The C API over ModelRunner. No exception leaves it.

#include "mlir-c/RocmlirRuntime.h"
#include "rocmlir/Runtime/ModelRunner.h"
#include "rocmlir/Support/Try.h"

#include <algorithm>

using namespace rocmlir;

namespace {

struct PortList {
  void describe(std::span<const ModelPort> all) {
    for (const ModelPort &port : all) {
      std::vector<RocmlirAxis> &own = axes.emplace_back();
      for (const auto &[name, limits] : port.axes)
        own.push_back({name.c_str(), limits.least, limits.most, limits.multiple});
      ports.push_back({port.name.c_str(), port.type->name.data(), own.size(), own.data()});
    }
  }

  std::vector<RocmlirPort> ports;
  std::vector<std::vector<RocmlirAxis>> axes;
};

thread_local std::string lastError;

template <typename Body>
bool attempt(Body body) try {
  Status status = body();
  if (!status)
    lastError = status.message();
  return bool(status);
} catch (const std::exception &error) {
  lastError = error.what();
  return false;
}

Result<Tensor> convert(const RocmlirTensor &tensor) {
  Result<const ElementType *> type = ElementType::get(tensor.elementType ? tensor.elementType : "");
  ROCMLIR_TRY(type);
  return Tensor{*type, {tensor.shape, tensor.rank}, tensor.data, tensor.isOnHost};
}

/// The tensors in the order of their ports. Those that are not given have no type.
Result<std::vector<Tensor>> arrange(std::span<const RocmlirTensor> given,
                                    std::span<const ModelPort> ports, std::string_view side) {
  std::vector<Tensor> tensors(ports.size());
  for (const RocmlirTensor &each : given) {
    Result<size_t> index = findPort(ports, each.name ? each.name : "", side);
    ROCMLIR_TRY(index);
    if (tensors[*index].type)
      return fail("'", each.name, "' is given twice");
    Result<Tensor> tensor = convert(each);
    ROCMLIR_TRY(tensor);
    tensors[*index] = *tensor;
  }
  return tensors;
}

Result<ModelRequest> prepare(const ModelRunner &runner, std::span<const RocmlirTensor> inputs) {
  Result<std::vector<Tensor>> tensors = arrange(inputs, runner.getInputs(), "input");
  ROCMLIR_TRY(tensors);
  return runner.prepare(std::move(*tensors));
}

} // namespace

struct RocmlirModel {
  std::unique_ptr<Device> device;
  std::unique_ptr<ModelRunner> runner;
  PortList inputs, outputs;
};

const char *rocmlirModelGetError() { return lastError.c_str(); }

RocmlirModel *rocmlirModelLoad(const char *path, int index) {
  std::unique_ptr<RocmlirModel> model;
  bool isLoaded = attempt([&]() -> Status {
    Result<Package> package = readPackage(path);
    ROCMLIR_TRY(package);
    Result<std::unique_ptr<Device>> device =
        index == -1 ? openGpuFor(package->chip()) : openGpu(getDriverFor(package->chip()), index);
    ROCMLIR_TRY(device);
    Result<std::unique_ptr<ModelRunner>> runner = ModelRunner::create(**device, *package);
    ROCMLIR_TRY(runner);
    model = std::make_unique<RocmlirModel>(std::move(*device), std::move(*runner));
    model->inputs.describe(model->runner->getInputs());
    model->outputs.describe(model->runner->getOutputs());
    return ok();
  });
  return isLoaded ? model.release() : nullptr;
}

void rocmlirModelDestroy(RocmlirModel *model) { delete model; }

const RocmlirPort *rocmlirModelGetInputs(const RocmlirModel *model, size_t *count) {
  *count = model->inputs.ports.size();
  return model->inputs.ports.data();
}

const RocmlirPort *rocmlirModelGetOutputs(const RocmlirModel *model, size_t *count) {
  *count = model->outputs.ports.size();
  return model->outputs.ports.data();
}

bool rocmlirModelGetOutputShape(const RocmlirModel *model, const RocmlirTensor *inputs,
                                size_t inputCount, const char *output, int64_t *shape) {
  return attempt([&]() -> Status {
    Result<size_t> index = findPort(model->runner->getOutputs(), output, "output");
    ROCMLIR_TRY(index);
    Result<ModelRequest> request = prepare(*model->runner, {inputs, inputCount});
    ROCMLIR_TRY(request);
    std::ranges::copy(request->getOutputShape(*index), shape);
    return ok();
  });
}

bool rocmlirModelRun(RocmlirModel *model, const RocmlirTensor *inputs, size_t inputCount,
                     const RocmlirTensor *outputs, size_t outputCount, void *stream) {
  return attempt([&]() -> Status {
    ModelRunner &runner = *model->runner;
    Result<ModelRequest> request = prepare(runner, {inputs, inputCount});
    ROCMLIR_TRY(request);
    Result<std::vector<Tensor>> wanted =
        arrange({outputs, outputCount}, runner.getOutputs(), "output");
    ROCMLIR_TRY(wanted);
    for (size_t i = 0; i < wanted->size(); ++i)
      if ((*wanted)[i].type)
        ROCMLIR_TRY(request->setOutput(i, (*wanted)[i]));
    return runner.run(*request, stream);
  });
}

bool rocmlirModelWait(RocmlirModel *model) {
  return attempt([&] { return model->runner->wait(); });
}
