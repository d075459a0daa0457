// In each turn a SIMD issues at most one instruction of a wave and one of a class, highest priority
// first and then oldest first. Pipes behind the issue stage serve in order, so an operation's
// completion time is known as soon as it issues.

#include "ComputeUnit.h"

#include <algorithm>
#include <deque>

namespace rocmlir::sim {
namespace {

constexpr uint64_t never = ~0ull;
constexpr size_t mostSpans = 200'000;

/// Serves one request at a time.
struct Pipe {
  double freeAt = 0;
  /// Returns when the request is done.
  double serve(double arrival, double duration) {
    return freeAt = std::max(freeAt, arrival) + duration;
  }
};

/// The last N times of a series.
template <unsigned N>
struct Recent {
  double times[N] = {};
  uint64_t count = 0;
  void push(double time) { times[count++ % N] = time; }
  /// 0 is the newest.
  double before(unsigned age) const { return age < count ? times[(count - 1 - age) % N] : 0; }
  double oldest() const { return before(N - 1); }
};

struct TimedWave {
  const Trace::Step *next, *end;
  uint64_t readyAt;
  unsigned slot, number, simd;
  unsigned priority = 0;
  bool inLoop = false;
  uint64_t arrivedAtBarrier = 0;
  double scalarLoadsDone = 0;
  Recent<64> vectorDone;
  Recent<16> ldsDone;
  size_t lastSpan = never;
};

struct Simd {
  /// In the order in which they may issue.
  std::vector<TimedWave *> waves;
  uint64_t valuFreeAt = 0, matrixFreeAt = 0, wakeAt = never, loopEnteredAt = 0;
  unsigned wavesInLoop = 0;
};

struct Slot {
  const TimedWorkgroup *workgroup = nullptr;
  std::vector<TimedWave> waves;
  unsigned running = 0, atBarrier = 0;
};

/// The LDS port of a pair of SIMDs.
struct Port {
  Pipe in, out;
  Recent<ldsQueueDepth> served;
};

class ComputeUnit {
public:
  explicit ComputeUnit(const CuSetup &setup)
      : setup(setup), code(setup.program->code), timing(*setup.timing), slots(setup.slots),
        slowness(code.size(), 0.5) {}

  CuResult run() {
    for (unsigned slot = 0; slot < slots.size(); ++slot)
      startWorkgroup(slot);
    while ((now = std::ranges::min_element(simds, {}, &Simd::wakeAt)->wakeAt) != never) {
      // The SIMDs' turns are a cycle apart, so none is always the first at a shared pipe.
      for (unsigned i = 0; i < simdsPerCu; ++i)
        if (Simd &simd = simds[(i + now / issuePeriod) % simdsPerCu]; simd.wakeAt <= now)
          takeTurn(simd);
      if (std::exchange(needsUpkeep, false))
        upkeep();
    }
    return std::move(result);
  }

private:
  static uint64_t nextTurn(double time) {
    return uint64_t(time + issuePeriod - 0.01) / issuePeriod * issuePeriod;
  }

  void startWorkgroup(unsigned number) {
    Slot &slot = slots[number] = {};
    if (started == setup.workgroups.size())
      return;
    slot.workgroup = &setup.workgroups[started++];
    slot.running = slot.workgroup->traces->size();
    slot.waves.reserve(slot.running);
    for (const Trace &trace : *slot.workgroup->traces) {
      for (unsigned i = 0; i < simdsPerCu; ++i)
        if (simds[i].waves.size() < simds[nextSimd].waves.size())
          nextSimd = i;
      slot.waves.push_back({trace.steps.data(), trace.steps.data() + trace.steps.size(),
                            nextTurn(now + timing.workgroupStartCycles), number,
                            unsigned(slot.waves.size()), nextSimd});
      simds[nextSimd].waves.push_back(&slot.waves.back());
      wake(slot.waves.back());
      nextSimd = (nextSimd + 1) % simdsPerCu;
    }
  }

  void wake(const TimedWave &wave) {
    simds[wave.simd].wakeAt = std::min(simds[wave.simd].wakeAt, wave.readyAt);
  }

