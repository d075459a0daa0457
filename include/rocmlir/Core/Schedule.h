// Orders the stages of a software-pipelined loop. Knows no IR.
//
// At step t a stage with lag L works on iteration t - L. Given each stage's lag and cluster, and
// what the stages share, this finds their order within a step and how many copies of each buffer
// keep the iterations apart. Take A -> B -> C -> D -> E with lags 0 to 4 in one cluster, passing
// data through registers except for LDS between B and C. A reader of registers wants the last
// step's value, so it runs before the writer: B, A, E, D, C, and only the LDS has two copies.

#pragma once

#include "rocmlir/Support/Result.h"

#include <vector>

namespace rocmlir {

struct StageTime {
  int lag = 0;
  int cluster = 0;
  /// Within a cluster, lower ranks go first.
  int rank = 0;
};

/// Stage `user` needs a value that stage `producer` made `distance` iterations earlier.
struct ValueDependence {
  int producer, user, distance;
};

struct SharedBuffer {
  struct Access {
    int stage;
    bool reads, writes;
  };
  /// One for each stage that touches the buffer, in source order.
  std::vector<Access> accesses;
  /// Registers, as opposed to memory that other threads see.
  bool isPrivate = false;
  /// False if an iteration can see what an earlier one left in the buffer.
  bool canDuplicate = true;
};

/// Stages are numbered in source order, which is their order in the sequential loop.
struct PipelineProblem {
  std::vector<StageTime> stages;
  std::vector<ValueDependence> values;
  std::vector<SharedBuffer> buffers;
};

struct PipelineSchedule {
  std::vector<int> order;
  std::vector<int> copies;
};

/// Fails if the lags would change what the loop computes.
Result<PipelineSchedule> schedulePipeline(const PipelineProblem &problem);

/// Stage s lags by s / interval in cluster s % interval.
std::vector<StageTime> timesForInterval(int stages, int interval);

} // namespace rocmlir
