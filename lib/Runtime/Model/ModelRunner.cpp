// Loads a package, describes it, and checks the arrays of a request. Call.cpp runs one.

#include "rocmlir/Runtime/ModelRunner.h"

#include "../Device/Checks.h"
#include "rocmlir/Runtime/Workspaces.h"
#include "rocmlir/Support/Try.h"

#include <algorithm>
#include <map>

using namespace rocmlir;
using Role = PackageBuffer::Role;

namespace {

/// No formula falls as a size grows, so the ends of the scalars give those of every length.
class PortDescriber {
public:
  explicit PortDescriber(const Package &package) : package(package) {
    for (const PackageScalar &scalar : package.scalars) {
      SizeLimits limits = scalar.limits.value_or(SizeLimits());
      if (scalar.formula) {
        SizeLimits reach = bound(*scalar.formula);
        limits.least = std::max(limits.least, reach.least);
        limits.most = std::min(limits.most, reach.most);
      }
      names.push_back(scalar.name);
      least.push_back(limits.least);
      most.push_back(limits.most);
    }
  }

  ModelPort describe(int64_t index) const {
    const PackageBuffer &buffer = package.buffers[index];
    ModelPort port{buffer.name, &buffer.type(), {}, index};
    for (size_t axis = 0; axis < buffer.shape.size(); ++axis)
      port.axes.push_back(buffer.lengths.empty()
                              ? ModelPort::Axis{"", {buffer.shape[axis], buffer.shape[axis]}}
                              : describe(buffer.lengths[axis]));
    return port;
  }

private:
  SizeLimits bound(const Formula &formula) const {
    Result<int64_t> low = formula.evaluate(least), high = formula.evaluate(most);
    return {std::clamp<int64_t>(low ? *low : 0, 0, INT32_MAX),
            std::clamp<int64_t>(high ? *high : INT32_MAX, 0, INT32_MAX)};
  }

  ModelPort::Axis describe(const Formula &length) const {
    ModelPort::Axis axis{"", bound(length)};
    if (!std::ranges::count(length.steps, Formula::Op::Argument, &Formula::Step::op))
      return axis;
    axis.name = *length.spell(names);
    if (length.steps.size() > 1)
      axis.name = axis.name.substr(1, axis.name.size() - 2);
    else if (const auto &limits = package.scalars[length.steps[0].value].limits)
      axis.limits.multiple = limits->multiple;
    return axis;
  }

  const Package &package;
  std::vector<std::string> names;
  ScalarValues least, most;
};

bool overlap(const Tensor &a, const Tensor &b) {
  if (!a.type || !b.type || a.isOnHost != b.isOnHost)
    return false;
  auto first = uintptr_t(a.data), second = uintptr_t(b.data);
  return std::max(first, second) < std::min(first + a.countBytes(), second + b.countBytes());
}

Status checkTensor(const ModelPort &port, const Tensor &tensor, bool isInput) {
  ROCMLIR_TRY(port.checkType(tensor.type, isInput));
  if (countElements(tensor.shape) < 0)
    return fail("'", port.name, "' cannot have the shape ", formatShape(tensor.shape));
  return ok();
}

/// All but what is large, which the device holds.
Package copyOutline(const Package &whole) {
  Package outline{.launches = whole.launches,
                  .scalars = whole.scalars,
                  .lacksOverflowChecks = whole.lacksOverflowChecks,
                  .choices = whole.choices,
                  .tokenCount = whole.tokenCount,
                  .intakes = whole.intakes,
                  .watches = whole.watches};
  for (const Kernel &kernel : whole.kernels)
    outline.kernels.push_back({.name = kernel.name, .arguments = kernel.arguments});
  for (const PackageBuffer &buffer : whole.buffers)
    outline.buffers.push_back({.name = buffer.name,
                               .role = buffer.role,
                               .elementType = buffer.elementType,
                               .shape = buffer.shape,
                               .arenaOffset = buffer.arenaOffset,
                               .range = buffer.range,
                               .enforceRange = buffer.enforceRange,
                               .expected = buffer.isCheck() ? buffer.expected : std::nullopt,
                               .lengths = buffer.lengths,
                               .slot = buffer.slot});
  return outline;
}

} // namespace

Status ModelPort::checkType(const ElementType *given, bool isInput) const {
  if (!given)
    return fail("no array is given for '", name, "'");
  bool converts = isInput && !type->isFloat() && type->bits >= 8;
  if (given == type || (converts && !given->isFloat() && given->bits >= 8))
    return ok();
  return fail("'", name, "' must hold ", converts ? "integers" : type->name, ", not ", given->name);
}

Result<size_t> rocmlir::findPort(std::span<const ModelPort> ports, std::string_view name,
                                 std::string_view side) {
  if (auto found = std::ranges::find(ports, name, &ModelPort::name); found != ports.end())
    return size_t(found - ports.begin());
  std::string names;
  for (const ModelPort &port : ports)
    names += (names.empty() ? "'" : ", '") + port.name + "'";
  return fail("the model has no ", side, " named '", name, "'; its ", side, "s are ", names);
}

