// Compiled for a GPU and for the host, which must agree bit for bit. Each work-item puts every
// result through EMIT. With UNIFORM, a whole wave works on one item, so the scalar ALU does it.

#include <stdint.h>

typedef _Float16 f16;
typedef f16 f16x2 __attribute__((ext_vector_type(2)));
typedef float f32x2 __attribute__((ext_vector_type(2)));
typedef int16_t i16x2 __attribute__((ext_vector_type(2)));
typedef uint16_t u16x2 __attribute__((ext_vector_type(2)));
typedef int8_t i8x4 __attribute__((ext_vector_type(4)));

#define EACH(name) __builtin_elementwise_##name
#define LOAD(T, i)                                                                                 \
  ({                                                                                               \
    T loaded;                                                                                      \
    __builtin_memcpy(&loaded, in + (i), sizeof loaded);                                            \
    loaded;                                                                                        \
  })
#define EMIT(T, value)                                                                             \
  {                                                                                                \
    T result = (value);                                                                            \
    __builtin_memcpy(out + 1, &result, sizeof result);                                             \
    *out = __LINE__ * 256 + sizeof result;                                                         \
    out += 2;                                                                                      \
  }
// NaNs differ in their bits, and min and max may take either zero.
#define REAL(T, value)                                                                             \
  EMIT(T, ({                                                                                       \
         T real = (value);                                                                         \
         real != real ? (T)12345 : real;                                                           \
       }))
#define ORDERED(T, value) REAL(T, (T)(value) + (T)0)

#define INTEGERS(name, T, U)                                                                       \
  static uint64_t *name(const uint64_t *in, uint64_t *out) {                                       \
    T a = LOAD(T, 0), b = LOAD(T, 1), c = LOAD(T, 2);                                              \
    U bits = 8 * sizeof(T), shift = (U)b % bits;                                                   \
    T divisor = b == 0 || b == (T) - 1 ? 7 : b;                                                    \
    EMIT(T, a + b);                                                                                \
    EMIT(T, a - b);                                                                                \
    EMIT(T, 5 - a);                                                                                \
    EMIT(T, a * b);                                                                                \
    EMIT(T, a * b + c);                                                                            \
    EMIT(T, a / divisor);                                                                          \
    EMIT(T, a % divisor);                                                                          \
    EMIT(T, a / 7);                                                                                \
    EMIT(T, a % 100);                                                                              \
    EMIT(T, a * 1234);                                                                             \
    EMIT(T, (U)a << shift);                                                                        \
    EMIT(T, a >> shift);                                                                           \
    EMIT(T, ((U)a << 3) + b);                                                                      \
    EMIT(T, a >> 3 & 15);                                                                          \
    EMIT(T, a & ~b);                                                                               \
    EMIT(T, (a ^ b) + c);                                                                          \
    EMIT(T, (a & b) | (~a & c));                                                                   \
    EMIT(T, (a | b) ^ ~c);                                                                         \
    EMIT(T, a < b ? a : b);                                                                        \
    EMIT(T, EACH(max)(EACH(max)(a, b), c));                                                        \
    EMIT(T, a < 0 ? -a : a);                                                                       \
    EMIT(T, a < 3 ? 3 : a > 90 ? 90 : a);                                                          \
    EMIT(T, a >= b ? c : 9);                                                                       \
    EMIT(T, a + (b > c));                                                                          \
    EMIT(T, (a == b) + 2 * (a <= c) + 4 * (a != 3) + 8 * (a > 1000 || b < c));                     \
    EMIT(T, EACH(add_sat)(a, b));                                                                  \
    EMIT(T, EACH(sub_sat)(a, b));                                                                  \
    EMIT(U, EACH(bitreverse)((U)a));                                                               \
    EMIT(U, EACH(fshl)((U)a, (U)c, shift));                                                        \
    EMIT(int, __builtin_popcountg((U)a));                                                          \
    EMIT(int, __builtin_clzg((U)a, 99));                                                           \
    EMIT(int, __builtin_ctzg((U)a, 99));                                                           \
    EMIT(uint64_t, __builtin_bswap64(a));                                                          \
    EMIT(int64_t, (int64_t)a *b + c);                                                              \
    EMIT(int, __builtin_add_overflow(a, b, &c));                                                   \
    EMIT(int, __builtin_mul_overflow(a, b, &c));                                                   \
    EMIT(float, a);                                                                                \
    EMIT(double, a);                                                                               \
    EMIT(f16, (float)a);                                                                           \
    return out;                                                                                    \
  }
