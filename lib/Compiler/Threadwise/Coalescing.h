// A matrix instruction gives neighbouring lanes different rows, and AMD's memory then serves one
// lane at a time. So the lanes first trade their registers, until neighbours hold one row.

#pragma once

#include "Fragment.h"

#include "rocmlir/Core/Target.h"

namespace rocmlir {

class Coalescing {
public:
  /// Memory is contiguous along `axis`, where a thread holds runs of `run` elements. They lie
  /// `step` apart in the tile, which is 2 if its columns are paired. Nothing if `layout` is as good
  /// as it gets.
  static std::optional<Coalescing> find(const Chip &chip, const Layout &layout, int axis,
                                        int64_t run, int64_t step, int64_t elementBytes,
                                        bool isStore);

  /// The layout in which memory is accessed.
  Layout inMemory;

  Fragment beforeStore(mlir::ImplicitLocOpBuilder &builder, Packer &packer, const Fragment &tile,
                       mlir::Value threadId) const;
  Fragment afterLoad(mlir::ImplicitLocOpBuilder &builder, Packer &packer, const Fragment &tile,
                     mlir::Value threadId) const;

private:
  /// For each bit of a lane's number in `inMemory`, its place in the tile's own layout.
  llvm::SmallVector<int> laneBits;
  /// If set, lanes `swappedLanes` apart first trade registers `swappedRegisters` apart.
  int64_t swappedLanes = 0, swappedRegisters = 0;
};

/// Moves a tile between layouts for which findLaneOrder gave `places`. What several registers
/// share, such as a byte of two packed elements, moves once.
Fragment reorderLanes(mlir::ImplicitLocOpBuilder &builder, Packer &packer, const Fragment &tile,
                      llvm::ArrayRef<int> places, mlir::Value threadId);

} // namespace rocmlir
