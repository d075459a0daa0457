// Every tunable choice of a kernel, and the perf_config strings that spell them.

#pragma once

#include "rocmlir/Core/LoopSchedule.h"
#include "rocmlir/Support/Result.h"

#include "llvm/ADT/StringRef.h"

namespace rocmlir {

/// What a kernel is built around. Rows stands for kernels with no product.
enum class Recipe { Gemm, Attention, Rows };

/// In attention m counts queries, n keys and k the head size, whatever the string calls them.
struct PerfConfig {
  Recipe recipe = Recipe::Gemm;
  /// The tile of a workgroup. For attention a k of 0 leaves the choice to the compiler.
  int64_t m = 0, n = 0, k = 0;
  int64_t mPerWave = 0, nPerWave = 0;
  /// The rows of the matrix instruction; 0 for the vector unit.
  int64_t atomRows = 16;
  int64_t splitK = 1;
  const LoopSchedule *schedule = &allSchedules().front();
  /// How many more iterations the global loads run ahead.
  int64_t prefetch = 0;
  // For the rest, 0 leaves the choice to the compiler.
  int64_t wavesPerSimd = 0;
  int64_t gridGroup = 0;
  /// Attention only: the output columns of a workgroup.
  int64_t valueTile = 0;
  /// GEMM only: the tiles along m and n whose workgroups start together and share their copies.
  int64_t clusterM = 1, clusterN = 1;

  int64_t clusterSize() const { return clusterM * clusterN; }
  /// Of each operand in LDS. A direct copy that starts early needs a buffer to land in.
  int64_t countBuffers() const { return schedule->buffers + (schedule->isDirect ? prefetch : 0); }

  auto operator<=>(const PerfConfig &) const = default;
};

/// Reads every spelling of docs/tuning.md. The threads of a wave are needed for the oldest ones.
Result<PerfConfig> parsePerfConfig(llvm::StringRef text, int waveSize = 64);

/// Whether only this compiler writes that form, so that it was not tuned for another one's kernels.
bool isOwnSpelling(llvm::StringRef text);

/// The newest spelling that rocMLIR knows, if that can say it all, and else our own.
std::string spell(const PerfConfig &config);

} // namespace rocmlir
