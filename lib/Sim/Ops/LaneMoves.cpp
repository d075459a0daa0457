// Everything that moves values between lanes: DPP patterns, lane reads, swaps and LDS permutes.

#include "Ops.h"

namespace rocmlir::sim {
namespace {

struct DppPattern {
  std::string_view name;
  int (*source)(int lane, int n);
};

constexpr DppPattern dppPatterns[] = {
    {"quad_perm", [](int lane, int n) { return (lane & ~3) | (n >> lane % 4 * 2 & 3); }},
    {"row_shl", [](int lane, int n) { return lane % 16 + n < 16 ? lane + n : -1; }},
    {"row_shr", [](int lane, int n) { return lane % 16 >= n ? lane - n : -1; }},
    {"row_ror", [](int lane, int n) { return (lane & ~15) | ((lane - n) & 15); }},
    {"row_mirror", [](int lane, int) { return lane ^ 15; }},
    {"row_half_mirror", [](int lane, int) { return lane ^ 7; }},
    {"row_newbcast", [](int lane, int n) { return (lane & ~15) | n; }},
    {"wave_shl", [](int lane, int) { return lane < 63 ? lane + 1 : -1; }},
    {"wave_rol", [](int lane, int) { return (lane + 1) & 63; }},
    {"wave_shr", [](int lane, int) { return lane - 1; }},
    {"wave_ror", [](int lane, int) { return (lane - 1) & 63; }},
    {"row_bcast",
     [](int lane, int n) { return n == 15      ? (lane & ~15) - 1
                                  : lane >= 32 ? 31
                                               : -1; }},
};

void readFirstLane(Wave &wave, const Instruction &instruction) {
  wave.setScalar(instruction.dst,
                 wave.lane(instruction.src[0], std::countr_zero(wave.exec()) % waveSize));
}

void readLane(Wave &wave, const Instruction &instruction) {
  wave.setScalar(instruction.dst,
                 wave.lane(instruction.src[0], wave.scalar(instruction.src[1]) % waveSize));
}

void writeLane(Wave &wave, const Instruction &instruction) {
  wave.vector(instruction.dst.first)[wave.scalar(instruction.src[1]) % waveSize] =
      wave.scalar(instruction.src[0]);
}

/// Exchanges the odd runs of `Run` lanes of one register with the even runs of the other. With a
/// run of 0 it exchanges the registers.
template <unsigned Run>
void swapLanes(Wave &wave, const Instruction &instruction) {
  Lanes &first = wave.vector(instruction.dst.first),
        &second = wave.vector(instruction.src[0].first);
  Lanes newFirst = first, newSecond = second;
  for (unsigned lane = 0; lane < waveSize; ++lane)
    if (!(lane & Run)) {
      newFirst[lane + Run] = second[lane];
      newSecond[lane] = first[lane + Run];
    }
  writeLanes(first, newFirst, wave.exec());
  writeLanes(second, newSecond, wave.exec());
}

template <typename Source>
void gather(Wave &wave, const Instruction &instruction, const Operand &data, Source source) {
  uint64_t exec = wave.exec();
  const Lanes &values = wave.vector(data.first);
  Lanes result;
  for (unsigned lane = 0; lane < waveSize; ++lane) {
    unsigned from = source(lane) % waveSize;
    result[lane] = exec >> from & 1 ? values[from] : 0;
  }
  writeLanes(wave.vector(instruction.dst.first), result, exec);
}

void swizzle(Wave &wave, const Instruction &instruction) {
  unsigned pattern = instruction.immediate[0];
  gather(wave, instruction, instruction.src[0], [&](unsigned lane) -> unsigned {
    if (pattern & 0x8000)
      return dppPatterns[0].source(lane, pattern);
    return (lane & 32) | ((((lane & pattern) | pattern >> 5) ^ pattern >> 10) & 31);
  });
}

void permuteBackward(Wave &wave, const Instruction &instruction) {
  const Lanes &addresses = wave.vector(instruction.src[0].first);
  gather(wave, instruction, instruction.src[1],
         [&](unsigned lane) { return (addresses[lane] + instruction.immediate[0]) / 4; });
}

void permuteForward(Wave &wave, const Instruction &instruction) {
  Lanes result = {};
  for (unsigned lane : LanesOf{wave.exec()})
    result[(wave.lane(instruction.src[0], lane) + instruction.immediate[0]) / 4 % waveSize] =
        wave.lane(instruction.src[1], lane);
  writeLanes(wave.vector(instruction.dst.first), result, wave.exec());
}

struct LaneMove {
  std::string_view name;
  Handler run;
  uint32_t traits = 0;
  bool swaps = false;
};

constexpr LaneMove laneMoves[] = {
    {"v_nop", [](Wave &, const Instruction &) {}},
    {"v_readfirstlane_b32", readFirstLane, ReadsLane},
    {"v_readlane_b32", readLane, ReadsLane},
    {"v_writelane_b32", writeLane, WritesLane | KeepsDestination},
    {"v_swap_b32", swapLanes<0>, 0, true},
    {"v_permlane16_swap_b32", swapLanes<16>, LaneSwap, true},
    {"v_permlane32_swap_b32", swapLanes<32>, LaneSwap, true},
    {"ds_swizzle_b32", swizzle},
    {"ds_bpermute_b32", permuteBackward},
    {"ds_permute_b32", permuteForward},
};

} // namespace

bool bindDpp(Instruction &instruction, const Syntax &syntax) {
  instruction.traits |= Dpp | CrossLane | KeepsDestination;
  int64_t rows = syntax.number("row_mask", 15), banks = syntax.number("bank_mask", 15);
  for (const DppPattern &pattern : dppPatterns) {
    if (!syntax.has(pattern.name))
      continue;
    int n = &pattern == dppPatterns ? syntax.list(pattern.name, 0, 2) : syntax.number(pattern.name);
    instruction.writableLanes = 0;
    for (unsigned lane = 0; lane < waveSize; ++lane) {
      instruction.sourceLanes.push_back(pattern.source(lane, n));
      instruction.writableLanes |= uint64_t(rows >> lane / 16 & banks >> lane / 4 % 4 & 1) << lane;
    }
    return true;
  }
  return false;
}

bool bindLaneMove(Instruction &instruction, const Syntax &syntax) {
  const LaneMove *move = findRow(laneMoves, syntax.name);
  if (!move)
    return false;
  bool usesLds = syntax.name.starts_with("ds_");
  instruction.run = move->run;
  instruction.traits = move->traits | Pure | CrossLane;
  instruction.unit = usesLds ? Unit::Lds : Unit::Valu;
  instruction.counter = usesLds ? Counter::Lds : Counter::None;
  instruction.dst = syntax.operand(0);
  instruction.src[0] = syntax.operand(1);
  instruction.src[1] = syntax.operand(move->swaps ? 0 : 2);
  if (move->swaps) {
    instruction.implicitWrites[0] = instruction.src[0];
    instruction.cycles = 8;
  }
  // The offset field is the instruction's low 16 bits. Its rotate and FFT swizzles are left out.
  instruction.immediate[0] &= 0xffff;
  return move->run != swizzle || instruction.immediate[0] < 0xc000;
}

} // namespace rocmlir::sim
