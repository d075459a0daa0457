#include "Peaks.h"

using namespace rocmlir;

namespace {

constexpr std::string_view matrixTypes[] = {"f64", "f32", "tf32", "f16", "bf16",
                                            "i8",  "fp8", "fp6",  "fp4"};

/// Operations that one compute unit does in a cycle, for each of `matrixTypes`.
struct ChipRates {
  std::string_view chip;
  int rates[std::size(matrixTypes)];
};

constexpr ChipRates chipRates[] = {
    {"gfx90a", {256, 256, 0, 1024, 1024, 1024}},
    {"gfx942", {256, 256, 1024, 2048, 2048, 4096, 4096}},
    {"gfx950", {128, 256, 0, 4096, 4096, 8192, 8192, 16384, 16384}},
    {"sm_90", {256, 0, 2048, 4096, 4096, 8192, 8192}},
};

/// The first row whose text is part of a device's name applies.
struct Product {
  std::string_view name;
  BandwidthPeaks peaks;
};

constexpr Product products[] = {
    {"MI210", {1638, 32}},
    {"MI250", {1638}},
    {"MI300A", {5300}},
    {"MI300X", {5300, 64, 64}},
    {"MI325X", {6000, 64, 64}},
    {"MI350X", {8000, 64, 76.8}},
    {"MI355X", {8000, 64, 76.8}},
    {"H100 PCIe", {2000, 64}},
    {"H100 NVL", {3900, 64}},
    {"H100", {3350, 64, 450}},
    {"GH200", {}},
    {"H200", {4800, 64, 450}},
};

} // namespace

std::vector<MatrixPeak> rocmlir::getMatrixPeaks(const DeviceProperties &device) {
  std::vector<MatrixPeak> peaks;
  for (const ChipRates &row : chipRates)
    for (size_t type = 0; row.chip == device.chip && type < std::size(matrixTypes); ++type)
      if (row.rates[type])
        peaks.push_back({matrixTypes[type],
                         1e-9 * row.rates[type] * device.computeUnits * device.clockKilohertz});
  return peaks;
}

BandwidthPeaks rocmlir::getBandwidthPeaks(const DeviceProperties &device) {
  for (const Product &product : products)
    if (device.name.find(product.name) != std::string::npos)
      return product.peaks;
  return {};
}
