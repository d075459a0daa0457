// NVIDIA GPUs, through the driver alone. It compiles the PTX; no toolkit is needed.

#include "GraphReplayer.h"

#include <mutex>

using namespace rocmlir;

namespace {

enum CudaAttribute {
  WarpSize = 10,
  ClockRate = 13,
  Multiprocessors = 16,
  MajorVersion = 75,
  MinorVersion = 76,
  OptInSharedMemory = 97
};
constexpr int jitErrorLog = 5;
constexpr int jitErrorLogSize = 6;
constexpr int maxDynamicSharedMemory = 8;
constexpr int captureThreadLocal = 1;

/// CUlaunchAttribute, set to let a kernel start while the one before it is still running.
struct EarlyStart {
  int programmaticStreamSerialization = 6;
  alignas(8) int value[16] = {1};
};

/// CUlaunchConfig.
struct LaunchConfig {
  unsigned grid[3], block[3], sharedBytes;
  Stream stream;
  const EarlyStart *attributes;
  unsigned attributeCount;
};

/// A kernel that starts early goes wherever there is room, often two workgroups to a compute unit
/// while others are about to fall idle. So one with tiles in LDS, whose grid has no need to share
/// units, asks for more than half of the LDS.
unsigned requestLds(const DeviceProperties &gpu, const Kernel &kernel, int64_t workgroups) {
  constexpr int64_t fewTiles = 16 << 10, grain = 1 << 10;
  bool staysAlone = workgroups <= gpu.computeUnits && kernel.dynamicLdsBytes >= fewTiles;
  return std::max(kernel.dynamicLdsBytes, staysAlone ? gpu.ldsBytes / 2 + grain : 0);
}

/// CUDA_KERNEL_NODE_PARAMS_v2.
struct NodeParameters {
  NodeParameters(const DeviceProperties &gpu, const GraphNode &node)
      : function(node.loaded.function), grid{node.workgroups, 1, 1},
        block{unsigned(node.loaded.kernel.workgroupSize), 1, 1},
        sharedBytes(requestLds(gpu, node.loaded.kernel, node.workgroups)),
        arguments(node.arguments) {}

  void *function;
  unsigned grid[3], block[3], sharedBytes;
  void **arguments, **extra = nullptr;
  void *kernel = nullptr, *context = nullptr;
};

/// CUgraphEdgeData. With `port` and `type` set, a kernel starts while the one before is running.
struct Edge {
  uint8_t port = 0, toPort = 0, type = 0, reserved[5] = {};
};

struct Cuda : VendorLibrary {
  int (*launchWith)(const LaunchConfig *config, Handle function, void **arguments, void **extra);
  int (*getErrorString)(int code, const char **text);
  int (*getName)(char *name, int size, int device);
  int (*getMemoryBytes)(size_t *bytes, int device);
  int (*retainContext)(Handle *context, int device);
  int (*releaseContext)(int device);
  int (*enablePeerAccess)(Handle context, unsigned flags);
  int (*pushContext)(Handle context);
  int (*popContext)(Handle *context);
  int (*loadModule)(Handle *module, const void *image, unsigned count, int *options, void **values);
  int (*setFunctionAttribute)(Handle function, int attribute, int value);
  int (*beginCapture)(Stream stream, int mode);
  int (*endCapture)(Stream stream, Handle *graph);
  int (*instantiateGraph)(Handle *executable, Handle graph, unsigned long long flags);
  int (*launchGraph)(Handle executable, Stream stream);
  int (*destroyGraph)(Handle graph);
  int (*destroyExecutable)(Handle executable);

