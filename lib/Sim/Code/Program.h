// A code object as the hardware sees it: the loaded image, its instructions and its descriptors.

#pragma once

#include "Chip.h"
#include "Instruction.h"
#include "rocmlir/Sim/Sim.h"

namespace rocmlir::sim {

/// What a launch needs beyond KernelInfo.
struct KernelEntry {
  uint32_t firstInstruction = 0;
  uint32_t rsrc1 = 0, rsrc2 = 0;
  uint32_t properties = 0;
  /// Dwords of the arguments that arrive in SGPRs.
  uint32_t preloadCount = 0, preloadOffset = 0;
  /// Allocated for each lane: the VGPRs, then the AGPRs.
  uint32_t vgprs = 0, agprs = 0;
  std::vector<ArgumentInfo> hiddenArguments;
};

struct Program {
  const Chip *chip = nullptr;
  /// The loaded segments, in device memory of their own. An address in the file is an offset here.
  Memory storage;
  Memory::Allocation image;
  /// In address order. The last one stops a wave that runs off the end.
  std::vector<Instruction> code;
  std::vector<KernelInfo> kernels;
  std::vector<KernelEntry> entries;

  /// The position in `code` of the instruction at `pc`, or of the last one if there is none.
  uint32_t indexAt(uint64_t pc) const;
};

/// Fills `program.code` from a range of the image. What is not implemented fails when it is run.
Status decode(Program &program, uint64_t firstPc, uint64_t bytes);

} // namespace rocmlir::sim
