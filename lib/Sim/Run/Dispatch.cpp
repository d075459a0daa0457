// What the runtime and the hardware set up before a kernel's first instruction.

#include "Workgroup.h"

#include <algorithm>
#include <cstring>

namespace rocmlir::sim {
namespace {

/// A NaN in f32, f16 and bf16, and a huge integer.
constexpr uint32_t garbage = 0x7fffffff;

template <typename T>
void put(uint64_t address, T value, size_t bytes = sizeof(T)) {
  std::memcpy(reinterpret_cast<void *>(address), &value, std::min(bytes, sizeof value));
}

Status checkLimits(const Launch &launch, const KernelInfo &kernel, const KernelEntry &entry,
                   const Chip &chip) {
  auto [grid, block] = std::pair(launch.grid, launch.block);
  if (!grid.x || !grid.y || !grid.z || !block.x || !block.y || !block.z)
    return fail("a launch needs at least one workgroup of at least one work-item");
  uint64_t limit = kernel.maxWorkgroupSize ? std::min(kernel.maxWorkgroupSize, 1024u) : 1024;
  if (std::max({block.x, block.y, block.z}) > limit || block.count() > limit)
    return fail("a workgroup of '", kernel.name, "' has at most ", limit, " work-items, not ",
                block.count());
  if (uint64_t(grid.x) * block.x >> 32 || grid.x >> 31 || grid.y > 65536 || grid.z > 65536)
    return fail("the grid is larger than the hardware allows");
  if (uint64_t bytes = uint64_t(kernel.staticLdsBytes) + launch.dynamicLdsBytes;
      bytes > chip.ldsBytes)
    return fail("the launch needs ", bytes, " bytes of LDS, but ", chip.name, " has ",
                chip.ldsBytes);
  if ((block.count() + 255) / 256 * (entry.vgprs + entry.agprs) > 512)
    return fail("a workgroup of ", block.count(), " work-items with ", entry.vgprs + entry.agprs,
                " registers each does not fit a compute unit");
  if (launch.arguments.size() > kernel.kernargBytes)
    return fail("'", kernel.name, "' takes ", kernel.kernargBytes, " bytes of arguments, not ",
                launch.arguments.size());
  return ok();
}

void writeArguments(const Dispatch &dispatch, const Launch &launch) {
  std::ranges::copy(launch.arguments, reinterpret_cast<uint8_t *>(dispatch.kernargAddress));
  auto [grid, block] = std::pair(launch.grid, launch.block);
  uint32_t dimensions = grid.z * block.z > 1 ? 3 : grid.y * block.y > 1 ? 2 : 1;
  const std::pair<std::string_view, uint32_t> hidden[] = {
      {"hidden_block_count_x", grid.x},       {"hidden_block_count_y", grid.y},
      {"hidden_block_count_z", grid.z},       {"hidden_group_size_x", block.x},
      {"hidden_group_size_y", block.y},       {"hidden_group_size_z", block.z},
      {"hidden_grid_dims", dimensions},       {"hidden_dynamic_lds_size", launch.dynamicLdsBytes},
      {"hidden_shared_base", sharedAperture}, {"hidden_private_base", privateAperture}};
  for (const ArgumentInfo &argument : dispatch.entry->hiddenArguments)
    for (auto [kind, value] : hidden)
      if (argument.kind == kind)
        put(dispatch.kernargAddress + argument.offset, value, argument.size);

  struct Packet {
    uint16_t header, dimensions, block[3], reserved;
    uint32_t workItems[3], scratchBytes, ldsBytes;
    uint64_t kernel, arguments;
  };
  put(dispatch.packetAddress, Packet{0,
                                     uint16_t(dimensions),
                                     {uint16_t(block.x), uint16_t(block.y), uint16_t(block.z)},
                                     0,
                                     {grid.x * block.x, grid.y * block.y, grid.z * block.z},
                                     dispatch.kernel->scratchBytesPerLane,
                                     dispatch.ldsBytes,
                                     0,
                                     dispatch.kernargAddress});
}

void setEntryScalars(Wave &wave) {
  const Dispatch &dispatch = wave.group->dispatch;
  const KernelEntry &entry = *dispatch.entry;
  unsigned next = 0;
  auto give = [&](bool enabled, uint64_t value, unsigned dwords) {
    for (unsigned word = 0; enabled && word < dwords; ++word) {
      wave.scalars[next] = value >> 32 * word;
      wave.doubt[next++] = 0;
    }
  };
  // The scratch descriptor is swizzled, adds the lane's number, and starts at 0.
  give(entry.properties & 1, 1ull << 63, 2);
  give(entry.properties & 1, 0x00e00000ffffffff, 2);
  give(entry.properties & 2, dispatch.packetAddress, 2);
  give(entry.properties & 4, 0, 2);
  give(entry.properties & 8, dispatch.kernargAddress, 2);
  give(entry.properties & 16, 0, 2);
  give(entry.properties & 32, 0, 2);
  give(entry.properties & 64, dispatch.kernel->scratchBytesPerLane, 1);
  const auto *arguments = reinterpret_cast<const uint32_t *>(dispatch.kernargAddress);
  for (unsigned i = 0; i < entry.preloadCount; ++i)
    give(true, arguments[entry.preloadOffset + i], 1);

  next = entry.rsrc2 >> 1 & 31;
  uint64_t id = wave.group->id;
  give(entry.rsrc2 >> 7 & 1, id % dispatch.grid.x, 1);
  give(entry.rsrc2 >> 8 & 1, id / dispatch.grid.x % dispatch.grid.y, 1);
  give(entry.rsrc2 >> 9 & 1, id / dispatch.grid.x / dispatch.grid.y, 1);
  give(entry.rsrc2 >> 10 & 1, uint32_t(wave.id == 0) << 31 | dispatch.wavesPerWorkgroup(), 1);
  give(entry.rsrc2 & 1 && wave.group->chip.generation == 2, 0, 1);

  uint64_t items = std::min<uint64_t>(dispatch.block.count() - wave.id * waveSize, waveSize);
  next = reg::exec;
  give(true, allLanes >> (waveSize - items), 2);
}

} // namespace

Result<std::unique_ptr<Dispatch>> prepare(const CodeObject &code, const Memory &memory,
                                          const Launch &launch, const Options &options) {
  Result<const KernelInfo *> kernel = code.kernel(launch.kernel);
  if (!kernel)
    return kernel.failure();
  const Program &program = code.program();
  const KernelEntry &entry = program.entries[*kernel - program.kernels.data()];
  if (Status status = checkLimits(launch, **kernel, entry, *program.chip); !status)
    return status.failure();

  auto dispatch = std::make_unique<Dispatch>();
  dispatch->program = &program;
  dispatch->kernel = *kernel;
  dispatch->entry = &entry;
  dispatch->grid = launch.grid;
  dispatch->block = launch.block;
  dispatch->ldsBytes = (*kernel)->staticLdsBytes + launch.dynamicLdsBytes;
  dispatch->computeUnits = options.computeUnits ? options.computeUnits : program.chip->computeUnits;
  dispatch->stepLimit = std::min<uint64_t>(options.stepLimit, 1ull << 62);
  // Loads of arguments are widened, so the runtime pads them to a cache line.
  uint64_t kernargBytes = ((*kernel)->kernargBytes + 127) / 64 * 64, packetBytes = 64;
  Result<uint64_t> storage = dispatch->storage.allocate(kernargBytes + packetBytes);
  if (!storage)
    return storage.failure();
  dispatch->kernargAddress = *storage;
  dispatch->packetAddress = *storage + kernargBytes;
  writeArguments(*dispatch, launch);

  std::vector<Region> &regions = dispatch->regions;
  regions.push_back({*storage, kernargBytes + packetBytes, 0, "the kernel's arguments"});
  regions.push_back({program.image.address, program.image.bytes, 1ull << 40, "the code object"});
  uint64_t unnamed = 1 << 12;
  for (auto [address, bytes] : memory.allocations()) {
    // Buffers are known by the argument that points at them, whatever else has been allocated.
    const std::vector<ArgumentInfo> &arguments = (*kernel)->arguments;
    size_t position =
        std::ranges::find_if(arguments,
                             [&](const ArgumentInfo &argument) {
                               uint64_t value = 0;
                               if (argument.size == sizeof value)
                                 std::memcpy(&value,
                                             reinterpret_cast<void *>(*storage + argument.offset),
                                             sizeof value);
                               return value - address <= bytes;
                             }) -
        arguments.begin();
    bool named = position < arguments.size();
    regions.push_back({address, bytes, (named ? position + 2 : unnamed++) << 40,
                       named ? sentence("the buffer of argument ", position) : "a buffer"});
  }
  std::ranges::sort(regions, {}, &Region::address);
  return dispatch;
}

void initializeWave(Wave &wave, bool isNew) {
  const Dispatch &dispatch = wave.group->dispatch;
  const KernelEntry &entry = *dispatch.entry;
  wave.state = Wave::Running;
  wave.next = entry.firstInstruction;
  wave.steps = wave.indexedOperands = 0;
  wave.mode = (entry.rsrc1 >> 12 & 0xff) | (entry.rsrc1 >> 26 & 1) << 23;
  wave.trace = nullptr;
  wave.needsData = true;
  wave.awareness = {};
  for (Queue *queue : {&wave.vectorQueue, &wave.ldsQueue})
    queue->issued = queue->completed = queue->entries[0].ldsCount = 0;
  std::ranges::fill(wave.awaited, Counter::None);
  wave.scratch.assign(2 * waveSize * dispatch.kernel->scratchBytesPerLane, 0xff);

  std::ranges::fill(wave.scalars, garbage);
  std::ranges::fill(wave.doubt, 0);
  std::fill_n(wave.doubt, reg::scc, garbage);
  wave.doubt[reg::scc] = wave.scalars[reg::scc] = 1;
  Lanes unwritten;
  unwritten.fill(garbage);
  for (auto [first, count] : {std::pair(0u, entry.vgprs), std::pair(256u, entry.agprs)})
    if (wave.group->checking) {
      std::fill_n(wave.vectors + first, count, unwritten);
      std::fill_n(wave.laneDoubt + first, count, unwritten);
      std::fill_n(wave.doubt + reg::firstVector + first, count, allLanes);
    } else if (isNew) {
      std::fill_n(wave.vectors + first, count, unwritten);
    }

  setEntryScalars(wave);
  Dim3 block = dispatch.block;
  for (unsigned lane = 0; lane < waveSize; ++lane) {
    uint32_t item = wave.id * waveSize + lane;
    wave.vectors[0][lane] =
        item % block.x | item / block.x % block.y << 10 | item / block.x / block.y % block.z << 20;
  }
  wave.doubt[reg::firstVector] = 0;
}

std::vector<uint8_t> packPointers(const std::vector<uint64_t> &addresses) {
  const auto *bytes = reinterpret_cast<const uint8_t *>(addresses.data());
  return {bytes, bytes + addresses.size() * sizeof(uint64_t)};
}

} // namespace rocmlir::sim
