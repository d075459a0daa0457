#include "Workers.h"

#include "rocmlir/Support/Files.h"

#include <atomic>
#include <csignal>
#include <cstring>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace rocmlir;

namespace {

constexpr unsigned maxJobs = 256;

/// In memory that all processes share.
struct Board {
  std::atomic<int64_t> next, counts[4];
  struct Worker {
    pid_t process;
    char reproducer[4096];
  } workers[maxJobs];
};

void showProgress(const Board &board, int64_t cases) {
  if (isatty(STDERR_FILENO))
    std::fprintf(stderr, "case %ld of %ld\r", std::min(board.next.load(), cases), cases);
}

} // namespace

void rocmlir::printFailure(const std::string &reproducer, const std::string &reason) {
  (void)writeFile("-", "FAILED: " + reproducer + "\n  " + reason + "\n");
}

Tally rocmlir::runInWorkers(int64_t cases, const WorkerOptions &options,
                            const std::function<Verdict(int64_t, const Announce &)> &runCase) {
  void *memory =
      mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    return {{0, 0, 0, cases}};
  Board &board = *new (memory) Board{};

  auto start = [&](Board::Worker &worker) {
    if (pid_t process = fork()) {
      worker.process = process;
      return;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    Announce announce = [&](const std::string &text) {
      std::snprintf(worker.reproducer, sizeof worker.reproducer, "%s", text.c_str());
    };
    for (int64_t index; (index = board.next++) < cases;) {
      itimerval limit{.it_value = {options.timeoutSeconds, 0}};
      setitimer(ITIMER_PROF, &limit, nullptr);
      showProgress(board, cases);
      ++board.counts[int(runCase(index, announce))];
    }
    _exit(0);
  };
  for (unsigned job = 0; job < std::min(options.jobs, maxJobs); ++job)
    start(board.workers[job]);

  int status = 0;
  for (pid_t process; (process = wait(&status)) > 0;)
    for (Board::Worker &worker : board.workers) {
      if (worker.process != process || status == 0)
        continue;
      int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
      printFailure(worker.reproducer,
                   signal == SIGPROF
                       ? "stopped after " + std::to_string(options.timeoutSeconds) + " s of CPU"
                       : std::string("crashed: ") + (signal ? strsignal(signal) : "fatal error"));
      start(worker);
    }

  // Whatever did not report success has failed, be it by a crash or for want of a process.
  Tally tally{{0, 0, 0, cases}};
  for (Verdict verdict : {Verdict::Passed, Verdict::Unjudged, Verdict::Skipped})
    tally.counts[int(Verdict::Failed)] -= tally.counts[int(verdict)] = board.counts[int(verdict)];
  munmap(memory, sizeof(Board));
  return tally;
}
