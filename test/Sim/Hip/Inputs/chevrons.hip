// A single-source program: clang embeds its kernel, and registers it when the program starts.

#include <hip/hip_runtime_api.h>
#include <stdio.h>

__attribute__((global)) void square(int *values, int offset) {
  int i = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
  values[i] = i * i + offset;
}

int main() {
  int *values = nullptr;
  if (hipMallocManaged(&values, 128 * sizeof(int)))
    return 1;
  square<<<2, 64>>>(values, 7);
  hipError_t launched = hipGetLastError(), finished = hipDeviceSynchronize();
  printf("%s %s %d\n", hipGetErrorName(launched), hipGetErrorName(finished), values[100]);
}
