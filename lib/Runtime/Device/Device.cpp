// What all devices share: checks before loading and launching, prefill, and finding a GPU.

#include "GpuDevice.h"
#include "HipSearch.h"
#include "rocmlir/Runtime/Bundle.h"

#include <unistd.h>
#include <utility>

using namespace rocmlir;

static constexpr std::string_view kindNames[] = {"sim", "hip", "cuda"};

Result<DeviceKind> rocmlir::parseDeviceKind(std::string_view name) {
  for (size_t kind = 0; kind < std::size(kindNames); ++kind)
    if (kindNames[kind] == name)
      return DeviceKind(kind);
  return fail("unknown device '", name, "'; use sim, hip or cuda");
}

std::string_view rocmlir::getName(DeviceKind kind) { return kindNames[size_t(kind)]; }

DeviceKind rocmlir::getDriverFor(std::string_view chip) {
  return chip.starts_with("sm_") ? DeviceKind::Cuda : DeviceKind::Hip;
}

std::string DeviceProperties::describe() const {
  if (kind == DeviceKind::Simulator)
    return "the simulator (" + chip + ")";
  return std::string(getName(kind)) + " device " + std::to_string(index) + ", " + name + " (" +
         chip + ")";
}

bool DeviceProperties::runs(std::string_view kernelChip) const {
  // sm_90a is sm_90 with the instructions that later cards dropped.
  return kernelChip == chip || (kind == DeviceKind::Cuda && kernelChip == chip + "a");
}

Result<std::unique_ptr<LoadedKernel>> Device::load(const Kernel &kernel) {
  Kernel chosen = kernel;
  if (isBundle(kernel.binary)) {
    Result<std::string> binary =
        chooseBundleEntry(kernel.binary, properties().chip + properties().features);
    if (!binary)
      return binary.failure();
    chosen.binary = std::move(*binary);
  }
  // This holds for a bundle too: its entries are planned apart, so a grid suits only one of them.
  if (!properties().runs(kernel.chip))
    return fail("'", kernel.name, "' was compiled for ", kernel.chip, " and cannot run on ",
                properties().describe());
  if (!kernel.grid)
    ROCMLIR_TRY(kernel.countWorkgroups({}));
  if (kernel.dynamicLdsBytes < 0 || kernel.dynamicLdsBytes > properties().ldsBytes)
    return fail("'", kernel.name, "' needs ", kernel.dynamicLdsBytes, " bytes of LDS, but ",
                properties().describe(), " has ", properties().ldsBytes);
  return loadBinary(std::move(chosen));
}

Result<int64_t> Device::countWorkgroups(const Launch &launch) {
  const Kernel &kernel = launch.kernel->kernel;
  if (launch.arguments.size() != kernel.arguments.size())
    return fail("'", kernel.name, "' takes ", kernel.arguments.size(), " arguments but is given ",
                launch.arguments.size());
  return kernel.countWorkgroups(launch.arguments);
}

Status Device::launch(const Launch &launch, Stream stream) {
  const Kernel &kernel = launch.kernel->kernel;
  Result<int64_t> workgroups = countWorkgroups(launch);
  ROCMLIR_TRY(workgroups);
  for (size_t i = 0; i < launch.arguments.size(); ++i)
    if (const KernelArgument &argument = kernel.arguments[i]; !argument.prefill.empty()) {
      Result<int64_t> bytes = argument.countBytes(launch.arguments);
      ROCMLIR_TRY(bytes);
      if (*bytes)
        ROCMLIR_TRY(fill(launch.arguments[i], argument.prefill, *bytes, stream));
    }
  return *workgroups ? enqueue(launch, *workgroups, stream) : ok();
}

Result<DeviceBuffer> DeviceBuffer::allocate(Device &device, int64_t bytes) {
  Result<DeviceAddress> address = device.allocate(bytes);
  if (!address)
    return address.failure();
  DeviceBuffer buffer;
  buffer.device = &device;
  buffer.start = *address;
  return buffer;
}

DeviceBuffer &DeviceBuffer::operator=(DeviceBuffer &&other) noexcept {
  std::swap(device, other.device);
  std::swap(start, other.start);
  return *this;
}

DeviceBuffer::~DeviceBuffer() {
  if (device)
    device->free(start);
}

Result<std::vector<DeviceProperties>> rocmlir::listGpus(DeviceKind kind) {
  if (kind == DeviceKind::Simulator)
    return fail("the simulator is not a GPU, and is not part of this program");
  return kind == DeviceKind::Hip ? listHipDevices() : listCudaDevices();
}

Result<std::optional<DeviceKind>> rocmlir::getRequestedDevice() {
  const char *name = std::getenv("ROCMLIR_DEVICE");
  if (!name || !*name)
    return std::optional<DeviceKind>();
  Result<DeviceKind> kind = parseDeviceKind(name);
  if (!kind)
    return fail("ROCMLIR_DEVICE: ", kind.message());
  return std::optional(*kind);
}

Status rocmlir::checkMaySimulate() {
  constexpr std::string_view advice = ". To use the simulator, set ROCMLIR_DEVICE=sim";
  for (DeviceKind kind : {DeviceKind::Hip, DeviceKind::Cuda})
    if (getNamedLibrary(kind))
      if (Result<std::vector<DeviceProperties>> gpus = listGpus(kind); !gpus)
        return fail(gpus.message(), advice);
  if (std::string sign = findSignOfAmdGpu(); !sign.empty())
    if (Result<std::vector<DeviceProperties>> gpus = listGpus(DeviceKind::Hip); !gpus)
      return fail("this machine has an AMD GPU (", sign, "), but ", gpus.message(),
                  access("/dev/kfd", R_OK | W_OK) == 0
                      ? ""
                      : ". This process cannot open /dev/kfd: a container needs --device=/dev/kfd "
                        "--device=/dev/dri, and a user the group that owns them",
                  advice);
  return ok();
}

Result<std::unique_ptr<Device>> rocmlir::openGpu(DeviceKind kind, int index,
                                                 const DeviceOptions &options) {
  Result<std::vector<DeviceProperties>> gpus = listGpus(kind);
  if (!gpus)
    return gpus.failure();
  if (index < 0 || index >= std::ssize(*gpus))
    return fail("there is no ", getName(kind), " device ", index, "; the last is ",
                gpus->size() - 1);
  return (kind == DeviceKind::Hip ? openHipDevice : openCudaDevice)((*gpus)[index], options);
}

Result<std::unique_ptr<Device>> rocmlir::openGpuFor(std::string_view chip,
                                                    const DeviceOptions &options) {
  Result<std::vector<DeviceProperties>> gpus = listGpus(getDriverFor(chip));
  if (!gpus)
    return fail("no GPU for ", chip, ": ", gpus.message());
  std::string others;
  for (const DeviceProperties &gpu : *gpus) {
    if (gpu.runs(chip))
      return openGpu(gpu.kind, gpu.index, options);
    others += (others.empty() ? "" : "; ") + gpu.describe();
  }
  return fail("no GPU for ", chip, ": this machine has ", others);
}
