#include "rocmlir/Runtime/Executor.h"

#include "Checks.h"
#include "rocmlir/Runtime/PackageSizes.h"
#include "rocmlir/Support/Process.h"
#include "rocmlir/Support/Try.h"

#include <algorithm>
#include <iomanip>
#include <map>

using namespace rocmlir;
using Role = PackageBuffer::Role;

static constexpr int64_t guardBytes = 256;
static constexpr uint8_t guardPattern[] = {0xA7};

Status rocmlir::summarizeFailures(const Package &package, std::span<const OutputCheck> checks) {
  std::string message;
  for (const auto &[buffer, comparison] : checks)
    if (!comparison.passed())
      message += (message.empty() ? "output '" : "; output '") + package.buffers[buffer].name +
                 "': " + comparison.describe();
  return message.empty() ? ok() : Failure{message};
}

/// A simulated device's memory is the host's.
static Status checkHostMemory(const Package &package) {
  double mebibytes = double(package.arenaBytes) / (1 << 20);
  for (const PackageBuffer &buffer : package.buffers)
    mebibytes += buffer.role == Role::Scratch ? 0 : double(buffer.bytes()) / (1 << 20);
  if (uint64_t available = getMachineMemoryBytes() >> 20; mebibytes > double(available))
    return fail("to be simulated the buffers need ", std::fixed, std::setprecision(0), mebibytes,
                " MiB, and this machine has ", available, "; an estimate needs none of that");
  return ok();
}

Result<Executor> Executor::create(Device &device, const Package &package) {
  ROCMLIR_TRY(package.validate());
  if (device.properties().simulated)
    ROCMLIR_TRY(checkHostMemory(package));
  Executor executor(device, package);
  ROCMLIR_TRY(executor.prepare());
  return executor;
}

Result<Executor> Executor::createForEstimates(Device &device, const Package &package) {
  if (device.properties().kind != DeviceKind::Simulator)
    return create(device, package);
  ROCMLIR_TRY(package.validate());
  Executor executor(device, package);
  executor.onlyEstimates = true;
  ROCMLIR_TRY(executor.prepare());
  // An estimate computes nothing, but the work of a packed model depends on its offsets.
  for (int64_t i = 0; package.tokenCount && i < package.tokenCount->launches; ++i)
    for (const Launch &launch : executor.getLaunches(i))
      ROCMLIR_TRY(device.launch(launch));
  return executor;
}

Result<Executor> Executor::createBeside(const Executor &owner, const Package &package) {
  ROCMLIR_TRY(package.validate());
  Executor executor(*owner.device, package);
  ROCMLIR_TRY(executor.prepare(&owner));
  return executor;
}

Status Executor::prepare(const Executor *owner) {
  scalars = package->scalars;
  for (const Kernel &kernel : package->kernels) {
    Result<std::unique_ptr<LoadedKernel>> loaded = device->load(kernel);
    if (!loaded)
      return loaded.failure();
    kernels.push_back(std::move(*loaded));
  }
  if (package->arenaBytes) {
    Result<DeviceBuffer> memory = DeviceBuffer::allocate(*device, package->arenaBytes);
    if (!memory)
      return memory.failure();
    arena = std::move(*memory);
  }
  for (size_t index = 0; index < package->buffers.size(); ++index) {
    const PackageBuffer &buffer = package->buffers[index];
    if (!owner || buffer.role == Role::Scratch)
      ROCMLIR_TRY(place(index));
    else if (index < owner->addresses.size() &&
             owner->package->buffers[index].bytes() == buffer.bytes())
      addresses.push_back(owner->addresses[index]);
    else
      return fail("the two packages differ in buffer '", buffer.name, "'");
  }
  return chooseSteps();
}

static ScalarValues listValues(std::span<const PackageScalar> scalars) {
  ScalarValues values;
  for (const PackageScalar &scalar : scalars)
    values.push_back(uint32_t(scalar.value.value_or(0)));
  return values;
}

Status Executor::chooseSteps() {
  steps.clear();
  launches.clear();
  Result<Steps> chosen = listSteps(*package, listValues(scalars));
  ROCMLIR_TRY(chosen);
  if (chosen->workspaceBytes > workspaceBytes) {
    Result<DeviceBuffer> memory = DeviceBuffer::allocate(*device, chosen->workspaceBytes);
    if (!memory)
      return fail("the workspace: ", memory.message());
    workspace = std::move(*memory);
    workspaceBytes = chosen->workspaceBytes;
  }
  steps = std::move(chosen->list);
  launches.resize(steps.size());
  passArguments();
  return ok();
}

