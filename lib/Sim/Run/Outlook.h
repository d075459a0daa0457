// Whether a wave will pass the step limit, found without running it there with all checks.
//
// A copy of the wave runs only the instructions that decide its branches, and stores nothing. The
// answer errs towards Unknown, which leaves the wave to the step limit.

#pragma once

#include "Slice.h"
#include "Wave.h"

#include <atomic>
#include <mutex>
#include <set>

namespace rocmlir::sim {

struct Outlook {
  /// `Waiting` is endless unless another wave changes memory, and the wave itself changes none.
  enum Kind { Unknown, Ends, Endless, Waiting };
  Kind kind = Unknown;
  bool passesBarrier = false;
};

class Lookahead {
public:
  explicit Lookahead(const Program &program);

  /// Changes neither the wave nor its workgroup.
  Outlook from(const Wave &wave);

private:
  Outlook follow(Wave &wave, bool isEstimate) const;

  std::span<const Instruction> code;
  Slice slice;
  /// For each instruction, whether a store lies between it and the next that is visited.
  std::vector<uint8_t> reachesStore;
  std::unique_ptr<Wave> copy;
};

/// Notices when the workgroups on all of a launch's threads wait for memory that none will change.
class Standstill {
public:
  explicit Standstill(size_t threads) : threads(threads) {}

  /// A thread calls this before it looks ahead, and passes the result to `noteWaiting`.
  uint64_t begin(bool hasWritten);
  void noteWaiting(uint64_t begun, const void *thread);
  /// The thread has no more workgroups.
  void leave();
  bool isReached() const { return reached; }

private:
  std::mutex mutex;
  size_t threads;
  /// Counts the times that global memory may have changed.
  uint64_t epoch = 0;
  /// The threads that have been found waiting in this epoch.
  std::set<const void *> waiting;
  std::atomic<bool> reached = false;
};

} // namespace rocmlir::sim
