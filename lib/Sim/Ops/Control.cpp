// Branches, waits, barriers and the other instructions that steer a wave.

#include "Ops.h"

namespace rocmlir::sim {
namespace {

constexpr Registers scc{reg::scc, 1}, vcc{reg::vcc, 2}, exec{reg::exec, 2}, m0{reg::m0, 1};
constexpr unsigned modeRegister = 1, roundingBits = 0xf;

void nothing(Wave &, const Instruction &) {}

template <bool IfSet>
void branch(Wave &wave, const Instruction &instruction) {
  Registers tested = instruction.implicitReads[0];
  uint64_t value = wave.scalar({tested});
  uint64_t doubt = tested.count ? wave.doubt[tested.first] : 0;
  if (tested.count == 2)
    doubt |= wave.doubt[tested.first + 1] << 32;
  if (bool(value) != bool(value ^ doubt))
    wave.requireWritten(instruction, tested, allLanes, "the branch");
  if (bool(value) == IfSet)
    wave.next = instruction.target;
}

void saveNextPc(Wave &wave, const Instruction &instruction) {
  wave.setScalar(instruction.dst,
                 wave.group->dispatch.program->image.address + instruction.pc + instruction.size);
}

void jumpToRegister(Wave &wave, const Instruction &instruction) {
  const Program &program = *wave.group->dispatch.program;
  wave.requireWritten(instruction, instruction.src[0], allLanes, "the branch");
  wave.next = program.indexAt(wave.scalar(instruction.src[0]) - program.image.address);
  saveNextPc(wave, instruction);
  for (unsigned number = instruction.dst.first; number < instruction.dst.end(); ++number)
    wave.doubt[number] = 0;
}

/// immediate[1] is the vmcnt and immediate[2] the lgkmcnt.
void waitForCounters(Wave &wave, const Instruction &instruction) {
  wave.wait(Counter::Vector, instruction.immediate[1]);
  wave.wait(Counter::Lds, instruction.immediate[2]);
  if (instruction.immediate[2] == 0)
    wave.wait(Counter::Scalar, 0);
}

template <Wave::State Next>
void enter(Wave &wave, const Instruction &) {
  wave.state = Next;
}

void trap(Wave &wave, const Instruction &instruction) {
  wave.report(Fault::Trap, instruction, [] { return "the kernel trapped"; });
  wave.state = Wave::Aborted;
}

struct HardwareField {
  explicit HardwareField(uint32_t code)
      : number(code & 63), shift(code >> 6 & 31), mask(lowBits((code >> 11 & 31) + 1) << shift) {}
  uint32_t number, shift, mask;
};

void setMode(Wave &wave, const Instruction &instruction) {
  HardwareField field(instruction.immediate[0]);
  wave.mode =
      (wave.mode & ~field.mask) | (wave.scalar(instruction.src[0]) << field.shift & field.mask);
  if (wave.mode & roundingBits)
    wave.refuse(instruction, "sets a rounding mode that the simulator does not implement");
}

void getMode(Wave &wave, const Instruction &instruction) {
  HardwareField field(instruction.immediate[0]);
  wave.setScalar(instruction.dst, (wave.mode & field.mask) >> field.shift);
}

void setIndex(Wave &wave, const Instruction &instruction) {
  wave.requireWritten(instruction, instruction.src[0], allLanes, "the register index");
  wave.scalars[reg::m0] = wave.scalar(instruction.src[0]) & 255;
  wave.doubt[reg::m0] = 0;
}

void startIndexing(Wave &wave, const Instruction &instruction) {
  setIndex(wave, instruction);
  wave.indexedOperands = instruction.immediate[0] >> 8 & 15;
}

void stopIndexing(Wave &wave, const Instruction &) { wave.indexedOperands = 0; }

void invalidateScalars(Wave &wave, const Instruction &) {
  // Behind the scalar cache lies L2, of which only gfx90a has just one.
  Awareness &aware = wave.awareness;
  aware.forScalars = wave.group->chip.generation == 2 ? aware.heard : aware.forVectors;
}

void flushScalars(Wave &wave, const Instruction &) {
  if (wave.group->checking)
    wave.group->scalarWritesFlushed = wave.group->writes;
}

struct ControlOp {
  std::string_view name;
  Handler run;
  Unit unit;
  uint32_t traits = 0;
  /// Whether the operands are a destination, a source or both.
  bool hasDestination = false, hasSource = false;
  Registers reads = {}, writes = {};
};

constexpr uint32_t conditional = Jumps | FallsThrough;
constexpr ControlOp table[] = {
    {"s_nop", nothing, Unit::Wait},
    {"s_waitcnt", waitForCounters, Unit::Wait, WaitsForCounters},
    {"s_barrier", enter<Wave::AtBarrier>, Unit::Barrier},
    {"s_sleep", enter<Wave::Yielded>, Unit::Wait},
    {"s_endpgm", enter<Wave::Ended>, Unit::Branch},
    {"s_trap", trap, Unit::Branch},
    {"s_branch", branch<false>, Unit::Branch, Jumps},
    {"s_cbranch_scc0", branch<false>, Unit::Branch, conditional, false, false, scc},
    {"s_cbranch_scc1", branch<true>, Unit::Branch, conditional, false, false, scc},
    {"s_cbranch_vccz", branch<false>, Unit::Branch, conditional, false, false, vcc},
    {"s_cbranch_vccnz", branch<true>, Unit::Branch, conditional, false, false, vcc},
    {"s_cbranch_execz", branch<false>, Unit::Branch, conditional, false, false, exec},
    {"s_cbranch_execnz", branch<true>, Unit::Branch, conditional, false, false, exec},
    {"s_getpc_b64", saveNextPc, Unit::Salu, Pure, true},
    {"s_setpc_b64", jumpToRegister, Unit::Branch, 0, false, true},
    {"s_swappc_b64", jumpToRegister, Unit::Branch, 0, true, true},
    {"s_setreg_b32", setMode, Unit::Salu, 0, false, true},
    {"s_setreg_imm32_b32", setMode, Unit::Salu, 0, false, true},
    {"s_getreg_b32", getMode, Unit::Salu, Pure, true},
    {"s_set_gpr_idx_on", startIndexing, Unit::Salu, StartsIndexing, false, true, {}, m0},
    {"s_set_gpr_idx_idx", setIndex, Unit::Salu, 0, false, true, {}, m0},
    {"s_set_gpr_idx_off", stopIndexing, Unit::Salu},
    {"s_setprio", nothing, Unit::Salu, SetsPriority},
    {"s_wakeup", nothing, Unit::Salu},
    {"s_icache_inv", nothing, Unit::Salu},
    {"s_dcache_inv", invalidateScalars, Unit::Salu},
    {"s_dcache_inv_vol", invalidateScalars, Unit::Salu},
    {"s_dcache_wb", flushScalars, Unit::Salu},
    {"s_dcache_wb_vol", flushScalars, Unit::Salu},
    {"s_incperflevel", nothing, Unit::Salu},
    {"s_decperflevel", nothing, Unit::Salu},
    {"s_ttracedata", nothing, Unit::Salu},
};

} // namespace

bool bindControl(Instruction &instruction, const Syntax &syntax) {
  const ControlOp *op = findRow(table, syntax.name);
  if (!op)
    return false;
  instruction.run = op->run;
  instruction.unit = op->unit;
  instruction.traits = op->traits;
  instruction.implicitReads[0] = op->reads;
  instruction.implicitWrites[0] = op->writes;
  if (op->hasDestination)
    instruction.dst = syntax.operand(0);
  if (op->hasSource)
    instruction.src[0] = syntax.operand(op->hasDestination);

  uint32_t field = instruction.immediate[0];
  if (syntax.name == "s_nop")
    instruction.waitStates = (field & 15) + 1;
  if (op->run == waitForCounters) {
    instruction.immediate[1] = (field & 15) | (field >> 14 & 3) << 4;
    instruction.immediate[2] = field >> 8 & 15;
  }
  return (op->run != setMode && op->run != getMode) || HardwareField(field).number == modeRegister;
}

} // namespace rocmlir::sim