Status ModelRequest::setOutput(size_t output, const Tensor &tensor) {
  const ModelPort &port = runner->getOutputs()[output];
  ROCMLIR_TRY(checkTensor(port, tensor, false));
  if (!std::ranges::equal(tensor.shape, shapes[output]))
    return fail("'", port.name, "' is ", formatShape(tensor.shape),
                ", but for these inputs must be ", formatShape(shapes[output]));
  // Inputs on the host have been copied by the time that a result is.
  for (size_t i = 0; i < inputs.size() && !tensor.isOnHost; ++i)
    if (overlap(tensor, inputs[i]))
      return fail("'", port.name, "' shares memory with '", runner->getInputs()[i].name, "'");
  for (size_t i = 0; i < outputs.size(); ++i)
    if (i != output && overlap(tensor, outputs[i]))
      return fail("'", port.name, "' shares memory with '", runner->getOutputs()[i].name, "'");
  outputs[output] = tensor;
  return ok();
}

Result<std::unique_ptr<ModelRunner>> ModelRunner::create(Device &device, const Package &package) {
  ROCMLIR_TRY(package.validate());
  std::unique_ptr<ModelRunner> runner(new ModelRunner(device));
  ROCMLIR_TRY(device.runBesideCaptures([&] { return runner->load(package); }));
  return runner;
}

ModelRunner::ModelRunner(Device &device) : device(device) {}

ModelRunner::~ModelRunner() {
  (void)device.runBesideCaptures([&] {
    workspaces.reset();
    weights.clear();
    kernels.clear();
    return ok();
  });
}

Status ModelRunner::load(const Package &whole) {
  package = copyOutline(whole);
  for (const PackageScalar &scalar : package.scalars)
    if (!scalar.value && !scalar.formula &&
        !std::ranges::count(package.intakes, &scalar - package.scalars.data(), &Intake::format))
      return fail("the package has no value for the scalar '", scalar.name, "'");
  for (const Kernel &kernel : whole.kernels) {
    Result<std::unique_ptr<LoadedKernel>> loaded = device.load(kernel);
    ROCMLIR_TRY(loaded);
    kernels.push_back(std::move(*loaded));
  }
  PortDescriber describer(package);
  constants.resize(package.buffers.size());
  for (int64_t index = 0; index < std::ssize(whole.buffers); ++index) {
    const PackageBuffer &buffer = whole.buffers[index];
    if (package.watches && package.watches->faults == index)
      continue;
    if (buffer.isCheck()) {
      checks.push_back(index);
    } else if (buffer.role == Role::Output) {
      outputs.push_back(describer.describe(index));
    } else if (buffer.role == Role::Input) {
      inputs.push_back(describer.describe(index));
      auto intake = std::ranges::find(package.intakes, index, &Intake::buffer);
      formats.push_back(intake == package.intakes.end() ? std::nullopt
                                                        : std::optional(intake->format));
    } else if (buffer.role == Role::Constant) {
      Result<DeviceBuffer> memory = DeviceBuffer::allocate(device, buffer.bytes());
      if (!memory)
        return fail("buffer '", buffer.name, "': ", memory.message());
      constants[index] = weights.emplace_back(std::move(*memory)).address();
      ROCMLIR_TRY(device.copyToDevice(constants[index], buffer.data.data(), buffer.bytes()));
    }
  }
  checksOnHost = hasCheckBuffers(package);
  findDistinctScratch();
  workspaces = std::make_unique<Workspaces>(device, package);
  return ok();
}

void ModelRunner::findDistinctScratch() {
  std::map<std::vector<int64_t>, int64_t> places;
  for (size_t index = 0; index < package.buffers.size(); ++index) {
    const PackageBuffer &buffer = package.buffers[index];
    if (buffer.role != Role::Scratch)
      continue;
    std::vector<int64_t> key{buffer.slot.value_or(-1), buffer.slot ? 0 : buffer.arenaOffset,
                             buffer.type().bits, buffer.lengths.empty() ? buffer.bytes() : 0};
    for (const Formula &length : buffer.lengths)
      for (auto [op, value] : length.steps)
        key.insert(key.end(), {int64_t(op), value});
    auto [place, isNew] = places.emplace(key, places.size());
    if (isNew)
      distinctScratch.buffers.push_back(buffer);
    scratch.emplace_back(index, place->second);
  }
}

Result<ModelRequest> ModelRunner::prepare(std::vector<Tensor> tensors) const {
  if (tensors.size() != inputs.size())
    return fail("the model takes ", inputs.size(), " inputs, not ", tensors.size());
  SizeSolver solver(package);
  for (size_t i = 0; i < inputs.size(); ++i) {
    ROCMLIR_TRY(checkTensor(inputs[i], tensors[i], true));
    solver.bind(inputs[i].buffer, tensors[i].shape);
  }
  Result<ScalarValues> values = solver.solve();
  ROCMLIR_TRY(values);
  ModelRequest request;
  request.runner = this;
  request.inputs = std::move(tensors);
  request.outputs.resize(outputs.size());
  request.shapes.reserve(outputs.size());
  for (const ModelPort &output : outputs) {
    Result<std::vector<int64_t>> shape = getShape(package.buffers[output.buffer], *values);
    ROCMLIR_TRY(shape);
    request.shapes.push_back(std::move(*shape));
  }
  request.values = std::move(*values);
  return request;
}

Status ModelRunner::wait() {
  return device.runBesideCaptures([&] { return workspaces->wait(); });
}

bool ModelRunner::isCaptured() const { return workspaces->isCaptured(); }

int64_t ModelRunner::countWorkspaceBytes() const { return workspaces->countBytes(); }
