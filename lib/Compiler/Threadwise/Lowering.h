// The state of one walk that turns a workgroup's tile ops into one thread's instructions.

#pragma once

#include "Coalescing.h"

#include "lib/Compiler/Blockwise/TileBuilder.h"
#include "lib/Compiler/Common/Views.h"
#include "mlir/Rock/RoleOps.h"
#include "mlir/Rock/ThreadOps.h"
#include "mlir/Rock/TileOps.h"
#include "rocmlir/Core/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <map>

namespace rocmlir {

/// The variables of the index expressions of one op.
class Variables {
public:
  Expr add(mlir::Value value, int64_t extent, bool variesByLane);
  mlir::Value valueOf(unsigned id) const { return list[id].first; }
  bool variesByLane(unsigned id) const { return list[id].second; }

private:
  llvm::SmallVector<std::pair<mlir::Value, bool>> list;
};

class ThreadwiseLowering {
public:
  ThreadwiseLowering(mlir::func::FuncOp function, const Chip &chip, int64_t threads);
  mlir::LogicalResult run();

private:
  // Lowering.cpp
  mlir::LogicalResult lower(mlir::Block &block);
  mlir::LogicalResult lower(mlir::Operation *op);
  mlir::LogicalResult lowerOps(mlir::Block &block);
  /// From here on nothing derives from the thread id that was live during the products.
  void findThreadAnew();
  void lowerElementwise(mlir::Operation *op);
  /// Clears narrow elements where they lie, a dword at a time. False if `op` does something else.
  bool lowerClearing(mlir::Operation *op);
  mlir::LogicalResult lower(mlir::rock::TileMmaOp op);
  mlir::LogicalResult lower(mlir::rock::TileReduceOp op);
  mlir::LogicalResult lower(mlir::rock::TileConvertOp op);

  // AsyncMma.cpp
  mlir::LogicalResult lower(mlir::rock::TileMmaAsyncOp op);
  void lower(mlir::rock::TileMmaWaitOp op);
  void countPendingProducts();
  void placeTurns();
  /// The operand that starts at `first`, moved on axis 0 by the thread digits `issuers`.
  mlir::Value describeMatrix(mlir::Value buffer, mlir::rock::SharedLayoutAttr attr,
                             const Digits &issuers, Point first);

  // BoxCopies.cpp
  struct BoxOperands {
    mlir::Value offset, validLines, validBytes;
    int64_t pitch;
  };
  /// Of the `lines` lines of one panel that start at `first` in the tile of `op`.
  template <typename Op>
  mlir::FailureOr<BoxOperands> emitBox(Op op, std::array<Expr, 2> first, int64_t lines,
                                       int64_t elementBytes, Variables variables);
  mlir::LogicalResult lower(mlir::rock::RingFillOp op);
  mlir::LogicalResult lower(mlir::rock::TileSendOp op);

  // ControlFlow.cpp
  /// How a value crosses a loop's or a branch's edge.
  struct Packets {
    /// The elements in each piece.
    llvm::SmallVector<int> sizes;
    /// For each register, the first that holds the same element. Only those cross.
    llvm::SmallVector<int> originals;
  };
  Packets choosePackets(mlir::Value value, llvm::SmallVector<int> originals = {});
  llvm::SmallVector<int> findCarriedOriginals(mlir::scf::ForOp loop, unsigned number);
  llvm::SmallVector<mlir::Value> flatten(mlir::ValueRange values, llvm::ArrayRef<Packets> packets);
  void unflatten(mlir::ValueRange values, llvm::ArrayRef<Packets> packets, mlir::ValueRange pieces);
  mlir::LogicalResult lower(mlir::scf::ForOp op);
  mlir::LogicalResult lower(mlir::scf::IfOp op);

