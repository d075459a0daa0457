// A kernel function under construction, whose arguments are made as the body needs them.

#pragma once

#include "OpenSizes.h"

#include "rocmlir/Frontend/BufferBuilder.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rocmlir {

/// Arguments stand in this order, and within one section in the order in which they were made.
enum class Section { Inputs, FusedInputs, FusedOutputs, Lse, Output, Scales };

class KernelBuilder : public BufferBuilder {
public:
  KernelBuilder(mlir::func::FuncOp function, const OpenProblem &open);

  /// Adds a flat argument and returns its row-major view, which is made outside any region.
  mlir::Value argument(Section section, llvm::ArrayRef<int64_t> shape, mlir::Type elementType);
  /// The same for a batch of matrices; the view has the shape in which they are stored.
  mlir::Value matrices(Section section, int64_t batch, int64_t rows, int64_t columns,
                       bool transposed, mlir::Type elementType);
  /// A flat i32 argument of that shape, with the values that a test at the likely sizes should
  /// give.
  mlir::Value positions(Section section, llvm::ArrayRef<int64_t> shape,
                        llvm::ArrayRef<int64_t> sampleValues);

  /// Where each row's expert is known: how many there are, and its number, as batch x row.
  int64_t experts = 0;
  mlir::Value expertOfRow;
  /// Whether a row may belong to no expert. Its number is then `experts`.
  bool mayLeaveRows = false;
  /// From experts x columns to batch x row x columns. A row without an expert gets zeros.
  mlir::Value pickByExpert(mlir::Value values);

  /// From a name that resolveTypeName returned.
  mlir::Type typeNamed(llvm::StringRef name);

private:
  mlir::BlockArgument addArgument(Section section, llvm::ArrayRef<int64_t> shape,
                                  mlir::Type elementType);

  mlir::func::FuncOp function;
  const OpenProblem &open;
  llvm::SmallVector<Section> sections;
};

} // namespace rocmlir
