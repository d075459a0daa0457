// Runs numbered cases in worker processes, so that a crash or a hang costs one case and is reported
// with that case's reproducer.

#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace rocmlir {

enum class Verdict {
  Passed,
  /// Nothing was wrong, but the reference's bounds were too wide to show that it is right.
  Unjudged,
  Skipped,
  Failed
};

struct Tally {
  int64_t counts[4] = {};
  int64_t operator[](Verdict verdict) const { return counts[int(verdict)]; }
};

struct WorkerOptions {
  unsigned jobs = 1;
  /// Of CPU time, for one case.
  unsigned timeoutSeconds = 0;
};

/// A case calls this with its reproducer whenever that changes.
using Announce = std::function<void(const std::string &)>;

Tally runInWorkers(int64_t cases, const WorkerOptions &options,
                   const std::function<Verdict(int64_t index, const Announce &)> &runCase);

/// Writes both at once, so that workers do not mix their lines.
void printFailure(const std::string &reproducer, const std::string &reason);

} // namespace rocmlir