  // GlobalAccess.cpp
  struct Address {
    mlir::Value uniform, lane, valid;
    int64_t constant, alignment;
  };
  /// Registers whose elements are neighbours in memory. Several may want the same element.
  struct Run {
    View view;
    llvm::SmallVector<llvm::SmallVector<int, 1>> registers;
  };
  /// The tile coordinates of this thread's first register. `owners` gets the conditions under which
  /// no other thread holds the same elements.
  std::array<Expr, 2> threadOrigin(const Digits &digits, Variables &variables,
                                   View *owners = nullptr);
  template <typename Op>
  std::vector<View> viewOfEachRegister(Op op, const Layout &layout, Variables &variables,
                                       View *owners = nullptr);
  /// A run is as wide as its address is aligned, or `widestBytes` if that is `enoughAlignment`.
  static std::vector<Run> findRuns(llvm::ArrayRef<View> views, int64_t elementBytes,
                                   int64_t widestBytes, int64_t enoughAlignment);
  std::optional<Coalescing> findCoalescing(const Layout &layout, llvm::ArrayRef<View> views,
                                           int64_t elementBytes, bool isStore);
  Address emitAddress(const View &view, int64_t elementBytes, int64_t bytes, mlir::Value memory,
                      const Variables &variables);
  mlir::Value emit(const Expr &expr, mlir::Type type, const Variables &variables);
  mlir::Value emit(llvm::ArrayRef<Expr> conditions, const Variables &variables);
  /// For each register, the first that loads the same element.
  llvm::SmallVector<int> findOriginals(mlir::rock::TileLoadOp op);
  void lower(mlir::rock::TileLoadOp op);
  void lower(mlir::rock::TileStoreOp op);
  void store(mlir::rock::TileStoreOp op, const Fragment &tile, const Run &run,
             const Variables &variables, mlir::Value alsoNeeded = {});
  /// Stores `runs`, in which `views` may disagree on the conditions, whole where all hold.
  void storeRagged(mlir::rock::TileStoreOp op, const Fragment &tile, llvm::ArrayRef<Run> runs,
                   llvm::ArrayRef<View> views, const Variables &variables);
  void lower(mlir::rock::TileIndexOp op);
  void lower(mlir::rock::TileCopyOp op);

  // LdsAccess.cpp
  /// The address of some vector in its first share, less the least that any thread has in any.
  struct LdsBase {
    mlir::Value offset;
    int least;
  };
  struct LdsPlan {
    LdsAccess access;
    /// For each vector: the bytes that depend on the thread, and those that do not.
    llvm::SmallVector<std::pair<LdsBase, int64_t>> addresses;
  };
  const LdsPlan &planLds(mlir::RankedTensorType tile, mlir::rock::SharedLayoutAttr attr,
                         Point first, int64_t columnStep, bool isRead, int64_t shares = 1);
  mlir::Value emitSwizzle(llvm::ArrayRef<int64_t> swizzle, mlir::Value offset);
  void lower(mlir::rock::LdsReadOp op);
  void lower(mlir::rock::LdsWriteOp op);

  mlir::Value i32(int64_t value) { return makeInteger(builder, builder.getI32Type(), value); }
  /// Runs `emit` at the top of the function or its epilogue, for what every iteration and every op
  /// can share.
  mlir::Value atEntry(llvm::function_ref<mlir::Value()> emit);

  mlir::func::FuncOp function;
  const Chip &chip;
  int64_t threads;
  mlir::ImplicitLocOpBuilder builder;
  mlir::Operation *firstOp, *afterProducts = nullptr;
  bool hasProducts = false;
  mlir::Value threadId, waveId;
  Packer packer;
  llvm::DenseMap<mlir::Value, Fragment> fragments;
  /// The registers of one matrix instruction, for each tile type that is an accumulator.
  llvm::DenseMap<mlir::Type, int> accumulatorWidths;
  std::map<std::pair<int64_t, int64_t>, mlir::Value> threadDigits;
  std::map<std::tuple<const void *, const void *, Point, int64_t, bool, int64_t>, LdsPlan> ldsPlans;
  std::map<std::vector<int>, LdsBase> ldsBases;
  llvm::DenseMap<mlir::Operation *, int64_t> pendingProducts;
  llvm::SmallVector<mlir::Operation *> replaced;
};

} // namespace rocmlir
