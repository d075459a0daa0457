// Which workgroup owns which of the sums that follow a product.
//
// Workgroups normally add their shares of a sum to memory. In 16 bits every such addition would
// round, until the sum stalls, and one launch has no other memory to use. So there one workgroup
// visits all the tiles of a sum, adds them up in f32, and stores the result once.

#pragma once

#include "lib/Compiler/Common/Paths.h"

namespace rocmlir {

/// Along the batch, the rows and the columns of the product's result, which are variables 0 to 2.
using PerAxis = std::array<int64_t, 3>;

/// Outputs that group the product's elements in the same way, and so can be summed in one walk.
struct WholeSums {
  /// A place on an axis is a number of these. Places that differ in a kept digit never meet in a
  /// sum, so workgroups share out its values; each loops over those of the other digits. Tiles run
  /// along the lowest.
  struct Digit {
    int64_t place, size;
    bool isKept;
    /// What to plan for, if `size` holds a run-time size; else 0.
    int64_t likelySize = 0;

    bool operator==(const Digit &) const = default;
  };

  PerAxis shape;
  std::array<std::vector<Digit>, 3> digits;
  /// What else tells sums apart, as after a reshape that cuts across rows. A workgroup takes one
  /// value of each, and masks the others.
  std::vector<Expr> keys;

  struct Output {
    mlir::rock::OutputOp op;
    /// The address is `kept`, which depends only on kept digits, plus each key times its stride.
    Expr kept;
    std::vector<int64_t> strides;
    /// Of a gated activation only the even columns count.
    bool usesPairs;
  };
  std::vector<Output> outputs;

  /// The values of `digit`, or for the lowest one of its axis the tiles.
  static int64_t countSteps(const Digit &digit, int64_t tile) {
    int64_t size = digit.likelySize ? digit.likelySize : digit.size;
    return digit.place == 1 ? llvm::divideCeilSigned(size, tile) : size;
  }
  /// The number of workgroups for each key, and then for each kept digit.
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

/// The greatest power of two up to `limit` that divides the start of each run of tiles on `axis`.
int64_t findAlignment(llvm::ArrayRef<WholeSums> sums, int axis, int64_t limit);

/// Whether adding to `output` in memory would round to fewer bits than a sum is carried in.
bool isNarrow(mlir::rock::OutputOp output);

} // namespace rocmlir
