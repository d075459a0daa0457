// Times are {lag, cluster, rank}. In the comments i is the iteration that is being multiplied,
// "|" is a barrier and "&" joins stages whose instructions are interleaved.

#include "StageTimes.h"

using namespace rocmlir;

/// Starts the loads `prefetch` iterations earlier, by delaying all else.
static void delayAllButLoads(int prefetch, std::initializer_list<StagingTimes *> operands,
                             std::vector<StageTime *> others) {
  for (StagingTimes *operand : operands)
    others.push_back(&operand->write);
  for (StageTime *time : others)
    time->lag += prefetch;
}

/// Each half of an operand is read as soon as the products before it have freed its registers. A
/// step begins with the barrier before a tile's first reads, which the last products of the tile
/// before it hide.
static ProductTimes getQuarteredTimes(const PerfConfig &config, ProductCut cut) {
  ProductTimes times;
  int count = 4 * cut.slices;
  auto at = [&](int position, int rank = 0) {
    return StageTime{2 + position / count, position % count, rank};
  };
  for (int number = 0; number < count; ++number) {
    times.reads.push_back(at(number, -1));
    times.mmas.push_back(at(number + 2));
  }
  if (config.schedule->refillsInPlace()) {
    // One buffer: | read(i) & load(i+1) & mma | write(i+1) & mma
    for (int number = 0; number < count; ++number) {
      times.reads[number] = at(std::clamp(number - 1, 0, std::max(count - 3, 1)), -1);
      times.mmas[number] = at(number + 1);
    }
    times.a = {.load = {1, 0}, .write = {1, count - 2, 1}};
    times.b = {.load = {1, 0}, .write = {1, count - 1, 1}};
    return times;
  }
  // Two buffers: | read(i) & write(i+1) & load(i+2) & mma      or      | read(i) & copy(i+1) & mma
  times.a = {.load = {0, 0, 2}, .write = {1, 0, 1}, .copy = {1, 0, 2}};
  times.b = {.load = {0, count / 2, 2}, .write = {1, count / 2, 1}, .copy = {1, 0, 1}};
  if (cut.hasSpareBuffer || config.prefetch)
    times.a.copy = {!cut.hasSpareBuffer, count / 2, 2};
  return times;
}

ProductTimes rocmlir::getProductTimes(const PerfConfig &config, ProductCut cut) {
  ProductTimes times;
  int slices = cut.slices, last = slices - 1;
  if (cut.isQuartered) {
    times = getQuarteredTimes(config, cut);
  } else if (!config.schedule->overlaps) {
    // load(i+1) | read(i), mma(i) | write(i+1)      or      read(i), mma(i) | copy(i+1) |
    times.a = times.b = {.load = {0, 0}, .write = {0, 2}, .copy = {0, 2}};
    times.reads = times.mmas = std::vector<StageTime>(slices, {1, 1});
  } else if (slices == 1 && !config.schedule->isDirect && !config.schedule->refillsInPlace()) {
    // | write(i+2) & load(i+3) & read(i+1) & mma(i)
    times = {{{0}, {1}}, {{0}, {1}}, {{2}}, {{3}}};
  } else {
    // Each slice is multiplied while the next is read, and the last while the next tile's first is.
    for (int slice = 0; slice < slices; ++slice) {
      times.reads.push_back(slice ? StageTime{2, slice - 1, -1} : StageTime{1, last});
      times.mmas.push_back({2, slice});
    }
    auto staged = [&](int cluster) {
      return StagingTimes{{0, cluster}, {1, cluster}, {0, last, 1}};
    };
    // One buffer:   read(i) & mma(i) | write(i+1) & load(i+2) & mma(i) | read(i+1) & mma(i)
    // Two buffers:  read(i) & write(i+1) & load(i+2) & mma(i) | read(i+1) & mma(i)
    // Direct:       read(i) & mma(i) | read(i+1) & copy(i+2) & mma(i)
    times.a = staged(config.schedule->refillsInPlace() ? last : 0);
    times.b = staged(config.schedule->refillsInPlace() ? last : std::max(last - 1, 0));
    // A short last cluster has no room for both copies.
    if (slices > 2 || (slices == 2 && config.prefetch))
      times.b.copy = {1, 0};
  }
  std::vector<StageTime *> others;
  for (std::vector<StageTime> *list : {&times.reads, &times.mmas})
    for (StageTime &time : *list)
      others.push_back(&time);
  delayAllButLoads(config.prefetch, {&times.a, &times.b}, others);
  return times;
}