  /// What changes the lists of waves, and so must wait for the end of the turn.
  void upkeep() {
    for (Simd &simd : simds)
      std::erase_if(simd.waves, [](TimedWave *wave) { return !wave->next; });
    for (unsigned number = 0; number < slots.size(); ++number) {
      Slot &slot = slots[number];
      if (slot.workgroup && !slot.running) {
        result.endings.push_back(now);
        startWorkgroup(number);
      } else if (slot.running && slot.atBarrier == slot.running) {
        slot.atBarrier = 0;
        for (TimedWave &wave : slot.waves)
          if (wave.next) {
            spend(wave, Cause::Barrier, wave.arrivedAtBarrier, now + barrierCycles);
            ++wave.next;
            wake(wave);
          }
      }
    }
    for (Simd &simd : simds)
      std::ranges::sort(simd.waves, {}, [&](TimedWave *wave) {
        return std::tuple(-int(wave->priority), slots[wave->slot].workgroup, wave->number);
      });
  }

  void takeTurn(Simd &simd) {
    unsigned usedClasses = 0;
    simd.wakeAt = never;
    for (TimedWave *wave : simd.waves) {
      if (wave->readyAt <= now)
        issue(*wave, simd, usedClasses);
      simd.wakeAt = std::min(simd.wakeAt, wave->readyAt);
    }
  }

  /// The wave does nothing else from `start` until `until`.
  void spend(TimedWave &wave, Cause cause, uint64_t start, double until) {
    wave.readyAt = std::max(nextTurn(until), start + issuePeriod);
    result.cycles[unsigned(cause)] += wave.readyAt - start;
    if (wave.inLoop)
      result.loopCycles[unsigned(cause)] += wave.readyAt - start;
    if (!setup.recordSpans || result.spans.size() >= mostSpans)
      return;
    if (wave.lastSpan == never || result.spans[wave.lastSpan].cause != cause) {
      wave.lastSpan = result.spans.size();
      uint32_t pc = code[std::min(wave.next, wave.end - 1)->index].pc;
      result.spans.push_back(
          {slots[wave.slot].workgroup->id, start, 0, wave.slot, wave.number, wave.simd, pc, cause});
    }
    result.spans[wave.lastSpan].end = wave.readyAt;
  }

  /// Stalls the wave if `time` is still to come.
  bool stalls(TimedWave &wave, Cause cause, double time) {
    if (time <= now)
      return false;
    spend(wave, cause, now, time);
    return true;
  }

  void noteLoop(TimedWave &wave, Simd &simd, bool inLoop) {
    if (std::exchange(wave.inLoop, inLoop) == inLoop)
      return;
    if (inLoop && simd.wavesInLoop++ == 0)
      simd.loopEnteredAt = now;
    if (!inLoop && --simd.wavesInLoop == 0)
      result.loopSimdCycles += now - simd.loopEnteredAt;
  }

  void issue(TimedWave &wave, Simd &simd, unsigned &usedClasses) {
    if (wave.next == wave.end) {
      noteLoop(wave, simd, false);
      if (stalls(wave, Cause::VmemWait, wave.vectorDone.before(0)))
        return;
      wave.next = nullptr;
      wave.readyAt = never;
      --slots[wave.slot].running;
      needsUpkeep = true;
      return;
    }
    const Trace::Step &step = *wave.next;
    const Instruction &instruction = code[step.index];
    noteLoop(wave, simd, step.index >= setup.loopFirst && step.index <= setup.loopLast);
    if (instruction.unit == Unit::Barrier) {
      wave.arrivedAtBarrier = now;
      wave.readyAt = never;
      needsUpkeep |= ++slots[wave.slot].atBarrier == slots[wave.slot].running;
      return;
    }
    if (instruction.has(WaitsForCounters) &&
        (stalls(wave, Cause::VmemWait, wave.vectorDone.before(instruction.immediate[1])) ||
         stalls(wave, Cause::LdsWait, wave.ldsDone.before(instruction.immediate[2])) ||
         stalls(wave, Cause::ScalarWait, instruction.immediate[2] ? 0 : wave.scalarLoadsDone)))
      return;

    // By Unit. An instruction's cause is also its issue class.
    constexpr Cause causes[] = {Cause::Mfma,     Cause::Valu,      Cause::Scalar,    Cause::Scalar,
                                Cause::LdsIssue, Cause::VmemIssue, Cause::VmemIssue, Cause::Branch,
                                Cause::Barrier,  Cause::Nop};
    Cause cause = causes[unsigned(instruction.unit)];
    unsigned issueClass = cause == Cause::Nop ? 0 : 1 << unsigned(cause);
    if (stalls(wave, cause,
               std::max<double>(unitFreeAt(wave, simd, instruction),
                                usedClasses & issueClass ? now + 1 : 0)))
      return;
    usedClasses |= issueClass;
    spend(wave, cause, now, start(wave, simd, instruction, step));
    ++wave.next;
  }

