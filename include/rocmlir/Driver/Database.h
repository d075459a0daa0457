// The tuning database: a tab-separated file of the winning perf_config of each problem. Every form
// that rocMLIR has written is read. Any number of processes may add rows at once, and a kill at any
// moment leaves the file whole.

#pragma once

#include "rocmlir/Support/Result.h"

#include "llvm/ADT/StringRef.h"

#include <unordered_map>
#include <vector>

namespace rocmlir {

struct TuningKey {
  std::string arch;
  /// 0 where an older form does not say.
  int64_t computeUnits = 0, chiplets = 0;
  std::string problem;

  /// From what getTuningKey returns.
  static Result<TuningKey> parse(llvm::StringRef text);
  /// Such as "gfx942", whatever triple and features `arch` has.
  llvm::StringRef chip() const;
  /// Of the problem's products; 0 if it has none.
  double flops() const;
};

struct TuningRecord {
  TuningKey key;
  std::string perfConfig;
  double teraflops = 0;
  /// "quick", "full", "greedy" or "exhaustive"; empty if unknown.
  std::string space;
  /// False for the cycle model's estimate. Rows that do not say were timed on a GPU.
  bool isMeasured = true;
  double tuningSeconds = 0;
  /// The file and line of a row that was read.
  std::string place;
};

class TuningDatabase {
public:
  /// Errors name the file and the line.
  static Result<TuningDatabase> read(const std::string &path);
  /// Adds rows, and creates the file if there is none. Refuses a file that does not read.
  static Status append(const std::string &path, const std::vector<TuningRecord> &records);

  /// The rows for this chip and problem, the most trusted first: measured before estimated, then
  /// those that state the same compute units and chiplets, then the later.
  std::vector<const TuningRecord *> find(const TuningKey &key) const;

private:
  std::vector<TuningRecord> records;
  /// Places in `records`, by a hash of the problem.
  std::unordered_multimap<size_t, size_t> index;
};

} // namespace rocmlir
