// Writes expressions as bufferised rock: one linalg.generic for each value that a product, a
// reduction or a result needs, and views everywhere else.

#pragma once

#include "MatchAttention.h"

#include "rocmlir/Frontend/MigraphxToRock.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/SymbolTable.h"

namespace rocmlir::frontend {

class RockWriter {
public:
  /// Appends to `body`, whose arguments are flat buffers. Literals become globals of `symbols`.
  RockWriter(ScalarGraph &graph, mlir::Block *body, mlir::Location loc, mlir::SymbolTable &symbols,
             FunctionKind kind, const std::optional<Chain> &chain)
      : g(graph), b(mlir::OpBuilder::atBlockEnd(body)), body(body), loc(loc), symbols(symbols),
        kind(kind), chain(chain) {}

  /// Writes each position of `value`, a tensor of `shape`, to `flat` where `layout` says.
  void store(Scalar value, Shape shape, mlir::Value flat, IndexMap layout);

private:
  struct Matrix {
    mlir::Value buffer;
    bool isTransposed;
  };
  /// The order of positions in which a value is best computed.
  struct Space {
    Shape shape;
    /// To and from the value's own positions.
    IndexMap toValue, fromValue;
  };

  mlir::Value allocate(llvm::ArrayRef<int64_t> shape, mlir::Type type);
  mlir::Value view(mlir::Value buffer, const IndexMap &map, llvm::ArrayRef<int64_t> shape);
  mlir::Value view(Scalar read, llvm::ArrayRef<int64_t> shape);
  /// A buffer or view of `shape` that holds `value`.
  mlir::Value materialize(Scalar value, llvm::ArrayRef<int64_t> shape);
  Matrix materializeMatrix(Scalar value, int64_t batch, int64_t rows, int64_t columns);
  /// Computes `value` from `inputs`, which stand for `reads`.
  mlir::Value compute(Scalar value, llvm::ArrayRef<Scalar> reads, mlir::ValueRange inputs,
                      llvm::ArrayRef<int64_t> shape);
  Space chooseSpace(Scalar value, Shape shape);

  mlir::Value getBuffer(const Source *source);
  mlir::Value emitLiteral(const Source &source);
  mlir::Value emitProduct(const Source &source);
  mlir::Value emitConvolution(const Source &source);
  mlir::Value emitReduction(const Source &source);
  mlir::Value emitGather(const Source &source);
  void emitChain();
  void emitBetween(mlir::Region &region, Scalar value, llvm::ArrayRef<Scalar> reads,
                   mlir::ValueRange inputs);

  ScalarGraph &g;
  mlir::OpBuilder b;
  mlir::Block *body;
  mlir::Location loc;
  mlir::SymbolTable &symbols;
  FunctionKind kind;
  std::optional<Chain> chain;
  llvm::DenseMap<const Source *, mlir::Value> buffers;
};

} // namespace rocmlir::frontend
