// HIP's graphs: of kernel nodes, or captured from one stream's launches, copies and fills. As on
// hardware, a call that a capture forbids fails and spoils it. Captures that fork to other streams
// are not modelled.

#include "Machine.h"

#include <algorithm>
#include <span>
#include <utility>

namespace rocmlir::hipsim {
namespace {

enum CaptureMode { Global, ThreadLocal, Relaxed };
thread_local int threadMode = Global;

struct Node {
  Work work;
  /// Null if it was captured.
  void *handle = nullptr;
};

/// Both graphs and their executable copies, in the order that they run in. Guarded by the machine's
/// lock.
std::map<void *, std::vector<Node>> &getGraphs() {
  static auto *graphs = new std::map<void *, std::vector<Node>>;
  return *graphs;
}

Error addGraph(void **result, std::vector<Node> nodes) {
  return result ? store(result, getGraphs().emplace(makeHandle(), std::move(nodes)).first->first)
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
    std::vector<Node> nodes;
    for (Work &work : capture.mapped().work)
      nodes.push_back({std::move(work)});
    return capture.mapped().isSpoilt ? CaptureInvalidated : addGraph(graph, std::move(nodes));
  });
}

HIP_EXPORT Error hipGraphCreate(void **graph, unsigned flags) {
  return call([&](Machine &) { return flags ? InvalidValue : addGraph(graph, {}); });
}

/// A node runs as early as its dependencies allow, so that a missing one shows in the results.
HIP_EXPORT Error hipGraphAddKernelNode(void **node, void *graph, void *const *dependencies,
                                       size_t count, const KernelNode *parameters) {
  return call([&](Machine &machine) {
    if (!node || !parameters || (count && !dependencies) || !getGraphs().contains(graph))
      return InvalidValue;
    std::vector<Node> &nodes = getGraphs()[graph];
    auto place = nodes.begin();
    for (void *dependency : std::span(dependencies, count)) {
      auto found = std::ranges::find(nodes, dependency, &Node::handle);
      if (!dependency || found == nodes.end())
        return InvalidValue;
      place = std::max(place, found + 1);
    }
    Work work;
    if (Error error = prepareLaunch(machine, *parameters, work))
      return error;
    return store(node, nodes.insert(place, {std::move(work), makeHandle()})->handle);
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
    if (machine.logs)
      print("replay a graph of " + std::to_string(getGraphs()[executable].size()) + " nodes");
    for (const Node &node : getGraphs()[executable])
      if (Error error = machine.queue(stream, node.work))
        return error;
    return Success;
  });
}

HIP_EXPORT Error hipGraphDestroy(void *graph) {
  return call([&](Machine &) { return getGraphs().erase(graph) ? Success : InvalidValue; });
}
HIP_EXPORT Error hipGraphExecDestroy(void *executable) { return hipGraphDestroy(executable); }

} // namespace rocmlir::hipsim
