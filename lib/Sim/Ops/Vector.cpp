// Runs any VectorOp in any encoding. Source selection, DPP, neg and abs come before the operation;
// omod, clamp, destination selection and EXEC come after it. A packed instruction is two passes.

#include "VectorOp.h"

#include <algorithm>
#include <unordered_map>

namespace rocmlir::sim {
namespace {

constexpr Lanes laneNumbers = [] {
  Lanes lanes{};
  for (unsigned lane = 0; lane < waveSize; ++lane)
    lanes[lane] = lane;
  return lanes;
}();

/// Where the second pass of a packed instruction keeps its sources.
constexpr unsigned secondPass = 3;
/// The immediates that say whether an invalid DPP lane reads as 0, and which source DPP moves.
constexpr unsigned boundControl = 1, crossingSource = 2;

bool isFloat(Type type) { return type >= Type::F16; }

/// MODE has two bits for f32 and two for the others: whether to keep subnormal inputs and outputs.
bool flushes(const Wave &wave, Type type, bool output) {
  return isFloat(type) && type != Type::BF16 &&
         !(wave.mode >> ((type == Type::F32 ? 4 : 6) + output) & 1);
}

ROCMLIR_INLINE void flush(Lanes *words, Type type) {
  Lanes &top = words[isWide(type)];
  uint32_t exponent = type == Type::F16 ? 0x7c00 : type == Type::F32 ? 0x7f800000 : 0x7ff00000;
  uint32_t sign = type == Type::F16 ? 0x8000 : 0x80000000;
  for (unsigned lane = 0; lane < waveSize; ++lane)
    if (!(top[lane] & exponent)) {
      uint32_t zero = top[lane] & sign;
      words[0][lane] = 0;
      top[lane] = zero;
    }
}

ROCMLIR_INLINE void modify(const Wave &wave, const Operand &operand, Type type, Lanes *words) {
  if (operand.bits != 32) {
    unsigned up = 32 - operand.bits - operand.shift, down = 32 - operand.bits;
    uint32_t keep = operand.signExtend ? ~0u : lowBits(operand.bits);
    for (uint32_t &value : words[0])
      value = int32_t(value << up) >> down & keep;
  }
  if (operand.widen)
    for (uint32_t &value : words[0])
      value = bitsOf(float(asHalf(value)));
  if (operand.negate || operand.absolute) {
    bool narrow = type == Type::F16 || type == Type::BF16 || type == Type::B16;
    uint32_t sign = narrow ? 0x8000 : 0x80000000;
    uint32_t keep = operand.absolute ? ~sign : ~0u, flip = operand.negate ? sign : 0;
    for (uint32_t &value : words[isWide(type)])
      value = (value & keep) ^ flip;
  }
  if (flushes(wave, type, false))
    flush(words, type);
}

/// Returns the operand's rows: the registers themselves if nothing alters them, else `spare`.
ROCMLIR_INLINE const Lanes *fetch(Wave &wave, const Operand &operand, Type type, Lanes *spare) {
  if (operand.isVector()) {
    const Lanes *rows = &wave.vector(operand.first);
    if (operand.bits == 32 && !operand.negate && !operand.absolute && !flushes(wave, type, false))
      return rows;
    std::copy_n(rows, 1 + isWide(type), spare);
  } else if (uint64_t value = wave.scalar(operand); type == Type::Mask) {
    for (unsigned lane = 0; lane < 32; ++lane) {
      spare[0][lane] = uint32_t(value) >> lane & 1;
      spare[0][lane + 32] = uint32_t(value >> 32) >> lane & 1;
    }
  } else {
    for (unsigned word = 0; word <= isWide(type); ++word)
      for (uint32_t &lane : spare[word])
        lane = value >> 32 * word;
  }
  modify(wave, operand, type, spare);
  return spare;
}

/// Fetches a source from other lanes, and returns the lanes that will be written.
uint64_t fetchAcrossLanes(Wave &wave, const Instruction &instruction, const Operand &source,
                          Type type, Lanes *rows) {
  uint64_t exec = wave.exec(), lanes = exec & instruction.writableLanes;
  for (unsigned lane = 0; lane < waveSize; ++lane) {
    int from = instruction.sourceLanes[lane];
    bool valid = from >= 0 && exec >> from & 1;
    for (unsigned word = 0; word <= isWide(type); ++word)
      rows[word][lane] = valid ? wave.lane(source, from, word) : 0;
    if (!valid && !instruction.immediate[boundControl])
      lanes &= ~(1ull << lane);
  }
  modify(wave, source, type, rows);
  return lanes;
}

template <typename T>
void scaleAndClamp(Frame &frame, const Instruction &instruction) {
  for (unsigned lane = 0; lane < waveSize; ++lane) {
    T value = detail::read<T>(frame.result[0].data(), frame.result[1].data(), lane);
    value *= T(instruction.outputScale);
    detail::write(frame, lane,
                  !instruction.clamp ? value
                  : value > 1        ? T(1)
                  : value > 0        ? value
                                     : T(0));
  }
}

/// Leaves the result in `frame`, and returns the lanes to write.
ROCMLIR_INLINE uint64_t compute(Wave &wave, const Instruction &instruction, const Operand *sources,
                                Frame &frame) {
  const auto &op = *static_cast<const VectorOp *>(instruction.row);
  Lanes spare[5][2];
  uint64_t lanes = wave.exec();
  for (unsigned i = 0; i < op.sourceCount; ++i) {
    const Lanes *rows = spare[i];
    if (instruction.has(Dpp) && int(i) == instruction.immediate[crossingSource])
      lanes = fetchAcrossLanes(wave, instruction, sources[i], op.sources[i], spare[i]);
    else
      rows = fetch(wave, sources[i], op.sources[i], spare[i]);
    frame.low[i] = rows->data();
    frame.high[i] = rows[isWide(op.sources[i])].data();
  }
  if (op.form & VectorOp::TakesLane)
    frame.low[op.sourceCount - 1] = laneNumbers.data();
  op.kernel(frame);
  if (instruction.clamp || instruction.outputScale != 1)
    (op.result == Type::F16   ? scaleAndClamp<Half>
     : op.result == Type::F32 ? scaleAndClamp<float>
                              : scaleAndClamp<double>)(frame, instruction);
  if (flushes(wave, op.result, true))
    flush(frame.result, op.result);
  return lanes;
}

ROCMLIR_INLINE void execute(Wave &wave, const Instruction &instruction) {
  Frame frame;
  uint64_t lanes = compute(wave, instruction, instruction.src, frame);
  const Operand &dst = instruction.dst;
  if (dst.bits != 32) {
    uint32_t field = lowBits(dst.bits) << dst.shift;
    uint32_t kept = instruction.has(KeepsDestination) ? ~field : 0;
    uint32_t taken = dst.signExtend ? ~0u : field;
    const Lanes &old = wave.vector(dst.first);
    for (unsigned lane = 0; lane < waveSize; ++lane)
      frame.result[0][lane] =
          (uint32_t(signExtend(frame.result[0][lane], dst.bits)) << dst.shift & taken) |
          (old[lane] & kept);
  }
  for (unsigned word = 0; word < dst.count; ++word)
    writeLanes(wave.vector(dst.first + word), frame.result[word], lanes);
  if (instruction.flagOut.count) {
    uint32_t low = 0, high = 0;
    for (unsigned lane = 0; lane < 32; ++lane) {
      low |= frame.flag[lane] << lane;
      high |= frame.flag[lane + 32] << lane;
    }
    uint64_t flags = (low | uint64_t(high) << 32) & lanes;
    wave.setScalar(instruction.flagOut, flags);
    wave.setScalar(instruction.implicitWrites[0], flags);
  }
}

ROCMLIR_INLINE void executePacked(Wave &wave, const Instruction &instruction) {
  Frame frames[2];
#pragma nounroll
  for (unsigned pass = 0; pass < 2; ++pass)
    compute(wave, instruction, instruction.src + pass * secondPass, frames[pass]);
  Lanes &low = frames[0].result[0], &high = frames[1].result[0];
  if (instruction.dst.count == 2)
    writeLanes(wave.vector(instruction.dst.first + 1), high, wave.exec());
  else
    for (unsigned lane = 0; lane < waveSize; ++lane)
      low[lane] |= high[lane] << 16;
  writeLanes(wave.vector(instruction.dst.first), low, wave.exec());
}

const VectorOp *findOp(std::string_view name) {
  static const auto byName = [] {
    std::unordered_map<std::string_view, const VectorOp *> map;
    for (std::span<const VectorOp> table : {integerOps(), floatOps()})
      for (const VectorOp &op : table)
        map[op.name] = &op;
    return map;
  }();
  auto found = byName.find(name);
  return found == byName.end() ? nullptr : found->second;
}

/// Turns "cmpx_lt_f32" into "cmp_f32" and returns the relations for which it holds.
uint32_t takePredicate(std::string &name) {
  constexpr std::string_view predicates[] = {"f", "lt",  "eq",  "le",  "gt",  "lg",  "ge",  "o",
                                             "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru"};
  size_t start = name.find('_') + 1, end = name.rfind('_');
  std::string predicate = name.substr(start, end - start);
  name = (predicate == "class" ? "cmp_class" : "cmp") + name.substr(end);
  predicate = predicate == "ne" ? "lg" : predicate == "t" ? "tru" : predicate;
  return std::ranges::find(predicates, predicate) - predicates;
}

/// One half of a packed operand: 16 bits of a register, or one register of a pair.
Operand halfOf(Operand operand, bool upper, bool ofPair) {
  if (!ofPair) {
    operand.bits = 16;
    operand.shift = upper ? 16 : 0;
  } else if (operand.count) {
    operand.first += upper;
    operand.count = 1;
  } else if (upper) {
    operand.value = int32_t(operand.value) < 0 && int32_t(operand.value) >= -16 ? ~0u : 0;
  }
  return operand;
}

void bindPackedSources(Instruction &instruction, const Syntax &syntax, unsigned count) {
  bool ofPair = instruction.dst.count == 2;
  for (unsigned i = 0; i < count; ++i) {
    Operand &low = instruction.src[i], &high = instruction.src[i + secondPass];
    high = halfOf(low, syntax.list("op_sel_hi", 7) >> i & 1, ofPair);
    low = halfOf(low, syntax.list("op_sel") >> i & 1, ofPair);
    low.negate = syntax.list("neg_lo") >> i & 1;
    high.negate = syntax.list("neg_hi") >> i & 1;
  }
}

void bindMixedSources(Instruction &instruction, const Syntax &syntax) {
  for (unsigned i = 0; i < 3; ++i)
    if (syntax.list("op_sel_hi") >> i & 1) {
      instruction.src[i] =
          halfOf(syntax.operand(i + 1, Type::F16), syntax.list("op_sel") >> i & 1, false);
      instruction.src[i].widen = true;
    }
}

/// Reads which parts of the registers an unpacked instruction uses.
void bindFields(Instruction &instruction, const Syntax &syntax, const VectorOp &op) {
  if (syntax.isSdwa) {
    bindField(instruction.src[0], syntax, "src0_sel");
    bindField(instruction.src[1], syntax, "src1_sel");
    bindField(instruction.dst, syntax, "dst_sel");
    instruction.dst.signExtend = syntax.text("dst_unused") == "UNUSED_SEXT";
    if (syntax.text("dst_unused") == "UNUSED_PRESERVE")
      instruction.traits |= KeepsDestination;
    return;
  }
  unsigned selected = syntax.list("op_sel"), count = syntax.size() - 1;
  bool upper = selected >> count & 1;
  if (contains(op.name, "_mix")) {
    bindMixedSources(instruction, syntax);
    upper = op.name == "fma_mixhi_f16";
  } else {
    for (unsigned i = 0; i < count; ++i)
      if (selected >> i & 1)
        instruction.src[i] = halfOf(instruction.src[i], true, false);
  }
  if ((op.result == Type::F16 || op.result == Type::B16) &&
      (upper || op.form & VectorOp::KeepsHalf)) {
    instruction.dst = halfOf(instruction.dst, upper, false);
    instruction.traits |= KeepsDestination;
  }
}

unsigned issueCycles(const VectorOp &op, const Chip &chip) {
  if (op.form & VectorOp::Approximate)
    return op.result == Type::F64 ? 32 : chip.generation >= 4 ? 8 : 16;
  return op.form & VectorOp::Slow ? 16 : 4;
}

} // namespace

void bindField(Operand &operand, const Syntax &syntax, std::string_view selector) {
  std::string_view field = syntax.text(selector).value_or("");
  operand.bits = consume(field, "BYTE_") ? 8 : consume(field, "WORD_") ? 16 : 32;
  operand.shift = consumeNumber(field) * operand.bits;
}

bool bindVector(Instruction &instruction, const Syntax &syntax, const Chip &chip) {
  std::string_view spelled = syntax.name.substr(2);
  bool packed = consume(spelled, "pk_");
  std::string name(spelled);
  uint32_t table = spelled.starts_with("cmp") ? takePredicate(name) : syntax.number("bitop3");
  bool reversed = spelled.starts_with("subrev_") || spelled.starts_with("subbrev_");
  if (reversed)
    name.erase(name.find("rev"), 3);
  const VectorOp *op = findOp(name);
  if (op && syntax.has("clamp") && !isFloat(op->result))
    op = findOp(name + " clamp");
  if (!op)
    return false;

  instruction.row = op;
  instruction.unit = Unit::Valu;
  instruction.cycles = issueCycles(*op, chip);
  instruction.traits = Pure | (op->form & VectorOp::Approximate ? Transcendental : 0u);
  instruction.traits |= name == "cndmask_b32" ? Selects : 0u;
  if (isFloat(op->result)) {
    instruction.clamp = syntax.has("clamp");
    instruction.outputScale = float(syntax.number("mul", 1)) / float(syntax.number("div", 1));
  }
  unsigned position = 0;
  if (op->result != Type::Mask)
    instruction.dst = syntax.operand(position++);
  if (op->hasFlag)
    instruction.flagOut = syntax.operand(position++);
  if (spelled.starts_with("cmpx"))
    instruction.implicitWrites[0] = {reg::exec, 2};
  for (unsigned i = 0; i < op->sourceCount; ++i)
    instruction.src[i] = syntax.operand(position + i, op->sources[i]);
  Operand &last = instruction.src[op->form & VectorOp::Dot ? 2 : op->sourceCount - 1];
  if (op->form & VectorOp::Accumulates)
    last = instruction.dst;
  if (op->form & VectorOp::TakesTable)
    last.value = table;
  if (op->form & VectorOp::TakesVcc) {
    last = {{reg::vcc, 2}};
    instruction.traits |= DivideFma;
  }

  instruction.run =
      packed ? Multiversioned<executePacked>::best() : Multiversioned<execute>::best();
  if (packed && name == "mov_b32") {
    instruction.src[secondPass] = halfOf(syntax.operand(2), syntax.list("op_sel") & 2, true);
    instruction.src[0] = halfOf(instruction.src[0], syntax.list("op_sel") & 1, true);
  } else if (packed) {
    bindPackedSources(instruction, syntax, op->sourceCount);
    instruction.traits |= instruction.dst.count == 2 ? PackedF32 : 0u;
    if (instruction.has(PackedF32) && op->sourceCount == 3 && (syntax.list("op_sel") & 3) == 2)
      instruction.traits |= CrossesFactorHalves;
  } else if (op->form & VectorOp::Dot) {
    bindPackedSources(instruction, syntax, 2);
    last.negate = syntax.list("neg_lo") & 4;
  } else {
    bindFields(instruction, syntax, *op);
  }
  if (reversed)
    std::swap(instruction.src[0], instruction.src[1]);
  instruction.immediate[boundControl] = syntax.has("bound_ctrl");
  instruction.immediate[crossingSource] = reversed;
  return !syntax.isDpp || (!packed && !(op->form & VectorOp::Dot) && bindDpp(instruction, syntax));
}

} // namespace rocmlir::sim
