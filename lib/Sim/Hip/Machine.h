// The state behind the simulated HIP runtime. Work runs to its end in the call that queues it,
// which is one of the orders that streams allow. Time is a clock that each launch advances by the
// cycle model's estimate.
//
// HIP's handles and enums appear as plain pointers and ints, so no header of AMD's is needed.

#pragma once

#include "rocmlir/Sim/Sim.h"

#include <functional>
#include <set>
#include <thread>

namespace rocmlir::hipsim {

/// The values of hipError_t.
enum Error : int {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  InvalidConfiguration = 9,
  InvalidDeviceFunction = 98,
  NoDevice = 100,
  InvalidDevice = 101,
  InvalidImage = 200,
  NoBinaryForGpu = 209,
  FileNotFound = 301,
  InvalidHandle = 400,
  NotFound = 500,
  NotReady = 600,
  PeerAccessAlreadyEnabled = 704,
  HostMemoryAlreadyRegistered = 712,
  HostMemoryNotRegistered = 713,
  LaunchFailure = 719,
  CaptureUnsupported = 900,
  CaptureInvalidated = 901,
};

enum class MemoryKind { Device, CoarseManaged, FineManaged, CoarseHost, FineHost, RegisteredHost };

struct Allocation {
  uint64_t bytes;
  MemoryKind kind;
  int device;
  /// As the program gave them.
  unsigned flags = 0;
};

struct Gpu {
  sim::DeviceInfo info;
  uint64_t usedBytes = 0;
  std::set<int> peers;

  /// As gcnArchName spells it.
  std::string target() const { return info.chip + ":sramecc+:xnack-"; }
};

struct Machine;
using Work = std::function<Error(Machine &)>;

struct Capture {
  uint64_t id;
  int mode;
  std::thread::id thread;
  std::vector<Work> work;
  bool isSpoilt = false;
};

struct Machine {
  /// What every call returns if the environment's settings are bad or name no device.
  Error startError = Success;
  bool logs = false;
  bool skipsLaunches = false;
  bool refusesAdvice = false;
  bool hasSlowEvents = false;
  std::vector<Gpu> gpus;

  std::mutex mutex;
  /// All devices share one address space.
  sim::Memory memory;
  std::map<uint64_t, Allocation> allocations;
  std::set<void *> streams;
  /// By stream.
  std::map<void *, Capture> captures;
  double microseconds = 0;
  /// As on hardware, a kernel's fault is reported by the next call that waits.
  Error pendingFault = Success;

  bool hasDevice(int index) const { return index >= 0 && index < std::ssize(gpus); }
  /// The null stream, hipStreamLegacy and hipStreamPerThread always exist.
  bool hasStream(void *stream) const { return uintptr_t(stream) <= 2 || streams.contains(stream); }
  /// The allocation that holds all of the range, or null.
  Allocation *find(const void *pointer, uint64_t bytes);
  Error wait();
  /// Does the work, or adds it to the stream's capture.
  Error queue(void *stream, Work work);
  /// For a call that a stream cannot take while it is captured.
  Error forbidInCapture(void *stream);
  /// For a call that the capture modes forbid while any stream is captured.
  Error forbidBesideCaptures();
};

Machine &getMachine();
/// Never repeats, so a stale handle cannot stand for a new object. Needs the machine's lock.
void *makeHandle();
/// Need the machine's lock.
bool isEvent(void *event);
Error recordEvent(Machine &machine, void *event, void *stream);

/// hipKernelNodeParams. `function` is from a module, or a program's own.
struct KernelNode {
  sim::Dim3 block;
  void **extra;
  const void *function;
  sim::Dim3 grid;
  void **values;
  unsigned dynamicLdsBytes;
};
/// Needs the machine's lock.
Error prepareLaunch(Machine &machine, const KernelNode &node, Work &work);

extern thread_local int currentDevice;
extern thread_local Error lastError;

/// Writes a line to standard error, since an error code alone rarely names the cause.
void print(const std::string &message);
Error refuse(Error error, const std::string &why);

/// Runs the body of an entry point under the machine's lock, and keeps its error for
/// hipGetLastError.
template <typename Body>
Error call(Body body) {
  Machine &machine = getMachine();
  std::lock_guard lock(machine.mutex);
  Error error = machine.startError ? machine.startError : body(machine);
  if (error)
    lastError = error;
  return error;
}

template <typename T, typename Value>
Error store(T *result, Value value) {
  if (!result)
    return InvalidValue;
  *result = value;
  return Success;
}

} // namespace rocmlir::hipsim

#define HIP_EXPORT extern "C" __attribute__((visibility("default")))
