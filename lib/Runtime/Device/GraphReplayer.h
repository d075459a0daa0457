// Launch lists as CUDA or HIP graphs, whose kernels follow one another more closely than in a
// stream. The list is cut into graphs of growing length, so that the device runs one while the host
// prepares the next.
//
// The graphs are built node by node: a capture would make another thread's wait for the whole
// device fail.

#pragma once

#include "GpuDevice.h"

namespace rocmlir {

struct GraphNode {
  const GpuDevice::GpuKernel &loaded;
  unsigned workgroups;
  void **arguments;
};

/// Each returns 0 or the driver's error code.
struct GraphCalls {
  using Handle = GpuDevice::Handle;

  int (*create)(Handle *graph, unsigned flags);
  int (*instantiate)(Handle *executable, Handle graph, unsigned long long flags);
  int (*launch)(Handle executable, Stream stream);
  int (*destroy)(Handle graph);
  int (*destroyExecutable)(Handle executable);
  /// The first node has no `earlier` one.
  std::function<int(Handle *node, Handle graph, Handle earlier, const GraphNode &)> addNode;
  /// Empty if a graph should never change. One is then built for launches that come twice in a row.
  std::function<int(Handle executable, Handle node, const GraphNode &)> setNode;
  /// False while a launch takes more than a node can do.
  std::function<bool()> areUsable = [] { return true; };
};

std::unique_ptr<Replayer> createGraphReplayer(GpuDevice &device, const VendorLibrary &driver,
                                              GraphCalls calls);

} // namespace rocmlir
