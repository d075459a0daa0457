// The schedules, as tables: when each stage of a recipe's loop runs. Nothing else distinguishes
// them; order, buffer counts, barriers and waits are derived.

#pragma once

#include "rocmlir/Schedule/Schedule.h"
#include "rocmlir/Tuning/PerfConfig.h"

namespace rocmlir {

/// The ways in which an operand reaches LDS: a load and a write, or one direct copy.
struct StagingTimes {
  StageTime load, write, copy;
};

struct ProductTimes {
  StagingTimes a, b;
  /// For each slice of the k tile.
  std::vector<StageTime> reads, mmas;
  /// The wait for an asynchronous product.
  StageTime done;
};

struct AttentionTimes {
  StagingTimes keys, values;
  StageTime scoreInputs, scores, maximum, rescale, weights, output;
  /// The waits for asynchronous products.
  StageTime scoresDone, outputDone;
};

struct ScheduleTraits {
  bool isDirect;
  /// Whether LDS reads, or the next scores, run ahead of their use.
  bool overlaps;
  /// Of each operand in LDS.
  int64_t buffers;
};

ScheduleTraits getScheduleTraits(const PerfConfig &config);
ProductTimes getProductTimes(const PerfConfig &config, int slices);
/// For instructions that read LDS themselves while the wave goes on.
ProductTimes getAsyncProductTimes(const PerfConfig &config);
int64_t countAsyncBuffers(const PerfConfig &config);
AttentionTimes getAttentionTimes(const PerfConfig &config);

} // namespace rocmlir
