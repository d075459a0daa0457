// Compiles and times the perf_configs of one kernel on many threads.

#pragma once

#include "rocmlir/Driver/Timer.h"

#include "mlir/IR/BuiltinOps.h"

#include <chrono>

namespace rocmlir {

using Deadline = std::optional<std::chrono::steady_clock::time_point>;

struct Trial {
  std::string perfConfig;
  /// The reason if the config does not apply.
  Result<CandidateTime> time;
};

struct SearchOptions {
  /// 0 is one for each core.
  unsigned threads = 0;
  /// Keeps compiles from disturbing a GPU's timings, at the price of holding every binary.
  bool waitsForCompiles = false;
  /// If not empty, times are kept in a file with this prefix, and a search of the same kernel on
  /// the same device that was cut short goes on from there.
  std::string journalPrefix;
  /// Gets each trial in the order of the candidates, from any thread but never from two at once.
  std::function<void(const Trial &, size_t done, size_t known)> onTrial;
  /// From then on no candidate starts, other than the first.
  Deadline deadline;
};

class Search {
public:
  /// `module` holds one kernel, in the form that the highlevel stage leaves.
  Search(mlir::ModuleOp module, CandidateTimer &timer, SearchOptions options);

  /// Times those that have not been timed yet. Stops if one that applies cannot be compiled or
  /// timed, as when the disk is full, since the best of the others need not be the best.
  Status run(llvm::ArrayRef<std::string> perfConfigs);
  /// Settles the tile, then the other main fields, then occupancy and the order of workgroups.
  /// `ranked` is a tuning space, the most promising first.
  Status runGreedily(llvm::ArrayRef<std::string> ranked);

  const std::vector<Trial> &getTrials() const { return trials; }
  /// The earliest of the fastest; null if none ran.
  const Trial *getBest() const;
  size_t countResumed() const { return resumed; }
  /// By the deadline.
  size_t countSkipped() const { return skipped; }
  /// For when the winner is stored.
  void discardJournal() const;

private:
  Result<Package> compile(const std::string &perfConfig) const;
  Result<std::string> findPlan(const std::string &perfConfig) const;
  void readJournal();
  void appendToJournal(const Trial &trial) const;

  std::string source, journalPath;
  CandidateTimer &timer;
  SearchOptions options;
  std::vector<Trial> trials;
  llvm::StringMap<double> journaled;
  size_t resumed = 0, skipped = 0;
};

} // namespace rocmlir