INTEGERS(i8, int8_t, uint8_t)
INTEGERS(u8, uint8_t, uint8_t)
INTEGERS(i16, int16_t, uint16_t)
INTEGERS(u16, uint16_t, uint16_t)
INTEGERS(i32, int32_t, uint32_t)
INTEGERS(u32, uint32_t, uint32_t)
INTEGERS(i64, int64_t, uint64_t)
INTEGERS(u64, uint64_t, uint64_t)

// The host computes on `Wide`, which holds every T.
#define FLOATS(name, T, Wide)                                                                      \
  static uint64_t *name(const uint64_t *in, uint64_t *out) {                                       \
    T a = LOAD(T, 0), b = LOAD(T, 1), c = LOAD(T, 2);                                              \
    Wide x = a, y = b, z = c, small = EACH(abs)(x) < 30000 ? x : 1;                                \
    REAL(T, a + b);                                                                                \
    REAL(T, a - b);                                                                                \
    REAL(T, a * b);                                                                                \
    REAL(T, a / b);                                                                                \
    REAL(T, 1 / a);                                                                                \
    REAL(T, 2 - a);                                                                                \
    REAL(T, -EACH(abs)(a) * b);                                                                    \
    REAL(T, a * (T)0.3);                                                                           \
    REAL(Wide, EACH(fma)(x, y, z));                                                                \
    REAL(Wide, EACH(fma)(x, (Wide)1.7, z));                                                        \
    REAL(Wide, EACH(fma)(-x, y, (Wide)0.1));                                                       \
    REAL(T, EACH(sqrt)(x));                                                                        \
    REAL(T, EACH(floor)(x));                                                                       \
    REAL(T, EACH(ceil)(x));                                                                        \
    REAL(T, EACH(trunc)(x));                                                                       \
    REAL(T, EACH(rint)(x));                                                                        \
    REAL(T, EACH(round)(x));                                                                       \
    REAL(T, EACH(copysign)(x, y == y ? y : 1));                                                    \
    ORDERED(T, EACH(minimumnum)(x, y));                                                            \
    ORDERED(T, EACH(maximumnum)(EACH(maximumnum)(x, y), z));                                       \
    REAL(T, EACH(maximum)(x, y));                                                                  \
    REAL(T, EACH(minimum)(EACH(minimum)(x, y), z));                                                \
    ORDERED(T, EACH(minimumnum)(EACH(maximumnum)(x + y, (Wide)0), (Wide)1));                       \
    REAL(T, a > b ? -a : c);                                                                       \
    REAL(float, a);                                                                                \
    REAL(double, a);                                                                               \
    REAL(f16, (float)a);                                                                           \
    REAL(__bf16, EACH(abs)(x) < 1e-37f ? 0 : (float)a);                                            \
    EMIT(int, (a < b) + 2 * (a == c) + 4 * !(a >= b) + 8 * (a != b) + 16 * (a < b || a > b));      \
    EMIT(int, __builtin_isfpclass(a, 0x093) + 2 * __builtin_isfpclass(a, 0x264));                  \
    EMIT(int16_t, small);                                                                          \
    EMIT(int32_t, small * 999);                                                                    \
    EMIT(uint32_t, EACH(abs)(small) * 99999);                                                      \
    EMIT(int64_t, small * 1e12f);                                                                  \
    REAL(float, __builtin_ldexpf(a, LOAD(int8_t, 1)));                                             \
    return out;                                                                                    \
  }
FLOATS(halves, f16, float)
FLOATS(singles, float, float)
FLOATS(doubles, double, double)

