#include "Measure.h"

#include "Peaks.h"
#include "Workbench.h"
#include "rocmlir/Runtime/Executor.h"
#include "rocmlir/Runtime/Transfers.h"
#include "rocmlir/Support/Try.h"

#include <cmath>

using namespace rocmlir;

namespace {

Result<Package> compileGemm(const DeviceProperties &gpu, int64_t size) {
  Result<std::unique_ptr<Workbench>> opened = Workbench::open();
  ROCMLIR_TRY(opened);
  const Workbench &bench = **opened;
  std::string side = std::to_string(size), source = bench.path("k.mlir"),
              package = bench.path("k.rpk");
  Result<std::string> made =
      bench.run({"rocmlir-gen", "-operation=gemm", "-arch=" + gpu.chip,
                 "-num_cu=" + std::to_string(gpu.computeUnits), "-t=f16", "-transB=true",
                 "-m=" + side, "-n=" + side, "-k=" + side, "-o", source});
  if (made)
    made = bench.run({"rocmlir-run", source, "--verify=false", "--package=" + package});
  if (!made)
    return fail(made.message(), "; give --gemm-package");
  return readPackage(package);
}

Result<Package> findGemm(const DeviceProperties &gpu, const MeasureOptions &options) {
  for (const std::string &path : options.gemmPackages)
    if (Result<Package> package = readPackage(path); !package || gpu.runs(package->chip()))
      return package;
  if (!options.gemmPackages.empty())
    return fail("no --gemm-package is for ", gpu.chip);
  return compileGemm(gpu, options.gemmSize ? options.gemmSize : gpu.simulated ? 128 : 4096);
}

/// The simulator gives the same time every time, and slowly.
TimingOptions chooseTiming(const DeviceProperties &gpu) {
  return gpu.simulated ? TimingOptions{1, 1} : TimingOptions{5, 9};
}

Status measureGemm(Device &device, const MeasureOptions &options, Measurement &result) {
  Result<Package> package = findGemm(device.properties(), options);
  if (!package)
    return package.failure();
  // Buffers are flat, but for one matrix product their sizes multiply to (M N K) squared.
  double product = 1;
  for (const PackageBuffer &buffer : package->buffers)
    product *= countElements(buffer.shape);
  if (package->buffers.size() != 3 || package->launches.size() != 1)
    return fail("a GEMM package must hold one launch and three matrices");
  const std::string &type = package->buffers.front().elementType;
  for (const MatrixPeak &peak : getMatrixPeaks(device.properties()))
    if (peak.type == type)
      result.peak = peak.teraops;

  Result<Executor> executor = Executor::create(device, *package);
  if (!executor)
    return executor.failure();
  Result<Timing> time = executor->time(chooseTiming(device.properties()));
  if (!time)
    return time.failure();
  double flops = 2 * std::sqrt(product);
  result.value = flops / time->microseconds / 1e6;
  result.measured = time->measured;
  result.detail = fail(type, ", ", flops / 1e9, " GFLOP on random data").message;
  return ok();
}

Status measureCopy(Transfer transfer, Device &device, Device &peer, const MeasureOptions &options,
                   Measurement &result) {
  const DeviceProperties &gpu = device.properties();
  bool withinDevice = transfer == Transfer::DeviceToDevice && &device == &peer;
  // Device memory needs a copy well beyond its caches.
  int64_t usual = int64_t(gpu.simulated ? 1 : withinDevice ? 1024 : 256) << 20;
  int64_t bytes = options.bytes ? options.bytes : std::min(usual, gpu.memoryBytes / 4);
  Result<TransferTiming> time = timeTransfer(transfer, device, peer, bytes, chooseTiming(gpu));
  if (!time)
    return time.failure();
  result.value = (withinDevice ? 2e-3 : 1e-3) * bytes / time->timing.microseconds;
  result.measured = time->timing.measured;
  result.detail = std::to_string(bytes) + " bytes, " +
                  (withinDevice                           ? "read and written"
                   : transfer != Transfer::DeviceToDevice ? "pinned"
                   : time->direct                         ? "direct"
                                                          : "through the host");
  return ok();
}

} // namespace

std::vector<Measurement> rocmlir::measure(std::span<const DeviceProperties> gpus,
                                          const MeasureOptions &options) {
  std::vector<Result<std::unique_ptr<Device>>> devices;
  for (const DeviceProperties &gpu : gpus)
    devices.push_back(openGpu(gpu.kind, gpu.index));

  std::vector<Measurement> results;
  auto take = [&](Measurement result, std::optional<Transfer> transfer) {
    auto &device = devices[result.device], &peer = devices[result.peer];
    Status status = !device    ? device.failure()
                    : !peer    ? peer.failure()
                    : transfer ? measureCopy(*transfer, **device, **peer, options, result)
                               : measureGemm(**device, options, result);
    if (!status)
      result.error = status.message();
    results.push_back(std::move(result));
  };
  for (size_t i = 0; i < gpus.size(); ++i) {
    BandwidthPeaks peaks = getBandwidthPeaks(gpus[i]);
    take({"device_memory", i, i, "GB/s", peaks.memory}, Transfer::DeviceToDevice);
    take({"host_to_device", i, i, "GB/s", peaks.host}, Transfer::HostToDevice);
    take({"device_to_host", i, i, "GB/s", peaks.host}, Transfer::DeviceToHost);
    for (size_t peer = 0; peer < gpus.size(); ++peer)
      if (peer != i && gpus[peer].kind == gpus[i].kind)
        take({"peer", i, peer, "GB/s", peaks.peer}, Transfer::DeviceToDevice);
    take({"gemm", i, i, "TFLOPS"}, std::nullopt);
  }
  return results;
}
