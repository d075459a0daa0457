#include "Wave.h"

#include <algorithm>

namespace rocmlir::sim {

const Region &Dispatch::regionNear(uint64_t address) const {
  auto after = std::ranges::upper_bound(regions, address, {}, &Region::address);
  return after == regions.begin() ? *after : after[-1];
}

std::pair<uint64_t, const char *> Dispatch::occupancy() const {
  constexpr unsigned simds = 4;
  const Chip &chip = *program->chip;
  auto fitting = [&](unsigned perSimd) { return perSimd * simds / wavesPerWorkgroup(); };
  unsigned granules = (ldsBytes + chip.ldsGranule - 1) / chip.ldsGranule;
  const std::pair<uint64_t, const char *> limits[] = {
      {fitting(kernel->scalarRegisters > 100 ? 7 : 8), "waves"},
      {fitting(512 / (entry->vgprs + entry->agprs)), "registers"},
      {granules ? chip.ldsBytes / chip.ldsGranule / granules : UINT64_MAX, "lds"},
      {(grid.count() + computeUnits - 1) / computeUnits, "grid"}};
  return *std::ranges::min_element(limits, {}, [](auto &pair) { return pair.first; });
}

Counts &Counts::operator+=(const Counts &other) {
  for (unsigned unit = 0; unit < unitCount; ++unit)
    instructions[unit] += other.instructions[unit];
  for (auto field : {&Counts::ldsConflictCycles, &Counts::bytesRead, &Counts::bytesWritten,
                     &Counts::matrixFlops})
    this->*field += other.*field;
  return *this;
}

void Wave::requireWritten(const Instruction &instruction, Registers registers, uint64_t lanes,
                          const char *use) {
  if (!group->checking)
    return;
  for (unsigned number = registers.first; number < registers.end(); ++number)
    if (uint64_t doubtful = doubt[number] & (registers.isVector() ? lanes : allLanes))
      report(Fault::Unwritten, instruction, [&] {
        std::string lane = registers.isVector() ? sentence(", lane ", *LanesOf{doubtful}) : "";
        return sentence(use, " (", registerName(number), lane,
                        ") depends on a register, LDS or scratch that was never written");
      });
}

void Wave::wait(Counter on, unsigned left) {
  // A compute unit's accesses complete in order, so one wave's wait serves the earlier ones of all.
  auto release = [&](Route route, uint32_t writes) {
    if (group->checking)
      group->released[route] = std::max(group->released[route], writes);
  };
  if (on == Counter::Vector && !left)
    release(VectorThrough, group->writes);
  if (on == Counter::Scalar) {
    std::replace(awaited, awaited + reg::firstVector, Counter::Scalar, Counter::None);
    release(ScalarThrough, group->writes);
    // gfx90a has one L2.
    if (group->chip.generation == 2)
      release(ScalarCached, group->scalarWritesFlushed);
    return;
  }
  Queue &queue = on == Counter::Vector ? vectorQueue : ldsQueue;
  for (; queue.issued - queue.completed > left; ++queue.completed) {
    Queue::Entry &entry = queue.entries[queue.completed % Queue::capacity];
    for (unsigned number = entry.destination.first; number < entry.destination.end(); ++number)
      if (awaited[number] == on && awaitedNumber[number] == queue.completed)
        awaited[number] = Counter::None;
    if (entry.ldsCount && entry.lds[0].kind == LdsAccess::DirectWrite)
      group->lds.complete(entry.lds[0]);
    if (on == Counter::Vector)
      release(VectorThrough, entry.writes);
    if (entry.writesBack) {
      release(VectorCached, entry.writes);
      release(ScalarCached, std::min(entry.writes, group->scalarWritesFlushed));
    }
  }
}

void Wave::addFinding(Fault fault, const Instruction &instruction, std::string message) {
  constexpr const char *kinds[] = {
      "lds-race", "missing-wait", "hazard",     "out-of-bounds", "unwritten",  "barrier-divergence",
      "endless",  "trap",         "misaligned", "erratum",       "global-race"};
  group->reported[instruction.index] |= 1 << unsigned(fault);
  // An estimate runs on stale data, so it can only know that a wave did not finish.
  if (group->checking || fault == Fault::Endless)
    group->findings.push_back({kinds[unsigned(fault)], std::move(message), instruction.text,
                               instruction.pc, group->id, id});
}

void Wave::refuse(const Instruction &instruction, std::string_view why) {
  group->failure = fail("'", instruction.text, "' at 0x", std::hex, instruction.pc, " ", why);
  state = Aborted;
}

} // namespace rocmlir::sim
