// What the ops of a function say about its open lengths, as equations between products.

#pragma once

#include "rocmlir/Frontend/RunTimeSizes.h"

namespace rocmlir::frontend {

/// A coefficient times unknowns.
struct Length {
  int64_t coefficient = 1;
  llvm::SmallVector<int, 2> unknowns;

  Length(int64_t coefficient = 1) : coefficient(coefficient) {}
  Length operator*(const Length &other) const;
};
using Lengths = llvm::SmallVector<Length>;

Length multiply(llvm::ArrayRef<Length> lengths);

class Equations {
public:
  /// Each `?` gets an unknown when its value is first seen.
  Lengths of(mlir::Value value);
  /// Adds what `op` requires of its lengths. Fails if it cannot have open ones.
  mlir::LogicalResult add(mlir::Operation *op);
  void equate(mlir::Operation *op, const Length &a, const Length &b);
  void equate(mlir::Operation *op, llvm::ArrayRef<Length> a, llvm::ArrayRef<Length> b);
  mlir::LogicalResult solve();
  /// In terms of the unknowns that stay free.
  Length resolve(const Length &length) const;

private:
  struct Equation {
    mlir::Operation *op;
    Length left, right;
  };
  Length makeUnknown();
  /// False if it has to wait for others.
  mlir::FailureOr<bool> solve(const Equation &equation);

  /// As an elementwise operand, whose axes of length 1 repeat. It starts on axis `first`.
  void stretch(mlir::Operation *op, mlir::Value from, mlir::Value to,
               std::optional<int64_t> first = {});
  void reshape(mlir::Operation *op, llvm::ArrayRef<Length> from, llvm::ArrayRef<Length> to);
  /// A view of a product's result, in which the batch may be several axes.
  void splitBatch(mlir::Operation *op, llvm::ArrayRef<Length> from, llvm::ArrayRef<Length> to);
  /// Batch, rows and columns.
  std::array<Length, 3> matrices(mlir::Value value, bool isTransposed);
  mlir::LogicalResult addMigraphx(mlir::Operation *op);
  mlir::LogicalResult addTransform(mlir::Operation *op);
  void addRegion(mlir::Operation *op, mlir::ValueRange others, llvm::ArrayRef<Length> scores);
  bool addProduct(mlir::Operation *op);

  llvm::DenseMap<mlir::Value, Lengths> known;
  std::vector<std::optional<Length>> solutions;
  std::vector<Equation> equations;
};

} // namespace rocmlir::frontend
