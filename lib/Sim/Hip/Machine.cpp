// Builds the machine from the environment, and names its errors.

#include "Machine.h"

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <utility>

namespace rocmlir::hipsim {

thread_local int currentDevice = 0;
thread_local Error lastError = Success;

namespace {

std::string getSetting(const char *name, const char *otherwise) {
  const char *value = std::getenv(name);
  return value && *value ? value : otherwise;
}

std::vector<std::string> splitAtCommas(const std::string &text) {
  std::vector<std::string> words;
  std::istringstream stream(text);
  for (std::string word; std::getline(stream, word, ',');)
    words.push_back(word);
  return words;
}

/// A whole number, which may end in K, M or G.
std::optional<uint64_t> parseAmount(std::string_view text) {
  size_t unit = std::string_view("KMG").find(text.back());
  int shift = unit == text.npos ? 0 : 10 * (unit + 1);
  const char *last = text.data() + text.size() - (shift != 0);
  uint64_t value = 0;
  auto [end, error] = std::from_chars(text.data(), last, value);
  if (error != std::errc() || end != last || value > UINT64_MAX >> shift)
    return std::nullopt;
  return value << shift;
}

Status configure(Machine &machine) {
  std::vector<std::string> chips = splitAtCommas(getSetting("ROCMLIR_HIPSIM_CHIP", "gfx942"));
  std::string countText =
      getSetting("ROCMLIR_HIPSIM_DEVICES", std::to_string(chips.size()).c_str());
  std::optional<uint64_t> count = parseAmount(countText);
  if (!count || *count > 64)
    return fail("ROCMLIR_HIPSIM_DEVICES must be from 0 to 64, not '", countText, "'");
  std::string memoryText = getSetting("ROCMLIR_HIPSIM_MEMORY", "");
  if (!memoryText.empty() && !parseAmount(memoryText))
    return fail("ROCMLIR_HIPSIM_MEMORY must be a size such as 64M, not '", memoryText, "'");
  for (uint64_t index = 0; index < *count; ++index) {
    Result<sim::DeviceInfo> info = sim::deviceInfo(chips[index % chips.size()]);
    if (!info)
      return fail("ROCMLIR_HIPSIM_CHIP: ", info.message());
    if (!memoryText.empty())
      info->memoryBytes = *parseAmount(memoryText);
    machine.gpus.push_back({*info});
  }
  const std::map<std::string, bool *> flags = {{"log", &machine.logs},
                                               {"skip-launches", &machine.skipsLaunches},
                                               {"slow-events", &machine.hasSlowEvents},
                                               {"refuse-advice", &machine.refusesAdvice}};
  for (const std::string &flag : splitAtCommas(getSetting("ROCMLIR_HIPSIM_FLAGS", ""))) {
    if (!flags.contains(flag))
      return fail(
          "ROCMLIR_HIPSIM_FLAGS takes log, skip-launches, slow-events and refuse-advice, not '",
          flag, "'");
    *flags.at(flag) = true;
  }
  return ok();
}

struct ErrorText {
  Error error;
  const char *name, *description;
};

constexpr ErrorText errorTexts[] = {
    {Success, "hipSuccess", "no error"},
    {InvalidValue, "hipErrorInvalidValue", "invalid argument"},
    {OutOfMemory, "hipErrorOutOfMemory", "out of memory"},
    {NotInitialized, "hipErrorNotInitialized", "the simulator's settings are invalid"},
    {InvalidConfiguration, "hipErrorInvalidConfiguration", "invalid launch configuration"},
    {InvalidDeviceFunction, "hipErrorInvalidDeviceFunction", "not a registered kernel"},
    {NoDevice, "hipErrorNoDevice", "no device"},
    {InvalidDevice, "hipErrorInvalidDevice", "invalid device"},
    {InvalidImage, "hipErrorInvalidImage", "invalid code object"},
    {NoBinaryForGpu, "hipErrorNoBinaryForGpu", "no code for this device's chip"},
    {FileNotFound, "hipErrorFileNotFound", "file not found"},
    {InvalidHandle, "hipErrorInvalidHandle", "invalid handle"},
    {NotFound, "hipErrorNotFound", "name not found"},
    {NotReady, "hipErrorNotReady", "the work has not ended"},
    {PeerAccessAlreadyEnabled, "hipErrorPeerAccessAlreadyEnabled", "peer access is already on"},
    {HostMemoryAlreadyRegistered, "hipErrorHostMemoryAlreadyRegistered", "already registered"},
    {HostMemoryNotRegistered, "hipErrorHostMemoryNotRegistered", "not registered"},
    {LaunchFailure, "hipErrorLaunchFailure", "the simulator found a fault in a kernel"},
    {CaptureUnsupported, "hipErrorStreamCaptureUnsupported", "not permitted during a capture"},
    {CaptureInvalidated, "hipErrorStreamCaptureInvalidated", "an error has spoilt the capture"},
};

ErrorText describe(int error) {
  for (const ErrorText &text : errorTexts)
    if (text.error == error)
      return text;
  return {Error(error), "hipErrorUnknown", "unknown error"};
}

} // namespace

Machine &getMachine() {
  // Never destroyed: programs call HIP from their own static destructors.
  static Machine *const instance = [] {
    auto *machine = new Machine;
    if (Status status = configure(*machine); !status)
      machine->startError = refuse(NotInitialized, status.message());
    else if (machine->gpus.empty())
      machine->startError = NoDevice;
    return machine;
  }();
  return *instance;
}

Allocation *Machine::find(const void *pointer, uint64_t bytes) {
  auto after = allocations.upper_bound(uint64_t(pointer));
  if (after == allocations.begin())
    return nullptr;
  auto &[start, allocation] = *std::prev(after);
  uint64_t offset = uint64_t(pointer) - start;
  return offset <= allocation.bytes && bytes <= allocation.bytes - offset ? &allocation : nullptr;
}

Error Machine::wait() { return std::exchange(pendingFault, Success); }

void print(const std::string &message) { std::fprintf(stderr, "hipsim: %s\n", message.c_str()); }

Error refuse(Error error, const std::string &why) {
  print(why);
  return error;
}

HIP_EXPORT const char *hipGetErrorName(int error) { return describe(error).name; }
HIP_EXPORT const char *hipGetErrorString(int error) { return describe(error).description; }
HIP_EXPORT Error hipGetLastError() { return std::exchange(lastError, Success); }
HIP_EXPORT Error hipPeekAtLastError() { return lastError; }

} // namespace rocmlir::hipsim
