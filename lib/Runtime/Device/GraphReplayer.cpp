#include "GraphReplayer.h"

#include <algorithm>
#include <deque>

using namespace rocmlir;
using Handle = GpuDevice::Handle;

namespace {

/// Of the graphs. Rewriting a node takes about as long as the shortest kernel.
constexpr size_t firstLength = 8, growth = 3;

const GpuDevice::GpuKernel &getKernel(const Launch &launch) {
  return *static_cast<const GpuDevice::GpuKernel *>(launch.kernel);
}

bool areEqual(const Launch &a, const Launch &b) {
  return a.kernel == b.kernel && a.arguments == b.arguments;
}

class GraphReplayer : public Replayer {
public:
  GraphReplayer(GpuDevice &device, const VendorLibrary &driver, GraphCalls calls)
      : device(device), driver(driver), calls(std::move(calls)) {}

  ~GraphReplayer() override {
    GpuDevice::Current current(device);
    for (Part &part : parts)
      if (part.lastUse)
        device.destroyEvent(*part.lastUse);
    parts.clear();
  }

  Status launch(size_t count, const Describe &describe, Stream stream) override {
    GpuDevice::Current current(device);
    size_t first = 0, length = firstLength;
    for (size_t part = 0; first < count; ++part, first += length, length *= growth) {
      if (part == parts.size())
        parts.emplace_back();
      // A short tail is not worth a graph of its own.
      if (first + length + length / 2 >= count)
        length = count - first;
      next.resize(std::max(next.size(), length));
      for (size_t i = 0; i < length; ++i)
        describe(first + i, next[i]);
      std::span<const Launch> launches = std::span(next).first(length);
      ROCMLIR_TRY(!calls.areUsable() ? launchEach(launches, stream)
                  : calls.setNode    ? rewriteAndLaunch(parts[part].graph, launches, stream)
                                     : launchIfRepeated(parts[part], launches, stream));
    }
    return ok();
  }

private:
  struct Graph {
    std::shared_ptr<void> graph, executable;
    std::vector<Handle> nodes;
    std::vector<Launch> launches;
  };

  struct Part {
    Graph graph;
    /// The rest is for graphs that never change. These launches were the last to go one by one.
    std::vector<Launch> previous;
    /// Once the device has passed this event, `graph` can be destroyed, which HIP does at once.
    std::optional<Event> lastUse;
    bool isRetired = false;
  };

  Status rewriteAndLaunch(Graph &graph, std::span<const Launch> launches, Stream stream) {
    Result<bool> isReady = update(graph, launches);
    Status status = !isReady   ? Status(isReady.failure())
                    : *isReady ? launchGraph(graph, stream)
                               : launchEach(launches, stream);
    if (!status)
      graph = {};
    return status;
  }

  Status launchIfRepeated(Part &part, std::span<const Launch> launches, Stream stream) {
    if (std::ranges::equal(launches, part.graph.launches, areEqual)) {
      part.isRetired = false;
      part.previous.clear();
      return launchGraph(part.graph, stream);
    }
    if (!hasFailedToBuild && std::ranges::equal(launches, part.previous, areEqual)) {
      ROCMLIR_TRY(retire(part, stream));
      if (!part.graph.executable) {
        Result<bool> isReady = update(part.graph, launches);
        if (isReady && *isReady)
          return part.previous.clear(), launchGraph(part.graph, stream);
        // Single launches do the same work, and report any fault that is their own.
        hasFailedToBuild = !isReady;
        part.graph = {};
      }
    }
    part.previous.assign(launches.begin(), launches.end());
    return launchEach(launches, stream);
  }

  /// Drops the part's graph if the device is done with it. `stream` follows all earlier calls.
  Status retire(Part &part, Stream stream) {
    if (!part.graph.executable)
      return ok();
    if (!part.lastUse) {
      Result<Event> event = device.createEvent();
      ROCMLIR_TRY(event);
      part.lastUse = *event;
    }
    if (!part.isRetired)
      ROCMLIR_TRY(device.recordEvent(*part.lastUse, stream));
    Result<bool> isIdle = device.hasPassed(*part.lastUse);
    part.isRetired = !isIdle || !*isIdle;
    ROCMLIR_TRY(isIdle);
    if (*isIdle)
      part.graph = {};
    return ok();
  }

  /// Makes `graph` hold `launches`. False, with nothing changed, if one of them cannot be a node.
  Result<bool> update(Graph &graph, std::span<const Launch> launches) {
    // The nodes that change, and their workgroups.
    std::vector<std::pair<size_t, int64_t>> changes;
    bool hasSameEdges = graph.launches.size() == launches.size();
    for (size_t i = 0; hasSameEdges && i < launches.size(); ++i)
      hasSameEdges =
          getKernel(launches[i]).mayStartEarly == getKernel(graph.launches[i]).mayStartEarly;
    for (size_t i = 0; i < launches.size(); ++i) {
      if (hasSameEdges && areEqual(graph.launches[i], launches[i]))
        continue;
      const Kernel &kernel = launches[i].kernel->kernel;
      Result<int64_t> workgroups = kernel.countWorkgroups(launches[i].arguments);
      ROCMLIR_TRY(workgroups);
      if (!*workgroups || std::ranges::any_of(kernel.arguments, [](const KernelArgument &each) {
            return !each.prefill.empty();
          }))
        return false;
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
    return true;
  }

  Status launchGraph(const Graph &graph, Stream stream) {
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
    std::vector<void *> arguments = pointToArguments(launch);
    GraphNode contents{getKernel(launch), unsigned(workgroups), arguments.data()};
    graph.launches[index] = launch;
    Handle &node = graph.nodes[index];
    return check(node ? calls.setNode(graph.executable.get(), node, contents)
                      : calls.addNode(&node, graph.graph.get(),
                                      index ? graph.nodes[index - 1] : nullptr, contents));
  }

  Status check(int code) const { return driver.check(code, "build a graph"); }

  GpuDevice &device;
  const VendorLibrary &driver;
  GraphCalls calls;
  std::deque<Part> parts;
  bool hasFailedToBuild = false;
  std::vector<Launch> next;
};

} // namespace

std::unique_ptr<Replayer>
rocmlir::createGraphReplayer(GpuDevice &device, const VendorLibrary &driver, GraphCalls calls) {
  return std::make_unique<GraphReplayer>(device, driver, std::move(calls));
}
