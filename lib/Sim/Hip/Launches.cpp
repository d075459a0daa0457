// HIP's modules and launches, and the calls through which a program compiled as HIP registers and
// launches its own kernels. Every launch runs with all of the simulator's checks.

#include "Machine.h"
#include "rocmlir/Runtime/Bundle.h"
#include "rocmlir/Support/Files.h"

#include <cstring>
#include <elf.h>

namespace rocmlir::hipsim {
namespace {

struct Module {
  sim::CodeObject code;
  int device;
};

/// The wrapper that clang puts around a program's bundle.
struct FatBinary {
  uint32_t magic, version;
  const char *bundle;
};

/// Guarded by the machine's lock.
struct Registry {
  std::map<const Module *, std::unique_ptr<Module>> modules;
  /// A hipFunction_t is the kernel's entry in its code object.
  std::map<const sim::KernelInfo *, const Module *> functions;
  /// The bundle and the kernel's name, by the address of its host stub.
  std::map<const void *, std::pair<const char *, std::string>> stubs;
  /// By bundle and device. Loaded at the first launch.
  std::map<std::pair<const char *, int>, const Module *> programModules;
};

Registry &getRegistry() {
  static auto *registry = new Registry;
  return *registry;
}

struct Configuration {
  sim::Dim3 grid, block;
  size_t dynamicLdsBytes;
  void *stream;
};
thread_local std::vector<Configuration> configurations;

/// HIP is given no length, so the image's own headers say where it ends.
std::string_view measureImage(const char *image) {
  if (std::strncmp(image, ELFMAG, SELFMAG) != 0)
    return {image, size_t(1) << 40};
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof header);
  return {image, header.e_shoff + size_t(header.e_shnum) * header.e_shentsize};
}

Error load(Machine &machine, const Module **result, std::string_view image) {
  const Gpu &gpu = machine.gpus[currentDevice];
  std::string entry;
  if (isBundle(image)) {
    Result<std::string> chosen = chooseBundleEntry(image, gpu.target());
    if (!chosen)
      return refuse(NoBinaryForGpu, chosen.message());
    image = entry = std::move(*chosen);
  }
  if (!image.starts_with(ELFMAG))
    return refuse(InvalidImage, "a module must be a code object or an offload bundle");
  Result<sim::CodeObject> code = sim::CodeObject::load(image);
  if (!code)
    return refuse(InvalidImage, code.message());
  if (code->chip() != gpu.info.chip)
    return refuse(NoBinaryForGpu,
                  "the code is for " + code->chip() + ", but the device is " + gpu.info.chip);
  if (Status suits = checkFeatures(image, gpu.target()); !suits)
    return refuse(NoBinaryForGpu, suits.message());
  auto module = std::make_unique<Module>(Module{*code, currentDevice});
  *result = module.get();
  for (const sim::KernelInfo &kernel : module->code.kernels())
    getRegistry().functions[&kernel] = *result;
  getRegistry().modules[*result] = std::move(module);
  return Success;
}

/// `extra` is the list {1, buffer, 2, &size, 3}.
std::optional<std::vector<uint8_t>> packArguments(const sim::KernelInfo &kernel, void **values,
                                                  void **extra) {
  if (extra) {
    if (values || uintptr_t(extra[0]) != 1 || uintptr_t(extra[2]) != 2 || uintptr_t(extra[4]) != 3)
      return std::nullopt;
    auto *buffer = static_cast<const uint8_t *>(extra[1]);
    size_t size = std::min<size_t>(*static_cast<size_t *>(extra[3]), kernel.kernargBytes);
    return std::vector<uint8_t>(buffer, buffer + size);
  }
  std::vector<uint8_t> bytes;
  for (const sim::ArgumentInfo &argument : kernel.arguments) {
    if (!values || !*values)
      return std::nullopt;
    bytes.resize(std::max<size_t>(bytes.size(), argument.offset + argument.size));
    std::memcpy(&bytes[argument.offset], *values++, argument.size);
  }
  return bytes;
}

void logLaunch(Machine &machine, const sim::KernelInfo &kernel, const sim::Launch &launch,
               void *stream) {
  static const char *const kindNames[] = {"device",      "coarse-managed", "fine-managed",
                                          "coarse-host", "fine-host",      "registered-host"};
  std::ostringstream line;
  line << "launch " << kernel.name << " on device " << currentDevice << ", stream 0x" << std::hex
       << uintptr_t(stream) << ":";
  for (const sim::ArgumentInfo &argument : kernel.arguments) {
    void *pointer = nullptr;
    if (argument.kind != "global_buffer" ||
        argument.offset + sizeof pointer > launch.arguments.size())
      continue;
    std::memcpy(&pointer, &launch.arguments[argument.offset], sizeof pointer);
    const Allocation *allocation = machine.find(pointer, 0);
    line << " " << (allocation ? kindNames[int(allocation->kind)] : "unknown") << "@0x"
         << uintptr_t(pointer);
  }
  print(line.str());
}

Error prepare(Machine &machine, const sim::KernelInfo *kernel, const Configuration &configuration,
              void **values, void **extra, Work &work) {
  auto found = getRegistry().functions.find(kernel);
  if (found == getRegistry().functions.end() || !machine.hasStream(configuration.stream))
    return InvalidHandle;
  const Module &module = *found->second;
  if (module.device != currentDevice)
    return refuse(InvalidDevice, "'" + kernel->name + "' was loaded on another device");
  std::optional<std::vector<uint8_t>> arguments = packArguments(*kernel, values, extra);
  if (!arguments)
    return refuse(InvalidValue, "the arguments of '" + kernel->name + "' are missing or malformed");
  sim::Launch launch{kernel->name, configuration.grid, configuration.block, std::move(*arguments),
                     uint32_t(std::min<size_t>(configuration.dynamicLdsBytes, INT32_MAX))};
  if (machine.logs)
    logLaunch(machine, *kernel, launch, configuration.stream);
  work = [kernel, launch](Machine &machine) {
    if (machine.skipsLaunches)
      return Success;
    auto loaded = getRegistry().functions.find(kernel);
    if (loaded == getRegistry().functions.end())
      return refuse(InvalidHandle, "a graph launches a kernel that has been unloaded");
    Result<sim::Report> report = sim::run(loaded->second->code, machine.memory, launch);
    if (!report)
      return refuse(InvalidConfiguration, kernel->name + ": " + report.message());
    machine.microseconds += report->timing.microseconds;
    for (const sim::Finding &finding : report->findings)
      machine.pendingFault = refuse(LaunchFailure, kernel->name + ": " + finding.toString());
    return Success;
  };
  return Success;
}

Error launch(Machine &machine, const sim::KernelInfo *kernel, const Configuration &configuration,
             void **values, void **extra) {
  Work work;
  Error error = prepare(machine, kernel, configuration, values, extra, work);
  return error ? error : machine.queue(configuration.stream, std::move(work));
}

Error findProgramKernel(Machine &machine, const void *stub, const sim::KernelInfo **result) {
  auto found = getRegistry().stubs.find(stub);
  if (found == getRegistry().stubs.end())
    return InvalidDeviceFunction;
  const auto &[bundle, name] = found->second;
  const Module *&module = getRegistry().programModules[{bundle, currentDevice}];
  if (Error error = module ? Success : load(machine, &module, measureImage(bundle)))
    return error;
  Result<const sim::KernelInfo *> kernel = module->code.kernel(name);
  return kernel ? store(result, *kernel) : refuse(InvalidDeviceFunction, kernel.message());
}

} // namespace

