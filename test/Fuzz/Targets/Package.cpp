// Packages: read, written and read again, then run on a device that only touches their memory.

#include "Fuzz.h"
#include "lib/Runtime/Package/PackageFormat.h"
#include "rocmlir/Runtime/Executor.h"

#include <cstring>

using namespace rocmlir;

namespace {

/// Its memory is the heap, so that the address sanitizer judges each access.
class HeapDevice : public Device {
public:
  explicit HeapDevice(std::string chip) : facts{.chip = std::move(chip)} {}

  const DeviceProperties &properties() const override { return facts; }
  Result<DeviceAddress> allocate(int64_t bytes) override {
    if (bytes > 1 << 12)
      return fail("out of memory");
    return DeviceAddress(new char[bytes]());
  }
  void free(DeviceAddress address) override { delete[] at(address); }
  Status copyToDevice(DeviceAddress to, const void *from, int64_t bytes) override {
    return copyToHost(at(to), DeviceAddress(from), bytes);
  }
  Status copyToHost(void *to, DeviceAddress from, int64_t bytes) override {
    std::memmove(to, at(from), bytes);
    return ok();
  }
  Status copyOnDevice(DeviceAddress to, DeviceAddress from, int64_t bytes, Stream) override {
    return copyToHost(at(to), from, bytes);
  }
  Status fill(DeviceAddress to, std::span<const uint8_t> pattern, int64_t bytes, Stream) override {
    for (int64_t i = 0; i < bytes; ++i)
      at(to)[i] = char(pattern[i % pattern.size()]);
    return ok();
  }
  Status synchronize(Stream) override { return ok(); }
  Result<Timing> time(std::span<const Launch>, const TimingOptions &) override { return Timing(); }

private:
  static char *at(DeviceAddress address) { return reinterpret_cast<char *>(address); }

  Result<std::unique_ptr<LoadedKernel>> loadBinary(Kernel kernel) override {
    return std::make_unique<LoadedKernel>(std::move(kernel));
  }
  Status enqueue(const Launch &launch, int64_t, Stream) override {
    for (size_t i = 0; i < launch.arguments.size(); ++i)
      if (const KernelArgument &argument = launch.kernel->kernel.arguments[i]; argument.written)
        std::memset(at(launch.arguments[i]), 0x3C, argument.bytes);
    return ok();
  }

  DeviceProperties facts;
};

} // namespace

bool fuzz::tryInput(std::string_view input) {
  isAccepted(parsePackage(input));
  // No mutation would get past the checksum.
  std::string sealed(input);
  sealed.resize(std::max(sealed.size(), packageHeaderBytes));
  sealPackage(sealed, std::clamp<uint64_t>(uint8_t(sealed[packageVersionOffset]), 1,
                                           currentPackageVersion));
  Result<Package> package = parsePackage(sealed);
  if (!isAccepted(package))
    return false;
  std::string written = serializePackage(*package);
  Result<Package> again = parsePackage(written);
  require(again && serializePackage(*again) == written, "a package reads as it was written");

  HeapDevice device(package->chip());
  Result<Executor> executor = Executor::create(device, *package);
  if (isAccepted(executor)) {
    isAccepted(executor->run());
    isAccepted(summarizeFailures(*package, *executor->check()));
  }
  return true;
}
