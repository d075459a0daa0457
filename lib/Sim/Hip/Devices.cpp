// HIP's calls that choose and describe devices.

#include "Machine.h"

#include <cstring>

namespace rocmlir::hipsim {
namespace {

/// hipDeviceProp_t changed in ROCm 6; each offset is given for the old and for the new one.
enum Abi { Rocm5, Rocm6 };
using Offsets = int[2];
constexpr Offsets structBytes = {792, 1472}, memoryAt = {256, 288}, targetAt = {396, 1160};
constexpr int runtimeVersion = 60'300'000;

struct Property {
  /// The value of hipDeviceAttribute_t.
  int attribute;
  Offsets offsets;
  int value;
};

/// Some fields are 64 bits wide; their upper halves stay zero.
std::vector<Property> listProperties(const Gpu &gpu, int index) {
  const sim::DeviceInfo &info = gpu.info;
  return {
      {3, {388, 400}, 1},                              // canMapHostMemory
      {5, {308, 348}, int(info.peakMegahertz) * 1000}, // clockRate
      {23, {328, 360}, info.chip[3] - '0'},            // major
      {24, {772, 652}, 1},                             // managedMemory
      {26, {284, 324}, 1024},                          // maxThreadsDim[0]
      {27, {288, 328}, 1024},                          // maxThreadsDim[1]
      {28, {292, 332}, 1024},                          // maxThreadsDim[2]
      {29, {296, 336}, INT32_MAX},                     // maxGridSize[0]
      {30, {300, 340}, 65536},                         // maxGridSize[1]
      {31, {304, 344}, 65536},                         // maxGridSize[2]
      {56, {280, 320}, 1024},                          // maxThreadsPerBlock
      {57, {344, 624}, 2048},                          // maxThreadsPerMultiProcessor
      {61, {332, 364}, info.chip[4] - '0'},            // minor
      {63, {336, 388}, int(info.computeUnits)},        // multiProcessorCount
      {67, {368, 584}, index},                         // pciBusID
      {74, {264, 296}, int(info.ldsBytes)},            // sharedMemPerBlock
      {87, {276, 308}, 64},                            // warpSize
      {10002, {376, 1416}, int(info.ldsBytes)},        // maxSharedMemoryPerMultiProcessor
  };
}

std::string getName(const Gpu &gpu) { return "AMD Instinct " + gpu.info.name + ", simulated"; }

template <typename Body>
Error callOn(int device, Body body) {
  return call([&](Machine &machine) {
    return machine.hasDevice(device) ? body(machine.gpus[device]) : InvalidDevice;
  });
}

Error fillProperties(char *result, int device, Abi abi) {
  return callOn(device, [&](Gpu &gpu) {
    if (!result)
      return InvalidValue;
    std::memset(result, 0, structBytes[abi]);
    getName(gpu).copy(result, 255);
    gpu.target().copy(result + targetAt[abi], 255);
    std::memcpy(result + memoryAt[abi], &gpu.info.memoryBytes, sizeof(uint64_t));
    for (const Property &property : listProperties(gpu, device))
      std::memcpy(result + property.offsets[abi], &property.value, sizeof(int));
    return Success;
  });
}

} // namespace

HIP_EXPORT Error hipInit(unsigned flags) {
  return call([&](Machine &) { return flags ? InvalidValue : Success; });
}

HIP_EXPORT Error hipRuntimeGetVersion(int *version) { return store(version, runtimeVersion); }
HIP_EXPORT Error hipDriverGetVersion(int *version) { return store(version, runtimeVersion); }

HIP_EXPORT Error hipGetDeviceCount(int *count) {
  store(count, 0);
  return call([&](Machine &machine) { return store(count, int(machine.gpus.size())); });
}

HIP_EXPORT Error hipGetDevice(int *device) {
  return call([&](Machine &) { return store(device, currentDevice); });
}

HIP_EXPORT Error hipSetDevice(int device) {
  return callOn(device, [&](Gpu &) { return store(&currentDevice, device); });
}

HIP_EXPORT Error hipDeviceGet(int *device, int ordinal) {
  return callOn(ordinal, [&](Gpu &) { return store(device, ordinal); });
}

HIP_EXPORT Error hipGetDeviceProperties(char *result, int device) {
  return fillProperties(result, device, Rocm5);
}

HIP_EXPORT Error hipGetDevicePropertiesR0600(char *result, int device) {
  return fillProperties(result, device, Rocm6);
}

HIP_EXPORT Error hipDeviceGetAttribute(int *value, int attribute, int device) {
  return callOn(device, [&](Gpu &gpu) {
    for (const Property &property : listProperties(gpu, device))
      if (property.attribute == attribute)
        return store(value, property.value);
    return InvalidValue;
  });
}

HIP_EXPORT Error hipDeviceGetName(char *name, int size, int device) {
  return callOn(device, [&](Gpu &gpu) {
    if (!name || size < 1)
      return InvalidValue;
    name[getName(gpu).copy(name, size - 1)] = 0;
    return Success;
  });
}

HIP_EXPORT Error hipDeviceTotalMem(size_t *bytes, int device) {
  return callOn(device, [&](Gpu &gpu) { return store(bytes, gpu.info.memoryBytes); });
}

HIP_EXPORT Error hipMemGetInfo(size_t *available, size_t *total) {
  return callOn(currentDevice, [&](Gpu &gpu) {
    store(available, gpu.info.memoryBytes - gpu.usedBytes);
    store(total, gpu.info.memoryBytes);
    return Success;
  });
}

HIP_EXPORT Error hipDeviceCanAccessPeer(int *can, int device, int peer) {
  return call([&](Machine &machine) {
    return machine.hasDevice(device) && machine.hasDevice(peer) ? store(can, device != peer)
                                                                : InvalidDevice;
  });
}

HIP_EXPORT Error hipDeviceEnablePeerAccess(int peer, unsigned) {
  return call([&](Machine &machine) {
    if (!machine.hasDevice(peer) || peer == currentDevice)
      return InvalidDevice;
    return machine.gpus[currentDevice].peers.insert(peer).second ? Success
                                                                 : PeerAccessAlreadyEnabled;
  });
}

} // namespace rocmlir::hipsim
