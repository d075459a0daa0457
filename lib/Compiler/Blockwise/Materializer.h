// The one fusion mechanism: ask a value of the kernel's graph for a tile.
//
// The request walks backwards. An input becomes a load, a view changes the position, an
// elementwise op recurses, and a product's result is the tile that the recipe bound to it. So a
// prologue, the scores' region and an epilogue differ only in what is asked for and what is bound.

#pragma once

#include "TileBuilder.h"
#include "lib/Compiler/Common/Paths.h"

#include <map>
#include <memory>

namespace rocmlir {

struct Plan;

class Materializer {
public:
  /// Loads go to a builder of their own, so that a schedule can start them early.
  Materializer(TileBuilder &loads, TileBuilder &math) : loads(loads), math(math) {}
  explicit Materializer(TileBuilder &builder) : Materializer(builder, builder) {}

  /// `tile` holds `root` at `position`.
  void bind(const Paths &paths, mlir::Value root, mlir::Value tile, const View &position);
  /// `tile` holds `value` wherever the values that follow from the bound root need it.
  void provide(mlir::Value value, mlir::Value tile) { provided[value] = tile; }
  /// The bound tile is one of several partial sums, so outside addends count only where `isFirst`
  /// is at least 0, and results are added to memory.
  void bindAsPartialSum(const Expr &isFirst) { firstShare = isFirst; }
  /// The indices of gathers are loaded there, ahead of the loads that wait for them.
  void loadIndicesIn(TileBuilder &builder) { indexLoads = &builder; }
  /// Inputs are loaded in `layout`, and converted to the one that is asked for before any op has
  /// widened them. Not for values with a gather.
  void loadAs(const Layout &layout) { loadLayout = layout; }
  /// Inputs come by the copier, as far as `plan` has LDS for them.
  void leaveInputsToCopier(const Plan &plan);
  /// A product and a sum may be rounded once, which saves an instruction.
  void fuseMultiplyAdds() { fusesMultiplyAdds = true; }
  /// Reductions run along the columns of this layout.
  void allowReductions(const Layout &layout) { reductionLayout = layout; }

  /// Runs `build` for each tile of `width` columns below `extent`, with a materializer for it that
  /// leaves the reductions to this one. `build` gives what is carried to the next tile, if
  /// anything.
  using ColumnsBuilder =
      llvm::function_ref<mlir::Value(Materializer &, const Expr &first, mlir::Value carried)>;
  mlir::Value walkColumns(const Expr &extent, int64_t width, mlir::Value initial,
                          ColumnsBuilder build);

  /// Right where `position` is valid, and anything elsewhere. Touches only valid memory.
  mlir::Value get(mlir::Value value, const View &position, const Layout &layout);
  /// The same with zeros elsewhere, as the operands of a product need.
  mlir::Value getZeroPadded(mlir::Value value, const View &position, const Layout &layout);
  /// A value that has a path from the bound root.
  mlir::Value getBound(mlir::Value value);

  /// What the bound tile, at `position` of a reduced output, gives to it: unrounded, and with the
  /// reduction's identity where it gives nothing.
  mlir::Value getShare(mlir::rock::OutputOp output, const View &position);

  /// A reduced output is then over runs of this many columns, which the bound tile holds whole.
  void holdsRuns(int64_t columns) { columnRun = columns; }

  /// The first output whose panels are boxes leaves through this much LDS.
  void sendThrough(int64_t ldsBytes) { sendBytes = ldsBytes; }

  /// Emits the outputs that have a path from the bound root. Tiles of up to `ldsBytes` go through
  /// LDS, to be stored by whole rows.
  void storeBoundOutputs(mlir::func::FuncOp kernel, int64_t ldsBytes);
  void store(mlir::rock::OutputOp output, const View &position, const Layout &layout,
             int64_t ldsBytes = 0);

private:
  /// What is known of a tile's elements where its position is not valid.
  enum class Padding { Unknown, Finite, Zero };
  struct Tile {
    mlir::Value value;
    Padding padding = Padding::Unknown;
  };
  static Padding derivePadding(mlir::Operation *op, llvm::ArrayRef<Padding> operands);
  Tile lookup(mlir::Value value, const View &position, const Layout &layout);
  Tile compute(mlir::Value value, const View &position, const Layout &layout);
  Tile computeElementwise(mlir::Operation *op, const View &position, const Layout &layout);
  Tile computeGather(mlir::rock::GatherOp op, View position, const Layout &layout);
  Tile computeRowGroups(mlir::Operation *op, const View &position, const Layout &layout);
  Tile computeReduction(mlir::rock::GridwiseReduceOp op, const View &position,
                        const Layout &layout);
  void storeRuns(mlir::rock::OutputOp output);
  const Path *pathTo(mlir::Value value) const;
  /// Sees each pair of the bound tile's columns the other way round.
  Materializer &getPartner();

  TileBuilder &loads, &math;
  TileBuilder *indexLoads = &loads;
  const Paths *paths = nullptr;
  mlir::Value root, rootTile;
  View rootPosition;
  llvm::DenseMap<mlir::Value, mlir::Value> provided;
  int64_t columnRun = 0, sendBytes = 0;
  /// The LDS that is left for the rings of inputs.
  int64_t inputBytes = 0, inputSlots = 0;
  bool copiesMatrices = false, fusesMultiplyAdds = false;
  std::optional<Expr> firstShare;
  std::shared_ptr<Materializer> partner;
  /// In a walk over columns: who asked for it, and its step.
  Materializer *outer = nullptr;
  unsigned stepVariable = 0;
  std::optional<Layout> reductionLayout, loadLayout;
  std::map<std::tuple<const void *, const void *, View>, Tile> known;
};

/// `position`, with `coordinates` in place of the tile's own.
View moveTileCoordinates(const View &position, const std::array<Expr, 2> &coordinates);

} // namespace rocmlir
