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

static bool isLoneKernel(const Package &package) {
  if (package.launches.size() != 1 || !package.scalars.empty() ||
      findPorts(package).size() != package.buffers.size() ||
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
  if (!isLoneKernel(package)) {
    executor.emplace(unwrap(Executor::create(device, package)));
    return;
  }
  kernel = unwrap(device.load(package.kernels[package.launches.front().kernel]));
  launch = {kernel.get(), std::vector<DeviceAddress>(ports.size())};
}

Program::~Program() {
  std::lock_guard lock(shared.mutex);
  kernel.reset();
  executor.reset();
}

Status Program::run(const Arguments &arguments, Stream stream, bool waits) {
  std::span<const Array> arrays = arguments.arrays;
  if (arrays.size() != buffers.size())
    return fail("the program takes ", buffers.size(), " arrays, not ", arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i)
    if (const PackageBuffer &buffer = package.buffers[buffers[i]];
        arrays[i].countBytes() != buffer.bytes())
      return fail("'", buffer.name, "' needs ", buffer.bytes(), " bytes but is given ",
                  arrays[i].countBytes());

  std::lock_guard lock(shared.mutex);
  if (executor)
    return runModel(arrays, stream);
  if (arrays.front().isOnHost())
    return runKernelOnHostArrays(arrays);
  for (size_t i = 0; i < arrays.size(); ++i)
    launch.arguments[buffers[i]] = arrays[i].getAddress();
  ROCMLIR_TRY(device.launch(launch, stream));
  return waits ? device.synchronize(stream) : ok();
}

Status Program::runKernelOnHostArrays(std::span<const Array> arrays) {
  std::vector<DeviceBuffer> copies;
  for (size_t i = 0; i < arrays.size(); ++i) {
    std::string bytes = arrays[i].gather();
    Result<DeviceBuffer> copy = DeviceBuffer::allocate(device, bytes.size());
    if (!copy)
      return copy.failure();
    ROCMLIR_TRY(device.copyToDevice(copy->address(), bytes.data(), bytes.size()));
    launch.arguments[buffers[i]] = copy->address();
    copies.push_back(std::move(*copy));
  }
  size_t earlier = device.findings().size();
  ROCMLIR_TRY(device.launch(launch));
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