  Status load(const std::string &path) {
    ROCMLIR_TRY(open(DeviceKind::Cuda, path));
    bind(getErrorString, "cuGetErrorString");
    bind(launchWith, "cuLaunchKernelEx");
    bind(getName, "cuDeviceGetName");
    bind(getMemoryBytes, "cuDeviceTotalMem_v2");
    bind(retainContext, "cuDevicePrimaryCtxRetain");
    bind(releaseContext, "cuDevicePrimaryCtxRelease_v2");
    bind(enablePeerAccess, "cuCtxEnablePeerAccess");
    bind(pushContext, "cuCtxPushCurrent_v2");
    bind(popContext, "cuCtxPopCurrent_v2");
    bind(loadModule, "cuModuleLoadDataEx");
    bind(setFunctionAttribute, "cuFuncSetAttribute");
    bind(beginCapture, "cuStreamBeginCapture_v2");
    bind(endCapture, "cuStreamEndCapture");
    bind(instantiateGraph, "cuGraphInstantiateWithFlags");
    bind(launchGraph, "cuGraphLaunch");
    bind(destroyGraph, "cuGraphDestroy");
    bind(destroyExecutable, "cuGraphExecDestroy");
    describeError = [this](int code) {
      const char *text = nullptr;
      getErrorString(code, &text);
      return text ? text : "unknown error";
    };
    return checkSymbols();
  }
};

Cuda &getCuda() {
  static Cuda cuda;
  return cuda;
}

/// A failure is not remembered, since the driver may come later.
Result<int> startCuda() {
  static std::mutex mutex;
  static std::optional<int> count;
  std::lock_guard lock(mutex);
  if (count)
    return *count;
  const char *named = getNamedLibrary(DeviceKind::Cuda);
  if (Status loaded = getCuda().load(named ? named : "libcuda.so.1"); !loaded)
    return fail("cannot load the CUDA driver (", loaded.message(),
                "); install it, or set ROCMLIR_CUDA_LIBRARY to its path");
  Result<int> started = getCuda().start();
  if (started)
    count = *started;
  return started;
}

/// Works in the primary context, which frameworks use too, so their pointers and streams are valid.
class CudaDevice : public GpuDevice {
public:
  CudaDevice(const DeviceProperties &gpu, const DeviceOptions &options, Handle context)
      : GpuDevice(getCuda(), gpu, options), context(context) {}
  ~CudaDevice() override { cuda.releaseContext(properties().index); }

private:
  /// Null if the driver is too old for it.
  std::unique_ptr<Replayer> createReplayer() override {
    GraphCalls calls{nullptr, cuda.instantiateGraph, cuda.launchGraph, cuda.destroyGraph,
                     cuda.destroyExecutable};
    int (*addNode)(Handle *node, Handle graph, const Handle *, size_t, const NodeParameters *) =
        nullptr;
    int (*addEdges)(Handle graph, const Handle *from, const Handle *to, const Edge *, size_t) =
        nullptr;
    int (*setNode)(Handle executable, Handle node, const NodeParameters *) = nullptr;
    if (!cuda.bindIfPresent(calls.create, "cuGraphCreate") ||
        !cuda.bindIfPresent(addNode, "cuGraphAddKernelNode_v2") ||
        !cuda.bindIfPresent(addEdges, "cuGraphAddDependencies_v2") ||
        !cuda.bindIfPresent(setNode, "cuGraphExecKernelNodeSetParams_v2"))
      return nullptr;
    calls.addNode = [=, this](Handle *node, Handle graph, Handle earlier,
                              const GraphNode &contents) {
      NodeParameters parameters(properties(), contents);
      Edge edge{.port = contents.loaded.mayStartEarly, .type = contents.loaded.mayStartEarly};
      int code = addNode(node, graph, nullptr, 0, &parameters);
      return code || !earlier ? code : addEdges(graph, &earlier, node, &edge, 1);
    };
    calls.setNode = [=, this](Handle executable, Handle node, const GraphNode &contents) {
      NodeParameters parameters(properties(), contents);
      return setNode(executable, node, &parameters);
    };
    return createGraphReplayer(*this, cuda, std::move(calls));
  }

  int enter() override { return cuda.pushContext(context); }

  void leave(int pushError) override {
    if (Handle popped; !pushError)
      cuda.popContext(&popped);
  }

