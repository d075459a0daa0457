// One call of a model: places its buffers in a workspace, and queues its copies and launches.

#include "../Device/Checks.h"
#include "rocmlir/Runtime/ModelRunner.h"
#include "rocmlir/Runtime/Steps.h"
#include "rocmlir/Runtime/Workspaces.h"
#include "rocmlir/Support/Try.h"

#include <algorithm>
#include <cstring>

using namespace rocmlir;

/// What kernels may assume of their pointers.
static constexpr uintptr_t pointerAlignment = 16;

static std::string_view viewBytes(const Tensor &tensor) {
  return {static_cast<const char *>(tensor.data), size_t(tensor.countBytes())};
}

static Status checkPointers(std::span<const Tensor> tensors, std::span<const ModelPort> ports) {
  for (size_t i = 0; i < tensors.size(); ++i)
    if (tensors[i].type && !tensors[i].data && tensors[i].countBytes())
      return fail("'", ports[i].name, "' has elements but no memory");
  return ok();
}

/// Every value must fit `to`.
static std::string convertIntegers(std::string_view data, const ElementType &from,
                                   const ElementType &to) {
  size_t step = from.bits / 8, count = data.size() / step;
  std::string result(to.countBytes(count), 0);
  for (size_t i = 0; i < count; ++i) {
    bool isNegative = from.kind == ElementType::Kind::Signed && data[(i + 1) * step - 1] & 0x80;
    int64_t value = isNegative ? -1 : 0;
    std::memcpy(&value, &data[i * step], step);
    std::memcpy(&result[to.countBytes(i)], &value, to.bits / 8);
  }
  return result;
}

class ModelRunner::Call {
public:
  Call(ModelRunner &runner, const ModelRequest &request, Stream stream, bool waits)
      : runner(runner), device(runner.device), package(runner.package), inputs(request.inputs),
        request(request), values(request.values), addresses(runner.constants),
        queue{stream, {}, waits} {}

  Status run() {
    ROCMLIR_TRY(checkPointers(inputs, runner.inputs));
    ROCMLIR_TRY(checkPointers(request.outputs, runner.outputs));
    ROCMLIR_TRY(chooseQueue());
    // An error now would cost the caller its capture.
    if (!queue.capture)
      ROCMLIR_TRY(runner.workspaces->poll());
    Result<Arena> arena = layOutArena(runner.distinctScratch, values);
    ROCMLIR_TRY(arena);
    // Empty arrays point at the start, so there is always some memory.
    bytes = std::max<int64_t>(arena->bytes, 1);
    for (size_t i = 0; i < inputs.size(); ++i)
      ROCMLIR_TRY(takeInput(i));
    ROCMLIR_TRY(placeOutputs());
    Result<Steps> chosen = listSteps(package, values);
    ROCMLIR_TRY(chosen);
    steps = std::move(chosen->list);
    int64_t partsOffset = reserve(chosen->workspaceBytes);
    return runner.workspaces->use(queue, bytes, [&](const Workspace &workspace, auto faults) {
      DeviceAddress start = workspace.memory.address();
      parts = start + partsOffset;
      for (auto [buffer, distinct] : runner.scratch)
        addresses[buffer] = start + arena->offsets[distinct];
      for (auto [buffer, offset] : placed)
        addresses[buffer] = start + offset;
      if (package.watches)
        addresses[package.watches->faults] = faults;
      return enqueue(workspace.replayer.get(), workspace.stream);
    });
  }

private:
  bool passesThroughHost(size_t input) const {
    const ModelPort &port = runner.inputs[input];
    return !runner.formats[input] &&
           (inputs[input].type != port.type || package.buffers[port.buffer].enforceRange);
  }

  Status chooseQueue() {
    bool hasHostTensor = false, hasDeviceTensor = false, needsHost = runner.checksOnHost;
    for (const std::vector<Tensor> *side : {&request.inputs, &request.outputs})
      for (const Tensor &tensor : *side)
        (tensor.isOnHost ? hasHostTensor : hasDeviceTensor) |= tensor.type != nullptr;
    for (size_t i = 0; i < inputs.size(); ++i)
      needsHost |= passesThroughHost(i);
    queue.waits |= hasHostTensor || needsHost;
    if (hasHostTensor && !hasDeviceTensor)
      return queue.stream.reset(), ok();
    Result<std::optional<uint64_t>> capture = device.findCapture(*queue.stream);
    ROCMLIR_TRY(capture);
    if ((queue.capture = *capture) && queue.waits)
      return fail("a graph cannot capture this call, since ",
                  needsHost ? "the package makes its checks on the host; compile it with --serving"
                            : "it has to wait for its results");
    return ok();
  }

  static bool isUsedInPlace(const Tensor &tensor) {
    return tensor.type && !tensor.isOnHost && uintptr_t(tensor.data) % pointerAlignment == 0 &&
           tensor.countBytes();
  }

  /// The offset of that many more bytes of the workspace.
  int64_t reserve(int64_t size) {
    int64_t offset = (bytes + arenaAlignment - 1) / arenaAlignment * arenaAlignment;
    bytes = size ? offset + size : bytes;
    return size ? offset : 0;
  }

  void place(int64_t buffer, int64_t size) { placed.emplace_back(buffer, reserve(size)); }

