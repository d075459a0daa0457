// The steps of describeProblem.

#pragma once

#include "KernelProblem.h"
#include "lib/Compiler/Common/Paths.h"

namespace rocmlir {

inline constexpr int64_t largestExtent = int64_t(1) << 30;

// DescribeMatrix.cpp
/// `view` gives the flat offset; its variables `rows` and `rows` + 1 run over the matrix.
void measureRuns(MatrixTraits &traits, const View &view, unsigned rows, const Chip &chip);
int countStoredBits(mlir::rock::InputOp input);
/// Judged by the largest tensor that `value` reads.
MatrixTraits describeMatrix(mlir::Value value, mlir::Type type, const View &position, unsigned rows,
                            const KernelProblem &problem);
/// Any point in every `steps[0]`th row and `steps[1]`th column of `value`.
View coverOperand(mlir::Value value, const KernelProblem &problem,
                  const std::array<SizedAxis, 3> &axes, Point steps = {1, 1});
MatrixTraits describeOperand(mlir::Value value, mlir::Type type, const KernelProblem &problem,
                             const std::array<SizedAxis, 3> &axes, Point steps = {1, 1});
MatrixTraits describeOutput(mlir::func::FuncOp kernel, const Paths &paths, mlir::Value root,
                            const KernelProblem &problem);
llvm::SmallVector<KernelProblem::AtomChoice> findAtoms(const Chip &chip, llvm::StringRef a,
                                                       llvm::StringRef b);
bool hasFeature(mlir::func::FuncOp kernel, const Chip &chip, mlir::rock::GemmFeatures feature);

// DescribeGemm.cpp
void describeGemm(mlir::rock::GridwiseGemmOp op, mlir::func::FuncOp kernel, const Paths &paths,
                  KernelProblem &problem);
std::array<SizedAxis, 3> getAxesOfA(const KernelProblem &problem);
/// Counts are unknown, so this plans for rows that are dealt out at random.
void dealOutRows(KernelProblem &problem);

// DescribeAttention.cpp
void describeAttention(mlir::rock::GridwiseAttentionOp op, mlir::func::FuncOp kernel,
                       const Paths &paths, KernelProblem &problem);

// FusedInputs.cpp
/// Fills in `fusedInputs`. They only decide how much LDS is set aside: an input that is missing
/// here, or whose tile proves to be no box, is loaded by the waves that need it.
void findFusedInputs(mlir::func::FuncOp kernel, const Paths &paths, KernelProblem &problem);

} // namespace rocmlir