#define PACKED_INTEGERS(name, T)                                                                   \
  static uint64_t *name(const uint64_t *in, uint64_t *out) {                                       \
    T a = LOAD(T, 0), b = LOAD(T, 1), c = LOAD(T, 2);                                              \
    EMIT(T, a + b);                                                                                \
    EMIT(T, a - 3);                                                                                \
    EMIT(T, a * b + c);                                                                            \
    EMIT(T, a >> (b & 7));                                                                         \
    EMIT(T, a << 2);                                                                               \
    EMIT(T, EACH(min)(a, b));                                                                      \
    EMIT(T, EACH(add_sat)(a, c));                                                                  \
    EMIT(T, (T)(a < b));                                                                           \
    EMIT(T, a * b.x);                                                                              \
    a.xy = b.yx;                                                                                   \
    EMIT(T, a - c);                                                                                \
    return out;                                                                                    \
  }
PACKED_INTEGERS(shortPairs, i16x2)
PACKED_INTEGERS(unsignedPairs, u16x2)
PACKED_INTEGERS(byteQuads, i8x4)

#define PAIR(T, ...)                                                                               \
  EMIT(T, ({                                                                                       \
         T pair = (__VA_ARGS__);                                                                   \
         pair != pair ? (T)123 : pair;                                                             \
       }))
#define PACKED_FLOATS(name, T)                                                                     \
  static uint64_t *name(const uint64_t *in, uint64_t *out) {                                       \
    T a = LOAD(T, 0), b = LOAD(T, 1);                                                              \
    PAIR(T, a + b);                                                                                \
    PAIR(T, a - b.yx);                                                                             \
    PAIR(T, a * b.xx);                                                                             \
    PAIR(T, a * 2);                                                                                \
    PAIR(T, a + (T){1, 0});                                                                        \
    PAIR(T, -a * (T){0.25, 3});                                                                    \
    PAIR(T, EACH(maximum)(a, b));                                                                  \
    PAIR(T, (T){a.y, b.x});                                                                        \
    PAIR(f16x2, __builtin_convertvector(a, f16x2));                                                \
    return out;                                                                                    \
  }
PACKED_FLOATS(halfPairs, f16x2)
PACKED_FLOATS(singlePairs, f32x2)

static const uint16_t table[37] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59};

__attribute__((noinline)) static uint32_t collatz(uint32_t n, uint32_t *longest) {
  uint32_t steps = 0;
  for (; n > 1 && steps < 40; ++steps) {
    n = n % 2 ? 3 * n + 1 : n / 2;
    *longest = n > *longest ? n : *longest;
  }
  return steps;
}

// Constant data, a call, a private array, a register vector with a variable index, a switch.
static uint64_t *structure(const uint64_t *in, uint64_t *out) {
  uint32_t a = LOAD(uint32_t, 0), b = LOAD(uint32_t, 1), longest = 0;
  uint8_t array[100];
  for (unsigned i = 0; i < 100; ++i)
    array[i] = a * i;
  array[b % 100] += 9;
  uint32_t __attribute__((ext_vector_type(32))) vector;
  for (unsigned i = 0; i < 32; ++i)
    vector[i] = a * i + b;
  vector[a % 32] = 5;
  EMIT(uint32_t, table[a % 37] + array[a % 100] + vector[b % 32]);
  EMIT(uint32_t, collatz(a % 1000, &longest));
  switch (b % 5) {
  case 0:
    longest /= a | 1;
    break;
  case 3:
    longest += table[longest % 37];
    break;
  }
  EMIT(uint32_t, longest);
  return out;
}

static void everything(const uint64_t *in, uint64_t *out) {
#ifndef SHORT
  out = u64(in, i16(in, u32(in, u16(in, u8(in, i8(in, out))))));
  out = doubles(in, halves(in, byteQuads(in, unsignedPairs(in, shortPairs(in, i64(in, out))))));
#endif
  structure(in, singlePairs(in, halfPairs(in, singles(in, i32(in, out)))));
}

#ifdef __AMDGCN__
__attribute__((amdgpu_kernel)) void run(const uint64_t *restrict in, uint64_t *restrict out) {
  unsigned item = __builtin_amdgcn_workgroup_id_x();
#ifndef UNIFORM
  item = item * 64 + __builtin_amdgcn_workitem_id_x();
#endif
  everything(in + 3 * item, out + 1024 * item);
}
#else
void run(const uint64_t *in, uint64_t *out, unsigned items) {
  for (unsigned item = 0; item < items; ++item)
    everything(in + 3 * item, out + 1024 * item);
}
#endif
