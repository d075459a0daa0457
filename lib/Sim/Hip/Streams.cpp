// HIP's streams and events. All work is done by the time it is queued, so waiting only collects a
// kernel's fault. A handle that was destroyed is refused.

#include "Machine.h"

namespace rocmlir::hipsim {
namespace {

/// When each event was last recorded. Guarded by the machine's lock.
std::map<void *, std::optional<double>> &getEvents() {
  static auto *events = new std::map<void *, std::optional<double>>;
  return *events;
}

} // namespace

void *makeHandle() {
  static uintptr_t last = 0;
  return reinterpret_cast<void *>(last += 0x100);
}

bool isEvent(void *event) { return getEvents().contains(event); }

Error recordEvent(Machine &machine, void *event, void *stream) {
  if (!machine.hasStream(stream) || !isEvent(event))
    return InvalidHandle;
  if (Error error = machine.forbidInCapture(stream))
    return error;
  getEvents()[event] = machine.microseconds;
  return Success;
}

HIP_EXPORT Error hipDeviceSynchronize() {
  return call([](Machine &machine) {
    return machine.captures.empty() ? machine.wait()
                                    : machine.forbidInCapture(machine.captures.begin()->first);
  });
}

HIP_EXPORT Error hipStreamCreate(void **stream) {
  return call([&](Machine &machine) {
    return stream ? store(stream, *machine.streams.insert(makeHandle()).first) : InvalidValue;
  });
}
HIP_EXPORT Error hipStreamCreateWithFlags(void **stream, unsigned) {
  return hipStreamCreate(stream);
}
HIP_EXPORT Error hipStreamCreateWithPriority(void **stream, unsigned, int) {
  return hipStreamCreate(stream);
}

HIP_EXPORT Error hipStreamDestroy(void *stream) {
  return call(
      [&](Machine &machine) { return machine.streams.erase(stream) ? Success : InvalidHandle; });
}

HIP_EXPORT Error hipStreamSynchronize(void *stream) {
  return call([&](Machine &machine) {
    if (Error error = machine.forbidInCapture(stream))
      return error;
    if (Error error = machine.forbidBesideCaptures())
      return error;
    return machine.hasStream(stream) ? machine.wait() : InvalidHandle;
  });
}
HIP_EXPORT Error hipStreamQuery(void *stream) { return hipStreamSynchronize(stream); }

HIP_EXPORT Error hipStreamWaitEvent(void *stream, void *event, unsigned) {
  return call([&](Machine &machine) {
    if (Error error = machine.forbidInCapture(stream))
      return error;
    return machine.hasStream(stream) && isEvent(event) ? Success : InvalidHandle;
  });
}

HIP_EXPORT Error hipEventCreate(void **event) {
  return call([&](Machine &) {
    return event ? store(event, getEvents().try_emplace(makeHandle()).first->first) : InvalidValue;
  });
}
HIP_EXPORT Error hipEventCreateWithFlags(void **event, unsigned) { return hipEventCreate(event); }

HIP_EXPORT Error hipEventDestroy(void *event) {
  return call([&](Machine &) { return getEvents().erase(event) ? Success : InvalidHandle; });
}

HIP_EXPORT Error hipEventRecord(void *event, void *stream) {
  return call([&](Machine &machine) { return recordEvent(machine, event, stream); });
}

HIP_EXPORT Error hipEventSynchronize(void *event) {
  return call([&](Machine &machine) {
    if (Error error = machine.forbidBesideCaptures())
      return error;
    return isEvent(event) ? machine.wait() : InvalidHandle;
  });
}
HIP_EXPORT Error hipEventQuery(void *event) {
  Error error = hipEventSynchronize(event);
  return !error && getMachine().hasSlowEvents ? NotReady : error;
}

HIP_EXPORT Error hipEventElapsedTime(float *milliseconds, void *start, void *end) {
  return call([&](Machine &) {
    auto &events = getEvents();
    if (!events.contains(start) || !events.contains(end) || !events[start] || !events[end])
      return InvalidHandle;
    return store(milliseconds, (*events[end] - *events[start]) / 1e3);
  });
}

} // namespace rocmlir::hipsim
