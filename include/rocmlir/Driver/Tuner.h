// Finds the best perf_config of a kernel, and keeps it in a tuning database. Every command that
// tunes does it through this.

#pragma once

#include "rocmlir/Driver/Database.h"
#include "rocmlir/Driver/Search.h"

#include "llvm/Support/FileSystem.h"

namespace rocmlir {

/// From the narrowest.
enum class SearchWidth { Quick, Greedy, Full, Exhaustive };

struct TunerOptions {
  SearchWidth width = SearchWidth::Full;
  /// If any, only these are timed.
  std::vector<std::string> configs;
  /// If not empty, winners are stored there, and a problem that it has is not tuned again.
  std::string database;
  bool retunes = false;
  TimerOptions timer;
  SearchOptions search;
  /// Gets lines for a person: the device, and the winner.
  std::function<void(const std::string &)> tell;
};

class Tuner {
public:
  explicit Tuner(TunerOptions options) : options(std::move(options)) {}

  /// `module` holds one kernel, in the form that the highlevel stage leaves. Returns the winner.
  /// Failures are MLIR diagnostics. A search that the deadline cuts short stores its best so far,
  /// and a later one goes on from there.
  mlir::FailureOr<std::string> tune(mlir::ModuleOp module, Deadline deadline = {});

private:
  Status refreshDatabase();
  const TuningRecord *findEarlierResult(const TuningKey &key, const CandidateTimer &timer) const;
  Result<std::string> search(mlir::ModuleOp module, const TuningKey &key,
                             llvm::ArrayRef<std::string> candidates, CandidateTimer &timer) const;

  TunerOptions options;
  TuningDatabase database;
  /// Of the file when it was read.
  std::optional<llvm::sys::fs::file_status> seen;
};

} // namespace rocmlir