Error prepareLaunch(Machine &machine, const KernelNode &node, Work &work) {
  const auto *kernel = static_cast<const sim::KernelInfo *>(node.function);
  if (!getRegistry().functions.contains(kernel))
    if (Error error = findProgramKernel(machine, node.function, &kernel))
      return error;
  return prepare(machine, kernel, {node.grid, node.block, node.dynamicLdsBytes, nullptr},
                 node.values, node.extra, work);
}

HIP_EXPORT Error hipModuleLoadData(const void **result, const char *image) {
  return call([&](Machine &machine) {
    auto **module = reinterpret_cast<const Module **>(result);
    return module && image ? load(machine, module, measureImage(image)) : InvalidValue;
  });
}

HIP_EXPORT Error hipModuleLoadDataEx(const void **result, const char *image, unsigned, int *,
                                     void **) {
  return hipModuleLoadData(result, image);
}

HIP_EXPORT Error hipModuleLoad(const void **result, const char *path) {
  return call([&](Machine &machine) {
    if (!result || !path)
      return InvalidValue;
    Result<std::string> image = readFile(path);
    return image ? load(machine, reinterpret_cast<const Module **>(result), *image)
                 : refuse(FileNotFound, image.message());
  });
}

HIP_EXPORT Error hipModuleUnload(const void *module) {
  return call([&](Machine &) {
    Registry &registry = getRegistry();
    std::erase_if(registry.functions, [&](const auto &entry) { return entry.second == module; });
    return registry.modules.erase(static_cast<const Module *>(module)) ? Success : InvalidHandle;
  });
}

HIP_EXPORT Error hipModuleGetFunction(const sim::KernelInfo **function, const void *module,
                                      const char *name) {
  return call([&](Machine &) {
    auto found = getRegistry().modules.find(static_cast<const Module *>(module));
    if (found == getRegistry().modules.end())
      return InvalidHandle;
    if (!name || !*name)
      return InvalidValue;
    Result<const sim::KernelInfo *> kernel = found->second->code.kernel(name);
    return kernel ? store(function, *kernel) : NotFound;
  });
}