  double unitFreeAt(const TimedWave &wave, const Simd &simd, const Instruction &instruction) const {
    switch (instruction.unit) {
    case Unit::Mfma:
      return std::max(simd.valuFreeAt, simd.matrixFreeAt);
    case Unit::Valu:
      if (instruction.has(PackedF32) && timing.packedAfterMfma >= 0)
        return std::max(simd.valuFreeAt, simd.matrixFreeAt + timing.packedAfterMfma);
      return simd.valuFreeAt;
    case Unit::Lds:
      return wave.ldsDone.before(14);
    case Unit::Vmem:
    case Unit::Scratch:
      return wave.vectorDone.before(62);
    default:
      return 0;
    }
  }

  /// Starts the instruction, and returns when the wave may go on.
  double start(TimedWave &wave, Simd &simd, const Instruction &instruction,
               const Trace::Step &step) {
    switch (instruction.unit) {
    case Unit::Mfma: {
      bool exclusive = instruction.has(DoubleMatrix) ||
                       (instruction.has(SingleMatrix) && timing.singleMfmaBlocksValu);
      simd.matrixFreeAt = now + instruction.cycles;
      simd.valuFreeAt = now + (exclusive ? instruction.cycles : timing.mfmaBlocksValu);
      result.loopMfmaCycles += wave.inLoop ? instruction.cycles : 0;
      return now;
    }
    case Unit::Valu:
      return simd.valuFreeAt = now + instruction.cycles;
    case Unit::Smem:
      wave.scalarLoadsDone =
          std::max(wave.scalarLoadsDone,
                   now + (instruction.has(DeviceScope) ? missLatency() : scalarLoadLatency));
      return now;
    case Unit::Lds:
      return startLds(wave, instruction, step);
    case Unit::Vmem:
    case Unit::Scratch:
      return startVmem(wave, instruction, step);
    case Unit::Branch:
      return now +
             (&step + 1 != wave.end && (&step)[1].index != step.index + 1 ? takenBranchCycles : 0);
    default:
      if (instruction.has(SetsPriority)) {
        wave.priority = instruction.immediate[0] & 3;
        needsUpkeep = true;
      }
      return now + issuePeriod * instruction.waitStates;
    }
  }

  double startLds(TimedWave &wave, const Instruction &instruction, const Trace::Step &step) {
    Port &port = ports[wave.simd / 2];
    double perRegister = 4 * waveSize / timing.ldsPortBytesPerCycle;
    unsigned sent = instruction.src[0].count + instruction.src[1].count + instruction.src[4].count;
    // A full queue holds the wave.
    double queued = std::max<double>(now, port.served.oldest());
    double arrived = port.in.serve(queued, sent * perRegister);
    // A permute crosses the banks' crossbar as a conflict-free dword does.
    double bankCycles = instruction.has(Pure) ? 2 : step.cost;
    double served = banks.serve(arrived, bankCycles);
    if (instruction.dst.count)
      served = std::max(served,
                        port.out.serve(served - bankCycles, instruction.dst.count * perRegister));
    port.served.push(served);
    wave.ldsDone.push(std::max(served + ldsLatency, wave.ldsDone.before(0)));
    // A store holds its wave until the port has taken its data, and a little longer.
    return instruction.has(Stores) ? arrived + ldsStoreRelease * (sent - 1) * perRegister : queued;
  }

