// The integer and bit operations of the vector ALU. "name clamp" is the saturating form.

#include "VectorOp.h"

#include <algorithm>

namespace rocmlir::sim {
namespace {

using U16 = uint16_t;
using I16 = int16_t;
using U32 = uint32_t;
using I32 = int32_t;
using U64 = uint64_t;
using I64 = int64_t;
using enum VectorOp::Form;

U64 u24(U32 value) { return value & 0xffffff; }
I64 i24(U32 value) { return signExtend(value, 24); }
Flagged<U32> carried(U64 sum) { return {U32(sum), bool(sum >> 32)}; }
U32 leadingZeros(U32 value) { return value ? std::countl_zero(value) : -1; }

ROCMLIR_INLINE U32 permuteBytes(U32 high, U32 low, U32 selectors) {
  U32 result = 0;
#pragma unroll
  for (unsigned shift = 0; shift < 32; shift += 8) {
    U32 selector = selectors >> shift & 255;
    U32 byte = (selector & 4 ? high : low) >> (selector & 3) * 8;
    U32 sign = -((selector & 2 ? high : low) >> (selector & 1 ? 31 : 15) & 1);
    byte = selector < 8 ? byte : selector < 12 ? sign : selector == 12 ? 0 : 255;
    result |= (byte & 255) << shift;
  }
  return result;
}

ROCMLIR_INLINE U32 truthTable(U32 a, U32 b, U32 c, U32 table) {
  U32 result = 0;
#pragma unroll
  for (unsigned row = 0; row < 8; ++row)
    result |= -(table >> row & 1) & (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

template <unsigned Bits, bool Signed>
I64 dot(U32 a, U32 b) {
  auto field = [](U32 value) -> I64 {
    return Signed ? I64(signExtend(value, Bits)) : I64(value & lowBits(Bits));
  };
  I64 sum = 0;
  for (unsigned shift = 0; shift < 32; shift += Bits)
    sum += field(a >> shift) * field(b >> shift);
  return sum;
}

template <unsigned Bits>
U32 absoluteDifferences(U32 a, U32 b) {
  U32 sum = 0;
  for (unsigned shift = 0; shift < 32; shift += Bits)
    sum += std::abs(I64(a >> shift & lowBits(Bits)) - I64(b >> shift & lowBits(Bits)));
  return sum;
}

template <typename T>
void addOrdering(std::vector<VectorOp> &ops, std::array<std::string_view, 6> names) {
  ops.insert(
      ops.end(),
      {op(names[0], [](T a, T b) { return a < b ? a : b; }),
       op(names[1], [](T a, T b) { return a > b ? a : b; }),
       op(
           names[2], [](T a, T b, T c) -> T { return std::min(std::min(a, b), c); }, KeepsHalf),
       op(
           names[3], [](T a, T b, T c) -> T { return std::max(std::max(a, b), c); }, KeepsHalf),
       op(
           names[4],
           [](T a, T b, T c) -> T { return std::max(std::min(a, b), std::min(std::max(a, b), c)); },
           KeepsHalf),
       compareOp<T>(names[5])});
}

std::vector<VectorOp> makeOps() {
  auto copy = [](U32 a) { return a; };
  auto mad16 = [](U16 a, U16 b, U16 c) { return U16(U32(a) * b + c); };
  auto add16 = [](U16 a, U16 b) { return U16(a + b); };
  auto sub16 = [](U16 a, U16 b) { return U16(a - b); };
  auto add32 = [](U32 a, U32 b) { return a + b; };
  auto sub32 = [](U32 a, U32 b) { return a - b; };
  auto dot2 = [](U32 a, U32 b, U32 c) { return U32(dot<16, true>(a, b) + c); };
  auto dot4 = [](U32 a, U32 b, U32 c) { return U32(dot<8, true>(a, b) + c); };
  auto dot8 = [](U32 a, U32 b, U32 c) { return U32(dot<4, true>(a, b) + c); };
  // clang-format off
  std::vector<VectorOp> ops = {
    op("mov_b32", copy),
    op("accvgpr_read_b32", copy),
    op("accvgpr_write_b32", copy),
    op("accvgpr_mov_b32", copy),
    op("mov_b64", [](U64 a) { return a; }),
    op("cndmask_b32", [](U32 a, U32 b, bool c) { return c ? b : a; }),

    op("not_b32", [](U32 a) { return ~a; }),
    op("and_b32", [](U32 a, U32 b) { return a & b; }),
    op("or_b32", [](U32 a, U32 b) { return a | b; }),
    op("xor_b32", [](U32 a, U32 b) { return a ^ b; }),
    op("xnor_b32", [](U32 a, U32 b) { return ~(a ^ b); }),
    op("or3_b32", [](U32 a, U32 b, U32 c) { return a | b | c; }),
    op("and_or_b32", [](U32 a, U32 b, U32 c) { return (a & b) | c; }),
    op("bfi_b32", [](U32 a, U32 b, U32 c) { return (a & b) | (~a & c); }),
    op("bitop3_b32", [](U32 a, U32 b, U32 c, U32 t) { return truthTable(a, b, c, t); }, TakesTable),
    op("bitop3_b16", [](U16 a, U16 b, U16 c, U32 t) { return U16(truthTable(a, b, c, t)); },
       TakesTable | KeepsHalf),
    op("perm_b32", [](U32 a, U32 b, U32 c) { return permuteBytes(a, b, c); }),
    op("bfrev_b32", [](U32 a) { return reverseBits(a); }),
    op("ffbh_u32", [](U32 a) { return leadingZeros(a); }),
    op("ffbh_i32", [](I32 a) { return leadingZeros(a < 0 ? ~a : a); }),
    op("ffbl_b32", [](U32 a) { return a ? std::countr_zero(a) : -1; }),
    op("bcnt_u32_b32", [](U32 a, U32 b) { return std::popcount(a) + b; }),
    op("mbcnt_lo_u32_b32", [](U32 a, U32 b, U32 lane) {
      return std::popcount(a & lowBits(std::min(lane, 32u))) + b; }, TakesLane),
    op("mbcnt_hi_u32_b32", [](U32 a, U32 b, U32 lane) {
      return std::popcount(a & lowBits(std::max(lane, 32u) - 32)) + b; }, TakesLane),

    op("lshlrev_b16", [](U16 a, U16 b) { return U16(b << (a & 15)); }),
    op("lshrrev_b16", [](U16 a, U16 b) { return U16(b >> (a & 15)); }),
    op("ashrrev_i16", [](U16 a, I16 b) { return I16(b >> (a & 15)); }),
    op("lshlrev_b32", [](U32 a, U32 b) { return b << (a & 31); }),
    op("lshrrev_b32", [](U32 a, U32 b) { return b >> (a & 31); }),
    op("ashrrev_i32", [](U32 a, I32 b) { return b >> (a & 31); }),
    op("lshlrev_b64", [](U32 a, U64 b) { return b << (a & 63); }),
    op("lshrrev_b64", [](U32 a, U64 b) { return b >> (a & 63); }),
    op("ashrrev_i64", [](U32 a, I64 b) { return b >> (a & 63); }),
    op("lshl_or_b32", [](U32 a, U32 b, U32 c) { return a << (b & 31) | c; }),
    op("lshl_add_u32", [](U32 a, U32 b, U32 c) { return (a << (b & 31)) + c; }),
    op("lshl_add_u64", [](U64 a, U32 b, U64 c) { return (a << (b & 7)) + c; }),
    op("add_lshl_u32", [](U32 a, U32 b, U32 c) { return (a + b) << (c & 31); }),
    op("alignbit_b32", [](U32 a, U32 b, U32 c) { return U32((U64(a) << 32 | b) >> (c & 31)); }),
    op("alignbyte_b32", [](U32 a, U32 b, U32 c) { return U32((U64(a) << 32 | b) >> c % 4 * 8); }),
    op("bfm_b32", [](U32 a, U32 b) { return ((1u << (a & 31)) - 1) << (b & 31); }),
    op("bfe_u32", [](U32 a, U32 b, U32 c) { return a >> (b & 31) & ((1u << (c & 31)) - 1); }),
    op("bfe_i32", [](I32 a, U32 b, U32 c) {
      return c & 31 ? signExtend(a >> (b & 31), c & 31) : 0; }),

    op("add_u16", add16),
    op("sub_u16", sub16),
    op("add_i16", add16, KeepsHalf),
    op("sub_i16", sub16, KeepsHalf),
    op("add_u32", add32),
    op("sub_u32", sub32),
    op("add_i32", add32),
    op("sub_i32", sub32),
    op("add_u16 clamp", [](U16 a, U16 b) { return saturated<U16>(a + b); }),
    op("sub_u16 clamp", [](U16 a, U16 b) { return saturated<U16>(a - b); }),
    op("add_i16 clamp", [](I16 a, I16 b) { return saturated<I16>(a + b); }, KeepsHalf),
    op("sub_i16 clamp", [](I16 a, I16 b) { return saturated<I16>(a - b); }, KeepsHalf),
    op("add_u32 clamp", [](U32 a, U32 b) { return saturated<U32>(I64(a) + b); }),
    op("sub_u32 clamp", [](U32 a, U32 b) { return saturated<U32>(I64(a) - b); }),
    op("add_i32 clamp", [](I32 a, I32 b) { return saturated<I32>(I64(a) + b); }),
    op("sub_i32 clamp", [](I32 a, I32 b) { return saturated<I32>(I64(a) - b); }),
    op("add3_u32", [](U32 a, U32 b, U32 c) { return a + b + c; }),
    op("xad_u32", [](U32 a, U32 b, U32 c) { return (a ^ b) + c; }),
    op("add_co_u32", [](U32 a, U32 b) { return carried(U64(a) + b); }),
    op("sub_co_u32", [](U32 a, U32 b) { return carried(U64(a) - b); }),
    op("addc_co_u32", [](U32 a, U32 b, bool c) { return carried(U64(a) + b + c); }),
    op("subb_co_u32", [](U32 a, U32 b, bool c) { return carried(U64(a) - b - c); }),

    op("mul_lo_u16", [](U16 a, U16 b) { return U16(U32(a) * b); }),
    op("mul_lo_u32", [](U32 a, U32 b) { return a * b; }, Slow),
    op("mul_hi_u32", [](U32 a, U32 b) { return U32(U64(a) * b >> 32); }, Slow),
    op("mul_hi_i32", [](I32 a, I32 b) { return I32(I64(a) * b >> 32); }, Slow),
    op("mul_u32_u24", [](U32 a, U32 b) { return U32(u24(a) * u24(b)); }),
    op("mul_i32_i24", [](U32 a, U32 b) { return U32(i24(a) * i24(b)); }),
    op("mul_hi_u32_u24", [](U32 a, U32 b) { return U32(u24(a) * u24(b) >> 32); }),
    op("mul_hi_i32_i24", [](U32 a, U32 b) { return U32(i24(a) * i24(b) >> 32); }),
    op("mad_u32_u24", [](U32 a, U32 b, U32 c) { return U32(u24(a) * u24(b) + c); }),
    op("mad_i32_i24", [](U32 a, U32 b, U32 c) { return U32(i24(a) * i24(b) + c); }),
    op("mad_u32_u16", [](U16 a, U16 b, U32 c) { return U32(a) * b + c; }),
    op("mad_i32_i16", [](I16 a, I16 b, U32 c) { return a * b + c; }),
    op("mad_u16", mad16, KeepsHalf),
    op("mad_i16", mad16, KeepsHalf),
    op("mad_legacy_u16", mad16),
    op("mad_legacy_i16", mad16),
    op("mad_u64_u32", [](U32 a, U32 b, U64 c) {
      U64 sum = U64(a) * b + c;
      return Flagged<U64>{sum, sum < c}; }, Slow),
    op("mad_i64_i32", [](I32 a, I32 b, I64 c) {
      __int128 sum = __int128(I64(a) * b) + c;
      return Flagged<U64>{U64(sum), sum < 0}; }, Slow),

    op("dot2_i32_i16", dot2),
    op("dot4_i32_i8", dot4),
    op("dot8_i32_i4", dot8),
    op("dot2c_i32_i16", dot2, Accumulates),
    op("dot4c_i32_i8", dot4, Accumulates),
    op("dot8c_i32_i4", dot8, Accumulates),
    op("dot2_u32_u16", [](U32 a, U32 b, U32 c) { return U32(dot<16, false>(a, b) + c); }),
    op("dot4_u32_u8", [](U32 a, U32 b, U32 c) { return U32(dot<8, false>(a, b) + c); }),
    op("dot8_u32_u4", [](U32 a, U32 b, U32 c) { return U32(dot<4, false>(a, b) + c); }),
    op("dot4_i32_i8 clamp", [](U32 a, U32 b, I32 c) {
      return saturated<I32>(dot<8, true>(a, b) + c); }),
    op("dot4_u32_u8 clamp", [](U32 a, U32 b, U32 c) {
      return saturated<U32>(dot<8, false>(a, b) + c); }),
    op("sad_u8", [](U32 a, U32 b, U32 c) { return absoluteDifferences<8>(a, b) + c; }),
    op("sad_u16", [](U32 a, U32 b, U32 c) { return absoluteDifferences<16>(a, b) + c; }),
    op("sad_u32", [](U32 a, U32 b, U32 c) { return absoluteDifferences<32>(a, b) + c; }),

    op("cvt_pk_u16_u32", [](U32 a, U32 b) {
      return packHalves(saturated<U16>(a), saturated<U16>(b)); }),
    op("cvt_pk_i16_i32", [](I32 a, I32 b) {
      return packHalves(saturated<I16>(a), saturated<I16>(b)); }),
    op("sat_pk_u8_i16", [](I32 a) {
      return U32(saturated<uint8_t>(I16(a)) | saturated<uint8_t>(a >> 16) << 8); }),
    op("ashr_pk_i8_i32", [](I32 a, I32 b, U32 c) {
      return U16(uint8_t(saturated<int8_t>(a >> (c & 31))) |
                 uint8_t(saturated<int8_t>(b >> (c & 31))) << 8); }, KeepsHalf),
    op("ashr_pk_u8_i32", [](I32 a, I32 b, U32 c) {
      return U16(saturated<uint8_t>(a >> (c & 31)) | saturated<uint8_t>(b >> (c & 31)) << 8); },
       KeepsHalf),
    compareOp<U64>("cmp_u64"),
    compareOp<I64>("cmp_i64"),
  };
  // clang-format on
  addOrdering<U16>(ops, {"min_u16", "max_u16", "min3_u16", "max3_u16", "med3_u16", "cmp_u16"});
  addOrdering<I16>(ops, {"min_i16", "max_i16", "min3_i16", "max3_i16", "med3_i16", "cmp_i16"});
  addOrdering<U32>(ops, {"min_u32", "max_u32", "min3_u32", "max3_u32", "med3_u32", "cmp_u32"});
  addOrdering<I32>(ops, {"min_i32", "max_i32", "min3_i32", "max3_i32", "med3_i32", "cmp_i32"});
  return ops;
}

} // namespace

std::span<const VectorOp> integerOps() {
  static const std::vector<VectorOp> ops = makeOps();
  return ops;
}

} // namespace rocmlir::sim
