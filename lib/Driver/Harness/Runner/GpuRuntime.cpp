// libmlir_rocm_runtime.so: the functions that MLIR's gpu dialect is lowered to, on a GPU of the
// kernels' chip or else on the simulator. Every call finishes before it returns, so streams and
// events are only names. An error or a finding of the simulator ends the program with status 1.

#include "Export.h"

#include "rocmlir/Execution/Devices.h"
#include "rocmlir/Sim/Sim.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <list>
#include <map>

using namespace rocmlir;

namespace {

[[noreturn]] void stop(const std::string &message) {
  std::fflush(stdout);
  std::fprintf(stderr, "error: %s\n", message.c_str());
  std::_Exit(1);
}

template <typename T>
T orStop(Result<T> result) {
  if (!result)
    stop(result.message());
  return std::move(*result);
}

Result<std::string> findChip(const std::string &binary) {
  if (binary.starts_with("\177ELF")) {
    Result<sim::CodeObject> code = sim::CodeObject::load(binary);
    if (!code)
      return fail("a gpu.binary cannot be used: ", code.message());
    return code->chip();
  }
  constexpr std::string_view directive = "\n.target ";
  size_t start = binary.find(directive);
  if (start == binary.npos)
    return fail("a gpu.binary holds neither a code object nor PTX");
  start += directive.size();
  return binary.substr(start, binary.find_first_of(", \t\n", start) - start);
}

struct Function {
  Kernel kernel;
  /// For the grid of the last launch.
  std::unique_ptr<LoadedKernel> loaded;
};

struct Module {
  std::string binary, chip;
  std::map<std::string, Function> functions;
};

class Runtime {
public:
  /// Never destroyed, since modules are unloaded while the program exits.
  static Runtime &get() {
    static auto *runtime = new Runtime;
    return *runtime;
  }

  Module *load(std::string binary) {
    std::string chip = orStop(findChip(binary));
    return &modules.emplace_back(Module{std::move(binary), std::move(chip)});
  }

  /// Modules are loaded before main starts, so the chip is known by the first use.
  Device &device() {
    if (opened)
      return *opened;
    if (modules.empty())
      stop("the program uses a device but holds no kernel, so its chip is unknown");
    const std::string &chip = modules.front().chip;
    bool hasGpus = index && listGpus(getDriverFor(chip));
    if (index.value_or(0) != 0 && !hasGpus)
      stop("there is no GPU " + std::to_string(*index) + " for " + chip);
    opened = orStop(hasGpus ? openGpu(getDriverFor(chip), *index) : openDevice(chip, std::nullopt));
    if (opened->properties().simulated)
      std::fprintf(stderr, "note: running on %s\n", opened->properties().describe().c_str());
    return *opened;
  }

  void choose(int newIndex) {
    if (opened && opened->properties().index != newIndex)
      stop("the device cannot be changed once it is in use");
    index = newIndex;
  }

  bool isOnDevice(const void *pointer) const {
    auto address = reinterpret_cast<DeviceAddress>(pointer);
    auto after = allocations.upper_bound(address);
    return after != allocations.begin() &&
           address - std::prev(after)->first < std::prev(after)->second;
  }

  /// Their sizes, by address.
  std::map<DeviceAddress, uint64_t> allocations;

private:
  std::list<Module> modules;
  std::optional<int> index;
  std::unique_ptr<Device> opened;
};

Device &device() { return Runtime::get().device(); }
DeviceAddress toAddress(const void *pointer) { return reinterpret_cast<DeviceAddress>(pointer); }

template <typename T>
void fill(void *to, T value, size_t count) {
  orStop(device().fill(toAddress(to), {reinterpret_cast<uint8_t *>(&value), sizeof value},
                       count * sizeof value));
}

} // namespace

RUNNER_EXPORT Module *mgpuModuleLoad(const char *data, size_t bytes) {
  return Runtime::get().load({data, bytes});
}
RUNNER_EXPORT Module *mgpuModuleLoadJIT(const char *text, int) { return Runtime::get().load(text); }
RUNNER_EXPORT void mgpuModuleUnload(Module *module) { module->functions.clear(); }

