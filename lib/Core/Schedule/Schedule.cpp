#include "rocmlir/Core/Schedule.h"

#include <algorithm>
#include <map>
#include <set>

using namespace rocmlir;

namespace {

using Edge = std::pair<int, int>;

/// Calls `visit(earlier, later)` for the pairs of accesses that must not overtake each other.
void forEachConflict(const SharedBuffer &buffer, auto visit) {
  for (size_t later = 0; later < buffer.accesses.size(); ++later)
    for (size_t earlier = 0; earlier < later; ++earlier)
      if (buffer.accesses[earlier].writes || buffer.accesses[later].writes)
        visit(buffer.accesses[earlier], buffer.accesses[later]);
}

/// (reader, writer) pairs for which running the reader first saves a copy of their registers.
std::vector<Edge> findReaderFirstEdges(const PipelineProblem &problem) {
  std::map<Edge, bool> onlyWriteThenRead;
  for (const SharedBuffer &buffer : problem.buffers) {
    if (!buffer.isPrivate)
      continue;
    forEachConflict(buffer, [&](const auto &earlier, const auto &later) {
      StageTime from = problem.stages[earlier.stage], to = problem.stages[later.stage];
      if (from.cluster == to.cluster && from.lag < to.lag)
        onlyWriteThenRead.try_emplace({later.stage, earlier.stage}, true).first->second &=
            !earlier.reads && !later.writes;
    });
  }
  for (auto [producer, user, distance] : problem.values) {
    StageTime from = problem.stages[producer], to = problem.stages[user];
    if (distance == 0 && from.cluster == to.cluster && from.lag < to.lag)
      onlyWriteThenRead.try_emplace({user, producer}, true);
  }
  std::erase_if(onlyWriteThenRead, [](const auto &entry) { return !entry.second; });

  std::map<int, int> writersOf, readersOf;
  for (const auto &[edge, _] : onlyWriteThenRead)
    ++writersOf[edge.first], ++readersOf[edge.second];
  std::vector<Edge> edges;
  for (const auto &[edge, _] : onlyWriteThenRead)
    if (writersOf[edge.first] == 1 && readersOf[edge.second] == 1)
      edges.push_back(edge);
  return edges;
}

/// Kahn's algorithm, always taking the ready stage of the lowest cluster, rank and position.
/// The result is short if the edges have a cycle.
std::vector<int> sortTopologically(const std::vector<StageTime> &stages,
                                   const std::vector<Edge> &edges) {
  std::vector<int> waitingFor(stages.size()), order;
  for (auto [first, second] : edges)
    ++waitingFor[second];
  std::set<std::tuple<int, int, int>> ready;
  for (int stage = 0; stage < int(stages.size()); ++stage)
    if (!waitingFor[stage])
      ready.emplace(stages[stage].cluster, stages[stage].rank, stage);
  while (!ready.empty()) {
    order.push_back(std::get<2>(ready.extract(ready.begin()).value()));
    for (auto [first, second] : edges)
      if (first == order.back() && --waitingFor[second] == 0)
        ready.emplace(stages[second].cluster, stages[second].rank, second);
  }
  return order;
}

} // namespace

Result<PipelineSchedule> rocmlir::schedulePipeline(const PipelineProblem &problem) {
  std::vector<ValueDependence> dependences = problem.values;
  for (const SharedBuffer &buffer : problem.buffers) {
    forEachConflict(buffer, [&](const auto &earlier, const auto &later) {
      dependences.push_back({earlier.stage, later.stage, 0});
      if (!buffer.canDuplicate)
        dependences.push_back({later.stage, earlier.stage, 1});
    });
  }
  std::vector<Edge> edges;
  for (auto [producer, user, distance] : dependences) {
    int steps = problem.stages[user].lag + distance - problem.stages[producer].lag;
    if (steps < 0)
      return fail("stage ", user, " would run before stage ", producer, ", on which it depends");
    if (steps == 0)
      edges.emplace_back(producer, user);
  }

  PipelineSchedule schedule{sortTopologically(problem.stages, edges)};
  if (schedule.order.size() < problem.stages.size())
    return fail("the stages of one step depend on each other in a cycle");
  for (Edge preferred : findReaderFirstEdges(problem)) {
    edges.push_back(preferred);
    if (auto order = sortTopologically(problem.stages, edges);
        order.size() == problem.stages.size())
      schedule.order = std::move(order);
    else
      edges.pop_back();
  }

  auto position = [&](int stage) { return std::ranges::find(schedule.order, stage); };
  for (const SharedBuffer &buffer : problem.buffers) {
    int copies = 1;
    forEachConflict(buffer, [&](const auto &earlier, const auto &later) {
      StageTime from = problem.stages[earlier.stage], to = problem.stages[later.stage];
      // Stages of one cluster overlap in time, so no barrier may be needed between them.
      bool overlap = from.cluster == to.cluster && !buffer.isPrivate && buffer.canDuplicate;
      bool refilledFirst = overlap || position(earlier.stage) < position(later.stage);
      copies = std::max(copies, to.lag - from.lag + refilledFirst);
    });
    schedule.copies.push_back(copies);
  }
  return schedule;
}

std::vector<StageTime> rocmlir::timesForInterval(int stages, int interval) {
  std::vector<StageTime> times;
  times.reserve(stages);
  for (int stage = 0; stage < stages; ++stage)
    times.push_back({stage / interval, stage % interval});
  return times;
}
