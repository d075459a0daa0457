// One MFMA a workgroup. clang's builtins, not the test, encode the formats and the scales' bytes.

typedef int int8v __attribute__((ext_vector_type(8)));

#define PRODUCT(name, In, Out, result)                                                             \
  kernel void name(global In *as, global In *bs, global int2 *scales, global Out *out) {           \
    uint item = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();         \
    In a = as[item], b = bs[item];                                                                 \
    int2 scale = scales[item];                                                                     \
    out[item] = result;                                                                            \
  }

#define PLAIN(left, right)                                                                         \
  PRODUCT(plain_16_##left##_##right, long, float4,                                                 \
          __builtin_amdgcn_mfma_f32_16x16x32_##left##_##right(a, b, (float4)0, 0, 0, 0))
PLAIN(fp8, bf8)
PLAIN(bf8, fp8)

#ifdef __gfx950__
enum { fp8, bf8, fp6, bf6, fp4 };
#define SCALED(m, k, Out, left, right, byteA, byteB)                                               \
  PRODUCT(scaled_##m##_##left##_##right##_##byteA##_##byteB, int8v, Out,                           \
          __builtin_amdgcn_mfma_scale_f32_##m##x##m##x##k##_f8f6f4(                                \
              a, b, (Out)0, left, right, byteA, scale.x, byteB, scale.y))
SCALED(16, 128, float4, fp4, fp4, 0, 3)
SCALED(16, 128, float4, fp8, fp4, 1, 2)
SCALED(16, 128, float4, fp8, fp8, 2, 1)
SCALED(16, 128, float4, bf8, fp6, 3, 0)
SCALED(32, 64, float16, fp4, bf8, 2, 3)
SCALED(32, 64, float16, bf6, fp8, 3, 1)
#endif
