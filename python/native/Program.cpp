#include "Program.h"

#include "rocmlir/Support/Try.h"

namespace rocmlir::python {

using Role = PackageBuffer::Role;

std::vector<int64_t> findPorts(const Package &package) {
  std::vector<int64_t> ports;
  for (size_t index = 0; index < package.buffers.size(); ++index) {
    const PackageBuffer &buffer = package.buffers[index];
    if (buffer.role == Role::Input || (buffer.role == Role::Output && !buffer.expected))
      ports.push_back(index);
  }
  return ports;
}

Result<std::pair<ScalarValues, Shapes>> solveSizes(const Package &package,
                                                   const std::vector<size_t> &order,
                                                   const Shapes &shapes,
                                                   const std::map<std::string, int32_t> &named) {
  std::vector<int64_t> ports = findPorts(package);
  std::vector<bool> isShown(package.scalars.size());
  SizeSolver solver(package);
  for (const auto &[name, value] : named)
    ROCMLIR_TRY(solver.set(name + "=" + std::to_string(value)));
  for (size_t i = 0; i < shapes.size(); ++i) {
    int64_t buffer = ports.at(order.at(i));
    solver.bind(buffer, shapes[i], /*mayBeReshaped=*/true);
    for (const Formula &length : package.buffers[buffer].lengths)
      for (auto [op, scalar] : length.steps)
        if (op == Formula::Op::Argument)
          isShown[scalar] = true;
  }
  // The solver would fall back on the likely value, which is no more than a guess.
  for (size_t index = 0; index < isShown.size(); ++index)
    if (const PackageScalar &scalar = package.scalars[index];
        (scalar.limits ? !isShown[index] : !scalar.value) && !scalar.formula &&
        !named.contains(scalar.name))
      return fail("no array shows '", scalar.name, "', so give it in sizes");
  Result<ScalarValues> values = solver.solve();
  ROCMLIR_TRY(values);
  Shapes all;
  for (int64_t buffer : ports) {
    Result<std::vector<int64_t>> shape = getShape(package.buffers[buffer], *values);
    ROCMLIR_TRY(shape);
    all.push_back(*shape);
  }
  return std::pair(*values, all);
}

static bool isLoneKernel(const Package &package) {
  if (package.launches.size() != 1 || findPorts(package).size() != package.buffers.size() ||
      package.launches.front().buffers.size() != package.buffers.size())
    return false;
  for (size_t index = 0; index < package.buffers.size(); ++index)
    if (package.launches.front().buffers[index] != int64_t(index) ||
        package.buffers[index].enforceRange)
      return false;
  return true;
}

Program::Program(SharedDevice &shared, const Package &package, const std::vector<size_t> &order)
    : shared(shared), device(*shared.device), package(package) {
  std::vector<int64_t> ports = findPorts(package);
  for (size_t port : order)
    buffers.push_back(ports.at(port));
  std::lock_guard lock(shared.mutex);
  if (!isLoneKernel(package))
    return;
  for (const Kernel &kernel : package.kernels)
    kernels.push_back(unwrap(device.load(kernel)));
  addresses.resize(package.buffers.size());
}

Program::~Program() {
  std::lock_guard lock(shared.mutex);
  kernels.clear();
  executor.reset();
}

Status Program::checkBytes(std::span<const Array> arrays, const ScalarValues &sizes) const {
  if (arrays.size() != buffers.size() || sizes.size() != package.scalars.size())
    return fail("the program takes ", buffers.size(), " arrays and ", package.scalars.size(),
                " sizes, not ", arrays.size(), " and ", sizes.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    const PackageBuffer &buffer = package.buffers[buffers[i]];
    Result<int64_t> count =
        buffer.lengths.empty() ? countElements(buffer.shape) : countElements(buffer.lengths, sizes);
    ROCMLIR_TRY(count);
    if (int64_t bytes = buffer.type().countBytes(*count); arrays[i].countBytes() != bytes)
      return fail("'", buffer.name, "' needs ", bytes, " bytes but is given ",
                  arrays[i].countBytes());
  }
  return ok();
}

Status Program::prepareExecutor(const ScalarValues &sizes) {
  if (executor && sizes == getScalarValues(*resized))
    return ok();
  executor.reset();
  resized = package;
  for (PackageScalar &scalar : resized->scalars)
    scalar.value = scalar.value.value_or(0);
  ROCMLIR_TRY(resize(*resized, sizes));
  Result<Executor> created = Executor::create(device, *resized);
  ROCMLIR_TRY(created);
  executor.emplace(std::move(*created));
  return ok();
}

Status Program::run(const Arguments &arguments, Stream stream, bool waits,
                    const ScalarValues &sizes) {
  std::span<const Array> arrays = arguments.arrays;
  ROCMLIR_TRY(checkBytes(arrays, sizes));
  std::lock_guard lock(shared.mutex);
  if (kernels.empty()) {
    ROCMLIR_TRY(prepareExecutor(sizes));
    return runModel(arrays, stream);
  }
  Result<Steps> steps = listSteps(package, sizes);
  ROCMLIR_TRY(steps);
  if (arrays.front().isOnHost())
    return runKernelOnHostArrays(arrays, *steps, sizes);
  for (size_t i = 0; i < arrays.size(); ++i)
    addresses[buffers[i]] = arrays[i].getAddress();
  return runKernelOnDevice(*steps, sizes, stream, waits);
}

Status Program::launchSteps(const Steps &steps, const ScalarValues &sizes, DeviceAddress workspace,
                            Stream stream) {
  for (Step step : steps.list) {
    launch.kernel = kernels[step.kernel].get();
    listArguments(package, step, sizes, addresses, workspace, launch.arguments);
    ROCMLIR_TRY(device.launch(launch, stream));
  }
  return ok();
}

Status Program::runKernelOnDevice(const Steps &steps, const ScalarValues &sizes, Stream stream,
                                  bool waits) {
  if (!steps.workspaceBytes) {
    ROCMLIR_TRY(launchSteps(steps, sizes, 0, stream));
    return waits ? device.synchronize(stream) : ok();
  }
  if (!shared.workspaces) {
    static const Package withoutChecks;
    shared.workspaces = std::make_unique<Workspaces>(device, withoutChecks);
  }
  return device.runBesideCaptures([&]() -> Status {
    Result<std::optional<uint64_t>> capture = device.findCapture(stream);
    ROCMLIR_TRY(capture);
    return shared.workspaces->use({stream, *capture, waits}, steps.workspaceBytes,
                                  [&](const Workspace &workspace, DeviceAddress) {
                                    return launchSteps(steps, sizes, workspace.memory.address(),
                                                       stream);
                                  });
  });
}

Status Program::runKernelOnHostArrays(std::span<const Array> arrays, const Steps &steps,
                                      const ScalarValues &sizes) {
  std::vector<DeviceBuffer> copies;
  for (size_t i = 0; i < arrays.size(); ++i) {
    std::string bytes = arrays[i].gather();
    Result<DeviceBuffer> copy = DeviceBuffer::allocate(device, bytes.size());
    if (!copy)
      return copy.failure();
    ROCMLIR_TRY(device.copyToDevice(copy->address(), bytes.data(), bytes.size()));
    addresses[buffers[i]] = copy->address();
    copies.push_back(std::move(*copy));
  }
  size_t earlier = device.findings().size();
  Result<DeviceBuffer> workspace =
      steps.workspaceBytes ? DeviceBuffer::allocate(device, steps.workspaceBytes) : DeviceBuffer();
  ROCMLIR_TRY(workspace);
  ROCMLIR_TRY(launchSteps(steps, sizes, workspace->address(), nullptr));
  ROCMLIR_TRY(device.synchronize());
  if (std::vector<std::string> findings = device.findings(); findings.size() > earlier)
    return fail("the simulator found a fault: ", findings[earlier]);
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (!arrays[i].written)
      continue;
    std::string bytes(arrays[i].countBytes(), 0);
    ROCMLIR_TRY(device.copyToHost(bytes.data(), copies[i].address(), bytes.size()));
    arrays[i].scatter(bytes);
  }
  return ok();
}

Status Program::runModel(std::span<const Array> arrays, Stream stream) {
  bool onHost = arrays.front().isOnHost();
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (onHost) {
      ROCMLIR_TRY(executor->write(buffers[i], arrays[i].gather()));
    } else if (package.buffers[buffers[i]].enforceRange) {
      // An index outside its range must not reach a kernel, so indices pass through the host.
      std::string bytes(arrays[i].countBytes(), 0);
      ROCMLIR_TRY(device.synchronize(stream));
      ROCMLIR_TRY(device.copyToHost(bytes.data(), arrays[i].getAddress(), bytes.size()));
      ROCMLIR_TRY(executor->write(buffers[i], bytes));
    } else {
      executor->bind(buffers[i], arrays[i].getAddress());
    }
  }
  ROCMLIR_TRY(onHost ? executor->run() : executor->launch(stream));
  // The next call, perhaps on another stream, reuses the scratch space.
  ROCMLIR_TRY(executor->wait(stream));
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (!onHost || !arrays[i].written)
      continue;
    Result<std::string> bytes = executor->read(buffers[i]);
    if (!bytes)
      return bytes.failure();
    arrays[i].scatter(*bytes);
  }
  return ok();
}

} // namespace rocmlir::python