void Executor::passArguments() {
  ScalarValues values = listValues(scalars);
  for (size_t index = 0; index < steps.size(); ++index) {
    launches[index].kernel = kernels[steps[index].kernel].get();
    listArguments(*package, steps[index], values, addresses, workspace.address(),
                  launches[index].arguments);
  }
}

std::span<const Launch> Executor::getLaunches(int64_t launch) const {
  auto own = std::ranges::equal_range(steps, launch, {}, &Step::launch);
  return std::span(launches).subspan(own.begin() - steps.begin(), own.size());
}

void Executor::setScalar(int64_t scalar, int32_t value) {
  scalars[scalar].value = value;
  stepsStatus = chooseSteps();
}

Status Executor::checkScalars() const {
  for (size_t i = 0; i < scalars.size(); ++i)
    if (scalars[i].limits && !scalars[i].formula && scalars[i].value != package->scalars[i].value)
      return fail("shapes depend on '", scalars[i].name,
                  "', so set it in the package before the executor is made");
  for (const PackageScalar &scalar : scalars)
    if (!scalar.value)
      return fail("no value is given for the scalar '", scalar.name,
                  "'; give it with --dim=", scalar.name, "=N");
  return stepsStatus;
}

Status Executor::place(int64_t index) {
  const PackageBuffer &buffer = package->buffers[index];
  if (buffer.isRequired && buffer.data.empty() && buffer.bytes())
    unset.insert(index);
  hasCallersData |= buffer.isRequired && !buffer.data.empty();
  if (buffer.role == Role::Scratch) {
    addresses.push_back(arena.address() + buffer.arenaOffset);
    return ok();
  }
  // The simulator reports a stray store itself, provided that the allocation is exact.
  bool guarded = buffer.role == Role::Output && !device->properties().simulated;
  Result<DeviceBuffer> memory =
      DeviceBuffer::allocate(*device, buffer.bytes() + (guarded ? guardBytes : 0));
  if (!memory)
    return fail("buffer '", buffer.name, "': ", memory.message());
  DeviceAddress address = addresses.emplace_back(memory->address());
  allocations.push_back(std::move(*memory));
  if (guarded) {
    guards.emplace_back(index, address + buffer.bytes());
    ROCMLIR_TRY(device->fill(guards.back().second, guardPattern, guardBytes));
  }
  // Integers with a range steer a kernel, as lengths and indices.
  constexpr int64_t largestFilled = 1 << 20;
  if (onlyEstimates && buffer.data.empty() && buffer.bytes() > largestFilled &&
      (buffer.type().isFloat() || !buffer.range))
    return ok();
  return buffer.data.empty() ? upload(index, buffer.makeContents(index))
                             : upload(index, buffer.data);
}

Status Executor::write(int64_t index, std::string_view data) {
  ROCMLIR_TRY(upload(index, data));
  unset.erase(index);
  hasCallersData = true;
  return ok();
}

Status Executor::upload(int64_t index, std::string_view data) {
  const PackageBuffer &buffer = package->buffers[index];
  if (std::ssize(data) != buffer.bytes())
    return fail("'", buffer.name, "' needs ", buffer.bytes(), " bytes but is given ", data.size());
  if (buffer.enforceRange)
    ROCMLIR_TRY(checkRange(buffer, buffer.type(), data));
  if (const std::optional<TokenCount> &count = package->tokenCount; count && count->mask == index) {
    ScalarValues values = getScalarValues(*package);
    countTokens(*package, buffer.type(), data, values);
    setScalar(count->scalar, int32_t(values[count->scalar]));
  }
  return device->copyToDevice(addresses[index], data.data(), data.size());
}

void Executor::bind(int64_t buffer, DeviceAddress address) {
  addresses[buffer] = address;
  unset.erase(buffer);
  hasCallersData = true;
  passArguments();
}

Result<std::string> Executor::read(int64_t buffer) {
  if (package->buffers[buffer].role == Role::Output) {
    ROCMLIR_TRY(checkInputs());
    ROCMLIR_TRY(checkModel());
  }
  return download(buffer);
}

Result<std::string> Executor::download(int64_t buffer) {
  std::string data(package->buffers[buffer].bytes(), 0);
  ROCMLIR_TRY(device->copyToHost(data.data(), addresses[buffer], data.size()));
  return data;
}

