// AMD GPUs, through the HIP runtime of ROCm 6 or later.

#include "GraphReplayer.h"
#include "HipSearch.h"
#include "rocmlir/Runtime/Bundle.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <elf.h>
#include <mutex>

using namespace rocmlir;

namespace {

/// The fields of hipDeviceProp_tR0600 that have no attribute query, at their offsets.
struct HipProperties {
  char name[256];
  char beforeMemory[32];
  uint64_t memoryBytes;
  char beforeArchitecture[864];
  char architecture[256];
  /// The struct ends after 56 of these; the rest is room for it to grow.
  char tail[1024];
};
static_assert(offsetof(HipProperties, memoryBytes) == 288);
static_assert(offsetof(HipProperties, architecture) == 1160);

enum HipAttribute { ClockRate = 5, ComputeUnits = 63, LdsPerBlock = 74, WaveSize = 87 };
constexpr int adviseCoarseGrain = 100;
constexpr unsigned coarseGrainedHostMemory = 0x80000000;

/// hipKernelNodeParams.
struct NodeParameters {
  unsigned block[3];
  void **extra;
  void *function;
  unsigned grid[3];
  void **arguments;
  unsigned dynamicLdsBytes;
};

struct Hip : VendorLibrary {
  const char *(*getErrorString)(int code);
  int (*getLastError)();
  int (*getProperties)(HipProperties *properties, int device);
  int (*getDevice)(int *device);
  int (*setDevice)(int device);
  int (*enablePeerAccess)(int device, unsigned flags);
  int (*loadModule)(Handle *module, const void *image);
  int (*advise)(DeviceAddress address, size_t bytes, int advice, int device);

  Status load(const std::string &path) {
    ROCMLIR_TRY(open(DeviceKind::Hip, path));
    bind(getErrorString, "hipGetErrorString");
    bind(getLastError, "hipGetLastError");
    // Under its plain name this call fills the struct of ROCm 5.
    bind(getProperties, "hipGetDevicePropertiesR0600");
    bind(getDevice, "hipGetDevice");
    bind(setDevice, "hipSetDevice");
    bind(enablePeerAccess, "hipDeviceEnablePeerAccess");
    bind(loadModule, "hipModuleLoadData");
    bind(advise, "hipMemAdvise");
    describeError = [this](int code) { return getErrorString(code); };
    Status whole = checkSymbols();
    if (!whole)
      close();
    return whole;
  }
};

Hip &getHip() {
  static Hip hip;
  return hip;
}

/// Two HIP runtimes in one process do not share memory or streams, so at most one is loaded here,
/// and only if the process has none. A failure is not remembered: a framework may bring HIP later.
class HipStarter {
public:
  Result<int> start() {
    std::lock_guard lock(mutex);
    if (count)
      return *count;
    reasons.clear();
    const char *named = getNamedLibrary(DeviceKind::Hip);
    std::vector<std::string> loaded = listLoadedHipLibraries();
    bool hasRuntime = false;
    for (const std::string &path : named ? std::vector<std::string>{named} : loaded)
      hasRuntime |= !count && tryLibrary(path);
    if (!named && !hasRuntime)
      hasRuntime = std::ranges::any_of(listInstalledHipLibraries(),
                                       [&](const std::string &path) { return tryLibrary(path); });
    if (count) {
      isOurChoice = std::ranges::count(loaded, getHip().getPath()) == 0;
      return *count;
    }
    if (hasRuntime)
      return fail(reasons);
    return fail("cannot load the HIP runtime (", reasons,
                "); install ROCm 6 or later, or set ROCMLIR_HIP_LIBRARY to its libamdhip64.so");
  }

  Status checkIsShared() {
    std::lock_guard lock(mutex);
    std::vector<std::string> loaded = listLoadedHipLibraries();
    if (!count || (!isOurChoice && !getNamedLibrary(DeviceKind::Hip)))
      return ok();
    for (const std::string &other : loaded)
      if (other != getHip().getPath() && Hip().load(other))
        return fail("this process has two HIP runtimes, which share no memory or stream: ours is ",
                    getHip().getPath(), " and the other is ", other,
                    "; import the framework before the first call, or set ROCMLIR_HIP_LIBRARY to "
                    "the other");
    return ok();
  }

private:
  /// Whether it is a HIP runtime that we can use, even if it sees no GPU.
  bool tryLibrary(const std::string &path) {
    // Loading an old one would bring in old libraries that a newer one then takes for its own.
    size_t suffix = path.rfind(".so.");
    if (int version = suffix == path.npos ? 0 : std::atoi(&path[suffix + 4]);
        version >= 2 && version < 6 && !getNamedLibrary(DeviceKind::Hip))
      return note(path + ": it is too old"), false;
    if (Status loaded = getHip().load(path); !loaded)
      return note(loaded.message()), false;
    if (Result<int> started = getHip().start())
      count = *started;
    else
      note(started.message());
    return true;
  }

