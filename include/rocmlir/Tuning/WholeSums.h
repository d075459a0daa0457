// Which workgroup owns which of the sums that follow a product.
//
// Workgroups normally add their shares of a sum to memory. In 16 bits every such addition would
// round, until the sum stalls, and one launch has no other memory to use. So there one workgroup
// visits all the tiles of a sum, adds them up in f32, and stores the result once.

#pragma once

#include "rocmlir/Analysis/Graph.h"

namespace rocmlir {

/// Along the batch, the rows and the columns of the product's result, which are variables 0 to 2.
using PerAxis = std::array<int64_t, 3>;

/// Outputs that group the product's elements in the same way, and so can be summed in one walk.
struct WholeSums {
  PerAxis shape;
  /// Different places on such an axis never meet in a sum, so a workgroup takes one tile of it.
  std::array<bool, 3> isKept{};
  /// What else tells sums apart. A workgroup takes one value of each, and masks the others.
  std::vector<Expr> keys;

  struct Output {
    mlir::rock::OutputOp op;
    /// The address is `kept` plus each key times its stride.
    Expr kept;
    std::vector<int64_t> strides;
    /// Of a gated activation only the even columns count.
    bool usesPairs;
  };
  std::vector<Output> outputs;

  /// How a workgroup walks one axis.
  struct Walk {
    /// The tiles that cover the axis, and how many of them it visits.
    int64_t tiles, steps;
    /// If set, the axis is cut into runs of `run` elements, and that key says which is its own.
    std::optional<size_t> key;
    int64_t run = 0;
  };
  Walk walkAlong(int axis, const PerAxis &tile) const;
  /// The number of workgroups for each axis, and then for each key.
  std::vector<int64_t> getOwnerShape(const PerAxis &tile) const;
};

/// Empty unless a sum has an output of 16 bits. Then it covers all reductions of the kernel.
std::vector<WholeSums> findWholeSums(mlir::func::FuncOp kernel, const Paths &paths);

struct WholeSumsWork {
  int64_t workgroups = 0;
  /// The tiles that the busiest one computes.
  double visits = 0;
};
WholeSumsWork measureWork(llvm::ArrayRef<WholeSums> sums, const PerAxis &tile);

/// Whether adding to `output` in memory would round to fewer bits than a sum is carried in.
bool isNarrow(mlir::rock::OutputOp output);

} // namespace rocmlir
