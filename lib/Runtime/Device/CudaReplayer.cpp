// Launch lists as CUDA graphs, whose kernels follow one another more closely than in a stream.
// Each call rewrites the nodes that have changed. The list is cut into graphs of growing length, so
// that the device runs one while the host rewrites the next.
//
// The graphs are built node by node: a capture would make another thread's wait for the whole
// device fail.

#include "GpuDevice.h"

#include <algorithm>
#include <deque>

using namespace rocmlir;
using Handle = GpuDevice::Handle;

namespace {

/// Of the graphs. Rewriting a node takes about as long as the shortest kernel.
constexpr size_t firstLength = 8, growth = 3;

/// CUDA_KERNEL_NODE_PARAMS_v2.
struct NodeParameters {
  Handle function;
  unsigned grid[3], block[3], sharedBytes;
  void **arguments, **extra = nullptr;
  Handle kernel = nullptr, context = nullptr;
};

/// CUgraphEdgeData. With `port` and `type` set, a kernel starts while the one before is running.
struct Edge {
  uint8_t port = 0, toPort = 0, type = 0, reserved[5] = {};
};

struct GraphCalls {
  int (*create)(Handle *graph, unsigned flags);
  int (*addNode)(Handle *node, Handle graph, const Handle *, size_t, const NodeParameters *);
  int (*addEdges)(Handle graph, const Handle *from, const Handle *to, const Edge *, size_t count);
  int (*instantiate)(Handle *executable, Handle graph, unsigned long long flags);
  int (*setNode)(Handle executable, Handle node, const NodeParameters *);
  int (*launch)(Handle executable, Stream stream);
  int (*destroy)(Handle graph);
  int (*destroyExecutable)(Handle executable);
};

const GpuDevice::GpuKernel &getKernel(const Launch &launch) {
  return *static_cast<const GpuDevice::GpuKernel *>(launch.kernel);
}

class CudaReplayer : public Replayer {
public:
  CudaReplayer(GpuDevice &device, const VendorLibrary &driver, const GraphCalls &calls)
      : device(device), driver(driver), calls(calls) {}

  ~CudaReplayer() override {
    GpuDevice::Current current(device);
    graphs.clear();
  }

  Status launch(size_t count, const Describe &describe, Stream stream) override {
    GpuDevice::Current current(device);
    size_t first = 0, length = firstLength;
    for (size_t part = 0; first < count; ++part, first += length, length *= growth) {
      if (part == graphs.size())
        graphs.emplace_back();
      // A short tail is not worth a graph of its own.
      if (first + length + length / 2 >= count)
        length = count - first;
      next.resize(std::max(next.size(), length));
      for (size_t i = 0; i < length; ++i)
        describe(first + i, next[i]);
      Status status = launchPart(graphs[part], std::span(next).first(length), stream);
      if (!status)
        graphs[part] = {};
      ROCMLIR_TRY(status);
    }
    return ok();
  }

private:
  struct Graph {
    std::shared_ptr<void> graph, executable;
    std::vector<Handle> nodes;
    std::vector<Launch> launches;
  };

  static bool isUnchanged(const Graph &graph, size_t node, const Launch &launch) {
    return node < graph.launches.size() && graph.launches[node].kernel == launch.kernel &&
           graph.launches[node].arguments == launch.arguments;
  }

  Status launchPart(Graph &graph, std::span<const Launch> launches, Stream stream) {
    // The nodes that change, and their workgroups.
    std::vector<std::pair<size_t, int64_t>> changes;
    bool hasSameEdges = graph.launches.size() == launches.size();
    for (size_t i = 0; hasSameEdges && i < launches.size(); ++i)
      hasSameEdges =
          getKernel(launches[i]).mayStartEarly == getKernel(graph.launches[i]).mayStartEarly;
    for (size_t i = 0; i < launches.size(); ++i) {
      if (hasSameEdges && isUnchanged(graph, i, launches[i]))
        continue;
      const Kernel &kernel = launches[i].kernel->kernel;
      Result<int64_t> workgroups = kernel.countWorkgroups(launches[i].arguments);
      ROCMLIR_TRY(workgroups);
      if (!*workgroups || std::ranges::any_of(kernel.arguments, [](const KernelArgument &each) {
            return !each.prefill.empty();
          }))
        return launchEach(launches, stream);
      changes.emplace_back(i, *workgroups);
    }
    if (!hasSameEdges)
      ROCMLIR_TRY(restart(graph, launches.size()));
    for (auto [node, workgroups] : changes)
      ROCMLIR_TRY(setNode(graph, node, launches[node], workgroups));
    if (!graph.executable) {
      Handle executable = nullptr;
      ROCMLIR_TRY(check(calls.instantiate(&executable, graph.graph.get(), 0)));
      graph.executable.reset(executable, calls.destroyExecutable);
    }
    return driver.check(calls.launch(graph.executable.get(), stream), "launch a graph");
  }

  Status launchEach(std::span<const Launch> launches, Stream stream) {
    for (const Launch &launch : launches)
      ROCMLIR_TRY(device.launch(launch, stream));
    return ok();
  }

  Status restart(Graph &graph, size_t nodes) {
    graph = {.nodes = std::vector<Handle>(nodes), .launches = std::vector<Launch>(nodes)};
    Handle empty = nullptr;
    ROCMLIR_TRY(check(calls.create(&empty, 0)));
    graph.graph.reset(empty, calls.destroy);
    return ok();
  }

  Status setNode(Graph &graph, size_t index, const Launch &launch, int64_t workgroups) {
    const GpuDevice::GpuKernel &loaded = getKernel(launch);
    std::vector<void *> arguments = pointToArguments(launch);
    NodeParameters parameters{loaded.function,
                              {unsigned(workgroups), 1, 1},
                              {unsigned(loaded.kernel.workgroupSize), 1, 1},
                              unsigned(loaded.kernel.dynamicLdsBytes),
                              arguments.data()};
    graph.launches[index] = launch;
    Handle &node = graph.nodes[index];
    if (node)
      return check(calls.setNode(graph.executable.get(), node, &parameters));
    ROCMLIR_TRY(check(calls.addNode(&node, graph.graph.get(), nullptr, 0, &parameters)));
    Edge edge{.port = loaded.mayStartEarly, .type = loaded.mayStartEarly};
    return index ? check(calls.addEdges(graph.graph.get(), &node - 1, &node, &edge, 1)) : ok();
  }

  Status check(int code) const { return driver.check(code, "build a graph"); }

  GpuDevice &device;
  const VendorLibrary &driver;
  GraphCalls calls;
  std::deque<Graph> graphs;
  std::vector<Launch> next;
};

} // namespace

std::unique_ptr<Replayer> rocmlir::createCudaReplayer(GpuDevice &device,
                                                      const VendorLibrary &driver) {
  GraphCalls calls{};
  if (driver.bindIfPresent(calls.create, "cuGraphCreate") &&
      driver.bindIfPresent(calls.addNode, "cuGraphAddKernelNode_v2") &&
      driver.bindIfPresent(calls.addEdges, "cuGraphAddDependencies_v2") &&
      driver.bindIfPresent(calls.instantiate, "cuGraphInstantiateWithFlags") &&
      driver.bindIfPresent(calls.setNode, "cuGraphExecKernelNodeSetParams_v2") &&
      driver.bindIfPresent(calls.launch, "cuGraphLaunch") &&
      driver.bindIfPresent(calls.destroy, "cuGraphDestroy") &&
      driver.bindIfPresent(calls.destroyExecutable, "cuGraphExecDestroy"))
    return std::make_unique<CudaReplayer>(device, driver, calls);
  return nullptr;
}
