// The scalar ALU. A row is a function of two operands and SCC; their widths follow from its name.

#include "Ops.h"

#include <algorithm>

namespace rocmlir::sim {
namespace {

enum Form : unsigned {
  ReadsScc = 1,
  WritesScc = 2,
  /// SCC says whether the result is not zero.
  TestsResult = 4,
  /// The second operand has 32 bits even if the first has 64.
  Counted = 8,
  /// The destination is also the first operand.
  InPlace = 16,
  Compares = 32,
};

struct ScalarOp {
  std::string_view name;
  uint64_t (*compute)(uint64_t a, uint64_t b, bool &scc);
  unsigned form = 0;
};

int64_t i32(uint64_t value) { return int32_t(value); }
uint64_t withCarry(uint64_t sum, bool &scc) { return scc = sum >> 32, sum; }
uint64_t withOverflow(int64_t sum, bool &scc) { return scc = sum != i32(sum), sum; }
uint64_t mask64(uint64_t count) { return count >= 64 ? ~0ull : (1ull << count) - 1; }
uint64_t leadingZeros(uint64_t value, unsigned bits) {
  return value ? std::countl_zero(value) - (64 - bits) : -1;
}
uint64_t signedField(int64_t value, unsigned offset, unsigned width) {
  unsigned unused = 64 - std::min(width, 64u);
  return width ? int64_t(uint64_t(value >> offset) << unused) >> unused : 0;
}

#define OP(result) [](uint64_t a, uint64_t b, bool &scc) -> uint64_t { return result; }

/// A name with no type stands for both _b32 and _b64.
constexpr ScalarOp table[] = {
    {"mov", OP(a)},
    {"cmov", OP(scc ? b : a), ReadsScc | InPlace},
    {"cselect", OP(scc ? a : b), ReadsScc},
    {"not", OP(~a), TestsResult},
    {"and", OP(a & b), TestsResult},
    {"or", OP(a | b), TestsResult},
    {"xor", OP(a ^ b), TestsResult},
    {"andn1", OP(~a & b), TestsResult},
    {"andn2", OP(a & ~b), TestsResult},
    {"orn1", OP(~a | b), TestsResult},
    {"orn2", OP(a | ~b), TestsResult},
    {"nand", OP(~(a & b)), TestsResult},
    {"nor", OP(~(a | b)), TestsResult},
    {"xnor", OP(~(a ^ b)), TestsResult},
    {"add_u32", OP(withCarry(a + b, scc)), WritesScc},
    {"sub_u32", OP(withCarry(a - b, scc)), WritesScc},
    {"addc_u32", OP(withCarry(a + b + scc, scc)), ReadsScc | WritesScc},
    {"subb_u32", OP(withCarry(a - b - scc, scc)), ReadsScc | WritesScc},
    {"add_i32", OP(withOverflow(i32(a) + i32(b), scc)), WritesScc},
    {"sub_i32", OP(withOverflow(i32(a) - i32(b), scc)), WritesScc},
    {"lshl1_add_u32", OP(withCarry((a << 1) + b, scc)), WritesScc},
    {"lshl2_add_u32", OP(withCarry((a << 2) + b, scc)), WritesScc},
    {"lshl3_add_u32", OP(withCarry((a << 3) + b, scc)), WritesScc},
    {"lshl4_add_u32", OP(withCarry((a << 4) + b, scc)), WritesScc},
    {"min_i32", OP((scc = i32(a) < i32(b)) ? a : b), WritesScc},
    {"max_i32", OP((scc = i32(a) > i32(b)) ? a : b), WritesScc},
    {"min_u32", OP((scc = a < b) ? a : b), WritesScc},
    {"max_u32", OP((scc = a > b) ? a : b), WritesScc},
    {"mul_i32", OP(a * b)},
    {"mul_hi_u32", OP(a * b >> 32)},
    {"mul_hi_i32", OP(i32(a) * i32(b) >> 32)},
    {"abs_i32", OP(std::abs(i32(a))), TestsResult},
    {"absdiff_i32", OP(std::abs(i32(a - b))), TestsResult},
    {"lshl_b32", OP(a << (b & 31)), TestsResult},
    {"lshr_b32", OP(a >> (b & 31)), TestsResult},
    {"ashr_i32", OP(i32(a) >> (b & 31)), TestsResult},
    {"lshl_b64", OP(a << (b & 63)), TestsResult | Counted},
    {"lshr_b64", OP(a >> (b & 63)), TestsResult | Counted},
    {"ashr_i64", OP(int64_t(a) >> (b & 63)), TestsResult | Counted},
    {"bfm_b32", OP(mask64(a & 31) << (b & 31))},
    {"bfm_b64", OP(mask64(a & 63) << (b & 63)), Counted},
    {"bfe_u32", OP(a >> (b & 31) & mask64(b >> 16 & 127)), TestsResult},
    {"bfe_u64", OP(a >> (b & 63) & mask64(b >> 16 & 127)), TestsResult | Counted},
    {"bfe_i32", OP(signedField(i32(a), b & 31, b >> 16 & 127)), TestsResult},
    {"bfe_i64", OP(signedField(a, b & 63, b >> 16 & 127)), TestsResult | Counted},
    {"pack_ll_b32_b16", OP((a & 0xffff) | b << 16)},
    {"pack_lh_b32_b16", OP((a & 0xffff) | (b & 0xffff0000))},
    {"pack_hh_b32_b16", OP(a >> 16 | (b & 0xffff0000))},
    {"brev_b32", OP(reverseBits(a))},
    {"brev_b64", OP(uint64_t(reverseBits(a)) << 32 | reverseBits(a >> 32))},
    {"bcnt1_i32", OP(std::popcount(a)), TestsResult},
    {"bcnt0_i32_b32", OP(32 - std::popcount(a)), TestsResult},
    {"bcnt0_i32_b64", OP(64 - std::popcount(a)), TestsResult},
    {"ff1_i32", OP(a ? std::countr_zero(a) : -1)},
    {"ff0_i32_b32", OP(~i32(a) ? std::countr_one(a) : -1)},
    {"ff0_i32_b64", OP(~a ? std::countr_one(a) : -1)},
    {"flbit_i32_b32", OP(leadingZeros(a, 32))},
    {"flbit_i32_b64", OP(leadingZeros(a, 64))},
    {"flbit_i32", OP(leadingZeros(i32(a) < 0 ? ~i32(a) : a, 32))},
    {"flbit_i32_i64", OP(leadingZeros(int64_t(a) < 0 ? ~a : a, 64))},
    {"sext_i32_i8", OP(int8_t(a))},
    {"sext_i32_i16", OP(int16_t(a))},
    {"bitset0_b32", OP(a & ~(1ull << (b & 31))), InPlace},
    {"bitset1_b32", OP(a | 1ull << (b & 31)), InPlace},
    {"bitset0_b64", OP(a & ~(1ull << (b & 63))), InPlace | Counted},
    {"bitset1_b64", OP(a | 1ull << (b & 63)), InPlace | Counted},
    {"movk_i32", OP(int16_t(a))},
    {"cmovk_i32", OP(scc ? int16_t(b) : a), ReadsScc | InPlace},
    {"addk_i32", OP(withOverflow(i32(a) + int16_t(b), scc)), WritesScc | InPlace},
    {"mulk_i32", OP(a * int16_t(b)), InPlace},
    {"bitcmp0_b32", OP(~a >> (b & 31) & 1), Compares},
    {"bitcmp1_b32", OP(a >> (b & 31) & 1), Compares},
    {"bitcmp0_b64", OP(~a >> (b & 63) & 1), Compares | Counted},
    {"bitcmp1_b64", OP(a >> (b & 63) & 1), Compares | Counted},
    {"cmp_eq_i32", OP(a == b), Compares},
    {"cmp_lg_i32", OP(a != b), Compares},
    {"cmp_gt_i32", OP(i32(a) > i32(b)), Compares},
    {"cmp_ge_i32", OP(i32(a) >= i32(b)), Compares},
    {"cmp_lt_i32", OP(i32(a) < i32(b)), Compares},
    {"cmp_le_i32", OP(i32(a) <= i32(b)), Compares},
    {"cmp_eq_u32", OP(a == b), Compares},
    {"cmp_lg_u32", OP(a != b), Compares},
    {"cmp_gt_u32", OP(a > b), Compares},
    {"cmp_ge_u32", OP(a >= b), Compares},
    {"cmp_lt_u32", OP(a < b), Compares},
    {"cmp_le_u32", OP(a <= b), Compares},
    {"cmp_eq_u64", OP(a == b), Compares},
    {"cmp_lg_u64", OP(a != b), Compares},
};
#undef OP

void execute(Wave &wave, const Instruction &instruction) {
  const auto &op = *static_cast<const ScalarOp *>(instruction.row);
  bool scc = wave.scalars[reg::scc];
  uint64_t result =
      op.compute(wave.scalar(instruction.src[0]), wave.scalar(instruction.src[1]), scc);
  // The saveexec forms.
  wave.setScalar(instruction.flagOut, wave.exec());
  wave.setScalar(instruction.dst, result);
  if (op.form & (TestsResult | Compares))
    scc = instruction.dst.count == 2 ? result != 0 : uint32_t(result) != 0;
  wave.scalars[reg::scc] = scc;
}

} // namespace

bool bindScalar(Instruction &instruction, const Syntax &syntax) {
  std::string_view name = syntax.name.substr(2);
  Type type = name.ends_with("i64") ? Type::I64 : name.ends_with("64") ? Type::B64 : Type::B32;
  bool savesExec = consumeBack(name, "_saveexec_b64");
  std::string spelled(name);
  bool shortConstant = consume(name, "cmpk");
  if (shortConstant)
    spelled.erase(3, 1);
  if (name.starts_with("movrel")) {
    instruction.traits = name.starts_with("movrels") ? RelativeSource : RelativeDestination;
    instruction.implicitReads[1] = {reg::m0, 1};
    spelled = "mov";
  }
  const ScalarOp *op = findRow(table, spelled);
  if (!op && (consumeBack(name, "_b32") || consumeBack(name, "_b64")))
    op = findRow(table, name);
  if (!op)
    return false;

  instruction.run = execute;
  instruction.row = op;
  instruction.traits |= Pure;
  unsigned first = op->form & (Compares | InPlace) ? 0 : 1;
  if (!(op->form & Compares))
    instruction.dst = syntax.operand(0);
  instruction.src[0] = syntax.operand(first, type);
  instruction.src[1] = syntax.operand(first + 1, op->form & Counted ? Type::B32 : type);
  if (shortConstant && name.ends_with("i32"))
    instruction.src[1].value = uint32_t(int16_t(instruction.src[1].value));
  if (savesExec) {
    instruction.flagOut = instruction.dst;
    instruction.dst = instruction.src[1] = {{reg::exec, 2}};
  }
  if (op->form & ReadsScc)
    instruction.implicitReads[0] = {reg::scc, 1};
  if (op->form & (WritesScc | TestsResult | Compares))
    instruction.implicitWrites[0] = {reg::scc, 1};
  return true;
}

} // namespace rocmlir::sim
