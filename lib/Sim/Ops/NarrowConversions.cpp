// Conversions to and from fp8, bf8, fp6, bf6 and fp4, scaled or not. The name says it all:
// v_cvt_[scalef32_][pk_|pk32_|2xpk16_]TO_FROM. Stochastic rounding is not implemented.

#include "Ops.h"

namespace rocmlir::sim {
namespace {

struct Format {
  std::string_view name;
  unsigned bits;
};
/// The small ones come first, in the order of smallFloat().
constexpr Format formats[] = {{"fp8", 8}, {"bf8", 8},  {"fp6", 6},   {"bf6", 6},
                              {"fp4", 4}, {"f16", 16}, {"bf16", 16}, {"f32", 32}};
constexpr int f16 = 5, bf16 = 6, f32 = 7;
constexpr unsigned saturatingMode = 1 << 23;

/// The immediates. src[2] is the scale, and src[1] holds every second element if there are two.
enum { From, To, Shape };
enum ShapeBits { CountMask = 63, TwoSources = 64, Scaled = 128 };

uint32_t extract(Wave &wave, const Operand &operand, unsigned lane, unsigned bit, unsigned bits) {
  uint64_t window = wave.lane(operand, lane, bit / 32);
  if (bit % 32 + bits > 32)
    window |= uint64_t(wave.lane(operand, lane, bit / 32 + 1)) << 32;
  uint32_t value = window >> bit % 32 & lowBits(bits), sign = 1u << (bits - 1);
  return (operand.absolute ? value & ~sign : value) ^ (operand.negate ? sign : 0);
}

ROCMLIR_INLINE void convert(Wave &wave, const Instruction &instruction) {
  int from = instruction.immediate[From], to = instruction.immediate[To];
  unsigned shape = instruction.immediate[Shape], count = shape & CountMask;
  unsigned fromBits = formats[from].bits, toBits = formats[to].bits;
  const SmallFloat &small = smallFloat(std::min(from, to), wave.group->chip.generation == 3);
  const Operand &dst = instruction.dst;
  for (unsigned lane : LanesOf{wave.exec()}) {
    double scale = shape & Scaled ? scaleOf(wave.lane(instruction.src[2], lane) >> 23 & 255) : 1;
    uint32_t words[33];
    std::fill_n(words, dst.count + 1, 0);
    for (unsigned i = 0; i < count; ++i) {
      const Operand &source = instruction.src[shape & TwoSources ? i % 2 : 0];
      unsigned position = shape & TwoSources ? i / 2 : i;
      uint32_t code = extract(wave, source, lane, source.shift + position * fromBits, fromBits);
      if (from > to) {
        float value = from == f32    ? asFloat(code)
                      : from == bf16 ? fromBf16(code)
                                     : float(asHalf(code));
        code = small.encode(value / scale, wave.mode & saturatingMode);
      } else {
        float value = small.decode(code) * scale;
        code = to == f16 ? bitsOf(Half(value)) : to == bf16 ? toBf16(value) : bitsOf(value);
      }
      uint64_t placed = uint64_t(code) << i * toBits % 32;
      words[i * toBits / 32] |= placed;
      words[i * toBits / 32 + 1] |= placed >> 32;
    }
    if (dst.bits < 32)
      words[0] = words[0] << dst.shift | (wave.lane(dst, lane) & ~(lowBits(dst.bits) << dst.shift));
    for (unsigned word = 0; word < dst.count; ++word)
      wave.vector(dst.first + word)[lane] = words[word];
  }
}

} // namespace

bool bindNarrowConversion(Instruction &instruction, const Syntax &syntax, const Chip &chip) {
  std::string_view name = syntax.name;
  if (!consume(name, "v_cvt_") || syntax.isDpp || syntax.has("clamp") || syntax.has("mul") ||
      syntax.has("div"))
    return false;
  bool scaled = consume(name, "scalef32_"), interleaved = consume(name, "2xpk16_");
  unsigned count = interleaved || consume(name, "pk32_") ? 32 : consume(name, "pk_") ? 2 : 1;
  const Format *to = findRow(formats, name.substr(0, name.find('_')));
  const Format *from = findRow(formats, name.substr(name.find('_') + 1));
  if (!to || !from || (to->bits > 8) == (from->bits > 8))
    return false;

  bool twoSources = interleaved || (count == 2 && from->bits == 32);
  Type type = from == formats + f16 ? Type::F16 : from == formats + bf16 ? Type::BF16 : Type::F32;
  instruction.run = Multiversioned<convert>::best();
  instruction.unit = Unit::Valu;
  instruction.traits = Pure;
  instruction.cycles = count == 32 ? 64 : 4;
  instruction.immediate[From] = from - formats;
  instruction.immediate[To] = to - formats;
  instruction.immediate[Shape] = count | (twoSources ? TwoSources : 0) | (scaled ? Scaled : 0);
  instruction.dst = syntax.operand(0);
  instruction.src[0] = syntax.operand(1, type);
  if (twoSources)
    instruction.src[1] = syntax.operand(2, type);
  if (scaled)
    instruction.src[2] = syntax.operand(syntax.size() - 1);

  // Where either side is less than a register, op_sel says which part of it.
  unsigned selected = syntax.list("op_sel"), fromBits = count * from->bits,
           toBits = count * to->bits;
  if (syntax.isSdwa)
    bindField(instruction.src[0], syntax, "src0_sel");
  else if (fromBits < 32)
    instruction.src[0].shift = selected % (32 / fromBits) * fromBits;
  if (toBits < 32) {
    instruction.dst.bits = toBits;
    instruction.dst.shift =
        toBits == 8 ? (selected >> 2) * 8 : (selected >> (syntax.size() - 1) & 1) * 16;
    instruction.traits |= KeepsDestination;
  }
  return true;
}

} // namespace rocmlir::sim
