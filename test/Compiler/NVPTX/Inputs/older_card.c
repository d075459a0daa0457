// As much of a CUDA driver as it takes to report one card of compute capability 8.0.

#include <stddef.h>
#include <string.h>

int cuInit(unsigned flags) { return 0; }

int cuDeviceGetCount(int *count) {
  *count = 1;
  return 0;
}

int cuDeviceGetName(char *name, int size, int device) {
  strncpy(name, "Older card", size);
  return 0;
}

int cuDeviceTotalMem_v2(size_t *bytes, int device) {
  *bytes = 1 << 30;
  return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  enum { MajorVersion = 75 };
  *value = attribute == MajorVersion ? 8 : 0;
  return 0;
}

// The test makes every other call an alias of this.
int unsupported(void) { return 801; }
