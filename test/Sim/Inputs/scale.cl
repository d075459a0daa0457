kernel void scale(global float *data, float factor, int count) {
  int item = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
  if (item < count)
    data[item] = (data[item] + item) * factor;
}

kernel void clock(global long *out) { *out = __builtin_amdgcn_s_memtime(); }
