#include "Caches.h"

#include <algorithm>

namespace rocmlir::sim {
namespace {

/// A line is still on its way for about this many instructions after its miss.
constexpr float fillTime = 96;

/// 16 ways, least recently used first out, sets chosen by a hash.
class Cache {
public:
  struct Line {
    uint32_t tag = 0;
    float filled = 0;
  };

  explicit Cache(unsigned lines) : sets(lines / ways), lines(lines) {}

  /// Returns when the line was filled; empty if that is now.
  std::optional<float> touch(uint64_t address, float now) {
    uint64_t hash = (address >> 6) * 0x9e3779b97f4a7c15;
    uint32_t tag = hash >> 12 | 1;
    Line *set = &lines[(hash >> 44) * sets / (1 << 20) * ways], moving = {tag, now};
    for (unsigned way = 0; way < ways; ++way) {
      std::swap(set[way], moving);
      if (moving.tag == tag) {
        set[0] = moving;
        return moving.filled;
      }
    }
    return std::nullopt;
  }

private:
  static constexpr unsigned ways = 16;
  uint64_t sets;
  std::vector<Line> lines;
};

struct Event {
  float time;
  uint32_t order, index;
  uint16_t computeUnit, lineCount;
  const uint64_t *lines;
};

} // namespace

std::vector<CacheOutcome> replayCaches(const Program &program, const ChipTiming &timing,
                                       std::span<const Placement> placements,
                                       std::span<const std::vector<Trace>> traces) {
  std::vector<Event> events;
  unsigned computeUnits = 0;
  for (size_t i = 0; i < traces.size(); ++i) {
    computeUnits = std::max(computeUnits, placements[i].computeUnit + 1);
    for (const Trace &trace : traces[i]) {
      const uint64_t *lines = trace.lines.data();
      for (const Trace::Step &step : trace.steps) {
        events.push_back({float(placements[i].start + step.position), uint32_t(events.size()),
                          step.index, uint16_t(placements[i].computeUnit), step.cost, lines});
        lines += step.cost;
      }
    }
  }
  std::ranges::sort(events, {},
                    [](const Event &event) { return std::pair(event.time, event.order); });

  unsigned lineBytes = program.chip->cacheLineBytes;
  std::vector<Cache> l1(computeUnits, Cache(timing.l1Bytes / lineBytes));
  Cache l2(timing.l2Bytes / lineBytes);
  std::vector<CacheOutcome> outcomes(program.code.size());
  for (const Event &event : events) {
    CacheOutcome &outcome = outcomes[event.index];
    bool writes = program.code[event.index].has(Stores), slow = false;
    for (uint64_t line : std::span(event.lines, event.lineCount)) {
      // Stores go through L1, and a line that L2 takes in for one is later written back.
      if (!writes && l1[event.computeUnit].touch(line, event.time))
        continue;
      std::optional<float> filled = l2.touch(line, event.time);
      outcome.l1Misses += 1;
      outcome.l2Misses += !filled;
      slow |= !writes && (!filled || event.time - *filled < fillTime);
    }
    outcome.lines += event.lineCount;
    outcome.executions += 1;
    outcome.slowExecutions += slow;
  }
  return outcomes;
}

} // namespace rocmlir::sim