  /// An index outside its range must not reach a kernel that trusts it.
  Status convertOnHost(Tensor &tensor, const ModelPort &port) {
    std::string &data = converted.emplace_back(tensor.countBytes(), 0);
    if (tensor.isOnHost) {
      data = viewBytes(tensor);
    } else if (!data.empty()) {
      ROCMLIR_TRY(device.queueCopyToHost(data.data(), DeviceAddress(tensor.data),
                                         tensor.countBytes(), *queue.stream));
      ROCMLIR_TRY(device.synchronize(*queue.stream));
    }
    ROCMLIR_TRY(checkRange(package.buffers[port.buffer], *tensor.type, data));
    if (tensor.type != port.type)
      data = convertIntegers(data, *tensor.type, *port.type);
    tensor = {port.type, tensor.shape, data.data(), true};
    return ok();
  }

  Status takeInput(size_t input) {
    Tensor &tensor = inputs[input];
    const ModelPort &port = runner.inputs[input];
    if (const std::optional<int64_t> &format = runner.formats[input])
      values[*format] =
          uint32_t(tensor.type->bits / (tensor.type->kind == ElementType::Kind::Signed ? -8 : 8));
    if (passesThroughHost(input))
      ROCMLIR_TRY(convertOnHost(tensor, port));
    if (package.tokenCount && package.tokenCount->mask == port.buffer && tensor.isOnHost)
      countTokens(package, *tensor.type, viewBytes(tensor), values);
    if (isUsedInPlace(tensor))
      addresses[port.buffer] = DeviceAddress(tensor.data);
    else
      place(port.buffer, tensor.countBytes());
    return ok();
  }

  Result<int64_t> countBytes(int64_t buffer) const {
    Result<std::vector<int64_t>> shape = getShape(package.buffers[buffer], request.values);
    ROCMLIR_TRY(shape);
    return package.buffers[buffer].type().countBytes(countElements(*shape));
  }

  Status placeOutputs() {
    for (size_t i = 0; i < request.outputs.size(); ++i)
      if (const ModelPort &port = runner.outputs[i]; isUsedInPlace(request.outputs[i]))
        addresses[port.buffer] = DeviceAddress(request.outputs[i].data);
      else
        place(port.buffer, port.type->countBytes(countElements(request.shapes[i])));
    for (int64_t check : runner.checks) {
      Result<int64_t> size = countBytes(check);
      ROCMLIR_TRY(size);
      place(check, *size);
    }
    return ok();
  }

  /// Between a tensor and its buffer, unless they are the same memory.
  Status copy(const Tensor &tensor, int64_t buffer, bool isInput, Stream stream) {
    DeviceAddress own = addresses[buffer], callers = DeviceAddress(tensor.data);
    int64_t size = tensor.type && !isUsedInPlace(tensor) ? tensor.countBytes() : 0;
    if (!size)
      return ok();
    if (!tensor.isOnHost)
      return device.copyOnDevice(isInput ? own : callers, isInput ? callers : own, size, stream);
    return isInput ? device.queueCopyToDevice(own, tensor.data, size, stream)
                   : device.queueCopyToHost(tensor.data, own, size, stream);
  }

  Status launchAll(Replayer *replayer, Stream stream) {
    auto describe = [&](size_t index, Launch &launch) {
      launch.kernel = runner.kernels[steps[index].kernel].get();
      listArguments(package, steps[index], values, addresses, parts, launch.arguments);
    };
    if (replayer)
      return replayer->launch(steps.size(), describe, stream);
    Launch launch;
    for (size_t index = 0; index < steps.size(); ++index) {
      describe(index, launch);
      ROCMLIR_TRY(device.launch(launch, stream));
    }
    return ok();
  }

  Result<std::string> download(int64_t buffer, Stream stream) {
    Result<int64_t> size = countBytes(buffer);
    ROCMLIR_TRY(size);
    std::string data(*size, 0);
    if (*size)
      ROCMLIR_TRY(device.queueCopyToHost(data.data(), addresses[buffer], *size, stream));
    ROCMLIR_TRY(device.synchronize(stream));
    return data;
  }

  Status enqueue(Replayer *replayer, Stream stream) {
    for (size_t i = 0; i < inputs.size(); ++i)
      ROCMLIR_TRY(copy(inputs[i], runner.inputs[i].buffer, true, stream));
    size_t earlier = device.findings().size();
    ROCMLIR_TRY(launchAll(replayer, stream));
    if (std::vector<std::string> findings = device.findings(); findings.size() > earlier)
      return fail("the simulator found a fault: ", findings[earlier]);
    if (runner.checksOnHost)
      ROCMLIR_TRY(checkBuffers(package, [&](int64_t buffer) { return download(buffer, stream); }));
    for (size_t i = 0; i < request.outputs.size(); ++i)
      ROCMLIR_TRY(copy(request.outputs[i], runner.outputs[i].buffer, false, stream));
    return ok();
  }

  ModelRunner &runner;
  Device &device;
  const Package &package;
  std::vector<Tensor> inputs;
  const ModelRequest &request;
  ScalarValues values;
  std::vector<DeviceAddress> addresses;
  Queue queue;
  std::vector<Step> steps;
  /// Where kernels leave their parts.
  DeviceAddress parts = 0;
  /// The size of the workspace, and the offset of each buffer there that is not scratch.
  int64_t bytes = 0;
  std::vector<std::pair<int64_t, int64_t>> placed;
  std::list<std::string> converted;
};

Status ModelRunner::run(const ModelRequest &request, Stream stream, bool waits) {
  Call call(*this, request, stream, waits);
  return device.runBesideCaptures([&] { return call.run(); });
}