  double startVmem(TimedWave &wave, const Instruction &instruction, const Trace::Step &step) {
    const CacheOutcome &outcome = setup.outcomes[step.index];
    bool writes = instruction.has(Stores);
    double touched = double(step.cost) * setup.program->chip->cacheLineBytes;
    double toL2 = touched * outcome.l1MissShare();
    double toMemory = touched * outcome.l2MissShare();
    if (writes)
      toL2 = std::min(toL2, 64.0 * step.extra) * (instruction.access.atomic ? atomicCost : 1);
    // Executions are slow in the measured proportion, evenly spread.
    double &owed = slowness[step.index] += writes || !step.cost ? 0 : outcome.slowShare();
    bool slow = owed >= 1;
    owed -= slow;

    // A miss holds its lines of L1 until its data is back.
    double queued = std::max<double>(now, vmemStarted.oldest()), begin = queued;
    for (bytesInFlight += toL2;
         !inFlight.empty() && (bytesInFlight > timing.l1Bytes || inFlight.front().first <= now);
         inFlight.pop_front()) {
      begin = std::max(begin, inFlight.front().first);
      bytesInFlight -= inFlight.front().second;
    }
    double bytes = 4.0 * waveSize * instruction.access.dwords();
    double sent = addresser.serve(begin, std::max<double>(bytes / l1BytesPerCycle, step.extra));
    vmemStarted.push(sent);
    if (instruction.has(LoadsToLds))
      banks.serve(now, bytes / 128);

    double crowding = slots[wave.slot].workgroup->crowding;
    double l2Cycles = toL2 / std::min(l2ToCuBytesPerCycle, timing.l2BytesPerCycle / crowding);
    double memoryCycles =
        toMemory * (writes ? timing.writeCost : 1) * crowding / setup.missBytesPerCycle;
    double lead = timing.burstBytes * crowding / setup.missBytesPerCycle;
    double served = std::max(
        {sent, l2.serve(begin, l2Cycles), toMemory ? memory.serve(begin - lead, memoryCycles) : 0});
    memoryBusy = memoryBusy / (1 + (now - std::exchange(memoryBusyAt, now)) / queueWindowCycles) +
                 memoryCycles / queueWindowCycles;
    double latency = slow                           ? missLatency()
                     : 2 * toL2 > touched || writes ? timing.l2Latency
                                                    : timing.l1Latency;
    // L1 answers in order.
    lastAnswer = std::max(lastAnswer, served + latency);
    inFlight.emplace_back(lastAnswer, toL2);
    if (instruction.counter != Counter::None)
      wave.vectorDone.push(lastAnswer);
    return queued + issuePeriod * (1 + instruction.src[1].count);
  }

  double missLatency() {
    double cold = timing.memoryNanoseconds + timing.queueNanoseconds * std::min(1.0, memoryBusy);
    if (!std::exchange(translated, true))
      cold += timing.translationNanoseconds;
    return timing.l2Latency +
           (timing.missNanoseconds + setup.coldShare * cold) * setup.megahertz / 1000;
  }

  const CuSetup &setup;
  std::span<const Instruction> code;
  const ChipTiming &timing;
  CuResult result;
  uint64_t now = 0;
  size_t started = 0;
  unsigned nextSimd = 0;
  bool needsUpkeep = false;
  std::vector<Slot> slots;
  Simd simds[simdsPerCu];

  Port ports[simdsPerCu / 2];
  Pipe banks, addresser, l2, memory;
  Recent<vmemQueueDepth> vmemStarted;
  /// When each access will be answered, and its bytes.
  std::deque<std::pair<double, double>> inFlight;
  double bytesInFlight = 0, lastAnswer = 0;
  std::vector<double> slowness;
  /// A running mean of the share of time that `memory` serves, and when it was last brought up.
  double memoryBusy = 0;
  uint64_t memoryBusyAt = 0;
  bool translated = false;
};

} // namespace

CuResult timeComputeUnit(const CuSetup &setup) { return ComputeUnit(setup).run(); }

} // namespace rocmlir::sim
