kernel void saxpy(float a, global const float *x, global float *y) {
  int i = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
  y[i] += a * x[i];
}
