#include "Coherence.h"

#include <algorithm>
#include <bit>

namespace rocmlir::sim {

struct Coherence::Tag {
  /// One more than its number, so that zeros stand for no write.
  uint64_t workgroup : 28;
  uint64_t number : 28;
  /// A bit for each byte of the dword.
  uint64_t bytes : 4;
  uint64_t route : 2, isSignal : 1, isAtomic : 1;
};

namespace {

uint32_t taggedId(const Workgroup &group) { return group.id % lowBits(28) + 1; }

Route routeOf(const Instruction &instruction) {
  if (instruction.unit == Unit::Smem)
    return instruction.has(DeviceScope) ? ScalarThrough : ScalarCached;
  return instruction.has(DeviceScope) ? VectorThrough : VectorCached;
}

const char *releaseOf(Route route, const Chip &chip) {
  constexpr const char *releases[] = {"s_waitcnt vmcnt", "buffer_wbl2 sc1 and s_waitcnt vmcnt",
                                      "s_waitcnt lgkmcnt",
                                      "s_dcache_wb, buffer_wbl2 sc1 and s_waitcnt"};
  return route == ScalarCached && chip.generation == 2 ? "s_dcache_wb and s_waitcnt"
                                                       : releases[route];
}

const char *acquireOf(const Instruction &instruction, const Chip &chip) {
  if (instruction.unit == Unit::Smem)
    return chip.generation == 2 ? "s_dcache_inv" : "buffer_inv sc1 and s_dcache_inv";
  return chip.generation == 2 ? "buffer_wbinvl1_vol" : "buffer_inv sc1";
}

} // namespace

Coherence::Coherence(const Dispatch &dispatch) : dispatch(dispatch), tags(dispatch.regions.size()) {
  for (const Instruction &instruction : dispatch.program->code) {
    hasListeners |= instruction.polls();
    hasSwapLoops |= instruction.polls() && instruction.src[4].count;
  }
}

std::unique_lock<std::mutex> Coherence::begin(Wave &wave, const Instruction &instruction) {
  // What swap loops write is never checked, so it need not be released.
  wave.group->writes += instruction.has(Stores) && !(instruction.access.atomic && hasSwapLoops);
  if (hasListeners && (instruction.polls() || instruction.has(Signals)))
    return std::unique_lock(signalMutex);
  return {};
}

std::atomic<uint64_t *> &Coherence::tagsOf(const Region &region) const {
  return tags[&region - dispatch.regions.data()];
}

/// Null if the host has no room, which leaves the region unchecked.
uint64_t *Coherence::makeTags(const Region &region) {
  std::lock_guard lock(tagMutex);
  if (!tagsOf(region).load())
    if (Result<uint64_t> address = storage.allocate((region.bytes / 4 + 2) * sizeof(Tag)))
      tagsOf(region) = reinterpret_cast<uint64_t *>(*address);
  return tagsOf(region);
}

uint32_t Coherence::join(uint32_t one, uint32_t other) {
  if (!one || !other || one == other)
    return one | other;
  std::lock_guard lock(newsMutex);
  news.push_back({.sources = {one, other}});
  return news.size() - 1;
}

void Coherence::exchangeNews(Wave &wave, const Instruction &instruction, uint64_t address) {
  auto found = carried.find(address);
  uint32_t old = found == carried.end() ? 0 : found->second;
  Awareness &aware = wave.awareness;
  if (instruction.has(Signals)) {
    // An atomic passes on what the signal carried before.
    News item{taggedId(*wave.group),
              wave.group->released,
              {aware.heard, instruction.access.atomic ? old : 0}};
    if (item.released != Released() || item.sources[0] || item.sources[1]) {
      std::lock_guard lock(newsMutex);
      const News &last = news.back();
      if (last.workgroup != item.workgroup || last.released != item.released ||
          !std::ranges::equal(last.sources, item.sources))
        news.push_back(item);
      carried[address] = news.size() - 1;
    } else if (old) {
      carried.erase(found);
    }
  }
  if (instruction.polls() && old && std::exchange(aware.latest, old) != old)
    aware.heard = join(aware.heard, old);
}

void Coherence::passBarrier(std::span<Wave> waves) {
  for (auto field : {&Awareness::heard, &Awareness::forVectors, &Awareness::forScalars}) {
    uint32_t all = 0, previous = 0;
    for (const Wave &wave : waves)
      if (std::exchange(previous, wave.awareness.*field) != wave.awareness.*field)
        all = join(all, previous);
    for (Wave &wave : waves)
      wave.awareness.*field = all;
  }
}

bool Coherence::covers(Workgroup &reader, uint32_t item, Tag tag) {
  auto [entry, isNew] = reader.unpackedNews.try_emplace(item);
  if (isNew) {
    std::lock_guard lock(newsMutex);
    std::vector<bool> visited(item + 1);
    for (std::vector<uint32_t> pending = {item}; !pending.empty();) {
      uint32_t next = pending.back();
      pending.pop_back();
      if (!next || visited[next])
        continue;
      visited[next] = true;
      Released &known = entry->second[news[next].workgroup];
      std::ranges::transform(known, news[next].released, known.begin(), std::ranges::max);
      pending.insert(pending.end(), std::begin(news[next].sources), std::end(news[next].sources));
    }
  }
  auto found = entry->second.find(tag.workgroup);
  return found != entry->second.end() && found->second[tag.route] >= tag.number;
}

void Coherence::checkRead(Wave &wave, const Instruction &instruction, const Region &region,
                          uint64_t address, Tag tag) {
  // Signals need no order among themselves, and a compare-and-swap loop starts with a plain read.
  if ((tag.isSignal && instruction.has(DeviceScope)) || (tag.isAtomic && hasSwapLoops))
    return;
  const Awareness &aware = wave.awareness;
  uint32_t usable = instruction.has(DeviceScope)     ? aware.heard
                    : instruction.unit == Unit::Smem ? aware.forScalars
                                                     : aware.forVectors;
  if (covers(*wave.group, usable, tag))
    return;
  wave.report(Fault::GlobalRace, instruction, [&] {
    const Chip &chip = wave.group->chip;
    std::string what = sentence("reads offset ", address - region.address, " of ", region.name,
                                ", which workgroup ", tag.workgroup - 1, " wrote, with no ");
    if (covers(*wave.group, aware.heard, tag))
      return sentence(what, "acquire: ", acquireOf(instruction, chip), " must follow the flag");
    return sentence(what, "release: ", releaseOf(Route(tag.route), chip),
                    " must come before a flag that this wave reads at device scope");
  });
}

void Coherence::access(Wave &wave, const Instruction &instruction, const Region &region,
                       uint64_t address, unsigned bytes) {
  uint64_t *all = tagsOf(region);
  if (!all && instruction.has(Stores))
    all = makeTags(region);
  if (!all)
    return;
  if (hasListeners && (instruction.polls() || instruction.has(Signals)))
    exchangeNews(wave, instruction, address);

  bool isAtomic = instruction.access.atomic;
  Tag own{taggedId(*wave.group), wave.group->writes & lowBits(28),     0,
          routeOf(instruction),  isAtomic || instruction.has(Signals), isAtomic};
  uint64_t first = address - region.address, end = std::min(first + bytes, region.bytes);
  for (uint64_t at = first; at < end; at = at / 4 * 4 + 4) {
    std::atomic_ref slot(all[at / 4]);
    Tag tag = std::bit_cast<Tag>(slot.load(std::memory_order_relaxed));
    own.bytes = lowBits(std::min<uint64_t>(end - at, 4)) << at % 4 & 15;
    bool isOwn = tag.workgroup == own.workgroup;
    if (instruction.has(Loads) && !isOwn && tag.bytes & own.bytes)
      checkRead(wave, instruction, region, region.address + at, tag);
    if (!instruction.has(Stores))
      continue;
    own.bytes |= isOwn ? tag.bytes : 0;
    slot.store(std::bit_cast<uint64_t>(own), std::memory_order_relaxed);
  }
}

} // namespace rocmlir::sim
