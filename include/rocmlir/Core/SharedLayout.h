// Where each element of a tile lives in LDS, and how to reach it without bank conflicts.
//
// The tile is cut along its contiguous axis into panels. A panel is stored line by line, and the
// resulting element offset is swizzled: each set bit b flips the lower bits `swizzle[b]`. With
// 64-element panels and swizzle[6] = 8, line 1 has its first two 8-element chunks exchanged.

#pragma once

#include "rocmlir/Core/Layout.h"

namespace rocmlir {

struct SharedLayout {
  Point shape;
  int contiguousAxis = 1;
  int64_t panel = 1;
  llvm::SmallVector<int64_t> swizzle;

  int64_t elements() const { return shape[0] * shape[1]; }
  int64_t plainOffset(Point point) const;
  int64_t offset(Point point) const { return applySwizzle(swizzle, plainOffset(point)); }
  /// The inverse of `offset`.
  Point pointAt(int64_t offset) const;
  llvm::SmallVector<int64_t> inverseSwizzle() const;
  /// How many elements stay neighbours under the swizzle.
  int64_t contiguousRun() const;

  static int64_t applySwizzle(llvm::ArrayRef<int64_t> swizzle, int64_t offset);
};

/// How the LDS serves one width of access: lanes whose numbers differ by an XOR of members of
/// `phase` are served together, by `banks` banks of four bytes.
struct BankRule {
  int banks;
  llvm::SmallVector<int, 6> phase;
};

/// A read that redistributes what the lanes fetch, such as ds_read_b64_tr_b16 or ldmatrix. The
/// result's bits are numbered with the registers first and then the lanes.
struct MatrixRead {
  const char *name;
  int elementBits;
  int registerBits;
  /// The result bits that select an element within one lane's fetch.
  llvm::SmallVector<int, 3> fetchedElement;
  /// The result bits that select which lane fetches.
  llvm::SmallVector<int, 6> fetchingLane;
};

/// One way to move a register tile to or from LDS: each thread accesses runs of `vector` registers
/// of `fetch`, which are contiguous in LDS.
struct LdsAccess {
  Layout fetch;
  int64_t vector = 1;
  /// If set, each fetch yields the next `vector` registers of the tile's own layout instead.
  const MatrixRead *matrixRead = nullptr;
};

/// The widest access for `layout`: a matrix read that fits, or plain vectors.
LdsAccess chooseLdsAccess(const Layout &layout, const SharedLayout &shared, int elementBits,
                          llvm::ArrayRef<MatrixRead> matrixReads);

struct BankedAccess {
  LdsAccess access;
  BankRule rule;
};

/// The extra cycles that one instruction of the first wave spends on bank conflicts.
int64_t countConflicts(const SharedLayout &shared, int elementBits, int waveSize,
                       const BankedAccess &access);

/// A swizzle with as few conflicts as the search finds, and few set bits, since each one that
/// overlaps the lanes costs address registers. Runs of `keptRun` elements stay contiguous.
llvm::SmallVector<int64_t> solveSwizzle(SharedLayout shared, int elementBits, int waveSize,
                                        int64_t keptRun, llvm::ArrayRef<BankedAccess> accesses);

} // namespace rocmlir
