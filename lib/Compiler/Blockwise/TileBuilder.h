// Builds tile ops from views whose variables are the tile's two coordinates and named scalars.

#pragma once

#include "lib/Compiler/Common/RealLengths.h"

#include "lib/Compiler/Common/Views.h"
#include "mlir/Rock/TileOps.h"
#include "rocmlir/Core/Target.h"

#include <map>

namespace rocmlir {

struct Staging;

/// The run-time values that a kernel's views mention. Variables 0 and 1 are a tile's coordinates.
class Symbols {
public:
  static constexpr unsigned firstId = 2;
  static bool isTileCoordinate(unsigned id) { return id < firstId; }
  static Expr coordinate(int axis, int64_t extent) { return Expr::variable(axis, extent); }

  /// `value` is an i32, or a tile of them, in [0, extent).
  Expr add(mlir::Value value, int64_t extent);
  mlir::Value valueOf(unsigned id) const { return values[id - firstId]; }

  /// In a grouped GEMM: all rows of the workgroup's tile lie in one group of `sizes`.
  struct TileGroup {
    mlir::Value sizes;
    Expr firstRow, group;
    int64_t rows = 0;
  } tileGroup;

  const Chip *chip = nullptr;
  RealLengths lengths;
  /// Conditions that hold in the whole workgroup, so that no access needs to test them.
  std::vector<Expr> facts;
  /// Conditions that fail only at an element which exists, and which is stored from elsewhere.
  std::vector<Expr> ownership;
  /// With packed arguments: the offsets, and the sequences that the whole workgroup is in.
  mlir::Value offsets;
  std::map<Expr, Sequence> sequences;

private:
  llvm::SmallVector<mlir::Value> values;
};

Layout transposed(const Layout &layout);

class TileBuilder : public mlir::ImplicitLocOpBuilder {
public:
  TileBuilder(mlir::Location loc, const mlir::OpBuilder &builder, Symbols &symbols)
      : ImplicitLocOpBuilder(loc, builder), symbols(&symbols) {}
  /// A builder for the end of `block`, or just before its terminator.
  TileBuilder in(mlir::Block *block) const;

  Expr symbol(mlir::Value value, int64_t extent) { return symbols->add(value, extent); }
  Symbols::TileGroup &tileGroup() { return symbols->tileGroup; }
  Symbols &getSymbols() { return *symbols; }
  const RealLengths &lengths() const { return symbols->lengths; }
  /// Reads where a sequence lies. `number` may differ within a tile of `layout`.
  Sequence findSequence(const Expr &number, const Layout &layout);
  /// The i32 value of an expression without tile coordinates.
  mlir::Value scalar(const Expr &expr);
  mlir::Value holds(llvm::ArrayRef<Expr> conditions);

  /// The views of these three give offsets as the buffer's type shows them.
  mlir::Value load(mlir::Value memory, const View &view, mlir::RankedTensorType tile);
  void store(mlir::Value tile, mlir::Value memory, const View &view,
             mlir::rock::StoreMethod method);
  void copy(mlir::Value memory, const View &view, mlir::Value buffer, const SharedLayout &shared,
            int64_t vector, int64_t instructions);
  /// Copies a tile into a new ring, and returns that. Null unless the tile is a box.
  mlir::Value fillRing(mlir::Value memory, const View &view, const Staging &staging);
  /// As load, but through a ring, in which `reader` finds the tile. Null unless the tile is a box
  /// or repeats one line, and its `slots` fit in `ldsBytes`, from which they are then taken.
  mlir::Value loadThroughRing(TileBuilder &reader, mlir::Value memory, const View &view,
                              mlir::RankedTensorType tile, int64_t slots, int64_t &ldsBytes);
  /// Stores `tile` panel by panel, through `ldsBytes`. False unless the panels are boxes.
  bool send(mlir::Value tile, mlir::Value memory, const View &view, int64_t ldsBytes);
  mlir::Value index(const Expr &expr, const Layout &layout);

  /// `tile` where the conditions hold and `otherwise` elsewhere.
  mlir::Value where(llvm::ArrayRef<Expr> conditions, mlir::Value tile, mlir::Value otherwise);
  mlir::Value zeros(mlir::Type type);
  mlir::Value convert(mlir::Value tile, const Layout &layout, int64_t firstColumn = 0);
  /// Exchanges the two axes, which moves no data.
  mlir::Value transpose(mlir::Value tile);
  /// Reduces the whole axis.
  mlir::Value reduce(mlir::Value tile, mlir::rock::ReduceMethod method, int axis);
  mlir::Value allocateLds(int64_t bytes);

  /// Returns `update(values)` if `condition`, which is rare and the same in the whole wave, and
  /// else `values`.
  llvm::SmallVector<mlir::Value>
  updateIf(mlir::Value condition, llvm::SmallVector<mlir::Value> values,
           llvm::function_ref<llvm::SmallVector<mlir::Value>(TileBuilder &)> update);

private:
  struct Operands {
    llvm::SmallVector<mlir::Value> symbols;
    mlir::AffineMap map;
    llvm::SmallVector<int64_t> bounds;
  };
  Operands bind(const View &view);
  Operands bindIn(mlir::Value memory, const View &flat, const Layout &layout);
  bool isBox(const Operands &bound, const SharedLayout &shared, int bits) const;

  Symbols *symbols;
};

/// Nothing unless `op` is a trade between the lanes of a wave that `chip` makes without LDS.
std::optional<llvm::SmallVector<int>> findLaneOrder(mlir::rock::TileConvertOp op, const Chip &chip);

} // namespace rocmlir
