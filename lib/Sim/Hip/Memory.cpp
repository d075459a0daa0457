// HIP's calls that allocate, register, copy and fill. Only device memory counts against a device's
// size, and a range that leaves its allocation is refused.

#include "Machine.h"

#include <algorithm>
#include <cstring>

namespace rocmlir::hipsim {
namespace {

enum CopyKind { HostToHost, HostToDevice, DeviceToHost, DeviceToDevice, Inferred };
enum Advice { SetCoarseGrain = 100, UnsetCoarseGrain = 101 };
constexpr unsigned nonCoherentHostMemory = 0x80000000;
/// Transfers are not modelled. They take this nominal rate so that events around them differ.
constexpr double bytesPerMicrosecond = 64e3;

/// hipPointerAttribute_t, with the types of ROCm 6 and later.
struct PointerAttributes {
  enum Type : int { Unregistered, Host, Device, Managed } type = Unregistered;
  /// hipInvalidDeviceId.
  int device = -2;
  const void *devicePointer = nullptr, *hostPointer = nullptr;
  int isManaged = 0;
  unsigned flags = 0;
};

bool isManaged(MemoryKind kind) {
  return kind == MemoryKind::CoarseManaged || kind == MemoryKind::FineManaged;
}

Error allocate(void **pointer, size_t bytes, MemoryKind kind, unsigned flags = 0) {
  return call([&](Machine &machine) {
    if (Error error = store(pointer, nullptr); error || !bytes)
      return error;
    if (Error error = machine.forbidBesideCaptures())
      return error;
    Gpu &gpu = machine.gpus[currentDevice];
    uint64_t charged = kind == MemoryKind::Device ? bytes : 0;
    if (charged > gpu.info.memoryBytes - gpu.usedBytes)
      return OutOfMemory;
    Result<uint64_t> address = machine.memory.allocate(bytes);
    if (!address)
      return OutOfMemory;
    gpu.usedBytes += charged;
    machine.allocations[*address] = {bytes, kind, currentDevice, flags};
    return store(pointer, reinterpret_cast<void *>(*address));
  });
}

Error release(void *pointer) {
  return call([&](Machine &machine) {
    if (!pointer)
      return Success;
    if (Error error = machine.forbidBesideCaptures())
      return error;
    auto found = machine.allocations.find(uint64_t(pointer));
    if (found == machine.allocations.end() || found->second.kind == MemoryKind::RegisteredHost ||
        !machine.memory.release(found->first))
      return refuse(InvalidValue, "a freed pointer is not the start of an allocation");
    if (found->second.kind == MemoryKind::Device)
      machine.gpus[found->second.device].usedBytes -= found->second.bytes;
    machine.allocations.erase(found);
    return Success;
  });
}

/// Memory that is not ours is the program's own, which only a host operand may be.
bool isUsable(Machine &machine, const void *pointer, size_t bytes, bool mustBeOurs) {
  const Allocation *start = machine.find(pointer, 0);
  bool isOurs = start && start->kind != MemoryKind::RegisteredHost;
  return mustBeOurs || isOurs ? machine.find(pointer, bytes) != nullptr : pointer != nullptr;
}

Error copy(void *to, const void *from, size_t bytes, int kind, void *stream, bool waits) {
  return call([&](Machine &machine) {
    if (!machine.hasStream(stream))
      return InvalidHandle;
    if (Error error = waits ? machine.forbidInCapture(stream) : Success)
      return error;
    return machine.queue(stream, [=](Machine &machine) {
      if (bytes) {
        if (!isUsable(machine, to, bytes, kind == HostToDevice || kind == DeviceToDevice) ||
            !isUsable(machine, from, bytes, kind == DeviceToHost || kind == DeviceToDevice))
          return refuse(InvalidValue, "a copy of " + std::to_string(bytes) +
                                          " bytes does not lie within one allocation");
        std::memmove(to, from, bytes);
        machine.microseconds += bytes / bytesPerMicrosecond;
      }
      return waits ? machine.wait() : Success;
    });
  });
}

template <typename T>
Error fill(void *to, T value, size_t count, void *stream = nullptr) {
  return call([&](Machine &machine) {
    if (!machine.hasStream(stream))
      return InvalidHandle;
    return machine.queue(stream, [=](Machine &machine) {
      if (count && (count > SIZE_MAX / sizeof(T) || !machine.find(to, count * sizeof(T))))
        return refuse(InvalidValue, "a fill does not lie within one allocation");
      std::fill_n(static_cast<T *>(to), count, value);
      machine.microseconds += count * sizeof(T) / bytesPerMicrosecond;
      return Success;
    });
  });
}

} // namespace

HIP_EXPORT Error hipMalloc(void **pointer, size_t bytes) {
  return allocate(pointer, bytes, MemoryKind::Device);
}
HIP_EXPORT Error hipMallocAsync(void **pointer, size_t bytes, void *) {
  return allocate(pointer, bytes, MemoryKind::Device);
}
HIP_EXPORT Error hipMallocManaged(void **pointer, size_t bytes, unsigned) {
  return allocate(pointer, bytes, MemoryKind::FineManaged);
}
HIP_EXPORT Error hipHostMalloc(void **pointer, size_t bytes, unsigned flags) {
  return allocate(pointer, bytes,
                  flags & nonCoherentHostMemory ? MemoryKind::CoarseHost : MemoryKind::FineHost,
                  flags);
}
HIP_EXPORT Error hipFree(void *pointer) { return release(pointer); }
HIP_EXPORT Error hipFreeAsync(void *pointer, void *) { return release(pointer); }
HIP_EXPORT Error hipHostFree(void *pointer) { return release(pointer); }

HIP_EXPORT Error hipHostRegister(void *host, size_t bytes, unsigned flags) {
  return call([&](Machine &machine) {
    uint64_t start = uint64_t(host);
    if (!host || !bytes || bytes > UINT64_MAX - start)
      return InvalidValue;
    auto next = machine.allocations.lower_bound(start);
    if (machine.find(host, 1) || (next != machine.allocations.end() && next->first - start < bytes))
      return HostMemoryAlreadyRegistered;
    machine.memory.borrow(start, bytes);
    machine.allocations[start] = {bytes, MemoryKind::RegisteredHost, currentDevice, flags};
    return Success;
  });
}

HIP_EXPORT Error hipHostUnregister(void *host) {
  return call([&](Machine &machine) {
    auto found = machine.allocations.find(uint64_t(host));
    if (found == machine.allocations.end() || found->second.kind != MemoryKind::RegisteredHost ||
        !machine.memory.release(found->first))
      return HostMemoryNotRegistered;
    machine.allocations.erase(found);
    return Success;
  });
}

HIP_EXPORT Error hipPointerGetAttributes(void *result, const void *pointer) {
  return call([&](Machine &machine) {
    PointerAttributes attributes;
    if (const Allocation *allocation = machine.find(pointer, 1)) {
      bool isOnDevice = allocation->kind == MemoryKind::Device;
      attributes = {.type = isOnDevice                    ? PointerAttributes::Device
                            : isManaged(allocation->kind) ? PointerAttributes::Managed
                                                          : PointerAttributes::Host,
                    .device = allocation->device,
                    .devicePointer = pointer,
                    .hostPointer = isOnDevice ? nullptr : pointer,
                    .isManaged = isManaged(allocation->kind),
                    .flags = allocation->flags};
    }
    return store(static_cast<PointerAttributes *>(result), attributes);
  });
}

HIP_EXPORT Error hipHostGetDevicePointer(void **result, void *host, unsigned) {
  return call(
      [&](Machine &machine) { return machine.find(host, 1) ? store(result, host) : InvalidValue; });
}

HIP_EXPORT Error hipMemAdvise(const void *pointer, size_t bytes, int advice, int) {
  return call([&](Machine &machine) {
    Allocation *allocation = machine.find(pointer, bytes);
    if (!allocation || !isManaged(allocation->kind) || machine.refusesAdvice)
      return InvalidValue;
    // Grain is kept for whole allocations, and any fine part makes the whole count as fine.
    if (advice == SetCoarseGrain && bytes == allocation->bytes)
      allocation->kind = MemoryKind::CoarseManaged;
    else if (advice == UnsetCoarseGrain)
      allocation->kind = MemoryKind::FineManaged;
    return Success;
  });
}

HIP_EXPORT Error hipMemPrefetchAsync(const void *pointer, size_t bytes, int, void *) {
  return call(
      [&](Machine &machine) { return machine.find(pointer, bytes) ? Success : InvalidValue; });
}

HIP_EXPORT Error hipMemcpy(void *to, const void *from, size_t bytes, int kind) {
  return copy(to, from, bytes, kind, nullptr, true);
}
HIP_EXPORT Error hipMemcpyAsync(void *to, const void *from, size_t bytes, int kind, void *stream) {
  return copy(to, from, bytes, kind, stream, false);
}
HIP_EXPORT Error hipMemcpyWithStream(void *to, const void *from, size_t bytes, int kind,
                                     void *stream) {
  return copy(to, from, bytes, kind, stream, true);
}
HIP_EXPORT Error hipMemcpyHtoD(void *to, const void *from, size_t bytes) {
  return hipMemcpy(to, from, bytes, HostToDevice);
}
HIP_EXPORT Error hipMemcpyDtoH(void *to, const void *from, size_t bytes) {
  return hipMemcpy(to, from, bytes, DeviceToHost);
}
HIP_EXPORT Error hipMemcpyDtoD(void *to, const void *from, size_t bytes) {
  return hipMemcpy(to, from, bytes, DeviceToDevice);
}
HIP_EXPORT Error hipMemcpyHtoDAsync(void *to, const void *from, size_t bytes, void *stream) {
  return hipMemcpyAsync(to, from, bytes, HostToDevice, stream);
}
HIP_EXPORT Error hipMemcpyDtoHAsync(void *to, const void *from, size_t bytes, void *stream) {
  return hipMemcpyAsync(to, from, bytes, DeviceToHost, stream);
}
HIP_EXPORT Error hipMemcpyDtoDAsync(void *to, const void *from, size_t bytes, void *stream) {
  return hipMemcpyAsync(to, from, bytes, DeviceToDevice, stream);
}
HIP_EXPORT Error hipMemcpyPeer(void *to, int, const void *from, int, size_t bytes) {
  return hipMemcpy(to, from, bytes, DeviceToDevice);
}
HIP_EXPORT Error hipMemcpyPeerAsync(void *to, int, const void *from, int, size_t bytes,
                                    void *stream) {
  return hipMemcpyAsync(to, from, bytes, DeviceToDevice, stream);
}

HIP_EXPORT Error hipMemset(void *to, int value, size_t bytes) {
  return fill(to, uint8_t(value), bytes);
}
HIP_EXPORT Error hipMemsetAsync(void *to, int value, size_t bytes, void *stream) {
  return fill(to, uint8_t(value), bytes, stream);
}
HIP_EXPORT Error hipMemsetD8(void *to, uint8_t value, size_t count) {
  return fill(to, value, count);
}
HIP_EXPORT Error hipMemsetD16(void *to, uint16_t value, size_t count) {
  return fill(to, value, count);
}
HIP_EXPORT Error hipMemsetD32(void *to, int value, size_t count) { return fill(to, value, count); }
HIP_EXPORT Error hipMemsetD8Async(void *to, uint8_t value, size_t count, void *stream) {
  return fill(to, value, count, stream);
}
HIP_EXPORT Error hipMemsetD16Async(void *to, uint16_t value, size_t count, void *stream) {
  return fill(to, value, count, stream);
}
HIP_EXPORT Error hipMemsetD32Async(void *to, int value, size_t count, void *stream) {
  return fill(to, value, count, stream);
}

} // namespace rocmlir::hipsim
