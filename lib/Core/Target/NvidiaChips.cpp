// NVIDIA's Hopper. Layouts are from the PTX ISA's chapters on mma and ldmatrix.

#include "Chips.h"

using namespace rocmlir;

/// mma.sync m16n8kK, where a 32-bit register holds `run` operand elements.
static MmaShape mmaSyncShape(int64_t run) {
  Digits operandLanes{{4, 1, run}, {8, 0, 1}};
  return {{{{run, 1, 1}, {2, 0, 8}, {2, 1, 4 * run}}, operandLanes},
          {{{run, 1, 1}, {2, 1, 4 * run}}, operandLanes},
          {{{2, 1, 1}, {2, 0, 8}}, {{4, 1, 2}, {8, 0, 1}}}};
}

std::vector<Chip> rocmlir::makeNvidiaChips() {
  const std::array<BankRule, 3> rules{
      {{32, {1, 2, 4, 8, 16}}, {32, {1, 2, 4, 8}}, {32, {1, 2, 4}}}};
  Chip sm90{
      .name = "sm_90",
      .vendor = Vendor::NVIDIA,
      .waveSize = 32,
      .computeUnits = 132,
      .chiplets = 1,
      .wavesPerSimd = 16,
      .registersPerWave = 255,
      .generalRegisters = 255,
      .ldsBytes = 227 << 10,
      .reservedLdsBytes = 1 << 10,
      .cacheBytesPerCycle = 32,
      .aluCycles = 1,
      .transcendentalCycles = 8,
      .globalAlignmentBytes = 16,
      .directCopyBytes = {16, 8, 4},
      .boxCopy = CopyAtom{.grain = 16,
                          .shortestLine = 32,
                          .longestLine = 128,
                          .mostLines = 256,
                          .copierWaves = 4,
                          .copierRegisters = 24},
      .startsEarly = true,
      .largestCluster = 8,
      .unitsInGroup = 16,
      .features = {"mfma", "dot", "atomic_add", "atomic_add_f16", "atomic_add_bf16",
                   "direct_to_lds_32b", "direct_to_lds_128b"},
      .hasOcpFloat8 = true,
      .keepsInstructionOrder = false,
      .costs = {.loadLatency = 600, .peakBytes = 48, .sharedBytes = 30, .workgroupCycles = 2.2},
      .atoms = {{"f16", "f16", "f32", mmaSyncShape(2), 6},
                {"bf16", "bf16", "f32", mmaSyncShape(2), 6},
                {"i8", "i8", "i32", mmaSyncShape(4), 6}},
      .matrixReads = {{"ldmatrix", 16, 3, {0, 3, 4}, {5, 6, 7, 1, 2}},
                      {"ldmatrix.trans", 16, 3, {5, 6, 7}, {0, 3, 4, 1, 2}}},
      .readRules = rules,
      .writeRules = rules};
  // The driver's compiler makes this of two 16-bit instructions.
  const llvm::StringRef smallFloats[] = {"f8E4M3FN", "f8E5M2"};
  for (llvm::StringRef a : smallFloats)
    for (llvm::StringRef b : smallFloats)
      sm90.atoms.push_back({a, b, "f32", mmaSyncShape(4), 14});

  // wgmma is four waves' mma.sync tiles on top of each other. One instruction takes all n steps.
  for (MmaAtom atom : std::vector(sm90.atoms)) {
    atom.shape.a.threads.append({4, 0, 16});
    atom.shape.b.threads.append({4});
    atom.shape.c.threads.append({4, 0, 16});
    atom.cycles = 4;
    atom.source = MmaAtom::Source::Lds;
    atom.completion = MmaAtom::Completion::Asynchronous;
    // Sums of 8-bit floats keep about 14 bits.
    atom.longestSum = llvm::is_contained(smallFloats, atom.aType) ? 128 : 0;
    sm90.atoms.push_back(atom);
  }
  addVectorAtoms(sm90);
  return {sm90};
}
