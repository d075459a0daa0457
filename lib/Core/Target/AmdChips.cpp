// AMD's CDNA chips. Sizes are from the ROCm documentation, MFMA layouts and cycles from AMD's
// matrix instruction calculator, and LDS phases from the measurements of IREE and HipKittens.

#include "Chips.h"

using namespace rocmlir;
using llvm::StringRef;

/// A square MFMA with its operands exchanged: the hardware keeps runs of rows in a lane, and our
/// accumulators keep runs of columns.
static MmaShape mfmaShape(int64_t side, int64_t k) {
  int64_t groups = 64 / side, run = k / groups;
  Layout operand{{{run, 1, 1}}, {{side, 0, 1}, {groups, 1, run}}};
  Layout accumulator{{{4, 1, 1}, {side / groups / 4, 1, 4 * groups}},
                     {{side, 0, 1}, {groups, 1, 4}}};
  return {operand, operand, accumulator};
}

/// Adds the 16x16 form with this `k` and `cycles`, and the 32x32 form: half as deep, twice as long.
static void addMfmas(Chip &chip, std::initializer_list<StringRef> types, int64_t k, int cycles) {
  for (StringRef a : types) {
    for (StringRef b : types) {
      StringRef accumulator = a == "i8" ? "i32" : "f32";
      chip.atoms.push_back({a, b, accumulator, mfmaShape(16, k), cycles});
      chip.atoms.push_back({a, b, accumulator, mfmaShape(32, k / 2), cycles * 2});
    }
  }
}

/// The f8f6f4 instructions, in their 16x16 form alone: LLVM 22 misses a hazard of the longer one.
static void addFullRateMfmas(Chip &chip) {
  // A lane holds two runs of 16 bytes, half of the depth apart.
  MmaShape eightBits = mfmaShape(16, 64);
  eightBits.a.registers.append({2, 1, 64});
  eightBits.b = eightBits.a;
  for (StringRef a : {"f8E4M3FN", "f8E5M2"})
    for (StringRef b : {"f8E4M3FN", "f8E5M2"})
      chip.atoms.push_back({a, b, "f32", eightBits, 32});
  // Its elements are the bytes that hold two floats each.
  chip.atoms.push_back({"f4E2M1FN", "f4E2M1FN", "f32", mfmaShape(16, 64), 16});
  chip.atoms.back().scaleBlock = 16;
}

std::vector<Chip> rocmlir::makeAmdChips() {
  const BankRule runsOf32{32, {1, 2, 4, 8, 16}}, runsOf16{32, {1, 2, 4, 8}}, runsOf8{32, {1, 2, 4}};

  Chip gfx90a{.name = "gfx90a",
              .vendor = Vendor::AMD,
              .waveSize = 64,
              .computeUnits = 110,
              .chiplets = 1,
              // No AGPRs: two waves of a SIMD hold as many sums as one that has them.
              .registersPerWave = 256,
              .ldsBytes = 64 << 10,
              .cacheBytesPerCycle = 22,
              // ROCm runs kernels in the unaligned access mode, as LLVM assumes too.
              .globalAlignmentBytes = 1,
              .features = {"mfma", "dot", "atomic_add", "atomic_add_f16"},
              .hasOcpFloat8 = false,
              .keepsInstructionOrder = true,
              .quartersProducts = true,
              .multipliesScaledOperands = true,
              .coalescesNeighbours = true,
              .costs = {.loadLatency = 500,
                        .matrixPower = 0.15,
                        .trafficPower = 0.003,
                        .matrixBlocksVector = 4,
                        .peakBytes = 30,
                        .sharedBytes = 22,
                        .memoryBytes = 7.3,
                        .l2Size = 8 << 20,
                        .ldsWrite = 0.012,
                        .lineBytes = 64},
              .readRules = {runsOf32, runsOf16, {32, {1, 2, 20}}},
              .writeRules = {runsOf32, runsOf16, runsOf8}};
  addVectorAtoms(gfx90a);
  addMfmas(gfx90a, {"f32"}, 4, 32);

  Chip gfx942 = gfx90a;
  gfx90a.flushesSubnormals = true;
  for (StringRef type : {"f16", "bf16", "i8"})
    addMfmas(gfx90a, {type}, 16, 32);

  gfx942.name = "gfx942";
  gfx942.computeUnits = 304;
  gfx942.chiplets = 8;
  gfx942.cacheBytesPerCycle = 40;
  gfx942.costs = {.loadLatency = 450,
                  .matrixPower = 0.556,
                  .trafficPower = 0.024,
                  .matrixBlocksVector = 4,
                  .f32BlocksVector = true,
                  .peakBytes = 55,
                  .sharedBytes = 40,
                  .lastLevelBytes = 13.3,
                  .memoryBytes = 6.6,
                  .l2Size = 4 << 20,
                  .lastLevelSize = 256 << 20,
                  .ldsWrite = 0.012};
  gfx942.directCopyBytes = {4};
  gfx942.features.push_back("direct_to_lds_32b");
  addMfmas(gfx942, {"f16"}, 16, 16);
  addMfmas(gfx942, {"bf16"}, 16, 16);
  addMfmas(gfx942, {"i8"}, 32, 16);

  Chip gfx950 = gfx942;
  addMfmas(gfx942, {"f8E4M3FNUZ", "f8E5M2FNUZ"}, 32, 16);
  gfx942.widenedTypes = {"f8E4M3FNUZ", "f8E5M2FNUZ"};

  gfx950.name = "gfx950";
  gfx950.computeUnits = 256;
  gfx950.ldsBytes = 160 << 10;
  gfx950.transcendentalCycles = 8;
  gfx950.hasFaultyPackedFma = true;
  gfx950.costs = {.loadLatency = 500,
                  .matrixPower = 0.385,
                  .trafficPower = 0.006,
                  .matrixBlocksVector = 8,
                  .f32BlocksVector = true,
                  .peakBytes = 55,
                  .sharedBytes = 45,
                  .lastLevelBytes = 13.8,
                  .memoryBytes = 10.4,
                  .l2Size = 4 << 20,
                  .lastLevelSize = 256 << 20,
                  .ldsRead = 0.0039,
                  .ldsWrite = 0.008};
  gfx950.directCopyBytes = {16, 4};
  gfx950.features.append({"atomic_add_bf16", "direct_to_lds_128b"});
  gfx950.hasOcpFloat8 = true;
  gfx950.swapsLaneRows = true;
  gfx950.widenedTypes = {"f8E4M3FN", "f8E5M2", "f4E2M1FN"};
  gfx950.widensWithScale = gfx950.roundsToBf16 = true;
  gfx950.readRules = {{{64, {1, 2, 4, 8, 16, 32}}, {64, {1, 2, 4, 8, 16}}, {64, {1, 2, 12, 20}}}};
  gfx950.matrixReads = {{"ds_read_b64_tr_b16", 16, 2, {2, 3}, {4, 5, 0, 1, 6, 7}}};
  addMfmas(gfx950, {"f16"}, 32, 16);
  addMfmas(gfx950, {"bf16"}, 32, 16);
  addMfmas(gfx950, {"i8"}, 64, 16);
  addMfmas(gfx950, {"f8E4M3FN", "f8E5M2"}, 32, 16);
  addFullRateMfmas(gfx950);

  return {gfx90a, gfx942, gfx950};
}
