// Preloaded, it lets a program write half of any long block into the folder $FAULTY_FOLDER. Then
// the disk is full, or with FAULT=kill the process is killed.

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t write(int file, const void *bytes, size_t count) {
  char link[32], path[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  const char *folder = getenv("FAULTY_FOLDER");
  if (count < 100 || readlink(link, path, sizeof path - 1) < 0 ||
      strncmp(path, folder, strlen(folder)) != 0)
    return syscall(SYS_write, file, bytes, count);
  syscall(SYS_write, file, bytes, count / 2);
  if (strcmp(getenv("FAULT"), "kill") == 0)
    raise(SIGKILL);
  errno = ENOSPC;
  return -1;
}
