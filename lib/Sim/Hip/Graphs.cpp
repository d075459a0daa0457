// HIP's capture of one stream's launches, copies and fills. As on hardware, a call that a capture
// forbids fails and spoils it. Captures that fork to other streams are not modelled.

#include "Machine.h"

#include <utility>

namespace rocmlir::hipsim {
namespace {

enum CaptureMode { Global, ThreadLocal, Relaxed };
thread_local int threadMode = Global;

/// Both graphs and their executable copies. Guarded by the machine's lock.
std::map<void *, std::vector<Work>> &getGraphs() {
  static auto *graphs = new std::map<void *, std::vector<Work>>;
  return *graphs;
}

Error addGraph(void **result, std::vector<Work> work) {
  return result ? store(result, getGraphs().emplace(makeHandle(), std::move(work)).first->first)
                : InvalidValue;
}

} // namespace

Error Machine::queue(void *stream, Work work) {
  auto capture = captures.find(stream);
  if (capture == captures.end())
    return work(*this);
  capture->second.work.push_back(std::move(work));
  return Success;
}

Error Machine::forbidInCapture(void *stream) {
  auto capture = captures.find(stream);
  if (capture == captures.end())
    return Success;
  capture->second.isSpoilt = true;
  return refuse(CaptureUnsupported, "a stream that is being captured cannot take this call");
}

Error Machine::forbidBesideCaptures() {
  for (auto &[stream, capture] : captures)
    if (threadMode != Relaxed && capture.mode != Relaxed &&
        (capture.thread == std::this_thread::get_id() ||
         (threadMode == Global && capture.mode == Global)))
      return forbidInCapture(stream);
  return Success;
}

HIP_EXPORT Error hipThreadExchangeStreamCaptureMode(int *mode) {
  return mode ? store(mode, std::exchange(threadMode, *mode)) : InvalidValue;
}

HIP_EXPORT Error hipStreamBeginCapture(void *stream, int mode) {
  return call([&](Machine &machine) {
    if (!machine.streams.contains(stream) || machine.captures.contains(stream))
      return InvalidValue;
    machine.captures[stream] = {uintptr_t(makeHandle()), mode, std::this_thread::get_id()};
    return Success;
  });
}

HIP_EXPORT Error hipStreamGetCaptureInfo(void *stream, int *status, unsigned long long *id) {
  return call([&](Machine &machine) {
    auto capture = machine.captures.find(stream);
    if (capture == machine.captures.end())
      return machine.hasStream(stream) ? store(status, 0) : InvalidHandle;
    store(id, capture->second.id);
    return store(status, capture->second.isSpoilt ? 2 : 1);
  });
}

HIP_EXPORT Error hipStreamEndCapture(void *stream, void **graph) {
  return call([&](Machine &machine) {
    auto capture = machine.captures.extract(stream);
    if (!capture)
      return InvalidValue;
    return capture.mapped().isSpoilt ? CaptureInvalidated
                                     : addGraph(graph, std::move(capture.mapped().work));
  });
}

HIP_EXPORT Error hipGraphInstantiateWithFlags(void **executable, void *graph, unsigned long long) {
  return call([&](Machine &) {
    return getGraphs().contains(graph) ? addGraph(executable, getGraphs()[graph]) : InvalidValue;
  });
}

HIP_EXPORT Error hipGraphLaunch(void *executable, void *stream) {
  return call([&](Machine &machine) {
    if (!getGraphs().contains(executable) || !machine.hasStream(stream))
      return InvalidValue;
    for (const Work &work : getGraphs()[executable])
      if (Error error = machine.queue(stream, work))
        return error;
    return Success;
  });
}

HIP_EXPORT Error hipGraphDestroy(void *graph) {
  return call([&](Machine &) { return getGraphs().erase(graph) ? Success : InvalidValue; });
}
HIP_EXPORT Error hipGraphExecDestroy(void *executable) { return hipGraphDestroy(executable); }

} // namespace rocmlir::hipsim
