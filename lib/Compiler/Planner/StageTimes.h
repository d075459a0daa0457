// When each stage of a recipe's loop runs under a schedule. Nothing else distinguishes the
// schedules; order, buffer counts, barriers and waits are derived.

#pragma once

#include "rocmlir/Core/PerfConfig.h"
#include "rocmlir/Core/Schedule.h"

namespace rocmlir {

/// The ways in which an operand reaches LDS: a load and a write, or one direct copy.
struct StagingTimes {
  StageTime load, write, copy;
};

/// How a product's tile is cut up; see ProductPlan.
struct ProductCut {
  int slices = 1;
  bool isQuartered = false, hasSpareBuffer = false;
};

struct ProductTimes {
  StagingTimes a, b;
  /// For each slice of the k tile. If quartered, four for each: with halves X and Y of the two
  /// operands, the reads of X0, Y0, Y1 and X1, and the products X0 Y0, X0 Y1, X1 Y0 and X1 Y1.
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

ProductTimes getProductTimes(const PerfConfig &config, ProductCut cut);
/// For instructions that read LDS themselves while the wave goes on.
ProductTimes getAsyncProductTimes(const PerfConfig &config);
int64_t countAsyncBuffers(const PerfConfig &config);
/// `isInOrder`: the chip issues instructions in the order we emit them. `sharesKeys`: one tile
/// holds both the keys and the values.
AttentionTimes getAttentionTimes(const PerfConfig &config, bool isInOrder, bool sharesKeys);
/// Whether in that loop the keys and the values each arrive while the other is multiplied.
bool takesTurns(const PerfConfig &config, bool isInOrder, bool sharesKeys);

} // namespace rocmlir
