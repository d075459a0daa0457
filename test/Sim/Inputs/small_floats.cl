// One conversion a kernel. clang's builtins, not the test, choose how the selectors are encoded.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef uint uint6 __attribute__((ext_vector_type(6)));
typedef float float32 __attribute__((ext_vector_type(32)));
typedef half half32 __attribute__((ext_vector_type(32)));
typedef __bf16 bfloat2 __attribute__((ext_vector_type(2)));
typedef __bf16 bfloat32 __attribute__((ext_vector_type(32)));

#define CONVERT(name, In, Out, result)                                                             \
  kernel void name(global const In *in, global Out *out, global float *scales) {                   \
    uint item = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();         \
    float scale = scales[item];                                                                    \
    In x = in[item];                                                                               \
    out[item] = result;                                                                            \
  }
#define CVT(name) __builtin_amdgcn_cvt_##name
#define SCALED(name) __builtin_amdgcn_cvt_scalef32_##name
#define BYTES(f, ...) f(__VA_ARGS__, 0), f(__VA_ARGS__, 1), f(__VA_ARGS__, 2), f(__VA_ARGS__, 3)
#define WORDS(f, ...) f(__VA_ARGS__, false), f(__VA_ARGS__, true)
#define AS_BF16(word) __builtin_astype(word, bfloat2)
// Sets MODE.FP16_OVFL, with which conversions clamp finite values.
#define SATURATING(result) (__builtin_amdgcn_s_setreg(1 | 23 << 6, 1), result)
#define PACKED(t) CVT(pk_##t##_f32)(x.z, x.w, CVT(pk_##t##_f32)(x.x, x.y, 0, false), true)

#define PLAIN(t)                                                                                   \
  CONVERT(t##_f32, int, float4, (float4)(BYTES(CVT(f32_##t), x)))                                  \
  CONVERT(t##_f32_pairs, int, float4, (float4)(WORDS(CVT(pk_f32_##t), x)))                         \
  CONVERT(f32_##t, float4, int, PACKED(t))                                                         \
  CONVERT(f32_##t##_saturating, float4, int, SATURATING(PACKED(t)))
PLAIN(fp8)
PLAIN(bf8)

#ifdef __gfx950__
#define BF16(name, ...) __builtin_astype(SCALED(name)(__VA_ARGS__), uint)
#define EIGHT(t)                                                                                   \
  CONVERT(t##_f32_scaled, int, float4, (float4)(BYTES(SCALED(f32_##t), x, scale)))                 \
  CONVERT(t##_f32_pairs_scaled, int, float4, (float4)(WORDS(SCALED(pk_f32_##t), x, scale)))        \
  CONVERT(t##_f16_scaled, int, half4, (half4)(WORDS(SCALED(pk_f16_##t), x, scale)))                \
  CONVERT(t##_bf16_scaled, int, uint2, (uint2)(WORDS(BF16, pk_bf16_##t, x, scale)))                \
  CONVERT(t##_f16_singly_scaled, ushort, half2,                                                    \
          SCALED(f16_##t)(SCALED(f16_##t)((half2)0, x, scale, 0, false), x, scale, 1, true))       \
  CONVERT(f32_##t##_scaled, float4, short2,                                                        \
          SCALED(pk_##t##_f32)(SCALED(pk_##t##_f32)((short2)0, x.x, x.y, scale, false), x.z, x.w, scale, true)) \
  CONVERT(f16_##t##_scaled, half4, short2,                                                         \
          SCALED(pk_##t##_f16)(SCALED(pk_##t##_f16)((short2)0, x.lo, scale, false), x.hi, scale, true)) \
  CONVERT(bf16_##t##_scaled, uint2, short2,                                                        \
          SCALED(pk_##t##_bf16)(SCALED(pk_##t##_bf16)((short2)0, AS_BF16(x.x), scale, false), AS_BF16(x.y), scale, true))
EIGHT(fp8)
EIGHT(bf8)

#define PAIR(old, xy, byte) SCALED(pk_fp4_f32)(old, xy.x, xy.y, scale, byte)
#define HALVES(old, xy, byte) SCALED(pk_fp4_f16)(old, xy, scale, byte)
#define FOUR(f) f(f(f(f(0, x.s01, 0), x.s23, 1), x.s45, 2), x.s67, 3)
#define BRAINS(old, word, byte) SCALED(pk_fp4_bf16)(old, AS_BF16(word), scale, byte)
CONVERT(fp4_f32_scaled, uint, float8, (float8)(BYTES(SCALED(pk_f32_fp4), x, scale)))
CONVERT(fp4_f16_scaled, uint, half8, (half8)(BYTES(SCALED(pk_f16_fp4), x, scale)))
CONVERT(fp4_bf16_scaled, uint, uint4, (uint4)(BYTES(BF16, pk_bf16_fp4, x, scale)))
CONVERT(f32_fp4_scaled, float8, uint, FOUR(PAIR))
CONVERT(f16_fp4_scaled, half8, uint, FOUR(HALVES))
CONVERT(bf16_fp4_scaled, uint4, uint, BRAINS(BRAINS(BRAINS(BRAINS(0, x.x, 0), x.y, 1), x.z, 2), x.w, 3))

#define SIX(t)                                                                                     \
  CONVERT(t##_f32_scaled, uint6, float32, SCALED(pk32_f32_##t)(x, scale))                          \
  CONVERT(t##_f16_scaled, uint6, half32, SCALED(pk32_f16_##t)(x, scale))                           \
  CONVERT(t##_bf16_scaled, uint6, bfloat32, SCALED(pk32_bf16_##t)(x, scale))                       \
  CONVERT(f32_##t##_scaled, float32, uint6, SCALED(2xpk16_##t##_f32)(x.even, x.odd, scale))        \
  CONVERT(f16_##t##_scaled, half32, uint6, SCALED(pk32_##t##_f16)(x, scale))                       \
  CONVERT(bf16_##t##_scaled, bfloat32, uint6, SCALED(pk32_##t##_bf16)(x, scale))
SIX(fp6)
SIX(bf6)
#endif
