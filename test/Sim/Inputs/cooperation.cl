// Kernels whose lanes, waves and workgroups work together, and calls into the maths library.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define ITEM __builtin_amdgcn_workitem_id_x()
#define GROUP __builtin_amdgcn_workgroup_id_x()

static void synchronize(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// A 16 x 16 block of a 2-D grid goes through LDS.
kernel void transpose(global const half *in, global half *out, int size) {
  local half tile[16][17];
  uint x = ITEM, y = __builtin_amdgcn_workitem_id_y();
  uint left = GROUP * __builtin_amdgcn_workgroup_size_x();
  uint top = __builtin_amdgcn_workgroup_id_y() * __builtin_amdgcn_workgroup_size_y();
  tile[y][x] = in[(top + y) * size + left + x];
  synchronize();
  out[(left + y) * size + top + x] = tile[x][y];
}

kernel void reduce(global const int *in, global int *out) {
  local int sums[256];
  sums[ITEM] = in[GROUP * 256 + ITEM];
  for (uint step = 128; step; step /= 2) {
    synchronize();
    if (ITEM < step)
      sums[ITEM] += sums[ITEM + step];
  }
  if (ITEM == 0)
    out[GROUP] = sums[0];
}

#define ATOMIC(op, at, value)                                                                      \
  __scoped_atomic_fetch_##op(at, value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)

// LLVM turns the atomics on one address into DPP scans, and those on halves into loops.
kernel void atomics(global const int *in, global int *integers, global float *singles,
                    global half *halves, global long *wide) {
  local int bins[8];
  int value = in[GROUP * 128 + ITEM];
  if (ITEM < 8)
    bins[ITEM] = 0;
  synchronize();
  ATOMIC(add, &bins[value & 7], 1);
  synchronize();
  if (ITEM < 8)
    ATOMIC(add, integers + ITEM, bins[ITEM]);
  ATOMIC(add, integers + 8, value);
  ATOMIC(min, integers + 9, value);
  ATOMIC(xor, integers + 10, value);
  ATOMIC(add, singles + (value & 1), (float)value);
  ATOMIC(max, singles + 2, (float)value);
  ATOMIC(add, halves + (uint)value % 3, 1.0h);
  ATOMIC(max, wide, (long)value << 33);
}

kernel void lanes(global int *out) {
  int lane = ITEM, n = 0;
#define EMIT(value) out[n++ * 64 + lane] = value
#define DPP(control, rows, banks, zero) __builtin_amdgcn_update_dpp(-1, lane, control, rows, banks, zero)
  EMIT(DPP(0x1b, 15, 15, 0));
  EMIT(DPP(0x103, 15, 15, 0));
  EMIT(DPP(0x113, 15, 15, 1));
  EMIT(DPP(0x123, 5, 6, 0));
  EMIT(DPP(0x140, 15, 15, 0));
  EMIT(DPP(0x142, 10, 15, 0));
  EMIT(DPP(0x143, 12, 15, 0));
  EMIT(__builtin_amdgcn_ds_swizzle(lane, 0x401f));
  EMIT(__builtin_amdgcn_ds_bpermute(lane * 20, lane));
  EMIT(__builtin_amdgcn_ds_permute(lane * 4 + 8, lane));
  EMIT(__builtin_amdgcn_readlane(lane * 3, 41));
  EMIT(__builtin_popcountl(__builtin_amdgcn_ballot_w64(lane % 3 == 0)));
}

#define FUNCTIONS(F) F(exp) F(log) F(sin) F(cos) F(tan) F(tanh) F(erf) F(atan) F(log1p) F(expm1) F(cbrt)
#define DECLARE(name) float __ocml_##name##_f32(float); double __ocml_##name##_f64(double); 
FUNCTIONS(DECLARE)

kernel void library(global const double *in, global double *out) {
  double x = in[GROUP * 64 + ITEM];
  out += (GROUP * 64 + ITEM) * 22;
#define CALL(name)  *out++ = __ocml_##name##_f32(x), *out++ = __ocml_##name##_f64(x);
  FUNCTIONS(CALL)
}