RUNNER_EXPORT Function *mgpuModuleGetFunction(Module *module, const char *name) {
  auto [place, isNew] = module->functions.try_emplace(name);
  if (isNew)
    place->second.kernel = {.name = name, .chip = module->chip, .binary = module->binary};
  return &place->second;
}

RUNNER_EXPORT void mgpuLaunchKernel(Function *function, intptr_t gridX, intptr_t gridY,
                                    intptr_t gridZ, intptr_t blockX, intptr_t blockY,
                                    intptr_t blockZ, int32_t ldsBytes, void *, void **parameters,
                                    void **, size_t parameterCount) {
  Kernel &kernel = function->kernel;
  if (gridY != 1 || gridZ != 1 || blockY != 1 || blockZ != 1)
    stop("'" + kernel.name + "' is launched in several dimensions; only one is supported");
  if (!function->loaded || kernel.workgroups != gridX || kernel.workgroupSize != blockX ||
      kernel.dynamicLdsBytes != ldsBytes) {
    kernel.workgroups = gridX;
    kernel.workgroupSize = blockX;
    kernel.dynamicLdsBytes = ldsBytes;
    kernel.arguments.resize(parameterCount);
    function->loaded = orStop(device().load(kernel));
  }

  Launch launch{function->loaded.get()};
  for (size_t i = 0; i < parameterCount; ++i) {
    void *pointer = *static_cast<void **>(parameters[i]);
    if (!Runtime::get().isOnDevice(pointer))
      stop("argument " + std::to_string(i) + " of '" + kernel.name +
           "' is not device memory; allocate it with gpu.alloc");
    launch.arguments.push_back(toAddress(pointer));
  }
  orStop(device().launch(launch));
  orStop(device().synchronize());

  std::string findings;
  for (const std::string &finding : device().findings())
    findings += "\n  " + finding;
  if (!findings.empty())
    stop("the simulator found faults in the kernel:" + findings);
}

RUNNER_EXPORT void *mgpuMemAlloc(uint64_t bytes, void *, bool isHostShared) {
  if (isHostShared)
    stop("'gpu.alloc host_shared' is not supported; copy with gpu.memcpy");
  DeviceAddress address = orStop(device().allocate(bytes));
  Runtime::get().allocations[address] = bytes;
  return reinterpret_cast<void *>(address);
}

RUNNER_EXPORT void mgpuMemFree(void *pointer, void *) {
  if (Runtime::get().allocations.erase(toAddress(pointer)))
    device().free(toAddress(pointer));
}

RUNNER_EXPORT void mgpuMemcpy(void *to, void *from, size_t bytes, void *) {
  bool toDevice = Runtime::get().isOnDevice(to), fromDevice = Runtime::get().isOnDevice(from);
  if (toDevice && fromDevice)
    orStop(device().copyOnDevice(toAddress(to), toAddress(from), bytes));
  else if (toDevice)
    orStop(device().copyToDevice(toAddress(to), from, bytes));
  else if (fromDevice)
    orStop(device().copyToHost(to, toAddress(from), bytes));
  else
    std::memmove(to, from, bytes);
}

RUNNER_EXPORT void mgpuMemset16(void *to, uint16_t value, size_t count, void *) {
  fill(to, value, count);
}
RUNNER_EXPORT void mgpuMemset32(void *to, uint32_t value, size_t count, void *) {
  fill(to, value, count);
}
RUNNER_EXPORT void mgpuSetDefaultDevice(int32_t index) { Runtime::get().choose(index); }

RUNNER_EXPORT void *mgpuStreamCreate() { return nullptr; }
RUNNER_EXPORT void mgpuStreamDestroy(void *) {}
RUNNER_EXPORT void mgpuStreamSynchronize(void *) {}
RUNNER_EXPORT void mgpuStreamWaitEvent(void *, void *) {}
RUNNER_EXPORT void *mgpuEventCreate() { return nullptr; }
RUNNER_EXPORT void mgpuEventDestroy(void *) {}
RUNNER_EXPORT void mgpuEventRecord(void *, void *) {}
RUNNER_EXPORT void mgpuEventSynchronize(void *) {}
