// Makes a process see the device file of AMD's driver, which it may not open.

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int access(const char *path, int mode) {
  if (strcmp(path, "/dev/kfd") == 0)
    return mode == F_OK ? 0 : -1;
  return faccessat(AT_FDCWD, path, mode, 0);
}
