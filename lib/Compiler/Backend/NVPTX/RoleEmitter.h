// The part of Hopper's emitter that lets work run beside other work: the copier with its TMA copies
// and mbarriers, and a kernel's start during the one before it.

#pragma once

#include "TensorMap.h"
#include "lib/Compiler/Backend/Vendor.h"
#include "mlir/Rock/RoleOps.h"

#include <map>

namespace rocmlir {

class RoleEmitter : public Emitter {
public:
  using Emitter::Emitter;
  mlir::LogicalResult run() override;

protected:
  mlir::FailureOr<mlir::Value> replace(mlir::Operation *op) override;
  /// A barrier of the waves that compute.
  void meetWithoutCopier();

  /// Inline PTX that stays in order with all memory accesses. `results` are the first operands.
  llvm::SmallVector<mlir::Value> emitPtx(const llvm::Twine &text,
                                         llvm::ArrayRef<mlir::Type> results = {},
                                         mlir::ValueRange operands = {}, size_t tied = 0);
  llvm::SmallVector<mlir::Value> fieldsOf(mlir::Value structure);

private:
  /// Each kind of op goes round a ring by itself.
  enum class Cursor { Claim, Acquire, Release };
  struct Place {
    /// `parity` is that of the round. `signals` is the address of the slot's "full", and "free"
    /// follows it.
    mlir::Value slot, parity, signals;
  };
  Place advance(mlir::Value signals, Cursor cursor);
  mlir::Value getSlot(mlir::Value ring, mlir::MemRefType type, mlir::Value number);
  void await(mlir::Value signal, mlir::Value parity);
  void emitOnOneLane(const llvm::Twine &text, mlir::ValueRange operands);
  mlir::Value getThread();
  mlir::Value getWave();
  mlir::Value ldsAddress(mlir::Value buffer, mlir::Value offset);
  mlir::Value addressOf(mlir::LLVM::GlobalOp map);
  mlir::LLVM::GlobalOp defineMap(const TensorMap &shape);
  /// Its tensor map, and its four coordinates in that.
  template <typename Op>
  llvm::SmallVector<mlir::Value> locateBox(Op op);

  /// Opens the branch for when `value` compares so with `limit`.
  mlir::scf::IfOp enter(mlir::arith::CmpIPredicate predicate, mlir::Value value, int64_t limit);
  /// An mbarrier: its place in LDS, and the arrivals that complete a round.
  struct Signal {
    int64_t offset, arrivals;
  };
  llvm::SmallVector<Signal> listSignals(mlir::gpu::GPUFuncOp kernel);
  void resetSignals(llvm::ArrayRef<Signal> signals);
  Place awaitFreeSlot(mlir::Value signals);
  void startCopier(mlir::rock::CopierOp op);
  void emitTurn(llvm::StringRef instruction, int64_t ahead);
  void trapOnMisalignedBoxes(mlir::gpu::GPUFuncOp kernel);

  // EarlyStart.cpp
  void awaitKernelBefore();
  /// Whether `buffer` is an argument with the attribute `name`.
  bool isMarked(mlir::Value buffer, llvm::StringRef name);
  bool readsOnlyConstants(mlir::Region &wave);
  void prefetch(mlir::gpu::GPUFuncOp kernel);

  // Clusters.cpp
  mlir::LogicalResult formClusters(mlir::gpu::GPUFuncOp kernel);
  mlir::Value findFirstSharer(int64_t sharers, int64_t distance);
  void loadForSharers(mlir::rock::BoxLoadOp op, llvm::SmallVector<mlir::Value> operands);
  void releaseToSharers(mlir::rock::RingReleaseOp op, mlir::Value signal);

  /// The threads that compute, and whether there are others.
  int64_t threads = 0;
  bool hasCopier = false;
  std::map<std::pair<const void *, Cursor>, std::array<mlir::Value, 2>> cursors;
  /// By their signals.
  llvm::DenseMap<mlir::Value, int64_t> sharersOfRings;
  std::map<TensorMap, mlir::LLVM::GlobalOp> tensorMaps;
  /// Where the tensors of those maps start.
  mlir::LLVM::GlobalOp anchor;
};

} // namespace rocmlir
