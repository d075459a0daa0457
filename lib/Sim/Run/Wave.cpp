#include "Wave.h"

#include <algorithm>

namespace rocmlir::sim {

const Region &Dispatch::regionNear(uint64_t address) const {
  auto after = std::ranges::upper_bound(regions, address, {}, &Region::address);
  return after == regions.begin() ? *after : after[-1];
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
  if (on == Counter::Scalar) {
    std::replace(awaited, awaited + reg::firstVector, Counter::Scalar, Counter::None);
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
  }
}

void Wave::addFinding(Fault fault, const Instruction &instruction, std::string message) {
  constexpr const char *kinds[] = {
      "lds-race",           "missing-wait", "hazard", "out-of-bounds", "unwritten",
      "barrier-divergence", "endless",      "trap",   "misaligned",    "erratum"};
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