HIP_EXPORT Error hipModuleLaunchKernel(const sim::KernelInfo *function, unsigned gridX,
                                       unsigned gridY, unsigned gridZ, unsigned blockX,
                                       unsigned blockY, unsigned blockZ, unsigned dynamicLdsBytes,
                                       void *stream, void **values, void **extra) {
  return call([&](Machine &machine) {
    return launch(machine, function,
                  {{gridX, gridY, gridZ}, {blockX, blockY, blockZ}, dynamicLdsBytes, stream},
                  values, extra);
  });
}

/// The grid counts work-items. The events may be null.
HIP_EXPORT Error hipExtModuleLaunchKernel(const sim::KernelInfo *function, uint32_t itemsX,
                                          uint32_t itemsY, uint32_t itemsZ, uint32_t blockX,
                                          uint32_t blockY, uint32_t blockZ, size_t dynamicLdsBytes,
                                          void *stream, void **values, void **extra, void *start,
                                          void *stop, uint32_t) {
  return call([&](Machine &machine) {
    if ((start && !isEvent(start)) || (stop && !isEvent(stop)))
      return InvalidHandle;
    sim::Dim3 grid{itemsX, itemsY, itemsZ}, block{blockX, blockY, blockZ};
    for (auto axis : {&sim::Dim3::x, &sim::Dim3::y, &sim::Dim3::z}) {
      block.*axis = std::min(block.*axis, grid.*axis);
      if (!(block.*axis) || grid.*axis % block.*axis)
        return refuse(InvalidConfiguration, "the simulator runs only whole workgroups, and " +
                                                std::to_string(grid.*axis) +
                                                " work-items do not make up ones of " +
                                                std::to_string(block.*axis));
      grid.*axis /= block.*axis;
    }
    if (Error error = start ? recordEvent(machine, start, stream) : Success)
      return error;
    if (Error error =
            launch(machine, function, {grid, block, dynamicLdsBytes, stream}, values, extra))
      return error;
    return stop ? recordEvent(machine, stop, stream) : Success;
  });
}

/// AMD's library also has it with C++ linkage, which is how MIGraphX declares it.
HIP_EXPORT decltype(hipExtModuleLaunchKernel)
    _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j
    __attribute__((alias("hipExtModuleLaunchKernel")));

HIP_EXPORT const void *__hipRegisterFatBinary(const void *wrapper) { return wrapper; }

HIP_EXPORT void __hipUnregisterFatBinary(const void *wrapper) {
  call([&](Machine &) {
    const char *bundle = static_cast<const FatBinary *>(wrapper)->bundle;
    Registry &registry = getRegistry();
    std::erase_if(registry.stubs, [&](const auto &stub) { return stub.second.first == bundle; });
    std::erase_if(registry.programModules,
                  [&](const auto &entry) { return entry.first.first == bundle; });
    return Success;
  });
}

/// The compiler passes further arguments, which HIP ignores too.
HIP_EXPORT void __hipRegisterFunction(const void *wrapper, const void *stub, const char *,
                                      const char *name) {
  call([&](Machine &) {
    getRegistry().stubs[stub] = {static_cast<const FatBinary *>(wrapper)->bundle, name};
    return Success;
  });
}

HIP_EXPORT Error __hipPushCallConfiguration(sim::Dim3 grid, sim::Dim3 block, size_t dynamicLdsBytes,
                                            void *stream) {
  configurations.push_back({grid, block, dynamicLdsBytes, stream});
  return Success;
}

HIP_EXPORT Error __hipPopCallConfiguration(sim::Dim3 *grid, sim::Dim3 *block,
                                           size_t *dynamicLdsBytes, void **stream) {
  if (configurations.empty())
    return InvalidConfiguration;
  const Configuration &last = configurations.back();
  *grid = last.grid;
  *block = last.block;
  *dynamicLdsBytes = last.dynamicLdsBytes;
  *stream = last.stream;
  configurations.pop_back();
  return Success;
}

HIP_EXPORT Error hipLaunchKernel(const void *stub, sim::Dim3 grid, sim::Dim3 block, void **values,
                                 size_t dynamicLdsBytes, void *stream) {
  return call([&](Machine &machine) {
    const sim::KernelInfo *kernel = nullptr;
    if (Error error = findProgramKernel(machine, stub, &kernel))
      return error;
    return launch(machine, kernel, {grid, block, dynamicLdsBytes, stream}, values, nullptr);
  });
}

} // namespace rocmlir::hipsim