ProductTimes rocmlir::getAsyncProductTimes(const PerfConfig &config) {
  // | start mma(i), copy(i+1+prefetch), wait for mma(i-1)
  int lag = 2 + config.prefetch;
  StagingTimes operand{.load = {0, 2}, .write = {lag - 1, 1}, .copy = {1, 1}};
  return {operand, operand, {}, {{lag, 0}}, {lag + 1, 3}};
}

int64_t rocmlir::countAsyncBuffers(const PerfConfig &config) { return 3 + config.prefetch; }

/// As with overlap below, but the one barrier stands between the products, which hide it:
/// scores(i+1) & weights(i) | output(i) & maximum(i+1) & refill, rescale(i+1)
static AttentionTimes getMidBarrierTimes() {
  return {.keys = {{0, 1, 1}, {1, 1, 1}, {1, 1, 1}},
          .values = {{2, 1, 1}, {3, 1, 1}, {3, 1, 2}},
          .scoreInputs = {3, 0, -1},
          .scores = {3, 0},
          .maximum = {3, 1, 2},
          .rescale = {3, 2},
          .weights = {4, 0},
          .output = {4, 1},
          .scoresDone = {3, 1, 1},
          .outputDone = {4, 1, 3}};
}

bool rocmlir::takesTurns(const PerfConfig &config, bool isInOrder, bool sharesKeys) {
  return isInOrder && !sharesKeys && !config.schedule->overlaps && !config.prefetch;
}

AttentionTimes rocmlir::getAttentionTimes(const PerfConfig &config, bool isInOrder,
                                          bool sharesKeys) {
  AttentionTimes times;
  if (!config.schedule->overlaps) {
    // load(i+1) | scores(i), softmax(i), output(i) | write(i+1)
    times = {.keys = {{0, 0}, {0, 4}, {0, 4}},
             .values = {{0, 0}, {0, 4}, {0, 4}},
             .scoreInputs = {1, 0, -1},
             .scores = {1, 1},
             .maximum = {1, 1},
             .rescale = {1, 2},
             .weights = {1, 3},
             .output = {1, 3},
             .scoresDone = {1, 1},
             .outputDone = {1, 3}};
    // Each operand arrives while the other is multiplied, so only one at a time holds registers:
    // | scores(i) & values(i), softmax(i) | output(i) & keys(i+1)
    if (takesTurns(config, isInOrder, sharesKeys)) {
      times.keys = {{0, 3, -1}, {0, 3, 1}, {0, 3, 1}};
      times.values = {{1, 0}, {1, 1, 1}, {1, 1, 1}};
    }
  } else if (isInOrder && !config.schedule->refillsInPlace()) {
    times = getMidBarrierTimes();
  } else {
    // The exponentials of one tile hide behind the next tile's first product:
    // | scores(i+1) & weights(i), output(i) & maximum(i+1), rescale(i+1)
    // With two buffers each operand is refilled while it is read; with one, while the other is.
    bool single = config.schedule->refillsInPlace();
    times = {.keys = {{0, single, 1}, {1, single, 1}, {1, 0, 2}},
             .values = {{1 + single, !single, 1}, {2 + single, !single, 1}, {2, 0, 1}},
             .scoreInputs = {2, 0, -1},
             .scores = {2, 0},
             .maximum = {2, 1, 2},
             .rescale = {2, 2},
             .weights = {3, 0},
             .output = {3, 1},
             .scoresDone = {2, 1, 1},
             .outputDone = {3, 1, 3}};
    // Groups of waves that no barrier ties together hide each other's softmax instead:
    // scores(i+1) & output(i), maximum(i+1), rescale(i+1), weights(i+1)
    if (config.schedule->hasCopier)
      times.weights = {2, 2, 1};
  }
  delayAllButLoads(config.prefetch, {&times.keys, &times.values},
                   {&times.scoreInputs, &times.scores, &times.maximum, &times.rescale,
                    &times.weights, &times.output, &times.scoresDone, &times.outputDone});
  return times;
}
