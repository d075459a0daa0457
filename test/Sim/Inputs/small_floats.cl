// One conversion a kernel. clang's builtins, not the test, choose how the selectors are encoded.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef uint uint6 __attribute__((ext_vector_type(6)));
typedef float float32 __attribute__((ext_vector_type(32)));
typedef half half32 __attribute__((ext_vector_type(32)));
typedef __bf16 bfloat2 __attribute__((ext_vector_type(2)));

#define CONVERT(name, In, Out, result)                                                             \
  kernel void name(global const In *in, global Out *out, float scale) {                            \
    uint item = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();         \
    In x = in[item];                                                                               \
    out[item] = result;                                                                            \
  }
#define CVT(name) __builtin_amdgcn_cvt_##name
#define SCALED(name) __builtin_amdgcn_cvt_scalef32_##name
#define BYTES(f, ...) f(__VA_ARGS__, 0), f(__VA_ARGS__, 1), f(__VA_ARGS__, 2), f(__VA_ARGS__, 3)
#define WORDS(f, ...) f(__VA_ARGS__, false), f(__VA_ARGS__, true)

#define PLAIN(t)                                                                                   \
  CONVERT(t##_f32, int, float4, (float4)(BYTES(CVT(f32_##t), x)))                                  \
  CONVERT(t##_f32_pairs, int, float4, (float4)(WORDS(CVT(pk_f32_##t), x)))                         \
  CONVERT(f32_##t, float4, int, CVT(pk_##t##_f32)(x.z, x.w, CVT(pk_##t##_f32)(x.x, x.y, 0, false), true))
PLAIN(fp8)
PLAIN(bf8)

#ifdef __gfx950__
#define EIGHT(t)                                                                                   \
  CONVERT(t##_f32_scaled, int, float4, (float4)(BYTES(SCALED(f32_##t), x, scale)))                 \
  CONVERT(t##_f32_pairs_scaled, int, float4, (float4)(WORDS(SCALED(pk_f32_##t), x, scale)))        \
  CONVERT(t##_f16_scaled, int, half4, (half4)(WORDS(SCALED(pk_f16_##t), x, scale)))                \
  CONVERT(t##_f16_singly_scaled, ushort, half2,                                                    \
          SCALED(f16_##t)(SCALED(f16_##t)((half2)0, x, scale, 0, false), x, scale, 1, true))       \
  CONVERT(f32_##t##_scaled, float4, short2,                                                        \
          SCALED(pk_##t##_f32)(SCALED(pk_##t##_f32)((short2)0, x.x, x.y, scale, false), x.z, x.w, scale, true)) \
  CONVERT(f16_##t##_scaled, half4, short2,                                                         \
          SCALED(pk_##t##_f16)(SCALED(pk_##t##_f16)((short2)0, x.lo, scale, false), x.hi, scale, true))
EIGHT(fp8)
EIGHT(bf8)

#define PAIR(old, xy, byte) SCALED(pk_fp4_f32)(old, xy.x, xy.y, scale, byte)
#define HALVES(old, xy, byte) SCALED(pk_fp4_f16)(old, xy, scale, byte)
#define FOUR(f) f(f(f(f(0, x.s01, 0), x.s23, 1), x.s45, 2), x.s67, 3)
#define BF16(...) __builtin_astype(SCALED(pk_bf16_fp4)(__VA_ARGS__), uint)
CONVERT(fp4_f32_scaled, uint, float8, (float8)(BYTES(SCALED(pk_f32_fp4), x, scale)))
CONVERT(fp4_f16_scaled, uint, half8, (half8)(BYTES(SCALED(pk_f16_fp4), x, scale)))
CONVERT(fp4_bf16_scaled, uint, uint4, (uint4)(BYTES(BF16, x, scale)))
CONVERT(f32_fp4_scaled, float8, uint, FOUR(PAIR))
CONVERT(f16_fp4_scaled, half8, uint, FOUR(HALVES))
CONVERT(fp6_f32_scaled, uint6, float32, SCALED(pk32_f32_fp6)(x, scale))
CONVERT(bf6_f16_scaled, uint6, half32, SCALED(pk32_f16_bf6)(x, scale))
CONVERT(f16_fp6_scaled, half32, uint6, SCALED(pk32_fp6_f16)(x, scale))
CONVERT(f16_bf6_scaled, half32, uint6, SCALED(pk32_bf6_f16)(x, scale))
#endif