  void note(std::string reason) {
    if (size_t at = reason.find(": cannot open shared object file: No such file");
        at != reason.npos)
      reason = reason.substr(0, at) + " is not found";
    reasons += (reasons.empty() ? "" : "; ") + reason;
  }

  std::mutex mutex;
  std::optional<int> count;
  bool isOurChoice = false;
  std::string reasons;
} starter;

/// hipModuleLoadData takes no length, so it would read past the end of a cut file.
bool isWholeElf(std::string_view bytes) {
  Elf64_Ehdr header;
  if (bytes.size() < sizeof header || !bytes.starts_with(ELFMAG))
    return false;
  std::memcpy(&header, bytes.data(), sizeof header);
  return header.e_shoff <= bytes.size() &&
         uint64_t(header.e_shnum) * header.e_shentsize <= bytes.size() - header.e_shoff;
}

class HipDevice : public GpuDevice {
public:
  HipDevice(const DeviceProperties &gpu, const DeviceOptions &options)
      : GpuDevice(getHip(), gpu, options) {}

private:
  /// HIP can rewrite a node too, but then keeps the old arguments for as long as the graph lives.
  std::unique_ptr<Replayer> createReplayer() override {
    GraphCalls calls{};
    int (*addNode)(Handle *node, Handle graph, const Handle *, size_t, const NodeParameters *) =
        nullptr;
    if (!hip.bindIfPresent(calls.create, "hipGraphCreate") ||
        !hip.bindIfPresent(addNode, "hipGraphAddKernelNode") ||
        !hip.bindIfPresent(calls.instantiate, "hipGraphInstantiateWithFlags") ||
        !hip.bindIfPresent(calls.launch, "hipGraphLaunch") ||
        !hip.bindIfPresent(calls.destroy, "hipGraphDestroy") ||
        !hip.bindIfPresent(calls.destroyExecutable, "hipGraphExecDestroy"))
      return nullptr;
    calls.addNode = [=, this](Handle *node, Handle graph, Handle earlier,
                              const GraphNode &contents) {
      const Kernel &kernel = contents.loaded.kernel;
      NodeParameters parameters{.block = {unsigned(kernel.workgroupSize), 1, 1},
                                .function = contents.loaded.function,
                                .grid = {contents.workgroups, 1, 1},
                                .arguments = contents.arguments,
                                .dynamicLdsBytes = unsigned(kernel.dynamicLdsBytes)};
      int code = addNode(node, graph, earlier ? &earlier : nullptr, earlier ? 1 : 0, &parameters);
      if (code)
        forgetError();
      return code;
    };
    calls.areUsable = [this] { return !hasFineGrained; };
    return createGraphReplayer(*this, hip, std::move(calls));
  }

  int enter() override {
    int earlier = properties().index;
    hip.getDevice(&earlier);
    if (earlier != properties().index)
      hip.setDevice(properties().index);
    return earlier;
  }

  void leave(int earlier) override {
    if (earlier != properties().index)
      hip.setDevice(earlier);
  }

  Result<Handle> loadModule(const Kernel &kernel) override {
    if (!isWholeElf(kernel.binary))
      return fail("the code of '", kernel.name, "' is not a whole ELF file");
    if (Status suits = checkFeatures(kernel.binary, properties().features); !suits)
      return fail("'", kernel.name, "' cannot run on ", properties().describe(), ": ",
                  suits.message());
    Handle module = nullptr;
    ROCMLIR_TRY(
        hip.check(hip.loadModule(&module, kernel.binary.data()), "load '" + kernel.name + "'"));
    return module;
  }

  int enablePeerAccess(GpuDevice &peer) override {
    int code = hip.enablePeerAccess(peer.properties().index, 0);
    hip.getLastError();
    return code;
  }

  void forgetError() override { hip.getLastError(); }

  void prepareManagedMemory(DeviceAddress address, int64_t bytes) override {
    if (int code = hip.advise(address, bytes, adviseCoarseGrain, properties().index)) {
      std::lock_guard lock(mutex);
      fineGrained.emplace_back(address, bytes);
      hasFineGrained = true;
      notifyOnce("cannot advise coarse grain for managed memory (" + hip.describeError(code) +
                 "); it stays fine-grained, which is slower");
    }
    // The failures that were just handled must not surface in the host program's next check.
    hip.getLastError();
  }

  void free(DeviceAddress address) override {
    if (hasFineGrained) {
      std::lock_guard lock(mutex);
      std::erase_if(fineGrained, [&](auto range) { return range.first == address; });
    }
    GpuDevice::free(address);
  }

