// A pipelined loop against the sequential one, on random stages whose results are checksums.

#include "rocmlir/Core/Schedule.h"
#include "test/Draw.h"

#include <gtest/gtest.h>

#include <map>
#include <numeric>

using namespace rocmlir;

namespace {

/// By stage and iteration: a checksum of all that it read.
using Trace = std::map<std::pair<int, int>, uint64_t>;

Trace run(const PipelineProblem &problem, const std::vector<StageTime> &times,
          const PipelineSchedule &schedule, int trips) {
  Trace trace;
  std::map<std::pair<size_t, int>, uint64_t> memory;
  for (int step = 0; step < trips + std::ssize(times); ++step) {
    for (int stage : schedule.order) {
      int iteration = step - times[stage].lag;
      if (iteration < 0 || iteration >= trips)
        continue;
      uint64_t sum = 1 + stage * 100 + iteration;
      auto mix = [&](uint64_t value) { sum = (sum ^ sum >> 29) * 0x9E3779B97F4A7C15 + value; };
      for (auto [producer, user, distance] : problem.values)
        if (user == stage && iteration >= distance)
          mix(trace[{producer, iteration - distance}]);
      for (size_t buffer = 0; buffer < problem.buffers.size(); ++buffer) {
        uint64_t &cell = memory[{buffer, iteration % schedule.copies[buffer]}];
        for (auto [accessor, reads, writes] : problem.buffers[buffer].accesses) {
          if (accessor == stage && reads)
            mix(cell);
          if (accessor == stage && writes)
            cell = sum;
        }
      }
      trace[{stage, iteration}] = sum;
    }
  }
  return trace;
}

PipelineProblem drawProblem(Draw &draw) {
  int stages = draw(2, 6);
  PipelineProblem problem{timesForInterval(stages, draw(1, 3))};
  if (draw(0, 1))
    for (StageTime &time : problem.stages)
      time = {time.lag / int(draw(1, 2)), int(draw(0, 2)), int(draw(0, 1))};
  for (int count = draw(0, 2); count > 0; --count) {
    int producer = draw(0, stages - 1), user = draw(0, stages - 1);
    problem.values.push_back({producer, user, producer >= user});
  }
  for (int count = draw(1, 4); count > 0; --count) {
    SharedBuffer buffer{.isPrivate = draw(0, 1) == 1};
    for (int stage = draw(0, stages - 1); stage < stages; stage += draw(1, 3)) {
      bool writes = buffer.accesses.empty() || draw(0, 3) == 0;
      buffer.accesses.push_back({stage, !writes || draw(0, 4) == 0, writes});
    }
    buffer.canDuplicate = !buffer.accesses.front().reads;
    problem.buffers.push_back(buffer);
  }
  return problem;
}

TEST(Schedule, ComputesWhatTheSequentialLoopDoes) {
  Draw draw;
  int overlapped = 0;
  for (int round = 0; round < 5000; ++round) {
    PipelineProblem problem = drawProblem(draw);
    Result<PipelineSchedule> schedule = schedulePipeline(problem);
    if (!schedule)
      continue;
    overlapped += problem.stages.back().lag > 0;
    PipelineSchedule plain{std::vector<int>(problem.stages.size()),
                           std::vector<int>(problem.buffers.size(), 1)};
    std::iota(plain.order.begin(), plain.order.end(), 0);
    int trips = draw(1, 9);
    ASSERT_EQ(run(problem, problem.stages, *schedule, trips),
              run(problem, std::vector<StageTime>(problem.stages.size()), plain, trips))
        << "round " << round;
  }
  EXPECT_GT(overlapped, 1000);
}

SharedBuffer passes(int from, int to, bool isPrivate = true) {
  return {{{from, false, true}, {to, true, false}}, isPrivate};
}

TEST(Schedule, AChainOfRegistersOfAnyLengthRunsBackwardsWithOneCopy) {
  for (int stages = 2; stages < 9; ++stages) {
    PipelineProblem problem{timesForInterval(stages, 1)};
    std::vector<int> backwards{stages - 1};
    for (int stage = stages - 2; stage >= 0; --stage) {
      problem.buffers.push_back(passes(stage, stage + 1));
      backwards.push_back(stage);
    }
    PipelineSchedule schedule = *schedulePipeline(problem);
    EXPECT_EQ(schedule.order, backwards);
    EXPECT_EQ(schedule.copies, std::vector<int>(stages - 1, 1));
  }
}

TEST(Schedule, RefusesALagThatOvertakesADependence) {
  EXPECT_FALSE(schedulePipeline({{{.lag = 1}, {.lag = 0}}, {{0, 1, 0}}}));
  EXPECT_FALSE(schedulePipeline({{{.lag = 0}, {.lag = 2}}, {{1, 0, 1}}}));
}

} // namespace
