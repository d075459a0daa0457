// Turns machine code into Instructions, through LLVM's disassembler.

#include "Program.h"
#include "lib/Sim/Ops/Ops.h"

#include "llvm-c/Disassembler.h"
#include "llvm-c/Target.h"

#include <algorithm>
#include <cstring>

namespace rocmlir::sim {
namespace {

void refuse(Wave &wave, const Instruction &instruction) {
  wave.refuse(instruction, "is not implemented by the simulator");
}

void leaveCode(Wave &wave, const Instruction &instruction) {
  wave.report(Fault::OutOfBounds, instruction, [] { return "the wave ran outside the code"; });
  wave.state = Wave::Aborted;
}

bool bind(Instruction &instruction, const Syntax &syntax, const Chip &chip) {
  std::string_view name = syntax.name;
  if (name.starts_with("s_"))
    return bindControl(instruction, syntax) || bindScalar(instruction, syntax) ||
           bindScalarAccess(instruction, syntax);
  if (name.starts_with("v_mfma"))
    return bindMatrix(instruction, syntax, chip);
  if (name.starts_with("v_"))
    return bindVector(instruction, syntax, chip) || bindLaneMove(instruction, syntax) ||
           bindNarrowConversion(instruction, syntax, chip);
  if (name.starts_with("ds_"))
    return bindLaneMove(instruction, syntax) || bindLds(instruction, syntax);
  return bindGlobal(instruction, syntax, chip);
}

} // namespace

uint32_t Program::indexAt(uint64_t pc) const {
  auto found = std::ranges::lower_bound(code, pc, {}, &Instruction::pc);
  return found != code.end() && found->pc == pc ? found->index : code.size() - 1;
}

Status decode(Program &program, uint64_t firstPc, uint64_t bytes) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUDisassembler();
  });
  // LLVM crashes on a literal beyond the chip's longest instruction, or beyond the bytes that it is
  // given. This feature of image instructions raises the first limit, and zeros follow the code.
  constexpr const char *longInstructions = "+nsa-encoding";
  std::unique_ptr<void, decltype(&LLVMDisasmDispose)> disassembler(
      LLVMCreateDisasmCPUFeatures("amdgcn-amd-amdhsa", std::string(program.chip->name).c_str(),
                                  longInstructions, nullptr, 0, nullptr, nullptr),
      LLVMDisasmDispose);
  if (!disassembler)
    return fail("this LLVM has no disassembler for ", program.chip->name);

  std::vector<Instruction> &code = program.code;
  code.reserve(bytes / 4 + 1);
  uint64_t end = firstPc + bytes / 4 * 4;
  auto *image = reinterpret_cast<uint8_t *>(program.image.address);
  for (uint64_t pc = firstPc; pc < end; pc += code.back().size) {
    char line[256];
    uint8_t padded[32] = {};
    std::memcpy(padded, image + pc, std::min<uint64_t>(end - pc, sizeof padded));
    size_t size =
        LLVMDisasmInstruction(disassembler.get(), padded, sizeof padded, pc, line, sizeof line);
    // Only an instruction of one word can have a literal.
    if (size > end - pc || (size != 4 && size % 8))
      size = 0;
    uint32_t word;
    std::memcpy(&word, image + pc, 4);
    if (!size)
      std::snprintf(line, sizeof line, ".long 0x%08x", word);
    std::string_view text = line + std::strspn(line, " \t");
    text = text.substr(0, text.find_last_not_of(' ') + 1);

    Instruction &instruction = code.emplace_back();
    // Branches, waits and other program control keep their one field in the low 16 bits.
    instruction.immediate[0] = int16_t(word);
    // The disassembler marks an operand that the hardware would not accept with a comment.
    if (contains(text, "/*") || !bind(instruction, Syntax(text), *program.chip))
      instruction = {.run = refuse};
    instruction.listRegisters();
    instruction.index = code.size() - 1;
    instruction.pc = pc;
    instruction.size = size ? size : 4;
    instruction.text = text;
  }
  code.push_back({.run = leaveCode,
                  .index = uint32_t(code.size()),
                  .pc = uint32_t(end),
                  .text = "(end of code)"});
  for (Instruction &instruction : code)
    if (instruction.has(Jumps))
      instruction.target = program.indexAt(instruction.pc + 4 + 4 * instruction.immediate[0]);
  return ok();
}

} // namespace rocmlir::sim