  bool isFineGrained(DeviceAddress address) {
    std::lock_guard lock(mutex);
    for (auto [start, bytes] : fineGrained)
      if (address - start < uint64_t(bytes))
        return true;
    return false;
  }

  /// Device memory, or if that is full, pinned host memory that is coarse-grained too.
  Result<Owner> allocateCoarseGrained(int64_t bytes) {
    int earlier = enter();
    DeviceAddress address = 0;
    void *pinned = nullptr;
    int code = hip.allocate(&address, bytes);
    if (code && !(code = hip.allocatePinned(&pinned, bytes, coarseGrainedHostMemory)))
      hip.getLastError();
    leave(earlier);
    ROCMLIR_TRY(hip.check(code, "find coarse-grained memory for a kernel's results"));
    if (pinned)
      return Owner(pinned, hip.freePinned);
    return Owner(reinterpret_cast<Handle>(address),
                 [](Handle copy) { return getHip().free(reinterpret_cast<DeviceAddress>(copy)); });
  }

  /// Hardware float atomics are silently dropped on fine-grained memory, so a buffer that a kernel
  /// writes is moved to coarse-grained memory for the launch.
  Status enqueue(const Launch &launch, int64_t workgroups, Stream stream) override {
    if (!hasFineGrained)
      return GpuDevice::enqueue(launch, workgroups, stream);
    const std::vector<KernelArgument> &arguments = launch.kernel->kernel.arguments;
    Launch staged = launch;
    std::vector<Owner> copies;
    std::vector<int64_t> sizes(arguments.size());
    for (size_t i = 0; i < arguments.size(); ++i) {
      bool written = arguments[i].written || !arguments[i].prefill.empty();
      if (!written || !isFineGrained(launch.arguments[i]))
        continue;
      Result<int64_t> bytes = arguments[i].countBytes(launch.arguments);
      ROCMLIR_TRY(bytes);
      if (!(sizes[i] = *bytes))
        continue;
      Result<Owner> copy = allocateCoarseGrained(sizes[i]);
      if (!copy)
        return copy.failure();
      staged.arguments[i] = reinterpret_cast<DeviceAddress>(copy->get());
      copies.push_back(std::move(*copy));
      ROCMLIR_TRY(copyOnDevice(staged.arguments[i], launch.arguments[i], sizes[i], stream));
    }
    ROCMLIR_TRY(GpuDevice::enqueue(staged, workgroups, stream));
    for (size_t i = 0; i < arguments.size(); ++i)
      if (staged.arguments[i] != launch.arguments[i])
        ROCMLIR_TRY(copyOnDevice(launch.arguments[i], staged.arguments[i], sizes[i], stream));
    return copies.empty() ? ok() : synchronize(stream);
  }

  const Hip &hip = getHip();
  std::atomic<bool> hasFineGrained = false;
  std::mutex mutex;
  std::vector<std::pair<DeviceAddress, int64_t>> fineGrained;
};

} // namespace

Status rocmlir::checkHipIsShared() { return starter.checkIsShared(); }

Result<std::vector<DeviceProperties>> rocmlir::listHipDevices() {
  Result<int> count = starter.start();
  if (!count)
    return count.failure();
  const Hip &hip = getHip();
  int version = 0;
  hip.getVersion(&version);
  std::vector<DeviceProperties> gpus;
  for (int index = 0; index < *count; ++index) {
    HipProperties raw{};
    int code = hip.getProperties(&raw, index);
    auto query = [&](HipAttribute attribute) {
      int value = 0;
      code = code ? code : hip.getAttribute(&value, attribute, index);
      return value;
    };
    std::string name = raw.name, target = raw.architecture;
    std::string chip = target.substr(0, target.find(':'));
    gpus.push_back({.kind = DeviceKind::Hip,
                    .index = index,
                    .name = name,
                    .chip = chip,
                    .features = target.substr(chip.size()),
                    .computeUnits = query(ComputeUnits),
                    .clockKilohertz = query(ClockRate),
                    .memoryBytes = int64_t(raw.memoryBytes),
                    .ldsBytes = query(LdsPerBlock),
                    .waveSize = query(WaveSize),
                    .simulated = strcasestr(raw.name, "simulated") != nullptr,
                    .driverVersion = version});
    ROCMLIR_TRY(hip.check(code, "query HIP device " + std::to_string(index)));
  }
  return gpus;
}

Result<std::unique_ptr<Device>> rocmlir::openHipDevice(const DeviceProperties &gpu,
                                                       const DeviceOptions &options) {
  return std::unique_ptr<Device>(std::make_unique<HipDevice>(gpu, options));
}
