// Whether a product with few tiles and a long sum is better computed in parts, which a second
// launch merges. A GEMM's parts are ranges of K, and attention's are ranges of the keys.

#pragma once

#include "Plan.h"

namespace rocmlir {

constexpr int64_t mostParts = 128;

struct Split {
  int64_t parts = 1;
  /// Of the kernel that computes the parts.
  PerfConfig config;

  bool operator==(const Split &) const = default;
};

/// The length along K of each part of a GEMM. The last may be shorter, or even empty.
int64_t getPartDepth(const KernelProblem &problem, int64_t parts);

class PartsPlanner {
public:
  PartsPlanner(mlir::func::FuncOp kernel, const KernelProblem &problem);

  /// Why the kernel cannot be split; empty if it can.
  const std::string &getObstacle() const { return obstacle; }
  /// Whether the choice is left to us.
  bool mayChoose() const { return obstacle.empty() && !isTunedByHand; }

  // These take the kernel's problem at any of its sizes.

  /// Cycles beyond the first launch's own. Infinite if the config does not apply.
  double estimate(const KernelProblem &problem, const Split &split) const;
  /// Nothing if one launch is best.
  std::optional<Split> choose(const KernelProblem &problem) const;
  /// The problem of the first launch, with only the keys that a workgroup visits.
  KernelProblem cut(KernelProblem problem, int64_t parts) const;

private:
  std::string obstacle;
  bool isTunedWhole, isTunedByHand;
  /// Attention: the queries are the last of their keys, and a window lets one see this many.
  bool followsCache = false;
  int64_t window = 0;
};

} // namespace rocmlir
