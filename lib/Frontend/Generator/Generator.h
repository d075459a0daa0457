// Builds the body of one problem's kernel.

#pragma once

#include "NamedOps.h"

#include "mlir/Rock/GraphOps.h"
#include "rocmlir/Frontend/Problem.h"

namespace rocmlir {

/// A batch of matrices as a rock op takes it.
struct Matrices {
  mlir::Value stored;
  bool transposed = false;
};

/// `count` indices below `range` that jump about, and repeat only once the range is used up.
llvm::SmallVector<int64_t> scatteredIndices(int64_t count, int64_t range);

/// The type in which an input lies in memory.
inline llvm::StringRef storedAs(llvm::StringRef storage, llvm::StringRef type) {
  return storage.empty() ? type : storage;
}

/// What the operations share. The first failure is kept, and building goes on without the
/// step that caused it.
class Generator {
public:
  Generator(const OpenProblem &open, const Problem &likely, mlir::func::FuncOp function)
      : problem(open.problem), likely(likely), builder(function, open) {}

  // Each returns the root op.
  mlir::Operation *buildGemm();
  mlir::Operation *buildGemmGemm();
  mlir::Operation *buildAttention();
  mlir::Operation *buildConvolution();

  std::optional<Failure> failure;

private:
  Matrices input(int64_t batch, int64_t rows, int64_t columns, bool transposed,
                 llvm::StringRef type);
  mlir::Value logical(Matrices matrices);
  /// From the type in which an input lies in memory to the one in which it is multiplied.
  Matrices convertTo(llvm::StringRef type, Matrices matrices);
  Matrices withPrologue(Matrices matrices, llvm::ArrayRef<std::string> steps);
  mlir::Value applySteps(mlir::Value value, llvm::ArrayRef<std::string> steps,
                         OperandMaker makeOperand, bool isEpilogue = false);

  /// The output argument, or an intermediate if anything follows the root op.
  Matrices destination(int64_t batch, int64_t rows, int64_t columns, bool transposed);
  bool hasEpilogue() const;
  /// Takes an intermediate through the epilogue to the output argument.
  void finish(mlir::Value result, bool transposed);
  void finish(mlir::Value result, OperandMaker makeOperand, OperandMaker makeOutput);

  /// Builds the scores from the raw ones. Its OperandMaker adds to the op's otherIns.
  using RegionBuilder = llvm::function_ref<mlir::Value(mlir::Value, OperandMaker)>;
  void buildRegion(mlir::Region &region, mlir::MutableOperandRange otherIns, mlir::MemRefType raw,
                   RegionBuilder build);
  /// The section of the next input that a region asks for.
  Section regionSection = Section::FusedInputs;

  // Gemm.cpp
  Matrices blockValues(Section section, bool ofB, int64_t rowBlock, int64_t columnBlock,
                       bool transposed, mlir::Type type);
  void addIndexArguments();
  Matrices int4Weights();
  Matrices mxfp4Weights();
  mlir::Value applyOuterScales(mlir::Value product);
  mlir::Value expertIndices, groupSizes, rowIndices;

  // Attention.cpp
  Matrices keyRows(int64_t width, bool transposed, llvm::StringRef type);
  mlir::Value hideMissingKeys(mlir::Value scores, mlir::rock::AttentionOp attention);
  mlir::Value buildScores(mlir::Value raw, OperandMaker makeOperand);
  mlir::Value keyIndices;

  /// With stand-ins for run-time sizes, and with their likely values.
  const Problem &problem, &likely;
  KernelBuilder builder;
};

} // namespace rocmlir
