#include "Constants.h"

#include <algorithm>

namespace rocmlir::sim {
namespace {

/// By generation, from CDNA 2.
constexpr ChipTiming chipTimings[] = {
    {.mfmaBlocksValu = 4,
     .singleMfmaBlocksValu = false,
     .packedAfterMfma = -1,
     .ldsPortBytesPerCycle = 64,
     .l1Bytes = 16 << 10,
     .l2Bytes = 8 << 20,
     .lastLevelBytes = 0,
     .l2BytesPerCycle = 2400,
     .lastLevelTerabytesPerSecond = 1.37,
     .memoryTerabytesPerSecond = 1.37,
     .l1Latency = 125,
     .l2Latency = 250,
     .missNanoseconds = 253,
     .memoryNanoseconds = 0,
     .queueNanoseconds = 0,
     .matrixLoad = 0.15,
     .trafficLoad = 0.003},
    {.mfmaBlocksValu = 4,
     .singleMfmaBlocksValu = true,
     .packedAfterMfma = 0,
     .ldsPortBytesPerCycle = 64,
     .l1Bytes = 32 << 10,
     .l2Bytes = 4 << 20,
     .lastLevelBytes = 256 << 20,
     .l2BytesPerCycle = 1640,
     .lastLevelTerabytesPerSecond = 8.5,
     .memoryTerabytesPerSecond = 4.2,
     .l1Latency = 118,
     .l2Latency = 213,
     .missNanoseconds = 200,
     .memoryNanoseconds = 50,
     .queueNanoseconds = 200,
     .matrixLoad = 0.556,
     .trafficLoad = 0.024},
    {.mfmaBlocksValu = 8,
     .singleMfmaBlocksValu = true,
     .packedAfterMfma = 12,
     .ldsPortBytesPerCycle = 128,
     .l1Bytes = 32 << 10,
     .l2Bytes = 4 << 20,
     .lastLevelBytes = 256 << 20,
     .l2BytesPerCycle = 1640,
     .lastLevelTerabytesPerSecond = 8.5,
     .memoryTerabytesPerSecond = 6.4,
     .l1Latency = 118,
     .l2Latency = 213,
     .missNanoseconds = 320,
     .memoryNanoseconds = 50,
     .queueNanoseconds = 200,
     .matrixLoad = 0.385,
     .trafficLoad = 0.006},
};

struct Adjustable {
  std::string_view name;
  double ChipTiming::*field;
  double least, most;
};
constexpr Adjustable adjustables[] = {
    {"memory-tbs", &ChipTiming::memoryTerabytesPerSecond, 0.01, 1000},
    {"miss-ns", &ChipTiming::missNanoseconds, 0, 1e5},
    {"memory-ns", &ChipTiming::memoryNanoseconds, 0, 1e5},
    {"queue-ns", &ChipTiming::queueNanoseconds, 0, 1e5},
    {"translation-ns", &ChipTiming::translationNanoseconds, 0, 1e5},
    {"write-cost", &ChipTiming::writeCost, 0, 100},
    {"burst-bytes", &ChipTiming::burstBytes, 0, 1e6},
    {"matrix-load", &ChipTiming::matrixLoad, 0, 10},
    {"traffic-load", &ChipTiming::trafficLoad, 0, 1},
    {"start-cycles", &ChipTiming::workgroupStartCycles, 0, 1e5},
    {"launch-us", &ChipTiming::launchMicroseconds, 0, 1000},
};

} // namespace

Result<ChipTiming> timingOf(const Chip &chip, const std::map<std::string, double> &overrides) {
  ChipTiming timing = chipTimings[chip.generation - 2];
  for (const auto &[name, value] : overrides) {
    const Adjustable *row = std::ranges::find(adjustables, name, &Adjustable::name);
    if (row == std::end(adjustables)) {
      std::string names;
      for (const Adjustable &each : adjustables)
        names += (names.empty() ? "" : ", ") + std::string(each.name);
      return fail("the model has no constant '", name, "'; it has ", names);
    }
    if (!(value >= row->least && value <= row->most))
      return fail("the constant '", name, "' lies from ", row->least, " to ", row->most, ", not ",
                  value);
    timing.*row->field = value;
  }
  return timing;
}

} // namespace rocmlir::sim
