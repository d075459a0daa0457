#include "Chip.h"

#include "rocmlir/Sim/Sim.h"

namespace rocmlir::sim {
namespace {

constexpr uint64_t lanes(unsigned first, unsigned last) {
  return (~0ull >> (63 - last + first)) << first;
}

constexpr uint64_t whole[] = {lanes(0, 63)};
constexpr uint64_t halves[] = {lanes(0, 31), lanes(32, 63)};
constexpr uint64_t quarters[] = {lanes(0, 15), lanes(16, 31), lanes(32, 47), lanes(48, 63)};
constexpr uint64_t eighths[] = {lanes(0, 7),   lanes(8, 15),  lanes(16, 23), lanes(24, 31),
                                lanes(32, 39), lanes(40, 47), lanes(48, 55), lanes(56, 63)};
constexpr uint64_t quadPairs[] = {lanes(0, 3) | lanes(20, 23),   lanes(4, 7) | lanes(16, 19),
                                  lanes(8, 11) | lanes(28, 31),  lanes(12, 15) | lanes(24, 27),
                                  lanes(32, 35) | lanes(52, 55), lanes(36, 39) | lanes(48, 51),
                                  lanes(40, 43) | lanes(60, 63), lanes(44, 47) | lanes(56, 59)};
constexpr uint64_t quadFours[] = {quadPairs[0] | quadPairs[3], quadPairs[1] | quadPairs[2],
                                  quadPairs[4] | quadPairs[7], quadPairs[5] | quadPairs[6]};

// clang-format off
constexpr Chip table[] = {
    {"gfx90a", 2, 0x3f, "MI250X (one GCD)", 110, 1, 1700, 64, 64 << 10, 512, 64,
     {{32, halves}, {32, quarters}, {32, quadPairs}, {32, quadPairs}},
     {{32, halves}, {32, quarters}, {32, eighths}, {32, eighths}}},
    {"gfx942", 3, 0x4c, "MI300X", 304, 8, 2100, 192, 64 << 10, 512, 128,
     {{32, halves}, {32, quarters}, {32, quadPairs}, {32, quadPairs}},
     {{32, halves}, {32, quarters}, {32, eighths}, {32, eighths}}},
    {"gfx950", 4, 0x4f, "MI355X", 256, 8, 2400, 288, 160 << 10, 1280, 128,
     {{64, whole}, {64, halves}, {32, quadPairs}, {64, quadFours}},
     {{32, halves}, {32, quarters}, {32, eighths}, {32, eighths}}},
};
// clang-format on

} // namespace

std::span<const Chip> chips() { return table; }

std::vector<std::string> listChips() {
  std::vector<std::string> names;
  for (const Chip &chip : table)
    names.emplace_back(chip.name);
  return names;
}

std::string nameChips() {
  std::string names;
  for (const Chip &chip : table)
    names += (&chip == table                 ? ""
              : &chip + 1 == std::end(table) ? " and "
                                             : ", ") +
             std::string(chip.name);
  return names;
}

Result<DeviceInfo> deviceInfo(std::string_view name) {
  for (const Chip &chip : table)
    if (chip.name == name)
      return DeviceInfo{std::string(chip.device),
                        std::string(chip.name),
                        chip.computeUnits,
                        chip.chiplets,
                        chip.ldsBytes,
                        chip.peakMegahertz,
                        uint64_t(chip.memoryGibibytes) << 30};
  return fail("the simulator runs ", nameChips(), ", not '", name, "'");
}

} // namespace rocmlir::sim
