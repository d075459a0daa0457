#include "Workgroup.h"

#include "Coherence.h"
#include "Rehearsal.h"

#include <algorithm>
#include <random>

namespace rocmlir::sim {
namespace {

/// A wave that spins on another one's write must let it run.
constexpr uint64_t stepsPerTurn = 1 << 18;
/// The steps after which looking ahead costs little beside what a wave has cost already.
constexpr uint64_t firstCheckedLook = 1 << 15, firstTracedLook = 1 << 20, never = UINT64_MAX;
/// A workgroup is waiting if it finds memory unchanged so often, with so little work in between.
constexpr uint64_t idleRoundsOfWait = 4, idleStepsPerWave = 1024;

/// Where the kernel's AGPRs end if these are some, and else its VGPRs.
unsigned endOfFile(const KernelEntry &entry, Registers registers) {
  return registers.first >= reg::firstAccumulator ? reg::firstAccumulator + entry.agprs
                                                  : reg::firstVector + entry.vgprs;
}

void checkWaits(Wave &wave, const Instruction &instruction) {
  auto check = [&](Registers registers, Counter ordered, const char *verb) {
    for (unsigned number = registers.first; number < registers.end(); ++number)
      if (Counter on = wave.awaited[number]; on != Counter::None && on != ordered) [[unlikely]]
        wave.report(Fault::MissingWait, instruction, [&] {
          return sentence(verb, registerName(number), " before the s_waitcnt ",
                          on == Counter::Vector ? "vmcnt" : "lgkmcnt", " for its load");
        });
  };
  for (Registers registers : instruction.reads())
    check(registers, Counter::None, "reads ");
  // Loads on one vector counter land in order, so they may share a destination.
  Counter ordered = instruction.counter == Counter::Scalar ? Counter::None : instruction.counter;
  for (Registers registers : instruction.writes())
    check(registers, ordered, "overwrites ");
}

void enqueue(Wave &wave, const Instruction &instruction) {
  Counter counter = wave.counter;
  Queue &queue = counter == Counter::Vector ? wave.vectorQueue : wave.ldsQueue;
  for (unsigned number = instruction.dst.first; number < instruction.dst.end(); ++number) {
    wave.awaited[number] = counter;
    wave.awaitedNumber[number] = queue.issued;
  }
  if (counter == Counter::Scalar)
    return;
  queue.next().destination = instruction.dst;
  queue.next().writes = wave.group->writes;
  queue.next().writesBack = instruction.has(WritesBack);
  ++queue.issued;
  // A full counter stalls the wave.
  wave.wait(counter, counter == Counter::Vector ? 63 : 15);
  queue.next().ldsCount = 0;
}

/// Runs the instruction with each kind of garbage; where the results differ, they are doubtful.
void runTwice(Wave &wave, const Instruction &instruction) {
  constexpr unsigned most = 128;
  uint16_t numbers[most];
  unsigned count = 0;
  auto collect = [&](std::span<const Registers> list) {
    for (Registers registers : list)
      for (unsigned number = registers.first; number < registers.end(); ++number)
        if (std::find(numbers, numbers + count, number) == numbers + count)
          numbers[count++] = number;
  };
  collect(instruction.writes());
  unsigned written = count;
  collect(instruction.reads());

  Lanes other[most];
  auto exchange = [&] {
    for (unsigned i = 0; i < count; ++i)
      if (numbers[i] < reg::firstVector)
        std::swap(other[i][0], wave.scalars[numbers[i]]);
      else
        std::swap(other[i], wave.vector(numbers[i]));
  };
  for (unsigned i = 0; i < count; ++i) {
    unsigned number = numbers[i];
    if (number < reg::firstVector) {
      other[i][0] = wave.scalars[number] ^ wave.doubt[number];
      continue;
    }
    other[i] = wave.vector(number);
    for (unsigned lane : LanesOf{wave.doubt[number]})
      other[i][lane] ^= wave.laneDoubt[number - reg::firstVector][lane];
  }
  exchange();
  instruction.run(wave, instruction);
  exchange();
  instruction.run(wave, instruction);
  for (unsigned i = 0; i < written; ++i) {
    unsigned number = numbers[i];
    if (number < reg::firstVector)
      wave.doubt[number] = other[i][0] ^ wave.scalars[number];
    else
      for (unsigned lane = 0; lane < waveSize; ++lane)
        wave.setDoubt(number, lane, other[i][lane] ^ wave.vector(number)[lane]);
  }
  wave.requireWritten(instruction, {reg::exec, 2}, allLanes, "the branch");
  wave.doubt[reg::exec] = wave.doubt[reg::exec + 1] = 0;
}

void runPure(Wave &wave, const Instruction &instruction) {
  uint64_t exec = wave.exec(), read = instruction.has(CrossLane) ? allLanes : exec, doubt = 0;
  auto gather = [&](Registers registers) {
    uint64_t any = 0;
    for (unsigned number = registers.first; number < registers.end(); ++number)
      any |= wave.doubt[number];
    doubt |= registers.isVector() ? any & read : any;
  };
  for (Registers registers : instruction.reads())
    gather(registers);
  if (instruction.has(KeepsDestination))
    gather(instruction.dst);
  if (doubt)
    return runTwice(wave, instruction);
  instruction.run(wave, instruction);
  for (Registers registers : instruction.writes()) {
    uint64_t kept = registers.isVector() && instruction.unit != Unit::Mfma ? ~exec : 0;
    for (unsigned number = registers.first; number < registers.end(); ++number)
      wave.doubt[number] &= kept;
  }
}

/// Stands for an MFMA on which a branch depends, as when softmax rescales only if its maximum
/// grows. The values are spread like dot products of 64 standard normal pairs.
void inventProduct(Wave &wave, const Instruction &instruction) {
  constexpr unsigned poolSize = 1 << 14;
  static const std::vector<uint32_t> pool = [] {
    std::minstd_rand random;
    std::vector<uint32_t> values(poolSize + 32 * waveSize);
    for (uint32_t &value : values) {
      float sum = -6;
      for (unsigned term = 0; term < 12; ++term)
        sum += float(random()) / float(std::minstd_rand::max());
      value = bitsOf(8 * sum);
    }
    return values;
  }();
  std::copy_n(&pool[(wave.steps * 16 + wave.id) * 2654435761u / 16 % poolSize],
              instruction.dst.count * waveSize, wave.vector(instruction.dst.first).data());
}

} // namespace

Runner::Runner(const Dispatch &dispatch)
    : Workgroup(dispatch), code(dispatch.program->code),
      storage(std::make_unique_for_overwrite<Wave[]>(dispatch.wavesPerWorkgroup())),
      waves(storage.get(), dispatch.wavesPerWorkgroup()), checkedPath(code.size(), ~0ull) {}

void Runner::start(uint64_t workgroup, uint64_t firstLook) {
  id = workgroup;
  if (checking)
    lds.reset();
  histories.assign(waves.size(), {});
  nextLook.assign(waves.size(), firstLook);
  polls.assign(waves.size(), {});
  waiter = poller = nullptr;
  idleRounds = stepsWhenIdle = writes = scalarWritesFlushed = 0;
  insistsAt.reset();
  released = {};
  unpackedNews.clear();
  for (Wave &wave : waves) {
    bool isNew = !std::exchange(wave.group, this);
    wave.id = &wave - waves.data();
    initializeWave(wave, isNew);
  }
}

Runner::Outcome Runner::run(uint64_t workgroup, Coherence *shared) {
  checking = true;
  coherence = shared;
  start(workgroup, firstCheckedLook);
  return takeTurns();
}

Runner::Outcome Runner::rehearse(uint64_t workgroup, const Slice &slice, Rehearsal &shared) {
  checking = false;
  rehearsal = &shared;
  tracedSlice = &slice;
  tracedLength = never;
  start(workgroup, firstTracedLook);
  return takeTurns();
}

Runner::Outcome Runner::resume(bool insists) {
  if ((insists || isStuck) && lookAhead(*waiter) == Outlook::Waiting) {
    isStuck = true;
    return Stuck;
  }
  waiter = nullptr;
  idleRounds = 0;
  insistsAt = insists ? std::optional(changes) : std::nullopt;
  return takeTurns();
}

void Runner::reportWaiting(uint64_t unstartedWorkgroups) {
  waiter->report(Fault::Endless, code[waitIndex], [&] {
    std::string text =
        sentence("the wave is still running after ", dispatch.stepLimit,
                 " instructions, as it waits for memory that no running wave changes");
    if (!unstartedWorkgroups)
      return text;
    return sentence(text, "; the chip is full of waiting workgroups, so ", unstartedWorkgroups,
                    " more cannot start");
  });
}

std::optional<uint64_t> Runner::trace(uint64_t workgroup, const Slice &slice, uint64_t length,
                                      std::vector<Trace> *traces) {
  checking = false;
  tracedSlice = &slice;
  tracedLength = length;
  start(workgroup, length > dispatch.stepLimit ? firstTracedLook : never);
  if (traces) {
    traces->assign(waves.size(), {});
    for (Wave &wave : waves)
      wave.trace = &(*traces)[wave.id];
  }
  if (takeTurns() != Ended)
    return std::nullopt;
  uint64_t steps = 0;
  for (const Wave &wave : waves)
    steps += wave.steps;
  return steps;
}

Runner::Outcome Runner::takeTurns() {
  auto find = [&](Wave::State state) { return std::ranges::find(waves, state, &Wave::state); };
  while (true) {
    for (Wave &wave : waves) {
      if (wave.state == Wave::Yielded)
        wave.state = Wave::Running;
      if (wave.state == Wave::Running)
        checking ? advanceChecked(wave) : advanceTraced(wave);
      if (std::optional<Outcome> outcome = judge(wave))
        return *outcome;
    }
    if (poller && isIdle())
      return Waiting;
    if (find(Wave::Running) != waves.end() || find(Wave::Yielded) != waves.end())
      continue;
    auto waiting = find(Wave::AtBarrier), ended = find(Wave::Ended);
    if (waiting == waves.end())
      return Ended;
    if (ended != waves.end())
      waiting->report(Fault::BarrierDivergence, code[waiting->next - 1], [&] {
        return sentence("wave ", ended->id, " ended without reaching this barrier");
      });
    passBarrier();
  }
}

std::optional<Runner::Outcome> Runner::judge(Wave &wave) {
  if (wave.state == Wave::Aborted)
    return Stopped;
  if (wave.state == Wave::Ended)
    return std::nullopt;
  uint64_t limit = dispatch.stepLimit, &due = nextLook[wave.id];
  Outlook::Kind kind = wave.steps > limit ? Outlook::Endless : Outlook::Unknown;
  if (kind == Outlook::Unknown && wave.steps >= due) {
    kind = lookAhead(wave);
    due = kind == Outlook::Ends ? never : 2 * wave.steps;
  }
  // Looking ahead does not see what a rehearsal will play back.
  if (kind == Outlook::Waiting && !isPlayingBack()) {
    waiter = &wave;
    waitIndex = wave.next;
    isStuck = true;
    return Stuck;
  }
  if (kind != Outlook::Endless)
    return std::nullopt;
  wave.report(Fault::Endless, code[wave.next],
              [&] { return sentence("the wave is still running after ", limit, " instructions"); });
  return Stopped;
}

bool Runner::isPlayingBack() const { return rehearsal && rehearsal->isOver; }

/// A wave that finds what it found before lets the others run.
void Runner::notePoll(Wave &wave, const Instruction &instruction) {
  Poll &poll = polls[wave.id][instruction.index];
  if (isPlayingBack())
    return rehearsal->playBack(wave, instruction, poll.turns++);
  uint64_t hash = wave.lastAddress;
  for (uint32_t word : wave.wordsOf(instruction.dst))
    hash = (std::rotl(hash, 29) ^ word) * 0x9e3779b97f4a7c15;
  if (std::exchange(poll.hash, hash) == hash && poll.turns) {
    poller = &wave;
    waitIndex = instruction.index;
    if (wave.state == Wave::Running)
      wave.state = Wave::Yielded;
    return;
  }
  ++poll.turns;
  idleRounds = 0;
  if (rehearsal)
    rehearsal->record(wave, instruction);
}

/// After a round of turns in which a wave has found memory unchanged.
bool Runner::isIdle() {
  uint64_t steps = 0;
  for (const Wave &wave : waves)
    steps += wave.steps;
  bool hasWorked = steps - std::exchange(stepsWhenIdle, steps) > idleStepsPerWave * waves.size();
  bool hasWritten = std::exchange(changesWhenIdle, changes) != changes;
  idleRounds = hasWorked || hasWritten ? 0 : idleRounds + 1;
  Wave *last = std::exchange(poller, nullptr);
  if (idleRounds < idleRoundsOfWait || insistsAt == changes)
    return false;
  waiter = last;
  isStuck = false;
  return true;
}

/// `Waiting` here stands for the whole workgroup.
Outlook::Kind Runner::lookAhead(const Wave &wave) {
  if (!lookahead)
    lookahead.emplace(*dispatch.program);
  auto [kind, passesBarrier] = lookahead->from(wave);
  if (kind == Outlook::Waiting &&
      !areOthersWaiting(wave, passesBarrier || wave.state == Wave::AtBarrier))
    return Outlook::Unknown;
  return kind;
}

bool Runner::areOthersWaiting(const Wave &wave, bool passesBarrier) {
  return std::ranges::all_of(waves, [&](const Wave &other) {
    return &other == &wave || other.state == Wave::Ended ||
           (other.state == Wave::AtBarrier && !passesBarrier) ||
           lookahead->from(other).kind == Outlook::Waiting;
  });
}

void Runner::passBarrier() {
  if (checking)
    lds.passBarrier();
  if (coherence)
    coherence->passBarrier(waves);
  for (Wave &wave : waves) {
    if (wave.state != Wave::AtBarrier)
      continue;
    wave.state = Wave::Running;
    // What is still in flight may happen after the barrier, too.
    for (Queue *queue : {&wave.vectorQueue, &wave.ldsQueue})
      for (uint32_t number = queue->completed; number != queue->issued; ++number) {
        const Queue::Entry &entry = queue->entries[number % Queue::capacity];
        for (const LdsAccess &access : std::span(entry.lds, entry.ldsCount))
          lds.record(access, wave.id, [](unsigned) { return false; });
      }
  }
}

const Instruction &Runner::resolveIndexing(Wave &wave, const Instruction &instruction) {
  unsigned moved = instruction.unit == Unit::Valu         ? wave.indexedOperands
                   : instruction.has(RelativeSource)      ? 1
                   : instruction.has(RelativeDestination) ? 8
                                                          : 0;
  if (!moved)
    return instruction;
  indexed = instruction;
  Operand *operands[] = {&indexed.src[0], &indexed.src[1], &indexed.src[2], &indexed.dst};
  bool scalar = instruction.unit != Unit::Valu;
  for (unsigned i : LanesOf{moved}) {
    // An index out of range selects the first register, as on the hardware.
    uint64_t end = uint64_t(operands[i]->end()) + wave.scalars[reg::m0];
    if (scalar ? operands[i]->isScalar() && end <= reg::flatScratch
               : operands[i]->isVector() && end <= endOfFile(*dispatch.entry, *operands[i]))
      operands[i]->first += wave.scalars[reg::m0];
  }
  indexed.listRegisters();
  return indexed;
}

void Runner::checkPath(Wave &wave, const Instruction &instruction) {
  const History &history = histories[wave.id];
  unsigned passed = 0;
  RegisterSet superseded;
  for (uint64_t step = wave.steps; step > 0 && passed < longestHazard; --step) {
    const Instruction &earlier = code[history.recent[(step - 1) % std::size(history.recent)]];
    Hazard hazard = hazardBetween(earlier, instruction, superseded, chip);
    if (hazard.waitStates > passed)
      wave.report(Fault::Hazard, instruction, [&] {
        return sentence("needs ", hazard.waitStates, " wait states after ", hazard.cause, " ('",
                        earlier.text, "'), but has ", passed);
      });
    passed += earlier.waitStates;
    if (earlier.unit == Unit::Mfma)
      mark(superseded, earlier.dst);
  }
  if (chip.generation == 4 && instruction.has(CrossesFactorHalves))
    wave.report(Fault::Erratum, instruction, [&] {
      return sentence(chip.name, " mis-executes v_pk_fma_f32 with op_sel:[0,1,...]");
    });
  for (std::span<const Registers> list : {instruction.reads(), instruction.writes()})
    for (Registers registers : list)
      if (registers.end() > endOfFile(*dispatch.entry, registers))
        wave.report(Fault::OutOfBounds, instruction, [&] {
          return "the kernel's descriptor does not allocate " + registerName(registers.end() - 1);
        });
}

void Runner::advanceChecked(Wave &wave) {
  History &history = histories[wave.id];
  uint64_t endOfTurn = std::min(wave.steps + stepsPerTurn, dispatch.stepLimit + 1);
  for (; wave.state == Wave::Running && wave.steps < endOfTurn; ++wave.steps) {
    uint32_t index = wave.next++;
    const Instruction &written = code[index];
    uint64_t path = 0;
    for (unsigned i = 0; i < 2 && wave.steps - history.jumpSteps[i] <= longestHazard; ++i)
      path |= uint64_t(history.jumps[i]) << 32 * i;
    if (checkedPath[index] != path) {
      checkPath(wave, written);
      checkedPath[index] = path;
    }
    history.recent[wave.steps % std::size(history.recent)] = index;

    bool isIndexed = wave.indexedOperands || written.has(RelativeSource | RelativeDestination);
    const Instruction &instruction = isIndexed ? resolveIndexing(wave, written) : written;
    checkWaits(wave, instruction);
    ++counts.instructions[unsigned(instruction.unit)];
    counts.matrixFlops += instruction.flops;
    wave.counter = instruction.counter;
    if (instruction.has(Pure))
      runPure(wave, instruction);
    else
      instruction.run(wave, instruction);
    if (wave.counter != Counter::None)
      enqueue(wave, instruction);
    if (instruction.polls()) [[unlikely]]
      notePoll(wave, instruction);
    if (wave.next != index + 1) {
      history.jumps[1] = std::exchange(history.jumps[0], index + 1);
      history.jumpSteps[1] = std::exchange(history.jumpSteps[0], wave.steps);
    }
  }
}

void Runner::advanceTraced(Wave &wave) {
  const Slice &slice = *tracedSlice;
  uint64_t endOfTurn = wave.steps + stepsPerTurn, length = tracedLength;
  for (; wave.state == Wave::Running && wave.steps < endOfTurn; ++wave.steps, ++visited) {
    if (wave.steps >= length) {
      wave.state = Wave::Ended;
      return;
    }
    const Instruction &instruction = code[slice.nextVisited[wave.next]];
    wave.steps += instruction.index - wave.next;
    wave.next = instruction.index + 1;
    ++counts.instructions[unsigned(instruction.unit)];
    counts.matrixFlops += instruction.flops;
    wave.step = {instruction.index, uint32_t(wave.steps), 0, 0};
    wave.needsData = slice.needed[instruction.index];
    if (instruction.unit == Unit::Mfma) {
      if (wave.needsData)
        inventProduct(wave, instruction);
    } else if (wave.needsData ||
               (instruction.has(Loads | Stores) && instruction.unit != Unit::Smem)) {
      const Instruction &resolved = resolveIndexing(wave, instruction);
      resolved.run(wave, resolved);
      wave.vectorQueue.next().ldsCount = wave.ldsQueue.next().ldsCount = 0;
      if (instruction.polls() && wave.needsData) [[unlikely]]
        notePoll(wave, resolved);
    }
    if (wave.trace &&
        (slice.goal == Slice::Everything || (wave.step.cost && instruction.unit != Unit::Lds)))
      wave.trace->steps.push_back(wave.step);
  }
}

} // namespace rocmlir::sim
