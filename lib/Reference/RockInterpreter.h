// Runs a bufferised rock function op by op. A memref is a storage and the offset of each element.

#pragma once

#include "Interpreter.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Rock/GraphOps.h"

#include <deque>

namespace rocmlir::reference {

class RockInterpreter {
public:
  explicit RockInterpreter(Environment &environment) : environment(environment) {}
  Status run(mlir::func::FuncOp function);

private:
  struct View {
    Storage *storage = nullptr;
    /// Null if the view is the whole storage in order.
    std::shared_ptr<const Offsets> offsets;
  };

  Status run(mlir::Block &block);
  Status run(mlir::Operation *op);
  Status runLaunch(mlir::func::CallOp call);
  Status runScalar(mlir::Operation *op);
  Status runGeneric(mlir::linalg::GenericOp op);
  Status defineConstant(mlir::Value value, mlir::Attribute attribute);
  void runGather(mlir::rock::GatherOp op);

  void define(mlir::Value value, Numbers data);
  /// `offsets` count the elements of `source`.
  View makeView(mlir::Value source, Offsets offsets) const;
  static Numbers read(const View &view);
  static void write(const View &view, const Numbers &data);
  Numbers read(mlir::Value value) const { return read(views.at(value)); }
  void write(mlir::Value value, const Numbers &data) const { write(views.at(value), data); }

  // RockConvolutions.cpp
  void runConvolution(mlir::Operation *op);

  // RockProducts.cpp
  /// Wraps or rounds the sums of a product, unless `destination` holds floats of 16 bits or more.
  static Numbers fitSums(Numbers sums, mlir::Value destination);
  void runGemm(mlir::rock::GemmOp op);
  /// The first row of each group, and then the first that is in none.
  Offsets findGroupStarts(mlir::Value sizes, int64_t rows) const;
  void runRowGroups(mlir::rock::RowGroupsOp op);
  Status runAttention(mlir::rock::AttentionOp op);
  Status runGemmGemm(mlir::rock::GemmElementwiseGemmOp op);
  void runReduce(mlir::rock::ReduceOp op);
  Status runRegion(mlir::Block *block, mlir::ValueRange otherIns, Numbers &scores);
  void applyMasks(mlir::rock::AttentionOp op, Matrices &scores) const;
  void writeMarks(mlir::rock::AttentionOp op) const;
  Matrices readMatrices(mlir::Value value, bool transposed) const;
  Matrices readOperand(mlir::Value value, bool transposed) const;
  View getMatrixView(mlir::Value value, bool transposed) const;
  void store(const View &view, Numbers data, mlir::rock::StoreMethod method) const;

  Environment &environment;
  std::deque<Storage> intermediates;
  /// Scalars outside a generic are views of one element.
  llvm::DenseMap<mlir::Value, View> views;
};

} // namespace rocmlir::reference
