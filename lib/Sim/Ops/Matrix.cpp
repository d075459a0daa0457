// The dense MFMAs. Shape and types are read from the name, as in v_mfma_f32_32x32x8_f16.
//
// Element e of lane L of A is row L % M of its block, and B is alike, so unpacking element e of all
// lanes gives rows of the matrices with no transposition. Products are summed in the accumulator's
// precision, and C is added last.

#include "Ops.h"

#include <algorithm>
#include <cstring>

namespace rocmlir::sim {
namespace {

/// The small floats come first, in the order of smallFloat().
enum Element { Fp8, Bf8, Fp6, Bf6, Fp4, F16, Bf16, I8, F32, Xf32, F64 };
constexpr unsigned elementBits[] = {8, 8, 6, 6, 4, 16, 16, 8, 32, 32, 64};

struct Spelling {
  std::string_view name;
  Element a, b;
};
constexpr Spelling spellings[] = {
    {"f16", F16, F16},     {"bf16", Bf16, Bf16},  {"bf16_1k", Bf16, Bf16}, {"i8", I8, I8},
    {"f32", F32, F32},     {"xf32", Xf32, Xf32},  {"f64", F64, F64},       {"fp8_fp8", Fp8, Fp8},
    {"fp8_bf8", Fp8, Bf8}, {"bf8_fp8", Bf8, Fp8}, {"bf8_bf8", Bf8, Bf8},   {"f8f6f4", Fp8, Fp8}};

/// Kept in the instruction's immediates. src[3] and src[4] are the scales.
struct Shape {
  uint8_t m, k, blocks, perLane;
  uint8_t element[2];
  uint8_t cbsz, abid, blgp;
  bool scaled;
};
static_assert(sizeof(Shape) <= sizeof(Instruction::immediate));

template <typename T>
struct alignas(64) Unpacked {
  T values[32][waveSize];
};

template <typename T>
ROCMLIR_INLINE void unpackSmall(Wave &wave, const Lanes *rows, const Shape &shape, Element element,
                                Unpacked<T> &out) {
  const SmallFloat &format = smallFloat(element, wave.group->chip.generation == 3);
  unsigned bits = elementBits[element], mask = lowBits(bits), m = shape.m;
  // 8-bit operands of the f8f6f4 forms come as two runs of 16; bring them to the common order.
  bool twoRuns = shape.perLane == 32 && bits == 8;
  for (unsigned e = 0; e < shape.perLane; ++e) {
    unsigned word = e * bits / 32, shift = e * bits % 32;
    const Lanes &low = rows[word], &high = rows[word + (shift + bits > 32)];
    for (unsigned first = 0; first < waveSize; first += m) {
      unsigned k = shape.k / 2 * (e / 16) + 16 * (first / m) + e % 16;
      T *to = twoRuns ? &out.values[k % 32][k / 32 * m] : &out.values[e][first];
      for (unsigned i = 0; i < m; ++i)
        to[i] = format.decode((low[first + i] | uint64_t(high[first + i]) << 32) >> shift & mask);
    }
  }
}

template <typename T, typename Decode>
ROCMLIR_INLINE void unpackFields(const Lanes *rows, unsigned count, unsigned bits, Unpacked<T> &out,
                                 Decode decode) {
  for (unsigned e = 0; e < count; ++e) {
    const Lanes &row = rows[e * bits / 32];
    unsigned shift = e * bits % 32;
#pragma clang loop vectorize(assume_safety)
    for (unsigned lane = 0; lane < waveSize; ++lane)
      out.values[e][lane] = decode(row[lane] >> shift);
  }
}

bool flushesSubnormals(const Wave &wave, const Shape &shape) {
  return wave.group->chip.generation == 2 && elementBits[shape.element[0]] == 16;
}

template <typename T>
ROCMLIR_INLINE void unpack(Wave &wave, const Instruction &instruction, const Shape &shape,
                           unsigned side, Unpacked<T> &out) {
  const Lanes *rows = &wave.vector(instruction.src[side].first);
  auto element = Element(shape.element[side]);
  unsigned count = shape.perLane;
  bool flush = flushesSubnormals(wave, shape);
  if (element == F16) {
    float smallest = flush ? 0x1p-14f : 0;
    unpackFields(rows, count, 16, out, [=](uint32_t bits) {
      float value = asHalf(bits);
      return std::fabs(value) < smallest ? 0 : value;
    });
  } else if (element == Bf16) {
    unpackFields(rows, count, 16, out,
                 [=](uint32_t bits) { return flush ? flushed(fromBf16(bits)) : fromBf16(bits); });
  } else if (element == I8) {
    unpackFields(rows, count, 8, out, [](uint32_t bits) { return float(signExtend(bits, 8)); });
  } else if (element == F32 || element == Xf32) {
    uint32_t kept = element == Xf32 ? 0xffffe000 : ~0u;
    unpackFields(rows, count, 32, out, [=](uint32_t bits) { return asFloat(bits & kept); });
  } else if (element == F64) {
    for (unsigned lane = 0; lane < waveSize; ++lane)
      out.values[0][lane] = asDouble(rows[0][lane] | uint64_t(rows[1][lane]) << 32);
  } else {
    unpackSmall(wave, rows, shape, element, out);
  }
  if (!shape.scaled)
    return;
  T scales[waveSize];
  const Operand &scale = instruction.src[3 + side];
  for (unsigned lane = 0; lane < waveSize; ++lane)
    scales[lane] = scaleOf(wave.lane(scale, lane) >> scale.shift & 255);
  for (unsigned e = 0; e < count; ++e)
    for (unsigned lane = 0; lane < waveSize; ++lane)
      out.values[e][lane] *= scales[lane];
}

/// The lane whose B a lane uses, by the blgp modifier.
unsigned broadcastLane(unsigned lane, unsigned blgp) {
  unsigned patterns[] = {lane, lane % 32, 32 + lane % 32, (lane + 16) % 64};
  return blgp < 4 ? patterns[blgp] : 16 * (blgp - 4) + lane % 16;
}

/// Every form, an element at a time and in double precision.
void multiplyAny(Wave &wave, const Instruction &instruction) {
  Shape shape;
  std::memcpy(&shape, instruction.immediate, sizeof shape);
  Unpacked<double> a, b;
  unpack(wave, instruction, shape, 0, a);
  unpack(wave, instruction, shape, 1, b);
  bool isDouble = shape.element[0] == F64;
  unsigned m = shape.m, width = m * shape.blocks, words = 1 + isDouble;
  // On f64, blgp negates A, B and C instead.
  unsigned negated = isDouble ? shape.blgp : 0, blgp = isDouble ? 0 : shape.blgp;
  const Operand &c = instruction.src[2];
  Lanes result[32];
  for (unsigned r = 0; r < instruction.dst.count / words; ++r)
    for (unsigned lane = 0; lane < waveSize; ++lane) {
      unsigned t = 4 * (64 / m) * (r / 4) + 4 * (lane / m) + r % 4;
      unsigned block = isDouble ? lane / m % shape.blocks : t / m;
      unsigned row = isDouble ? 4 * r + lane / 16 : t % m;
      unsigned blockOfA = (block >> shape.cbsz << shape.cbsz) + shape.abid % (1 << shape.cbsz);
      double sum = 0;
      for (unsigned group = 0; group < waveSize; group += width)
        for (unsigned e = 0; e < shape.perLane; ++e)
          sum += a.values[e][(group + blockOfA * m + row) % waveSize] *
                 b.values[e][broadcastLane(group + block * m + lane % m, blgp)];
      uint32_t old = wave.lane(c, lane, c.count ? r * words : 0);
      if (isDouble) {
        double addend = asDouble(old | uint64_t(wave.lane(c, lane, r * words + 1)) << 32);
        uint64_t bits = bitsOf((std::popcount(negated & 3) == 1 ? -sum : sum) +
                               (negated & 4 ? -addend : addend));
        result[2 * r][lane] = bits;
        result[2 * r + 1][lane] = bits >> 32;
      } else if (shape.element[0] == I8) {
        result[r][lane] = old + int32_t(sum);
      } else {
        float value = sum + asFloat(old);
        result[r][lane] = bitsOf(flushesSubnormals(wave, shape) ? flushed(value) : value);
      }
    }
  std::copy_n(result, instruction.dst.count, &wave.vector(instruction.dst.first));
}

/// Whether f32 can hold the scaled operands and their products.
bool hasModestScales(Wave &wave, const Instruction &instruction) {
  for (const Operand &scale : {instruction.src[3], instruction.src[4]})
    for (unsigned lane = 0; lane < waveSize; ++lane)
      if (std::abs(int(wave.lane(scale, lane) >> scale.shift & 255) - 127) > 40)
        return false;
  return true;
}

/// The forms with one block and a 32-bit accumulator. Sums of i8 products are exact in f32.
template <unsigned M>
ROCMLIR_INLINE void multiply(Wave &wave, const Instruction &instruction) {
  Shape shape;
  std::memcpy(&shape, instruction.immediate, sizeof shape);
  if (shape.scaled && !hasModestScales(wave, instruction))
    return multiplyAny(wave, instruction);
  Unpacked<float> a, b;
  unpack(wave, instruction, shape, 0, a);
  unpack(wave, instruction, shape, 1, b);

  using Floats = float __attribute__((vector_size(32)));
  constexpr unsigned registers = M * M / waveSize;
  alignas(64) float sums[registers][waveSize];
  for (unsigned row = 0; row < M; row += 4)
    for (unsigned column = 0; column < M; column += 16) {
      Floats tile[4][2] = {};
      for (unsigned e = 0; e < shape.perLane; ++e)
        for (unsigned group = 0; group < waveSize; group += M) {
          const auto *right = reinterpret_cast<const Floats *>(&b.values[e][group + column]);
#pragma unroll
          for (unsigned i = 0; i < 4; ++i) {
            tile[i][0] += a.values[e][group + row + i] * right[0];
            tile[i][1] += a.values[e][group + row + i] * right[1];
          }
        }
      constexpr unsigned groups = waveSize / M;
#pragma unroll
      for (unsigned i = 0; i < 4; ++i) {
        auto *to = reinterpret_cast<Floats *>(
            &sums[row / 4 / groups * 4 + i][row / 4 % groups * M + column]);
        to[0] = tile[i][0];
        to[1] = tile[i][1];
      }
    }

  const Operand &c = instruction.src[2];
  Lanes constant, result[registers];
  if (!c.isVector())
    constant.fill(wave.scalar(c));
  bool flush = flushesSubnormals(wave, shape);
  for (unsigned r = 0; r < registers; ++r) {
    const Lanes &old = c.isVector() ? wave.vector(c.first + r) : constant;
    if (shape.element[0] == I8)
      for (unsigned lane = 0; lane < waveSize; ++lane)
        result[r][lane] = old[lane] + int32_t(sums[r][lane]);
    else
      for (unsigned lane = 0; lane < waveSize; ++lane) {
        float value = asFloat(old[lane]) + sums[r][lane];
        result[r][lane] = bitsOf(flush ? flushed(value) : value);
      }
  }
  std::copy_n(result, registers, &wave.vector(instruction.dst.first));
}

unsigned pipeCycles(const Shape &shape, const Chip &chip) {
  if (shape.element[0] == F64)
    return (shape.m == 4 ? 16 : 32) * (chip.generation == 4 ? 2 : 1);
  if (shape.m == 4)
    return 8;
  bool eightBitPair = shape.perLane == 32 && (shape.element[0] <= Bf8 || shape.element[1] <= Bf8);
  bool slow = chip.generation == 2 || shape.blocks > 1 || shape.element[0] == F32 || eightBitPair;
  return shape.m * (slow ? 2 : 1);
}

} // namespace

bool bindMatrix(Instruction &instruction, const Syntax &syntax, const Chip &chip) {
  std::string_view name = syntax.name;
  Shape shape = {};
  consume(name, "v_mfma_");
  shape.scaled = consume(name, "scale_");
  name.remove_prefix(std::min(name.size(), sizeof "f32"));
  shape.m = consumeNumber(name);
  consume(name, "x"), consumeNumber(name), consume(name, "x");
  shape.k = consumeNumber(name);
  consume(name, "_");
  if (consumeNumber(name))
    consume(name, "b_");
  const Spelling *spelling = findRow(spellings, name);
  if (!spelling || !syntax.operand(1).isVector() || !syntax.operand(2).isVector())
    return false;

  bool isDouble = spelling->a == F64;
  instruction.dst = syntax.operand(0);
  for (unsigned i = 0; i < 5; ++i)
    instruction.src[i] = syntax.operand(i + 1, isDouble ? Type::F64 : Type::F32);
  shape.blocks = instruction.dst.count / (1 + isDouble) * waveSize / (shape.m * shape.m);
  shape.perLane = shape.k * shape.m * shape.blocks / waveSize;
  shape.element[0] = spelling->a;
  shape.element[1] = spelling->b;
  if (name == "f8f6f4") {
    shape.element[0] = syntax.number("cbsz");
    shape.element[1] = syntax.number("blgp");
    if (shape.element[0] > Fp4 || shape.element[1] > Fp4)
      return false;
    for (unsigned side = 0; side < 2; ++side) {
      Operand &scale = instruction.src[3 + side];
      unsigned byte = (syntax.list("op_sel") >> side & 1) | (syntax.list("op_sel_hi") >> side & 1)
                                                                << 1;
      scale.shift = scale.isVector() ? 8 * byte : 23;
    }
  } else {
    shape.cbsz = syntax.number("cbsz");
    shape.abid = syntax.number("abid");
    shape.blgp = syntax.list("neg", syntax.number("blgp"));
  }
  std::memcpy(instruction.immediate, &shape, sizeof shape);

  bool plain = shape.blocks == 1 && !isDouble && !shape.cbsz && !shape.blgp;
  instruction.run = !plain          ? multiplyAny
                    : shape.m == 16 ? Multiversioned<multiply<16>>::best()
                                    : Multiversioned<multiply<32>>::best();
  instruction.unit = Unit::Mfma;
  instruction.traits =
      Pure | CrossLane | (isDouble ? DoubleMatrix : 0u) | (spelling->a == F32 ? SingleMatrix : 0u);
  instruction.row = spelling;
  instruction.cycles = pipeCycles(shape, chip);
  instruction.flops = 2 * shape.m * shape.m * shape.k * shape.blocks;
  return true;
}

} // namespace rocmlir::sim
