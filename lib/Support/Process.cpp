#include "rocmlir/Support/Process.h"

#include <csignal>
#include <cstdio>
#include <new>
#include <unistd.h>

uint64_t rocmlir::getMachineMemoryBytes() {
  return uint64_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

void rocmlir::reportExhaustedResources() {
  std::signal(SIGXFSZ, SIG_IGN);
  std::set_new_handler([] {
    std::fputs("error: out of memory\n", stderr);
    _exit(1);
  });
}