  Result<Handle> loadModule(const Kernel &kernel) override {
    char log[4096] = "";
    int options[] = {jitErrorLog, jitErrorLogSize};
    void *values[] = {log, reinterpret_cast<void *>(sizeof log - 1)};
    Handle module = nullptr;
    Status status = cuda.check(cuda.loadModule(&module, kernel.binary.c_str(), 2, options, values),
                               "load '" + kernel.name + "'");
    if (!status)
      return fail(status.message(), *log ? "\n" : "", log);
    return module;
  }

  Status prepareFunction(Handle function, const Kernel &kernel) override {
    // Without this a launch gets at most 48 KiB, static shared memory included.
    return cuda.check(cuda.setFunctionAttribute(function, maxDynamicSharedMemory,
                                                int(requestLds(properties(), kernel, 1))),
                      "reserve shared memory for '" + kernel.name + "'");
  }

  int enablePeerAccess(GpuDevice &peer) override {
    return cuda.enablePeerAccess(static_cast<CudaDevice &>(peer).context, 0);
  }

  int launchEarly(Handle function, const Kernel &kernel, int64_t workgroups, void **arguments,
                  Stream stream) override {
    EarlyStart early;
    LaunchConfig config{{unsigned(workgroups), 1, 1},
                        {unsigned(kernel.workgroupSize), 1, 1},
                        requestLds(properties(), kernel, workgroups),
                        stream,
                        &early,
                        1};
    return cuda.launchWith(&config, function, arguments, nullptr);
  }

  Result<Work> record(const Work &work, Stream stream) override {
    ROCMLIR_TRY(cuda.check(cuda.beginCapture(stream, captureThreadLocal), "capture a graph"));
    Status queued = work();
    Handle graph = nullptr, executable = nullptr;
    int code = cuda.endCapture(stream, &graph);
    Owner graphOwner(graph, cuda.destroyGraph);
    ROCMLIR_TRY(queued);
    ROCMLIR_TRY(
        cuda.check(code ? code : cuda.instantiateGraph(&executable, graph, 0), "build a graph"));
    std::shared_ptr<void> shared(executable, cuda.destroyExecutable);
    return Work([this, shared, stream] {
      return cuda.check(cuda.launchGraph(shared.get(), stream), "replay a graph");
    });
  }

  const Cuda &cuda = getCuda();
  Handle context;
};

} // namespace

Result<std::vector<DeviceProperties>> rocmlir::listCudaDevices() {
  Result<int> count = startCuda();
  if (!count)
    return count.failure();
  const Cuda &cuda = getCuda();
  int version = 0;
  cuda.getVersion(&version);
  std::vector<DeviceProperties> gpus;
  for (int index = 0; index < *count; ++index) {
    char name[256] = "";
    size_t memoryBytes = 0;
    int code = cuda.getName(name, sizeof name, index);
    code = code ? code : cuda.getMemoryBytes(&memoryBytes, index);
    auto query = [&](CudaAttribute attribute) {
      int value = 0;
      code = code ? code : cuda.getAttribute(&value, attribute, index);
      return value;
    };
    gpus.push_back({.kind = DeviceKind::Cuda,
                    .index = index,
                    .name = name,
                    .chip = "sm_" + std::to_string(10 * query(MajorVersion) + query(MinorVersion)),
                    .computeUnits = query(Multiprocessors),
                    .clockKilohertz = query(ClockRate),
                    .memoryBytes = int64_t(memoryBytes),
                    .ldsBytes = query(OptInSharedMemory),
                    .waveSize = query(WarpSize),
                    .driverVersion = version});
    ROCMLIR_TRY(cuda.check(code, "query CUDA device " + std::to_string(index)));
  }
  return gpus;
}

Result<std::unique_ptr<Device>> rocmlir::openCudaDevice(const DeviceProperties &gpu,
                                                        const DeviceOptions &options) {
  VendorLibrary::Handle context = nullptr;
  const Cuda &cuda = getCuda();
  ROCMLIR_TRY(cuda.check(cuda.retainContext(&context, gpu.index), "open " + gpu.describe()));
  return std::unique_ptr<Device>(std::make_unique<CudaDevice>(gpu, options, context));
}