Status Executor::checkInputs() const {
  std::string names;
  for (int64_t buffer : unset)
    names += (names.empty() ? "'" : ", '") + package->buffers[buffer].name + "'";
  return unset.empty() ? ok()
                       : fail("no values are given for the model's input",
                              unset.size() > 1 ? "s " : " ", names);
}

Status Executor::beginRun(Stream stream) {
  ROCMLIR_TRY(checkScalars());
  if (const std::optional<Watches> &watches = package->watches) {
    constexpr uint8_t zero[] = {0};
    ROCMLIR_TRY(device->fill(addresses[watches->faults], zero,
                             package->buffers[watches->faults].bytes(), stream));
  }
  isUnchecked = true;
  return hasCallersData ? checkInputs() : ok();
}

Status Executor::launch(Stream stream) {
  ROCMLIR_TRY(beginRun(stream));
  for (const Launch &launch : launches)
    ROCMLIR_TRY(device->launch(launch, stream));
  return ok();
}

Status Executor::wait(Stream stream) {
  ROCMLIR_TRY(device->synchronize(stream));
  return checkModel();
}

Status Executor::run(const std::function<void(size_t)> &beforeLaunch) {
  ROCMLIR_TRY(beginRun());
  size_t earlier = device->findings().size();
  for (size_t index = 0; index < launches.size(); ++index) {
    if (beforeLaunch)
      beforeLaunch(steps[index].launch);
    ROCMLIR_TRY(device->launch(launches[index]));
  }
  ROCMLIR_TRY(device->synchronize());
  std::vector<std::string> findings = device->findings();
  if (findings.size() == earlier) {
    ROCMLIR_TRY(checkGuards());
    return checkModel();
  }
  std::string message = "the simulator found " + std::to_string(findings.size() - earlier) +
                        (findings.size() - earlier == 1 ? " fault:" : " faults:");
  // One missing barrier shows at hundreds of instructions; the report has them all.
  size_t shown = std::min(findings.size(), earlier + 5);
  for (size_t i = earlier; i < shown; ++i)
    message += "\n  " + findings[i];
  if (shown < findings.size())
    message += "\n  and " + std::to_string(findings.size() - shown) + " more";
  return Failure{message};
}

Status Executor::checkGuards() {
  for (auto [buffer, address] : guards) {
    std::string bytes(guardBytes, 0);
    ROCMLIR_TRY(device->copyToHost(bytes.data(), address, guardBytes));
    if (size_t at = bytes.find_first_not_of(char(guardPattern[0])); at != bytes.npos)
      return fail("a kernel wrote past the end of '", package->buffers[buffer].name, "', at byte ",
                  at, " after it");
  }
  return ok();
}

Status Executor::checkModel() {
  if (!isUnchecked || !unset.empty())
    return ok();
  if (const std::optional<Watches> &watches = package->watches) {
    std::vector<int64_t> words(watches->buffers.size() * Watches::faultWords);
    ROCMLIR_TRY(device->copyToHost(words.data(), addresses[watches->faults], words.size() * 8));
    ROCMLIR_TRY(checkWatches(*package, words));
  }
  ROCMLIR_TRY(checkBuffers(*package, [&](int64_t index) { return download(index); }));
  isUnchecked = false;
  return ok();
}

Result<std::vector<OutputCheck>> Executor::check() {
  std::map<int64_t, MergedResult> results;
  for (size_t index = 0; index < package->buffers.size(); ++index) {
    const PackageBuffer &buffer = package->buffers[index];
    if (!buffer.expected || buffer.isCheck())
      continue;
    Result<std::string> data = read(index);
    if (!data)
      return data.failure();
    results[index] = {&buffer.type(), buffer.type().decodeAll(*data, countElements(buffer.shape))};
  }
  if (const std::optional<SplitKv> &layout = package->splitKv)
    mergeSplits(*layout, results[layout->output], results[layout->lse]);
  std::vector<OutputCheck> checks;
  for (auto &[index, got] : results)
    checks.push_back(
        {index, compare(*got.type, got.values, *package->buffers[index].expected, got.slack)});
  return checks;
}

Result<Timing> Executor::time(const TimingOptions &options) {
  ROCMLIR_TRY(checkScalars());
  return device->time(launches, options);
}

Result<std::vector<Timing>> Executor::timeEachLaunch(const TimingOptions &options) {
  ROCMLIR_TRY(checkScalars());
  std::vector<Timing> timings;
  for (int64_t launch = 0; launch < std::ssize(package->launches); ++launch) {
    Result<Timing> timing = device->time(getLaunches(launch), options);
    if (!timing)
      return timing.failure();
    timings.push_back(*timing);
  }
  return timings;
}
